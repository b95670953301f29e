"""Loads the file that an earlier step saved."""

from pathlib import Path
from typing import Any

from cytepool.cli.scorers import import_scorer
from cytepool.cli.settings import Settings
from cytepool.data.cube import Cube
from cytepool.inference.results.result import Result
from cytepool.public import load  # and with it every class that a file may hold
from cytepool.scoring.cells.cell_scores import CellScores
from cytepool.scoring.scores import PathwayScores

SUFFIX = ".nc"
CONTENTS: dict[type, str] = {
    Cube: "a cube (from cytepool pseudobulk)",
    PathwayScores: "samples' scores (from cytepool score, or score-cells with --sample-column)",
    CellScores: "the scores of single cells",
    Result: "a test's result (from cytepool test or test-list)",
}


def is_saved(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


def load_saved(path: Path, classes: tuple[type, ...]) -> Any:
    loaded = load(path)
    if not isinstance(loaded, classes):
        held = (words for cls, words in CONTENTS.items() if isinstance(loaded, cls))
        raise ValueError(
            f"{str(path)!r} holds {next(held, f'a {type(loaded).__name__}')}. In its place, give "
            f"{' or '.join(CONTENTS[cls] for cls in classes)}."
        )
    return loaded


def import_own_scorer(settings: Settings) -> None:
    """Loading imports nothing, so scores know their scorer only if this comes first."""
    if "scorer" in settings.typed:
        import_scorer(settings)


def check_own_scorer(settings: Settings, scores: object) -> list[str]:
    """Refuses a --scorer that did not make the scores, and notes one that they lack."""
    if not isinstance(scores, PathwayScores):
        settings.refuse(["scorer"], "it names the class that made scores, and there are none.")
    elif "scorer" in settings.typed:
        if scores.scorer is None or scores.method != settings.scorer.rpartition(":")[2]:
            raise ValueError(
                f"These scores were not made by --scorer {settings.scorer!r}, but by a class "
                f"{scores.method}. Name the file that made them, under the name that it had then."
            )
    elif scores.scorer is None and scores.cube is not None:
        return [
            f"The scores were made by {scores.method}, a scorer of your own. Driver genes and the "
            f"adjustment for depth need it: pass --scorer FILE.py:{scores.method}."
        ]
    return []
