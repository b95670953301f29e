# Writes matrices.tsv: a line for each column of each formula's model matrix. Run it in this folder.
library(splines)
samples <- read.csv("samples.csv", row.names = 1)
formulas <- grep("^~", readLines("formulas.txt"), value = TRUE)
lines <- unlist(lapply(seq_along(formulas), function(number) {
  matrix <- model.matrix(as.formula(formulas[number]), samples)
  values <- apply(matrix, 2, function(column) paste(sprintf("%.13g", column), collapse = "\t"))
  paste(number, colnames(matrix), values, sep = "\t")
}))
writeLines(lines, "matrices.tsv")
