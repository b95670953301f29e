"""The named tests, each put together from the parts."""
