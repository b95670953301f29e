"""What is known about a matrix beyond its numbers, and how a frame carries that out and back in."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._storage.classes import Stored, saved
from cytepool.data.dropped import COLUMNS, DropLog
from cytepool.data.kinds import Kind

KEY = "cytepool"
# From this gap in log detected genes on, groups of cells count as unequal in depth.
UNEQUAL_GAP = float(np.log(1.05))
# Why there are no thinned means of such groups.
Unthinned: TypeAlias = Literal[
    "no condition", "no cells", "source changed", "no counts", "unlike scales", "no reads", "frame"
]


def _checksum(sample: object) -> str:
    """Stands for a sample in ``attrs``, which outlive its row and stay when it is renamed."""
    return hashlib.sha256(str(sample).encode(errors="replace")).hexdigest()[:12]


def _samples_by_checksum(data: Any) -> dict[str, str]:
    if isinstance(data, xr.DataArray):
        data = data.coords.get("sample", data[data.dims[0]]).to_numpy().ravel()
    return {_checksum(name): str(name) for name in getattr(data, "index", data)}


@saved("CellDepth", "log_detected", "slopes", "thinned_means", "thinned_log_detected", "unthinned")
@dataclass(frozen=True, eq=False)
class CellDepth(Stored):
    """For means of cells' scores in one cell type: how far depth alone could move them."""

    log_detected: pd.Series  # by sample, the mean over its cells
    slopes: pd.Series  # by set, the most that its mean moves for one unit of that
    # Samples x sets, and by sample, once the deeper conditions' cells were thinned
    thinned_means: pd.DataFrame | None = None
    thinned_log_detected: pd.Series | None = None
    unthinned: Unthinned | None = None

    @property
    def after_thinning(self) -> "CellDepth":
        """The same for the thinned means, if there are any."""
        detected = self.thinned_log_detected
        return self if detected is None else CellDepth(detected, self.slopes)


@saved(
    "Facts",
    "values_are",
    "n_cells",
    "raw_depths",
    "depths",
    "cell_depth",
    "by_cell_type",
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
    depths : pandas.DataFrame or None
        For values from one cell type of a cube, each sample's number of `counts` and of `cells`.
    cell_depth : object or None
        For means of cells' scores, how far the cells' depth could move them, and the means of
        thinned cells.
    by_cell_type : dict or None
        For values of several cell types, each one's facts on depth.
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
    depths: pd.DataFrame | None = None
    cell_depth: CellDepth | None = None
    by_cell_type: "dict[str, Facts] | None" = None
    competitive: bool = True
    saturates: bool = False
    batch_removed: str | None = None
    renaming: pd.DataFrame | None = None

    @classmethod
    def of(cls, data: object) -> Self:
        """The facts that a frame, a Series or a DataArray carries in its ``attrs``, if any."""
        plain = json.loads(getattr(data, "attrs", {}).get(KEY, "{}"))
        facts = cls._from_plain(plain, cache(partial(_samples_by_checksum, data)))
        if facts.by_cell_type and isinstance(data, xr.DataArray) and "cell_type" in data.coords:
            names = data["cell_type"].to_numpy().ravel()
            return facts.of_cell_type(names[0]) if len(names) == 1 else facts
        return facts

    def as_attrs(self) -> dict[str, str]:
        """The ``attrs`` for data that are handed out; `of` reads them again."""
        # One text, since pandas copies and compares attrs at every step, and files take no objects.
        return {KEY: json.dumps(self._as_plain(), sort_keys=True)}

    def _as_plain(self) -> dict[str, Any]:
        # pandas keeps the attrs of joined frames only if they are equal, so they hold no more than
        # a test of a frame needs. Of values without a batch's effect, that is only the refusal.
        if self.batch_removed:
            return {"batch_removed": self.batch_removed}
        plain = {
            name: getattr(self, name) for name in ("n_cells", "saturates") if getattr(self, name)
        }
        if self.raw_depths is not None:
            plain["raw_depths"] = self.raw_depths.rename(_checksum).to_dict()
        if self.depths is not None:
            plain["depths"] = self.depths.rename(_checksum).to_dict()
        if (depth := self.cell_depth) is not None:
            # Thinned means stay behind, since they would not follow a change of the frame's values.
            plain["cell_depth"] = (
                depth.log_detected.rename(_checksum).to_dict(),
                depth.slopes.to_dict(),
                depth.unthinned if depth.thinned_means is None else "frame",
            )
        if self.by_cell_type is not None:
            plain["by_cell_type"] = {
                name: part._as_plain() for name, part in self.by_cell_type.items()
            }
        if self.renaming is not None:
            plain["renaming"] = {name: self.renaming[name].tolist() for name in COLUMNS[1:]}
        return plain

    @classmethod
    def _from_plain(cls, plain: dict[str, Any], samples: Callable[[], dict[str, str]]) -> Self:
        def by_sample(values: dict[str, float]) -> pd.Series:
            known = {name: values[key] for key, name in samples().items() if key in values}
            return pd.Series(known, dtype=None if known else float)

        readers: dict[str, Callable[[Any], Any]] = {
            "raw_depths": by_sample,
            "depths": lambda columns: pd.DataFrame({n: by_sample(c) for n, c in columns.items()}),
            "cell_depth": lambda parts: CellDepth(
                by_sample(parts[0]), pd.Series(parts[1]), None, None, *parts[2:]
            ),
            "by_cell_type": lambda parts: {
                n: cls._from_plain(p, samples) for n, p in parts.items()
            },
            "renaming": lambda columns: pd.DataFrame(
                {"cell_type": None} | columns, columns=COLUMNS, dtype=object
            ),
        }
        return cls(**plain | {name: readers[name](plain[name]) for name in readers.keys() & plain})

    def of_cell_type(self, name: str | None) -> Self:
        """The facts for one cell type's values."""
        if self.by_cell_type is None or name not in self.by_cell_type:
            return self
        part = self.by_cell_type[name]
        return replace(
            self,
            raw_depths=part.raw_depths,
            depths=part.depths,
            cell_depth=part.cell_depth,
            by_cell_type=None,
        )

    def of_samples(self, samples: pd.Index) -> Self:
        """The facts for some of the samples, which name none of the others."""

        def chosen(by_sample: Any) -> Any:
            return None if by_sample is None else by_sample[by_sample.index.isin(samples)]

        cell_depth, by_type = self.cell_depth, self.by_cell_type
        return replace(
            self,
            raw_depths=chosen(self.raw_depths),
            depths=chosen(self.depths),
            cell_depth=cell_depth
            and replace(
                cell_depth,
                log_detected=chosen(cell_depth.log_detected),
                thinned_means=chosen(cell_depth.thinned_means),
                thinned_log_detected=chosen(cell_depth.thinned_log_detected),
            ),
            by_cell_type=by_type
            and {name: part.of_samples(samples) for name, part in by_type.items()},
        )

    def with_cell_depths(self, change: Callable[[str, CellDepth], CellDepth]) -> Self:
        """The facts with `change(cell type, cell_depth)` in place of each `cell_depth`."""
        changed = {
            name: replace(part, cell_depth=part.cell_depth and change(name, part.cell_depth))
            for name, part in (self.by_cell_type or {}).items()
        }
        return replace(self, by_cell_type=changed) if changed else self

    def as_far_as_known(self, samples: pd.Index) -> Self:
        """For a frame's rows. Those that were renamed or averaged have no known depth."""

        def known(by_sample: Any) -> bool:
            return by_sample is not None and bool(samples.isin(by_sample.index).all())

        detected = self.cell_depth and self.cell_depth.log_detected
        return replace(
            self,
            raw_depths=self.raw_depths if known(self.raw_depths) else None,
            depths=self.depths if known(self.depths) else None,
            cell_depth=self.cell_depth if known(detected) else None,
            by_cell_type=None,
        ).of_samples(samples)

    def log_renaming(self, log: DropLog) -> None:
        """Hands the record of renamed genes on to the next step's `log`."""
        if self.renaming is not None:
            log.extend(self.renaming)
