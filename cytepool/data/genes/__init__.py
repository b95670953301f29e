"""Gene sets and gene maps, and how their names are matched to those of the data."""
