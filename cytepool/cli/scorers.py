"""Finds and builds the scorer that the command names."""

import importlib
import sys
from pathlib import Path

from cytepool._common.labels import listing, suggestion
from cytepool.cli.options.declaration import as_option
from cytepool.cli.options.shared import ScorerOptions, SelectionOptions, SetOptions, scorer_file
from cytepool.cli.syntax import read_keywords
from cytepool.data.expression_filter import ExpressionFilter
from cytepool.scoring.functions import BY_NAME
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.scores import PathwayScores


def build_scorer(options: ScorerOptions, sets: SetOptions, selection: SelectionOptions) -> Scorer:
    cls = import_scorer(options.scorer) if ":" in options.scorer else _built_in(options.scorer)
    keywords = read_keywords("--scorer-option", options.scorer_option, cls)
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
    return cls(**keywords).with_options(
        {name: value for name, value in shared.items() if value is not None}
    )


def _built_in(name: str) -> type[Scorer]:
    if name.lower() not in BY_NAME:
        raise ValueError(
            f"--scorer {name!r} is not one of {listing(BY_NAME, 20)}.{suggestion(name, BY_NAME)} "
            "Name your own as file.py:Class or module:Class."
        )
    return BY_NAME[name.lower()]


def import_scorer(address: str) -> type[Scorer]:
    """The user's class. A file is imported under its name, which saved scores then remember."""
    file = scorer_file(address)
    module_name, _, name = address.rpartition(":")
    if file is not None:
        module_name = file.stem
    elif not all(map(str.isidentifier, module_name.split("."))):
        raise ValueError(
            f"--scorer {address!r} must be file.py:Class or module:Class. For the class Mine in "
            "the file scores.py, write scores.py:Mine."
        )
    # An installed command does not look in the current folder, as `python -m` does.
    folder = str(Path.cwd() if file is None else file.parent.resolve())
    sys.path.insert(len(sys.path) if file is None else 0, folder)
    try:
        module = importlib.import_module(module_name)
    except (ImportError, SyntaxError) as error:
        advice = " Its module must be installed or in the current folder." if file is None else ""
        raise ValueError(f"--scorer {address!r} cannot be imported: {error}.{advice}") from error
    finally:
        sys.path.remove(folder)
    if file is not None and Path(getattr(module, "__file__", "") or "").resolve() != file.resolve():
        raise ValueError(
            f"--scorer {address!r} cannot be imported, since Python has another module called "
            f"{module_name!r}. Give the file another name."
        )
    scorers = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, Scorer) and value is not Scorer
    }
    if name not in scorers:
        raise ValueError(
            f"--scorer {address!r} is not a subclass of cytepool.Scorer. Those in {module!r}: "
            f"{listing(scorers)}."
        )
    return scorers[name]


def import_own_scorer(address: str | None) -> None:
    """Loading imports nothing, so saved scores know their scorer only if this comes first."""
    if address is not None:
        import_scorer(address)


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
