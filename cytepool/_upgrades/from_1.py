"""Brings the objects of a file of format version 1 up to version 2."""

from typing import Any

import numpy as np
import pandas as pd

from cytepool._storage.migrations import State, upgrade


@upgrade(1, "GeneSets")
def _sets_gain_origins(state: State) -> None:
    state["origins"], state["given_sizes"] = (), None


def _mark_as_matched(sets: Any) -> None:
    # Their sizes before matching were not kept, and their present ones would claim full coverage.
    sets.given_sizes = np.full(len(sets), np.nan)


@upgrade(1, "PathwayScores")
def _scores_gain_traits(state: State) -> None:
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


@upgrade(1, "GSVA", "SSGSEA")
def _scorer_gains_ties(state: State) -> None:
    state["ties"] = "order"


@upgrade(1, "Singscore")
def _singscore_gains_ties(state: State) -> None:
    state["ties"] = "min"


@upgrade(1, "Reference")
def _reference_gains_scale(state: State) -> None:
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


@upgrade(1, "Result")
def _result_gains_safeguards(state: State) -> None:
    table = state["_table"]
    places = [column for column in ("cell_type", "contrast") if column in table]
    columns = dict.fromkeys([*places, "safeguard"], object) | {"value": float}
    state["safeguards"] = pd.DataFrame(columns=list(columns)).astype(columns)
    state["settings"]["as_in_r"] = True
    state["effect_column"], state["effect_name"] = "effect", "Effect"
    state["directions"], state["values_are"] = {}, None
    state["titles"], state["sample_columns"], state["compared"] = dict(state["contrasts"]), [], {}
    state["sample_names"], state["column_checksums"], state["covariates"] = [], {}, {}


@upgrade(1, "LimmaResult")
def _limma_gains_design(state: State) -> None:
    state |= {"model": None, "design": None, "weights": None, "scoring": None}
    if "root_sd" in state["variances"]:
        state["settings"]["span"], state["effect_name"] = 0.5, "log₂ fold change"


@upgrade(1, "GeneSetTestResult")
def _set_test_gains_effect(state: State) -> None:
    state["effect_column"], state["effect_name"] = (
        ("normalized_score", "Normalized enrichment score")
        if "normalized_score" in state["_table"]
        else ("statistic", "Statistic, signed by direction")
    )
