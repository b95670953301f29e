"""The record of what an analysis left out, and why."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from cytepool._common.errors import ArgumentError
from cytepool._common.labels import count

COLUMNS = ["cell_type", "kind", "name", "reason"]


class CannotAnalyse(ArgumentError):
    """One cell type cannot be analysed. The others go on, and the reason is recorded."""


class DropLog:
    """Collects the rows of a `.dropped` frame for one cell type, or for none."""

    def __init__(self, cell_type: str | None = None) -> None:
        self.cell_type = cell_type
        self._entries: list[tuple[str, np.ndarray, np.ndarray]] = []

    def add(self, kind: str, names: Iterable[str], reason: str | Iterable[str]) -> None:
        """Records that `names` were left out, for one reason or for one each."""
        names = _objects(names)
        if len(names):
            reasons = _objects([reason]).repeat(len(names)) if isinstance(reason, str) else reason
            self._entries.append((kind, names, _objects(reasons)))

    def extend(self, dropped: pd.DataFrame) -> None:
        """Takes over the rows of another record, as rows of this cell type."""
        for kind, rows in dropped.groupby("kind", sort=False) if len(dropped) else ():
            self.add(str(kind), rows["name"].to_numpy(), rows["reason"].to_numpy())

    def share_reasons(self, repeats: pd.Index, originals: pd.Index) -> None:
        """Records each repeated set wherever the set that was analysed in its place is."""
        if not len(repeats):
            return
        pairs = pd.DataFrame({"repeat": repeats, "name": originals}, dtype=object)
        shared = self.frame().query("kind == 'gene_set'").merge(pairs, on="name")
        self.add("gene_set", shared["repeat"], shared["reason"].to_numpy())

    def frame(self) -> pd.DataFrame:
        sizes = [len(names) for _, names, _ in self._entries]
        nothing = _objects([])
        columns = [
            _objects([self.cell_type]).repeat(sum(sizes)),
            _objects(kind for kind, _, _ in self._entries).repeat(sizes),
            np.concatenate([nothing, *(names for _, names, _ in self._entries)]),
            np.concatenate([nothing, *(reasons for _, _, reasons in self._entries)]),
        ]
        return pd.DataFrame(np.array(columns).T, columns=COLUMNS, dtype=object, copy=False)


def _objects(items: Iterable[object]) -> np.ndarray:
    return np.asarray(items if isinstance(items, np.ndarray | pd.Index) else list(items), object)


def join_dropped(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    frames = [frame for frame in frames if len(frame)]
    return pd.concat(frames, ignore_index=True) if frames else DropLog().frame()


def summarize_dropped(dropped: pd.DataFrame) -> list[str]:
    """Summary lines: each lost cell type and contrast with its reason, and counts of the rest."""
    spelled_out = dropped["kind"].isin(["cell_type", "contrast"])
    lines = []
    for cell_type, kind, name, reason in dropped[spelled_out].itertuples(index=False):
        where = f" in {cell_type}" if kind == "contrast" and not pd.isna(cell_type) else ""
        lines.append(f"  left out: {name}{where}: {reason}")
    others = dropped[~spelled_out]
    if len(others):
        names = others.groupby("kind", sort=False)["name"].nunique()
        nouns = {
            "gene_set": "gene set",
            "score": "partly scored set",
            "set_gene": "unmatched gene",
        }
        counts = ", ".join(count(number, nouns.get(kind, kind)) for kind, number in names.items())
        where = " from one cell type or more" if others["cell_type"].nunique() > 1 else ""
        lines.append(f"  left out{where}: {counts} (see .dropped)")
    return lines
