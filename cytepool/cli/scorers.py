"""Finds and builds the scorer that the command names."""

from cytepool.cli.classes import find_class, import_class, read_settings
from cytepool.cli.options.declaration import as_option
from cytepool.cli.options.shared import ScorerOptions, SelectionOptions, SetOptions
from cytepool.data.expression_filter import ExpressionFilter
from cytepool.scoring.functions import BY_NAME
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.scores import PathwayScores


def build_scorer(options: ScorerOptions, sets: SetOptions, selection: SelectionOptions) -> Scorer:
    cls = find_class("--scorer", options.scorer, BY_NAME, Scorer)
    keywords = read_settings("--scorer", options.scorer_option, cls)
    shared: dict[str, object] = {
        "cell_type": selection.cell_type or None,
        "min_cells": selection.min_cells,
        "min_size": sets.min_size,
        "max_size": sets.max_size,
        "threads": options.threads,
    }
    for name in keywords.keys() & shared:
        raise ValueError(f"Give {name} as {as_option(name)}, not with --scorer-option.")
    if selection.min_count is not None:
        if "expression_filter" in keywords:
            raise ValueError("Give --min-count or expression_filter=None, not both.")
        shared["expression_filter"] = ExpressionFilter(min_count=selection.min_count)
    scorer: Scorer = cls(**keywords)
    return scorer.with_options({name: value for name, value in shared.items() if value is not None})


def import_own_scorer(address: str | None) -> None:
    """Loading imports nothing, so saved scores know their scorer only if this comes first."""
    if address is not None:
        import_class("--scorer", address, Scorer)


def check_own_scorer(address: str | None, scores: object) -> list[str]:
    """Refuses a --scorer that did not make the scores, and notes one that they lack."""
    if not isinstance(scores, PathwayScores):
        if address is not None:
            raise ValueError(
                "Leave out --scorer: it names the class that made scores, and there are none."
            )
    elif address is not None:
        if scores.scorer is None or scores.method != address.rpartition(":")[2]:
            raise ValueError(
                f"These scores were not made by --scorer {address!r}, but by a class "
                f"{scores.method}. Name the file that made them, under the name that it had then."
            )
    elif scores.scorer is None and scores.cube is not None:
        return [
            f"The scores were made by {scores.method}, a scorer of your own. Driver genes and the "
            f"adjustment for depth need it: pass --scorer FILE.py:{scores.method}."
        ]
    return []
