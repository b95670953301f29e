"""What is known about a matrix beyond its numbers, and how a frame carries that out and back in."""

import json
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from cytepool._storage.classes import Stored, saved
from cytepool.data.dropped import COLUMNS, DropLog
from cytepool.data.kinds import Kind

KEY = "cytepool"


@saved(
    "Facts",
    "values_are",
    "n_cells",
    "raw_depths",
    "competitive",
    "saturates",
    "batch_removed",
    "renaming",
)
@dataclass(frozen=True, eq=False, kw_only=True)
class Facts(Stored):
    """What a test must know of its values, and cannot see in them.

    Attributes
    ----------
    values_are : str or None
        For scores of a matrix, what that matrix held: "counts", "linear", "log" or "cells".
    n_cells : int or None
        If single cells were scored, how many. A frame with fewer rows may hold their means.
    raw_depths : pandas.Series or None
        Each sample's depth, if nothing normalized the counts behind the values.
    competitive : bool
        Whether a score compares its set with the other genes.
    saturates : bool
        Whether the values are scores that level off towards −1 and 1.
    batch_removed : str or None
        The sample columns whose effect was taken out of the values.
    renaming : pandas.DataFrame or None
        The rows of ``.dropped`` for the genes that `rename_genes` merged or left out.
    """

    values_are: Kind | None = None
    n_cells: int | None = None
    raw_depths: pd.Series | None = None
    competitive: bool = True
    saturates: bool = False
    batch_removed: str | None = None
    renaming: pd.DataFrame | None = None

    @classmethod
    def of(cls, data: object) -> Self:
        """The facts that a frame, a Series or a DataArray carries in its ``attrs``, if any."""
        known = json.loads(getattr(data, "attrs", {}).get(KEY, "{}"))
        if "raw_depths" in known:
            known["raw_depths"] = pd.Series(known["raw_depths"], dtype=float)
        if "renaming" in known:
            renaming = {"cell_type": None} | known["renaming"]
            known["renaming"] = pd.DataFrame(renaming, columns=COLUMNS, dtype=object)
        return cls(**known)

    def as_attrs(self) -> dict[str, str]:
        """The ``attrs`` for data that are handed out; `of` reads them again."""
        # pandas keeps the attrs of joined frames only if they are equal, so they hold no more than
        # a test of a frame needs.
        needed = "n_cells", "saturates", "batch_removed"
        known = {name: getattr(self, name) for name in needed if getattr(self, name)}
        if self.raw_depths is not None:
            known["raw_depths"] = self.raw_depths.to_dict()
        if self.renaming is not None:
            known["renaming"] = {name: self.renaming[name].tolist() for name in COLUMNS[1:]}
        # One text, since pandas copies and compares attrs at every step, and files take no objects.
        return {KEY: json.dumps(known, sort_keys=True)}

    def of_samples(self, samples: pd.Index) -> Self:
        """The facts for some of the samples, which name none of the others."""
        depths = self.raw_depths
        is_known = depths is not None and samples.isin(depths.index).all()
        return replace(self, raw_depths=depths[samples] if is_known else None)  # type: ignore[index]

    def log_renaming(self, log: DropLog) -> None:
        """Hands the record of renamed genes on to the next step's `log`."""
        if self.renaming is not None:
            log.extend(self.renaming)
