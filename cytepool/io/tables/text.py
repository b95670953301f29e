"""Cleans the text of names."""

import unicodedata

_INVISIBLE = str.maketrans("\u00a0", " ", "\u200b\ufeff")


def tidy(text: str) -> str:
    """Makes names equal that look equal: composes accents, and clears invisible characters."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE)
