"""Unequal sequencing depth: whether it goes with a contrast, and what to do about it."""
