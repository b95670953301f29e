"""Where published gene sets and identifier tables came from."""

from collections.abc import Iterable
from dataclasses import dataclass

from cytepool._storage.classes import Stored, saved


@saved("Origin", "name", "version", "licence", "citation", "url", "sha256")
@dataclass(frozen=True)
class Origin(Stored):
    """A published file, as a methods section would describe it.

    Attributes
    ----------
    name : str
    version : str
    licence : str
    citation : str
    url : str
        Its makers' address for it, also if it came from a mirror.
    sha256 : str
        The checksum of the copy that was read.
    """

    name: str
    version: str
    licence: str
    citation: str
    url: str
    sha256: str

    def __str__(self) -> str:
        return f"{self.name}, version {self.version} ({self.licence}). Cite {self.citation}."


def join_origins(groups: Iterable[Iterable[Origin]]) -> tuple[Origin, ...]:
    return tuple(dict.fromkeys(origin for group in groups for origin in group))


def describe_origins(origins: Iterable[Origin]) -> list[str]:
    """A summary's lines."""
    return [f"  From {origin}" for origin in origins]
