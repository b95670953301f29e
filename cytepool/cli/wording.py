"""Puts the library's errors, warnings and summaries into the command's words."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from cytepool.cli.genes import MENDS
from cytepool.cli.settings import OF_DESIGN, OF_LIMMA, OF_OTHER_TESTS, as_option
from cytepool.cli.syntax import in_options, naming_options

SAME_NAME = [
    *(*OF_DESIGN, *OF_LIMMA, *OF_OTHER_TESTS),
    *("cell_type", "min_cells", "min_count", "min_size", "max_size", "threads", "condition"),
    *("layer", "method", "exponent", "alternative", "correlation", "reference", "statistic"),
]
# By the names of the library's arguments, and of its advice.
OPTIONS = {name: as_option(name) for name in SAME_NAME} | {
    "contrasts": "--contrast",
    "n_cells": "--n-cells-column",
    "text": "--text-column",
    "values_are": "--values",
    "as_written": "--sets-option as_written=",
    "unweighted": "--sets-option weight=None",
    "from_anndata": "cytepool pseudobulk",
    "from_counts": "cytepool pseudobulk",
    "by_sample": "cytepool score-cells --sample-column",
    "own_scorer": "Name its class with --scorer FILE.py:Class",
    "rename_sets": "in its file",
    "design": "--formula",
    "scores": "--scores",
    "data": "--matrix",
    "tested_columns": "Give the sheet that the test was given, with --samples",
    "over_representation": "--method over_representation",
    **MENDS,
}
IN_SUMMARIES = {
    "compare_responses compares": "cytepool test --method responses compares",
    "give limma .by_sample(...)": "average them with --sample-column",
    " (see .depth_correlation)": "",
    "(see .shared)": "(in Python, see .shared)",
    "name it as against": "name it with --against",
    "give reference=,": "give --reference,",
    "with gene_set_test": "with cytepool test",
    "min_cells=": "--min-cells ",
    "depth='ignore'": "--depth ignore",
}


@contextmanager
def in_own_words() -> Iterator[list[str]]:
    """Has errors name options. The list that it yields gets the warnings at the end."""
    notes: list[str] = []
    with warnings.catch_warnings(record=True) as caught, naming_options(OPTIONS):
        warnings.simplefilter("always", UserWarning)
        yield notes
    notes += dict.fromkeys(f"Warning: {in_options(each.message, OPTIONS)}" for each in caught)


def summarize(parts: Iterable[object], dropped: str) -> str:
    """The objects' summaries and the notes. `dropped` says where to see what was left out."""
    summary = "\n\n".join(
        own if isinstance(own, str) else repr(own) for own in parts if own is not None
    )
    for words, own in (IN_SUMMARIES | {"see .dropped": dropped}).items():
        summary = summary.replace(words, own)
    return summary
