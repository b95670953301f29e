"""Designs: what explains the samples, and which differences are asked about."""
