# Writes workflow.rds and tables.rda: Rscript write_workflow.R, with SeuratObject 5. The values
# follow from formulas, which test_r.py repeats.
suppressMessages(library(SeuratObject))
cells <- paste0("c", 1:40)
counts <- outer(1:12, 1:40, function(gene, cell) (gene * cell) %% 5 + 9 * (gene == 3 & cell > 20))
dimnames(counts) <- list(paste0("g", 1:12), cells)
pca <- outer(1:40, 1:6, function(cell, axis) sin(cell * axis^2) + 9 * (axis == 1 & cell > 20))
dimnames(pca) <- list(cells, paste0("PC_", 1:6))
umap <- pca[, 1:2] + cos(1:40) / 10

object <- CreateSeuratObject(as(counts, "CsparseMatrix"))
object[["RNA"]]$data <- object[["RNA"]]$counts
object$half <- rep(c(1.5, 2.5), each = 20)
object$known <- c(NA, rep(1:3, 13))
object@meta.data$nested <- as.list(1:40)
add <- function(name, values) {
  colnames(values) <- paste0(gsub("[.]", "", name), "_", seq_len(ncol(values)))
  object[[name]] <<- CreateDimReducObject(values, assay = "RNA")
}
log <- function(name, day, ...) {
  object@commands[[name]] <<- new("SeuratCommand", name = name,
    time.stamp = as.POSIXct("2020-01-01") + 86400 * day, params = list(...))
}
for (name in c("pca", "harmony", "ica")) add(name, if (name == "pca") pca else pca[, 6:1])
for (name in c("umap", "tsne", "umap.genes", "umap.old", "umap.wide", "umap.joint")) add(name, umap)
# The order of the list is not that of the times: a command that runs again keeps its place.
log("RunICA.RNA", 9, reduction.name = "ica")
log("RunUMAP.RNA.harmony", 5, reduction = "harmony", dims = 2:5, metric = "cosine", reduction.name = "umap")
log("RunUMAP.RNA.pca", 2, reduction = "pca", dims = 1:4, metric = "cosine", reduction.name = "umap")
log("FindNeighbors.RNA.pca", 1, reduction = "pca", dims = 1:5, annoy.metric = "manhattan")
log("RunTSNE", 3, reduction = "pca", dims = 1:4, reduction.name = "tsne")
log("RunUMAP.RNA", 4, reduction = "pca", features = c("g3", "g1", "g7"), metric = "euclidean", reduction.name = "umap.genes")
log("RunUMAP.RNA.ica", 6, reduction = "ica", dims = 1:4, reduction.name = "umap.old")
log("RunUMAP.ADT.pca", 7, reduction = "pca", dims = 1:30, reduction.name = "umap.wide")
log("RunUMAP", 8, nn.name = "weighted.nn", reduction.name = "umap.joint")
object@misc <- list(compiled = compiler::cmpfun(function(x) x + 1), raw = as.raw(1:9), where = new.env(),
  formula = y ~ x, complex = 1i, builtin = sum, numbers = as.character(1:3))
saveRDS(list(notes = "some text", results = list(pbmc = object)), "workflow.rds", compress = "xz")

frame <- data.frame(pca, kind = factor(rep(c(7, 9), each = 20)), text = "a")
distances <- dist(pca)
kinds <- setNames(rep(c("a", "b"), each = 20), cells)[40:1]
save(pca, frame, distances, kinds, file = "tables.rda", ascii = TRUE, compress = "xz")
