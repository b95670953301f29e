"""Questions about the cell types themselves."""
