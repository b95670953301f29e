"""Gene sets and gene maps that others publish, by name."""
