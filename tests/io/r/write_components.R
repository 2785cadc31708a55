# Writes components.rds: Rscript write_components.R, with Seurat 5. It holds one object twice,
# with its scaled genes and without them.
suppressMessages(library(Seurat))
set.seed(0)
rates <- exp(1 + 0.5 * matrix(rnorm(50 * 2), 50) %*% matrix(rnorm(2 * 60), 2))
counts <- matrix(rpois(50 * 60, rates), 50, dimnames = list(paste0("g", 1:50), paste0("c", 1:60)))
scaled <- NormalizeData(CreateSeuratObject(as(counts, "CsparseMatrix")), verbose = FALSE)
genes <- paste0("g", 45:16)
scaled <- ScaleData(scaled, features = genes, verbose = FALSE)
scaled <- RunPCA(scaled, features = genes, npcs = 5, verbose = FALSE)
scaled@commands <- list()
diet <- scaled
diet[["RNA"]]$scale.data <- NULL
saveRDS(list(scaled = scaled, diet = diet), "components.rds", compress = "xz")
