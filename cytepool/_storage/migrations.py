"""Brings the objects of an older file up to today's classes. See docs/guide/saving.md."""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from cytepool._storage.classes import LAYOUTS

# Changes an object's state, by the file's keys, from one format version to the next.
Migration: TypeAlias = Callable[[dict[str, Any]], None]


def _sets_gain_origins(state: dict[str, Any]) -> None:
    state["origins"], state["given_sizes"] = (), None


def _mark_as_matched(sets: Any) -> None:
    # Their sizes before matching were not kept, and their present ones would claim full coverage.
    sets.given_sizes = np.full(len(sets), np.nan)


def _scores_gain_traits(state: dict[str, Any]) -> None:
    scorer = state["scorer"]
    # A FittedScorer holds the scorer whose traits count.
    traits = getattr(scorer, "scoring_hooks", None)
    settings = state["settings"]
    is_gsva = "kernel" in settings and settings.get("score_type", "kuiper") != "kuiper"
    state["saturates"] = is_gsva if traits is None else traits.saturates
    state["competitive"] = True if traits is None else traits.competitive
    state |= dict.fromkeys(["values_are", "_given", "_cell_depths"])
    for sets in state["_matched"].values():
        _mark_as_matched(sets)


def _scorer_gains_ties(state: dict[str, Any]) -> None:
    state["ties"] = "order"


def _singscore_gains_ties(state: dict[str, Any]) -> None:
    state["ties"] = "min"


def _reference_gains_scale(state: dict[str, Any]) -> None:
    learned = state["learned"] if isinstance(state["learned"], dict) else {}
    state["scale"] = None
    _mark_as_matched(state["sets"])
    if state["normalization"] is not None:
        return
    if "cohort" in learned:
        state["scale"] = float(np.nanmean(learned["cohort"])), float(np.nanstd(learned["cohort"]))
    elif learned.keys() == {"mean", "sd", "loadings"}:
        spread = np.sqrt(learned["mean"].var() + np.square(learned["sd"]).mean())
        state["scale"] = float(learned["mean"].mean()), float(spread)


def _result_gains_safeguards(state: dict[str, Any]) -> None:
    table = state["_table"]
    places = [column for column in ("cell_type", "contrast") if column in table]
    columns = dict.fromkeys([*places, "safeguard"], object) | {"value": float}
    state["safeguards"] = pd.DataFrame(columns=list(columns)).astype(columns)
    state["settings"]["as_in_r"] = True
    state["effect_column"], state["effect_name"] = "effect", "Effect"
    state["directions"], state["values_are"] = {}, None
    state["titles"], state["sample_columns"], state["compared"] = dict(state["contrasts"]), [], {}
    state["sample_names"], state["column_checksums"], state["covariates"] = [], {}, {}


def _limma_gains_design(state: dict[str, Any]) -> None:
    state |= {"model": None, "design": None, "weights": None, "scoring": None}
    if "root_sd" in state["variances"]:
        state["settings"]["span"], state["effect_name"] = 0.5, "log₂ fold change"


def _set_test_gains_effect(state: dict[str, Any]) -> None:
    state["effect_column"], state["effect_name"] = (
        ("normalized_score", "Normalized enrichment score")
        if "normalized_score" in state["_table"]
        else ("statistic", "Statistic, signed by direction")
    )


# By the saved name of a class. The first lead from format version 1 to 2, and so on.
MIGRATIONS: list[dict[str, Migration]] = [
    {
        "GeneSets": _sets_gain_origins,
        "PathwayScores": _scores_gain_traits,
        "GSVA": _scorer_gains_ties,
        "SSGSEA": _scorer_gains_ties,
        "Singscore": _singscore_gains_ties,
        "Reference": _reference_gains_scale,
        "Result": _result_gains_safeguards,
        "LimmaResult": _limma_gains_design,
        "GeneSetTestResult": _set_test_gains_effect,
    },
]


def format_version() -> int:
    """The version that this release writes."""
    return len(MIGRATIONS) + 1


def migrate(cls: type, state: dict[str, Any], version: int) -> None:
    """Applies the migrations of a class and of its bases, the bases' first."""
    names = [LAYOUTS[base].name for base in reversed(cls.__mro__) if base in LAYOUTS]
    for step in MIGRATIONS[version - 1 :]:
        for name in filter(step.__contains__, names):
            step[name](state)
