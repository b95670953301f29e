"""The parts of a test: gene statistics, set statistics and null distributions."""
