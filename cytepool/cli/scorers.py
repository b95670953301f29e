"""Builds the scorer that the command names."""

import importlib
import sys
from pathlib import Path

from cytepool._common.labels import listing, suggestion
from cytepool.cli.settings import Settings, as_option
from cytepool.cli.syntax import read_keywords
from cytepool.data.expression_filter import ExpressionFilter
from cytepool.scoring.functions import BY_NAME
from cytepool.scoring.scorer import Scorer

# The shared settings that have options of their own.
SHARED = ["cell_type", "min_cells", "min_size", "max_size", "threads"]


def build_scorer(settings: Settings) -> Scorer:
    cls = import_scorer(settings) if ":" in settings.scorer else _built_in(settings.scorer)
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
            "Name your own as file.py:Class or module:Class."
        )
    return BY_NAME[name.lower()]


def import_scorer(settings: Settings) -> type[Scorer]:
    """The user's class. A file is imported under its name, which saved scores then remember."""
    address, file = settings.scorer, settings.scorer_file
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
        advice = " Its module must be installed or in the current folder." * (file is None)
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
