"""Single cells as they are stored, and their sums by sample and cell type."""
