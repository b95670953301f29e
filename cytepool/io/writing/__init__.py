"""Writes tables and workbooks."""
