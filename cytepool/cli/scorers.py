"""Builds the scorer that the command names."""

import importlib
import os
import sys

from cytepool._common.labels import listing, suggestion
from cytepool.cli.settings import Settings, as_option
from cytepool.cli.syntax import read_keywords
from cytepool.data.expression_filter import ExpressionFilter
from cytepool.scoring.functions import BY_NAME
from cytepool.scoring.scorer import Scorer

# The shared settings that have options of their own.
SHARED = ["cell_type", "min_cells", "min_size", "max_size", "threads"]


def build_scorer(settings: Settings) -> Scorer:
    cls = _import(settings.scorer) if ":" in settings.scorer else _built_in(settings.scorer)
    keywords = read_keywords("--scorer-option", settings.scorer_option, cls)
    for name in keywords.keys() & SHARED:
        raise ValueError(f"Give {name} as {as_option(name)}, not with --scorer-option.")
    shared = {name: getattr(settings, name) for name in SHARED}
    if settings.min_count is not None:
        if "expression_filter" in keywords:
            raise ValueError("Give --min-count or expression_filter=None, not both.")
        shared["expression_filter"] = ExpressionFilter(min_count=settings.min_count)
    return cls(**keywords).with_options(
        {k: value for k, value in shared.items() if value is not None}
    )


def _built_in(name: str) -> type[Scorer]:
    if name.lower() not in BY_NAME:
        raise ValueError(
            f"--scorer {name!r} is not one of {listing(BY_NAME, 20)}.{suggestion(name, BY_NAME)} "
            "Name your own as module:Class."
        )
    return BY_NAME[name.lower()]


def _import(address: str) -> type[Scorer]:
    module_name, _, name = address.rpartition(":")
    if module_name.endswith(".py") or not all(map(str.isidentifier, module_name.split("."))):
        raise ValueError(
            f"--scorer {address!r} must be module:Class. For the class Mine in the file scores.py "
            "of the current folder, write scores:Mine."
        )
    # An installed command does not look in the current folder, as `python -m` does.
    sys.path.append(os.getcwd())
    try:
        module = importlib.import_module(module_name)
    except (ImportError, SyntaxError) as error:
        raise ValueError(
            f"--scorer {address!r} cannot be imported: {error}. Its module must be installed or in "
            "the current folder."
        ) from error
    finally:
        sys.path.remove(os.getcwd())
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
