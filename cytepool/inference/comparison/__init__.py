"""One cell type's samples set against one contrast, and the ways to relabel them."""
