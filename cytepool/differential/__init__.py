"""limma and voom: from scores or counts to a result, in every cell type."""
