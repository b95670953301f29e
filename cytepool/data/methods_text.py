"""The sentences that the steps of an analysis supply for its methods paragraph."""

from dataclasses import dataclass

from cytepool._storage.classes import Stored, saved


@saved("MethodsText", "data", "set_sizes", "scores", "test", "prior")
@dataclass(frozen=True, kw_only=True)
class MethodsText(Stored):
    """Each step adds its own sentences when it runs, so a saved result needs none of its classes.

    `set_sizes` are the least and the most genes that a set could have.
    """

    data: tuple[str, ...] = ()
    set_sizes: tuple[int, int | None] = (1, None)
    scores: tuple[str, ...] = ()
    test: tuple[str, ...] = ()
    prior: tuple[str, ...] = ()
