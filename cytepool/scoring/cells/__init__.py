"""Scores of single cells, and the way from them to a test of samples."""
