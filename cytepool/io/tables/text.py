"""Cleans the text of cells."""

import unicodedata
from typing import Any

_INVISIBLE = str.maketrans("\u00a0", " ", "\u200b\ufeff")


def tidy(text: str) -> str:
    """Makes names equal that look equal: composes accents, and clears invisible characters."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).translate(_INVISIBLE)


def may_have_spaces(text: str, delimiter: str) -> bool:
    """Whether any cell may need stripping, which would double the time to split a large table."""
    return not text.isascii() or any(space in text for space in " \t" if space != delimiter)


def characters(cells: Any) -> bytes:
    """All text of a whole Arrow array, which is searched far more quickly than cell by cell."""
    *_, text = cells.buffers()
    return text.to_pybytes()
