"""Saving objects as netCDF files, and loading them."""
