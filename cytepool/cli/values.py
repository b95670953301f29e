"""Makes a table ready for scoring, by what its values are."""

import numpy as np
import pandas as pd

from cytepool.cli.settings import Settings
from cytepool.data.dropped import DropLog
from cytepool.data.kinds import NOUNS, Judgement, Kind
from cytepool.data.matrices import as_measurements

# What each choice of --values does, and the kinds of values that it suits.
CHOICES: dict[str, tuple[str, list[Kind]]] = {
    "counts": ("taken as raw counts, to be filtered and normalized", ["counts"]),
    "linear": ("taken as normalized values, and scored as log2(x + 1)", ["linear", "counts"]),
    "as-is": ("scored as it is, which suits normalized values on a log scale", ["log"]),
}
ASK = (
    "Say what they are: --values counts for raw or estimated counts, --values linear for TPM or "
    "intensities, which become log2(x + 1), or --values as-is for logarithms or to score them "
    "unchanged."
)
ASK_ZEROS = (
    "The table's zeros lie far below all its other values, as where a program writes 0 for a "
    "protein that it did not measure. Give --zeros missing to read them so, or --zeros measured."
)


def choose_values(table: pd.DataFrame, settings: Settings) -> tuple[str, str]:
    """The choice of --values, and a note on it. Where it is in doubt, the user must say."""
    seen = _judged(table)
    zeros = ASK_ZEROS if seen.hidden_gaps and settings.zeros is None else ""
    choice = settings.values or {"counts": "counts", "log": "as-is"}.get(seen.kind)
    if settings.values is None and seen.kind == "cells":
        raise ValueError(
            f"The table's columns look like single cells: {seen.evidence}. Cells are not "
            "replicates, so give them as an .h5ad file with --sample-column, which sums each "
            f"sample's cells. Or are they samples after all? {ASK}"
        )
    if choice is None or (settings.values is None and seen.doubt):
        low, high = table.min(axis=None), table.max(axis=None)
        raise ValueError(
            f"The table's values run from {low:g} to {high:g}, and {seen.doubt}. {ASK} {zeros}"
        )
    if choice == "counts":
        settings.refuse(["zeros"], "a count of zero is a measurement.")
    elif zeros:
        raise ValueError(zeros)
    done, suited = CHOICES[choice]
    note = f"The table is {done} (--values {choice})."
    if seen.binding and seen.kind not in suited:
        note += f" But its values look like {NOUNS[seen.kind]}: {seen.evidence}."
    if settings.zeros == "missing":
        note += " Its zeros are taken as missing values."
    return choice, note


def as_logarithms(table: pd.DataFrame, choice: str) -> pd.DataFrame:
    if choice == "as-is":
        return table
    if (low := table.min(axis=None)) < 0:
        raise ValueError(
            f"--values linear takes logarithms, but the table goes down to {low:g}. "
            "To score it unchanged, pass --values as-is."
        )
    return np.log2(table + 1)


def _judged(table: pd.DataFrame) -> Judgement:
    # Genes of one name are combined later, by a rule that depends on what the values are.
    numbered = table.set_axis(range(table.shape[1]), axis=1)
    judgement = as_measurements(numbered, None, DropLog()).judgement
    assert judgement is not None
    return judgement
