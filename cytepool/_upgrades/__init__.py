"""`load`, with the migrations by which it opens the files of earlier releases."""

from cytepool._storage.saveable import load
from cytepool._upgrades import from_1, from_2

__all__ = ["from_1", "from_2", "load"]
