"""From a file's bytes to a table's header, names and numbers."""
