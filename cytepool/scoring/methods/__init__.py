"""The built-in scorers, each a subclass that supplies only its arithmetic."""
