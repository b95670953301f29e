"""Loads the file that an earlier step saved."""

from pathlib import Path
from typing import Any

from cytepool.cli.options.by_command import SAVED
from cytepool.data.cube import Cube
from cytepool.inference.results.result import Result
from cytepool.public import load  # and with it every class that a file may hold
from cytepool.scoring.cells.cell_scores import CellScores
from cytepool.scoring.scores import PathwayScores

CONTENTS: dict[type, str] = {
    Cube: "a cube (from cytepool pseudobulk)",
    PathwayScores: "samples' scores (from cytepool score, or score-cells with --sample-column)",
    CellScores: "the scores of single cells",
    Result: "a test's result (from cytepool test or test-list)",
}


def is_saved(path: Path) -> bool:
    return path.suffix.lower() in SAVED


def load_saved(path: Path, classes: tuple[type, ...]) -> Any:
    loaded = load(path)
    if not isinstance(loaded, classes):
        held = (words for cls, words in CONTENTS.items() if isinstance(loaded, cls))
        raise ValueError(
            f"{str(path)!r} holds {next(held, f'a {type(loaded).__name__}')}. In its place, give "
            f"{' or '.join(CONTENTS[cls] for cls in classes)}."
        )
    return loaded
