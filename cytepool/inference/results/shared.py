"""How a result speaks of its `shared` table, which tests each set's mean over the cell types."""

import pandas as pd

from cytepool._common.errors import Argument, Phrase, advice
from cytepool._common.labels import count

SHARED_TEST = "shared test"  # its kind in `.dropped`, where it goes by its contrast's name
SHARED_MEANINGS = {
    "n_genes": "How many of the set's genes were analysed in any of the cell types.",
    "n_cell_types": "How many cell types it is of.",
    "adjusted_p_value": "The p-value adjusted for the number of tests by the method of Benjamini "
    "and Hochberg. The tests of this sheet are a family apart from those of single cell types.",
}


def describe_shared(shared: pd.DataFrame | None, dropped: pd.DataFrame, limit: float) -> list[str]:
    """A summary's lines: how many means are significant, and why any were not tested."""
    lost = dropped.loc[dropped["kind"] == SHARED_TEST, ["name", "reason"]].drop_duplicates()
    lines: list[str] = [
        Phrase(f"The mean over the cell types was not tested for {name}: ", reason, ".")
        for name, reason in lost.to_numpy()
    ]
    if shared is None:
        return lines
    n_found = (shared["adjusted_p_value"] <= limit).sum()
    found = Phrase(
        f"The mean change over the cell types is significant in {n_found:,} of "
        f"{count(len(shared), 'test')}",
        advice(" (", Argument("shared", words="see .shared"), ")"),
        ".",
    )
    return [found, *lines]
