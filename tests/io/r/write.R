# Writes the small objects in this folder: Rscript write.R, once with SeuratObject 4 and
# SingleCellExperiment, and once with SeuratObject 5. The values follow from formulas, which
# test_r.py repeats.
suppressMessages(library(SeuratObject))
cells <- paste0("c", 1:40)
counts <- outer(1:12, 1:40, function(gene, cell) (gene * cell) %% 5 + 9 * (gene == 3 & cell > 20))
dimnames(counts) <- list(paste0("g", 1:12), cells)
counts <- as(counts, "CsparseMatrix")
pca <- outer(1:40, 1:6, function(cell, axis) sin(cell * axis^2) + 9 * (axis == 1 & cell > 20))
dimnames(pca) <- list(cells, paste0("PC_", 1:6))
umap <- pca[, 1:2] + cos(1:40) / 10
colnames(umap) <- c("UMAP_1", "UMAP_2")
kind <- factor(rep(c("T cell", "Zelle \u00e4"), each = 20))

object <- CreateSeuratObject(counts)
object$kind <- kind
object[["pca"]] <- CreateDimReducObject(pca, key = "PC_", assay = "RNA")
object[["umap"]] <- CreateDimReducObject(umap, key = "UMAP_", assay = "RNA")
object@commands$RunUMAP.RNA.pca <- new(
  "SeuratCommand", name = "RunUMAP.RNA.pca", time.stamp = as.POSIXct("2020-01-01"),
  params = list(dims = 1:4, reduction = "pca", metric = "cosine", features = NULL, f = function(x) x)
)
if (packageVersion("SeuratObject") >= "5") {
  object[["RNA"]] <- split(object[["RNA"]], f = rep(c("b", "a"), 20))
  saveRDS(object, "seurat5.rds", compress = "xz")
} else {
  suppressMessages(library(SingleCellExperiment))
  sce <- SingleCellExperiment(list(counts = counts), colData = DataFrame(kind = kind))
  reducedDims(sce) <- list(PCA = pca[, 1:4], UMAP = umap)
  saveRDS(sce, "sce.rds")
  model <- lm(dist ~ speed, cars)
  save(object, model, file = "seurat4.rda", compress = "bzip2")
  saveRDS(model, "model.rds")
}
