"""Brings the objects of an older file up to today's classes. See docs/guide/saving.md."""

from collections.abc import Callable
from typing import Any, TypeAlias

import pandas as pd

# Takes a class's name and an object's attributes in one version, and returns those of the next.
Migration: TypeAlias = Callable[[str, dict[str, Any]], tuple[str, dict[str, Any]]]


def _add_safeguards(name: str, state: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Version 1's results had no safeguards, and its scores did not say how they behave."""
    if "_matched" in state and "scores" in state:
        scorer, method = state["scorer"], state["method"]
        is_gsva = method == "GSVA" and state["settings"]["score_type"] != "kuiper"
        state["saturates"] = is_gsva if scorer is None else scorer.saturates
        state["competitive"] = True if scorer is None else scorer.competitive
    elif "_table" in state and "_genes" in state:
        places = [column for column in ("cell_type", "contrast") if column in state["_table"]]
        columns = dict.fromkeys([*places, "safeguard"], object) | {"value": float}
        state["safeguards"] = pd.DataFrame(columns=list(columns)).astype(columns)
        state["settings"]["as_in_r"] = True
        if "variances" in state:
            state |= {"model": None, "_design": None, "_weights": None}
            if "root_sd" in state["variances"]:
                state["settings"]["span"] = 0.5
    return name, state


# The first leads from format version 1 to 2, the second from 2 to 3, and so on.
MIGRATIONS: list[Migration] = [_add_safeguards]


def format_version() -> int:
    """The version that this release writes."""
    return len(MIGRATIONS) + 1


def migrate(name: str, state: dict[str, Any], version: int) -> tuple[str, dict[str, Any]]:
    for migration in MIGRATIONS[version - 1 :]:
        name, state = migration(name, state)
    return name, state
