"""What a matrix holds: counts, linear values, logarithms or single cells.

It is decided once, here, for the library and the command. Each method then says what it takes.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Integers, Numbers, evenly_spaced
from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, ArgumentError
from cytepool.data.counts import (
    JUDGED_ROWS,
    MISSED_BY_CELLS,
    SMALL,
    Excerpt,
    are_thinly_counted,
    base_of_logged_counts,
    is_centred,
    missed_share,
    why_not_counts,
)

Kind: TypeAlias = Literal["counts", "linear", "log", "cells"]
NOUNS = {
    "counts": "raw counts",
    "linear": "normalized values on a linear scale",
    "log": "logarithms",
    "cells": "single cells",
}
# A smaller table, such as a worked example, shows too little to be refused.
ENOUGH_GENES, ENOUGH_CELLS = 20, 30
NOT_COUNTS = Argument("not_counts", words="score a plain frame on a log scale, without a Cube")
BARCODE, LARGEST_PLATE = r"[ACGT]{12,}", 384


@dataclass(frozen=True, eq=False)
class Judgement:
    """What the values are, the `evidence` for it, and any reason to `doubt` it."""

    kind: Kind
    evidence: str = ""  # none where the user said so
    doubt: str = ""
    binding: bool = True  # whether a method may refuse the data for it
    hidden_gaps: bool = False  # whether the zeros seem to stand for missing values
    depths: pd.Series | None = None  # by sample, if nothing normalized the counts or their logs
    undecided: bool = False  # whether nothing shows the values to be counts, or not to be

    @property
    def mentioned(self) -> Kind | None:
        """The kind for a record, which a table that is too small to judge does not get."""
        return self.kind if self.binding else None

    def require(self, taken: Collection[Kind], method: str) -> None:
        """Refuses values with which `method` would give a wrong result."""
        if self.binding and self.kind == "cells" and "cells" not in taken:
            otherwise: Kind = "counts" if list(taken) == ["counts"] else "log"
            raise ArgumentError(
                f"{self._finding}. {method} would count each cell as a replicate, and so find "
                "differences between any two groups of donors. Sum each sample's cells with ",
                Argument("from_anndata", words="Cube.from_anndata"),
                ", or average their scores with ",
                Argument("by_sample", words="score_cells(...).by_sample(...)"),
                ".",
                *self._unless("each row is a sample of its own", otherwise),
            )
        if self.binding and self.kind == "counts" and "counts" not in taken:
            raise ArgumentError(
                f"{self._finding}. {method} takes a matrix as it is, so deeper samples would "
                "differ in every gene. Build a cube with Cube.from_counts, which normalizes them, "
                "and score it or give it to limma_voom or gene_set_test.",
                *self._unless("they are normalized already", "linear"),
            )
        if self.binding and self.hidden_gaps:
            raise ArgumentError(
                "The zeros lie far below all other values, as where a program writes 0 for a "
                f"protein that it did not measure. {method} would take them as measured. Make them "
                "missing, with data.mask(data == 0).",
                *self._unless("they were measured", self.kind),
            )

    def allows_counts(self, *, are_sums: bool = False) -> bool:
        """Whether a cube takes the values. `are_sums` says that each row sums many cells."""
        # Neither a worked example nor a large sum keeps a trace of whole numbers.
        return self.kind == "counts" or (self.undecided and (are_sums or not self.binding))

    def require_counts(self) -> None:
        if self.kind == "cells":
            self.require(["counts"], "A cube of samples")
        if not self.allows_counts():
            raise ArgumentError(
                f"{self._finding}, but a Cube needs raw counts. For normalized values, ",
                NOT_COUNTS,
                ".",
                *self._unless("they are raw or estimated counts", "counts"),
            )

    @property
    def _finding(self) -> str:
        if not self.evidence:
            return f"The data are {NOUNS[self.kind]}"
        return f"The data look like {NOUNS[self.kind]}: {self.evidence}"

    def _unless(self, condition: str, kind: Kind) -> list[str | Argument]:
        if not self.evidence:
            return []
        return [f" If {condition}, say so with ", Argument("values_are", kind), "."]


def check_kind(values_are: Kind | None) -> None:
    check_choice("values_are", values_are, [None, *get_args(Kind)])


def describe_kind(kind: str | None) -> list[str]:
    """A summary's sentence on values that are allowed, but probably not what the user meant."""
    if kind == "cells":
        return ["The rows are single cells, which are not replicates and cannot be tested as such."]
    if kind == "linear":
        return [
            "The values look linear, not logarithmic, so the largest dominate and an effect is no "
            "fold change. Take logarithms first, as with np.log2(data + 1)."
        ]
    return []


def judge(values: Numbers, samples: pd.Index, values_are: Kind | None = None) -> Judgement:
    """What a samples x genes matrix holds, unless `values_are` says so."""
    check_kind(values_are)
    rows = evenly_spaced(values, JUDGED_ROWS)
    if values_are == "log":
        # That says what scale the values are on, and not that anything has normalized them.
        return Judgement("log", depths=_depths_under_logarithm(rows, values, samples))
    if values_are is not None:
        return Judgement(
            values_are, depths=_depths(values, samples) if values_are == "counts" else None
        )
    if len(samples) >= ENOUGH_CELLS and (evidence := _sign_of_cells(rows, samples)):
        return Judgement("cells", evidence)
    excerpt = Excerpt.of(rows)
    judgement = _judge_excerpt(excerpt, np.arange(len(rows)), values.shape[1])
    if judgement.binding and judgement.kind == "counts":
        return replace(judgement, depths=_depths(values, samples))
    return replace(judgement, depths=_depths_under_logarithm(rows, values, samples))


def judge_cells(
    cells: sparse.csr_array, sample: Integers, n_cells: Integers | None = None
) -> Judgement:
    """As `judge`, for some rows of a source of cells, with the arguments of `why_not_counts`."""
    return _judge_excerpt(Excerpt.of(cells), sample, cells.shape[1], n_cells)


def _judge_excerpt(
    excerpt: Excerpt, sample: Integers, n_genes: int, n_cells: Integers | None = None
) -> Judgement:
    span, measured = f"run from {excerpt.low:g} to {excerpt.high:g}", excerpt.measured
    if not len(measured):
        return Judgement("counts", f"they {span}", "nearly all are zero or missing", binding=False)
    binding, gaps = n_genes >= ENOUGH_GENES, excerpt.hides_gaps
    objection = why_not_counts(excerpt, sample, n_cells)
    if objection is None:
        # Even a small panel of counts shows what it is by their size.
        binding |= n_genes >= 5 and excerpt.high >= 100
        return Judgement("counts", *_case_for_counts(excerpt, span), binding, gaps)

    evidence = f"they {span}, and {objection.reason}"
    # Standardized values may be large.
    if excerpt.is_small or is_centred(excerpt.values.data):
        doubt = "they are whole" if excerpt.whole_share == 1 else ""
        doubt = "none exceeds 1" if excerpt.high <= 1 else doubt
        return Judgement("log", f"they {span}", doubt, binding, gaps)
    doubt = objection.reason if objection.firm else "they are not whole"
    # Sums that have many small values would still show the whole numbers in them.
    undecided = not objection.firm and (not binding or (measured <= SMALL).mean() < 0.01)
    # Expression on a linear scale has a long tail. Ages or temperatures have none.
    if not gaps and measured.mean() < 1.2 * np.median(measured):
        evidence = f"they {span}, without a long tail"
        return Judgement("log", evidence, doubt, binding, undecided=undecided)
    return Judgement("linear", evidence, doubt, binding, gaps, undecided=undecided)


def _case_for_counts(excerpt: Excerpt, span: str) -> tuple[str, str]:
    """The evidence for values that pass as counts, and any doubt that remains."""
    if excerpt.whole_share < 0.5:
        return "they are fractional, but as estimated or corrected counts are", "they are not whole"
    stored, totals = excerpt.values.data, excerpt.totals
    equal_totals = np.ptp(totals) < 0.02 * totals.mean()
    doubts = {
        "they are not all whole, or some are missing": not (stored == np.rint(stored)).all(),
        "they are whole, but small for counts": excerpt.is_small,
        "they are whole, but none is zero, as with rounded intensities": excerpt.low > 0,
        "they are whole, but every sample has the same total": equal_totals,
    }
    evidence = f"they are {'' if excerpt.whole_share == 1 else 'mostly '}whole numbers, and {span}"
    return evidence, next((doubt for doubt, holds in doubts.items() if holds), "")


def _depths_under_logarithm(rows: Numbers, values: Numbers, samples: pd.Index) -> pd.Series | None:
    """For logarithms of counts, which are as far from normalized as the counts were."""
    base = base_of_logged_counts(rows) if values.shape[1] >= ENOUGH_GENES else None
    return None if base is None else _depths(values, samples, base)


def _depths(values: Numbers, samples: pd.Index, base: float | None = None) -> pd.Series:
    """Each sample's median ratio to the mean, in the abundant genes. A real change moves few."""
    means = np.nan_to_num(values.mean(axis=0))
    counts = values[:, means >= np.sort(means)[-min(len(means) // 2 + 1, 2000)]].astype(float)
    logs = np.log1p(counts.clip(min=0)) if base is None else counts * np.log(base)
    return pd.Series(np.exp(np.median(np.nan_to_num(logs - logs.mean(axis=0)), axis=1)), samples)


def _sign_of_cells(rows: Numbers, samples: pd.Index) -> str:
    share = missed_share(rows) if rows.shape[1] >= ENOUGH_GENES else 0
    if share > MISSED_BY_CELLS and are_thinly_counted(rows):
        return f"each of the {len(samples):,} lacks about {share:.0%} of even the commonest genes"
    # Bulk samples may be named by their wells' barcodes too.
    if len(samples) > LARGEST_PLATE and samples[:JUDGED_ROWS].str.contains(BARCODE).all():
        return f"their names are barcodes, such as {samples[0]!r}"
    return ""
