"""Gene-set tests that start from a ranked list or a gene list, without samples."""
