"""The three steps of limma on plain matrices: fit, contrasts and moderation."""
