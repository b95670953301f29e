"""Checks of the samples, and of what drives their values."""
