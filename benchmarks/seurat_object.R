# Writes a Seurat object with the parts that the usual steps leave: Rscript seurat_object.R CELLS FILE
suppressMessages(library(SeuratObject))
arguments <- commandArgs(trailingOnly = TRUE)
n <- as.integer(arguments[1])
set.seed(0)
cells <- sprintf("cell%06d", seq_len(n))
kinds <- sample(12, n, replace = TRUE)

counts <- Matrix::rsparsematrix(2000, n, 0.05, rand.x = function(m) rpois(m, 1) + 1)
dimnames(counts) <- list(sprintf("gene%d", 1:2000), cells)
object <- CreateSeuratObject(counts)
LayerData(object, "data") <- log1p(counts)
LayerData(object, "scale.data") <- t(scale(t(as.matrix(log1p(counts)))))
object$seurat_clusters <- factor(kinds)

reduction <- function(values, key) {
  dimnames(values) <- list(cells, paste0(key, seq_len(ncol(values))))
  CreateDimReducObject(values, key = key, assay = "RNA")
}
components <- matrix(rnorm(12 * 50, sd = 2), 12)[kinds, ] + matrix(rnorm(n * 50), n)
object[["pca"]] <- reduction(components, "PC_")
object[["umap"]] <- reduction(components[, 1:2] + 20 * cbind(kinds %% 4, kinds %/% 4), "umap_")
saveRDS(object, arguments[2])
