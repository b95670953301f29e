"""The file formats of particular programs and archives."""
