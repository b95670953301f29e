"""The record of what an analysis left out, and why."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, ArgumentError, Part, Phrase, advice, joined
from cytepool._common.labels import count

# A reason is for people. Programs, ours included, go by its code.
COLUMNS = ["cell_type", "kind", "name", "reason", "code"]
# A sample that a sheet or a design names, but the data lack. Its name is not passed on.
OUTSIDE_THE_STUDY = "outside_the_study"
# A sample that adds nothing to one contrast, and so is still among those analysed.
IDLE_IN_BLOCK = "idle_in_block"


class CannotAnalyse(ArgumentError):
    """A contrast or a cell type cannot be analysed. The others go on.

    The message, which starts in lower case, becomes its `reason` in ``.dropped``, beside the
    `code`. If nothing is left to analyse, the reasons are raised as one ValueError.
    """

    def __init__(self, *parts: Part, code: str = "refused") -> None:
        super().__init__(*parts)
        self.code = code


def contrast_name(name: str) -> Argument:
    """A contrast within a reason, which a report calls by its title."""
    return Argument("contrast_name", name, words=name)


class Refusals:
    """The contrasts that a cell type cannot test. It goes on with the others, if any."""

    def __init__(self) -> None:
        self._reasons: dict[str, CannotAnalyse] = {}
        self._n_tried = 0

    @contextmanager
    def trying(self, contrast: str) -> Iterator[None]:
        self._n_tried += 1
        try:
            yield
        except CannotAnalyse as reason:
            self._reasons[contrast] = reason

    def settle(self, log: "DropLog", *, named: bool = False) -> None:
        """Records them, or raises their reasons if none is left. The first gives the code."""
        if not self._reasons or len(self._reasons) < self._n_tried:
            log.add_refused("contrast", self._reasons)
            return
        reasons = [
            Phrase(contrast_name(name), ": ", refusal.text) if named else refusal.text
            for name, refusal in self._reasons.items()
        ]
        first = next(iter(self._reasons.values()))
        raise CannotAnalyse(joined("; ", dict.fromkeys(reasons)), code=first.code)


class DropLog:
    """Collects the rows of a `.dropped` frame for one cell type, or for none."""

    def __init__(self, cell_type: str | None = None) -> None:
        self.cell_type = cell_type
        self._entries: list[np.ndarray] = []

    def add(
        self,
        kind: str,
        names: Iterable[str],
        reason: str | Iterable[str],
        *,
        code: str | Iterable[str],
    ) -> None:
        """Records that `names` were left out, for one reason or for one each."""
        names = _objects(names)
        if len(names):
            rows = np.empty((len(names), len(COLUMNS)), object)
            rows[:, 0] = self.cell_type
            for place, column in enumerate([kind, names, reason, code], 1):
                rows[:, place] = _objects([column] if isinstance(column, str) else column)
            self._entries.append(rows)

    def add_refused(self, kind: str, refusals: Mapping[str, CannotAnalyse]) -> None:
        """Records what could not be analysed, by name."""
        for name, refusal in refusals.items():
            self.add(kind, [name], refusal.text, code=refusal.code)

    def extend(self, dropped: pd.DataFrame) -> None:
        """Takes over the rows of another record, as rows of this cell type."""
        for kind, rows in dropped.groupby("kind", sort=False) if len(dropped) else ():
            names, reasons, codes = (rows[column].to_numpy() for column in COLUMNS[2:])
            self.add(str(kind), names, reasons, code=codes)

    def share_reasons(self, repeats: pd.Index, originals: pd.Index) -> None:
        """Records each repeated set wherever the set that was analysed in its place is."""
        if not len(repeats):
            return
        pairs = pd.DataFrame({"repeat": repeats, "name": originals}, dtype=object)
        shared = self.frame().query("kind == 'gene_set'").merge(pairs, on="name")
        self.extend(shared.assign(name=shared["repeat"]))

    def frame(self) -> pd.DataFrame:
        rows = np.concatenate([np.empty((0, len(COLUMNS)), object), *self._entries])
        return pd.DataFrame(rows, columns=COLUMNS, dtype=object, copy=False)


def _objects(items: Iterable[object]) -> np.ndarray:
    if isinstance(items, np.ndarray | pd.Index):
        return np.asarray(items, object)
    return np.fromiter(items, object)


def join_dropped(frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
    frames = [frame for frame in frames if len(frame)]
    return pd.concat(frames, ignore_index=True) if frames else DropLog().frame()


def summarize_dropped(dropped: pd.DataFrame) -> list[str]:
    """Summary lines: each lost cell type and contrast with its reason, and counts of the rest."""
    spelled_out = dropped["kind"].isin(["cell_type", "contrast"])
    lines: list[str] = []
    for cell_type, kind, name, reason, _ in dropped[spelled_out].itertuples(index=False):
        where = f" in {cell_type}" if kind == "contrast" and not pd.isna(cell_type) else ""
        lines.append(Phrase(f"  left out: {name}{where}: ", reason))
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
        details = advice(" (", Argument("dropped", words="see .dropped"), ")")
        lines.append(Phrase(f"  left out{where}: {counts}", details))
    return lines
