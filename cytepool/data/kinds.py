"""What a matrix holds: counts, linear values, logarithms or single cells.

It is decided once, here, for the library and the command. Each method then says what it takes.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Numbers
from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, ArgumentError

Kind: TypeAlias = Literal["counts", "linear", "log", "cells"]
NOUNS = {
    "counts": "raw counts",
    "linear": "normalized values on a linear scale",
    "log": "logarithms",
    "cells": "single cells",
}
# A smaller table, such as a worked example, shows too little to be refused.
ENOUGH_GENES, ENOUGH_CELLS = 20, 30
JUDGED_ROWS, JUDGED_VALUES = 64, 100_000
# No abundance on a log2 scale is larger, and nearly every table on a linear scale has one that is.
LARGEST_LOGARITHM = 40
# Counts with zeros also have ones and twos. Intensities start far above zero.
SMALLEST_INTENSITY = 1000
# TPM and CPM add up to a million, and FPKM to about as much.
MILLION, LARGE_LIBRARY = 1e6, 2e6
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

    @property
    def mentioned(self) -> Kind | None:
        """The kind for a record, which a table that is too small to judge does not get."""
        return self.kind if self.binding else None

    def require(self, taken: Collection[Kind], method: str) -> None:
        """Refuses values with which `method` would give a wrong result."""
        if self.binding and self.kind == "cells" and "cells" not in taken:
            raise ArgumentError(
                f"{self._finding}. {method} would count each cell as a replicate, and so find "
                "differences between any two groups of donors. Sum each sample's cells with ",
                Argument("from_anndata", words="Cube.from_anndata"),
                ", or average their scores with ",
                Argument("by_sample", words="score_cells(...).by_sample(...)"),
                ".",
                *self._unless(
                    "each row is a sample of its own", "log" if taken != ["counts"] else "counts"
                ),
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

    def require_counts(self) -> None:
        if self.kind == "cells":
            self.require(["counts"], "A cube of samples")
        # A worked example is too small to show whether its fractions are those of counts.
        if self.kind != "counts" and (self.binding or self.doubt != "they are not whole"):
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
    if values_are is not None:
        return Judgement(
            values_are, depths=_depths(values, samples) if values_are == "counts" else None
        )
    rows = values[:: -(-len(values) // JUDGED_ROWS)]
    binding = values.shape[1] >= ENOUGH_GENES
    if len(samples) >= ENOUGH_CELLS and (evidence := _sign_of_cells(rows, samples, binding)):
        return Judgement("cells", evidence)

    low, high = np.fmin.reduce(rows, axis=None), np.fmax.reduce(rows, axis=None)
    span = f"run from {low:g} to {high:g}"
    some = rows[:, :: -(-rows.size // JUDGED_VALUES)]
    measured = np.abs(some[(some != 0) & ~np.isnan(some)]).astype(float)
    if not len(measured):
        return Judgement("counts", f"they {span}", "nearly all are zero or missing", False)
    # Counts may have had a prior count added.
    whole = max((own == np.rint(own)).mean() for own in (measured, measured - low % 1))
    is_small = max(high, -low) < LARGEST_LOGARITHM
    floor = np.log2(SMALLEST_INTENSITY) if is_small else SMALLEST_INTENSITY
    gaps = bool(low == 0 and (some == 0).mean() > 0.005 and np.quantile(measured, 0.01) >= floor)

    kind: Kind
    if is_small and (whole < 0.5 or low < 0):
        kind, evidence = "log", f"they {span}"
        doubt = "none exceeds 1" if high <= 1 else "they are whole" if whole == 1 else ""
    elif gaps or low < 0 or np.median(measured) > 100 * SMALLEST_INTENSITY:
        kind, evidence = "linear", f"they {span}, as intensities do"
        doubt = "some are negative" if low < 0 else "they look like intensities"
    else:
        kind, evidence, doubt = _counts_or_normalized(rows, some, whole, span)
    # Expression on a linear scale has a long tail. Ages or temperatures have none.
    if kind == "linear" and not gaps and measured.mean() < 1.2 * np.median(measured):
        kind, evidence = "log", f"they {span}, without a long tail"
    # Even a small panel of counts shows what it is by their size.
    binding |= kind == "counts" and values.shape[1] >= 5 and bool(high >= 100)
    depths = None
    if binding and kind == "counts":
        depths = _depths(values, samples)
    elif binding and is_small and (base := _base_of_logged_counts(measured)):
        depths = _depths(values, samples, base)
    return Judgement(kind, evidence, doubt, binding, gaps, depths)


def _base_of_logged_counts(measured: Floats) -> float | None:
    """For log(count + 1), which is as far from normalized as the counts were."""
    some = measured[:: -(-len(measured) // 200)]
    for base in (2, np.e, 10):
        counts = base**some - 1
        counts = counts[counts < SMALLEST_INTENSITY]
        if len(np.unique(counts)) > 10 and np.abs(counts - np.rint(counts)).max() < 0.01:
            return base
    return None


def _depths(values: Numbers, samples: pd.Index, base: float | None = None) -> pd.Series:
    """Each sample's median ratio to the mean, in the abundant genes. A real change moves few."""
    means = np.nan_to_num(values.mean(axis=0))
    counts = values[:, means >= np.sort(means)[-min(len(means) // 2 + 1, 2000)]].astype(float)
    logs = np.log1p(counts.clip(min=0)) if base is None else counts * np.log(base)
    return pd.Series(np.exp(np.median(np.nan_to_num(logs - logs.mean(axis=0)), axis=1)), samples)


def _sign_of_cells(rows: Numbers, samples: pd.Index, enough_genes: bool) -> str:
    # A sample has all the commonest genes, where a cell misses many. Scaling moves the zeros.
    missed = np.sort((rows == np.fmin.reduce(rows, axis=0)).mean(axis=0))
    varying = missed[missed < 1]
    share = varying[: min(len(varying) // 4, 2000) + 1].mean() if len(varying) else 0
    if enough_genes and share > 0.15:
        return f"each of the {len(samples):,} lacks about {share:.0%} of even the commonest genes"
    # Bulk samples may be named by their wells' barcodes too.
    if len(samples) > LARGEST_PLATE and samples[:JUDGED_ROWS].str.contains(BARCODE).all():
        return f"their names are barcodes, such as {samples[0]!r}"
    return ""


def _counts_or_normalized(
    rows: Numbers, some: Numbers, whole: float, span: str
) -> tuple[Kind, str, str]:
    totals = np.nansum(rows, axis=1, dtype=float)
    if np.allclose(totals, MILLION, rtol=0.02 if len(totals) > 2 else 1e-3):
        reason = "each sample adds up to a million, as TPM and CPM do"
        return "linear", reason, reason
    if (floor := some.min()) > 1 and (some == floor).sum() > max(0.05 * some.size, 20):
        reason = f"many are exactly {floor:g}, as intensities with a floor are"
        return "linear", reason, reason
    if whole < 0.5:
        if _are_estimated_counts(some, totals):
            evidence = "they are fractional, but their totals and noise are those of counts"
            return "counts", evidence, "they are not whole"
        return (
            "linear",
            "they are fractional, as TPM, FPKM and intensities are",
            "they are not whole",
        )
    doubts = {
        "they are not all whole, or some are missing": not (rows == np.rint(rows)).all(),
        "they are whole, but small for counts": some.max() < LARGEST_LOGARITHM,
        "they are whole, but none is zero, as with rounded intensities": rows.min() > 0,
        "they are whole, but every sample has the same total": np.ptp(totals)
        < 0.02 * totals.mean(),
    }
    evidence = f"they are {'' if whole == 1 else 'mostly '}whole numbers, and {span}"
    return "counts", evidence, next((doubt for doubt, holds in doubts.items() if holds), "")


def _are_estimated_counts(some: Numbers, totals: Floats) -> bool:
    """Whether fractional values keep the size of each library, and the noise of counting."""
    adds_up = np.allclose(totals, np.rint(totals), rtol=0, atol=0.01)
    if not (adds_up or np.median(totals) > LARGE_LIBRARY or totals.max() > 1.5 * totals.min()):
        return False
    # One read is about 1. In TPM and FPKM it is far less, so they hold many tiny values.
    n_tiny, n_one = ((some > 0) & (some < 0.3)).sum(), ((some >= 0.3) & (some < 1.5)).sum()
    if n_tiny > n_one / 3:
        return False
    mean = some.mean(axis=0)
    few: Flags = (mean > 0) & (mean < 5)
    if len(some) < 2 or few.sum() < 5:
        return bool(adds_up or (some.min() == 0 and np.median(totals) > LARGE_LIBRARY))
    # A count varies at least by its mean, and a small one is often zero.
    small = some[:, few]
    noisy = small.var(axis=0, ddof=1).sum() > 0.6 * mean[few].sum()
    return bool(noisy and (small == 0).mean() > 0.5 * np.exp(-mean[few]).mean())
