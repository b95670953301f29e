"""Where published gene sets and identifier tables came from."""

from collections.abc import Iterable
from dataclasses import dataclass

from cytepool._storage.classes import Stored, saved


@saved("Origin", "name", "version", "licence", "citation", "url", "sha256")
@dataclass(frozen=True)
class Origin(Stored):
    """A file of gene sets or identifiers, as a methods section would describe it.

    Of a file that `read_gene_sets` read, only the `name` and `sha256` are known. The rest is empty.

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

    @property
    def _is_bare(self) -> bool:
        return not (self.version or self.licence or self.citation or self.url)

    @property
    def title(self) -> str:
        """Its name, and what tells it from other versions."""
        if self._is_bare and self.sha256:
            return f"the file {self.name} (SHA-256 {self.sha256[:12]})"
        return self.name + (f", version {self.version}" if self.version else "")

    def __str__(self) -> str:
        licence = f" ({self.licence})" if self.licence else ""
        return f"{self.title}{licence}." + (f" Cite {self.citation}." if self.citation else "")


def join_origins(groups: Iterable[Iterable[Origin]]) -> tuple[Origin, ...]:
    """Each once. A file's bare record gives way to a published one with its checksum."""
    origins = dict.fromkeys(origin for group in groups for origin in group)
    published = {origin.sha256 for origin in origins if not origin._is_bare}
    return tuple(each for each in origins if not (each._is_bare and each.sha256 in published))


def describe_origins(origins: Iterable[Origin]) -> list[str]:
    """A summary's lines."""
    return [f"  From {origin}" for origin in origins]
