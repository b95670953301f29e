"""Reads a ranking of genes, also from the results of a test."""
