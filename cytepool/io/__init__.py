"""Reads users' files and published gene sets, and writes tables."""
