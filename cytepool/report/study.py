"""What a report is about: a result, and as much of its study as was given and may be shown."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import listing, locate
from cytepool._common.readable import set_titles
from cytepool.across.composition import CompositionResult
from cytepool.data.cell_types import CellType
from cytepool.data.cube import BULK, Cube
from cytepool.data.matrices import MatrixLike
from cytepool.design.design import Design, check_design
from cytepool.quality.values import values_by_cell_type
from cytepool.results.result import Result
from cytepool.scoring.scores import PathwayScores


@dataclass(frozen=True, eq=False)
class Study:
    """`samples` and `cube` hold only the columns that may be shown."""

    result: Result
    scores: PathwayScores | None
    cube: Cube | None
    data: MatrixLike | None
    design: Design | None
    samples: pd.DataFrame
    named_columns: list[str]
    max_adjusted_p: float

    @cached_property
    def tests(self) -> pd.DataFrame:
        """The table, with `place` for the cell type or "", and with `signed` and `significant`."""
        table = self.result.tests
        adjusted = table.get("adjusted_p_value", pd.Series(float("nan"), table.index))
        return table.assign(
            place="" if not self.has_cell_types else table["cell_type"],
            signed=self.result.effects(),
            significant=adjusted <= self.max_adjusted_p,
        )

    @property
    def has_cell_types(self) -> bool:
        return self.result.cell_types not in ([None], [BULK])

    @property
    def noun(self) -> str:
        return self.result.feature.replace("_", " ")

    @cached_property
    def titles(self) -> dict[str, str]:
        """By name, what each set, gene or cell type that was tested is called."""
        names = self.result.tests[self.result.feature].unique()
        titles = set_titles(names) if self.result.feature == "gene_set" else names
        return dict(zip(names, titles, strict=True))

    @property
    def min_cells(self) -> int:
        settings = {} if self.scores is None else self.scores.settings
        return self.result.settings.get("min_cells", settings.get("min_cells", 10))

    def groups_of(self, contrast: str) -> list[str]:
        """The sample columns by which a contrast's values are drawn."""
        own = [name for name in self.result.compared.get(contrast, ()) if name in self.samples]
        return own or self.named_columns[:1]

    @cached_property
    def values(self) -> tuple[str, dict[CellType, pd.DataFrame]]:
        """What the samples x features values are called, and those of each cell type."""
        result = self.result
        if isinstance(result, CompositionResult):
            return "Share of the cells, %", {None: 100 * result.shares}
        if self.scores is not None:
            tested = getattr(result, "adjusted_scores", None) or self.scores
            names = [name for name in result.cell_types if name in tested.scored_sets]
            return tested.score_name, {name: tested.to_frame(name) for name in names}
        source = self.cube if self.data is None else self.data
        if result.feature != "gene" or source is None:
            return "", {}
        frames = values_by_cell_type(source, None, None, self.min_cells, result.values_are)
        return "log₂ counts per million" if self.data is None else "Value", dict(frames)


def gather(
    result: Result,
    scores: PathwayScores | None,
    cube: Cube | None,
    data: MatrixLike | None,
    design: Design | None,
    columns: str | Iterable[str],
    max_adjusted_p: float,
) -> Study:
    """Checks that the parts belong together, and cuts them down to what the result used."""
    kinds = {"result": (result, Result), "scores": (scores, PathwayScores), "cube": (cube, Cube)}
    for name, (given, kind) in kinds.items():
        if not isinstance(given, kind) and (given is not None or name == "result"):
            raise TypeError(f"{name} must be a {kind.__name__}; got {type(given).__name__}.")
    if isinstance(data, Cube | PathwayScores):
        raise TypeError("data is for a matrix. Give a Cube as cube=, and scores as scores=.")
    if design is not None:
        check_design(design)
    if scores is not None:
        _check_scores(result, scores)
        cube = cube or scores.cube
    if cube is not None and (lacking := {*result.cell_types} - {None, *cube.cell_types}):
        raise ValueError(
            f"This cube lacks the result's cell types {listing(sorted(map(str, lacking)))}."
        )

    table = _sample_table(
        result, [own.samples for own in (design, scores, cube) if own is not None]
    )
    named = list(table.columns[locate(columns, table.columns, "sample column")])
    table = table.loc[:, table.columns.isin([*result.sample_columns, *named])]
    if cube is not None:
        condition = cube.condition if cube.condition in table else None
        cube = replace(
            cube.sel(sample=table.index.intersection(cube.samples.index)), condition=condition
        )
        cube = cube.keep_columns([]).with_samples(table, overwrite=True)
    return Study(result, scores, cube, data, design, table, named, max_adjusted_p)


def _sample_table(result: Result, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The samples that all tables have and the test did not leave out, with all their columns."""
    if not tables:
        return pd.DataFrame(index=getattr(result, "shares", pd.DataFrame()).index)
    table = pd.concat([own.copy() for own in tables], axis=1, join="inner")
    if not len(table):
        raise ValueError("The design, the scores and the cube have no sample in common.")
    lost = result.dropped[(result.dropped["kind"] == "sample") & result.dropped["cell_type"].isna()]
    return table.loc[~table.index.isin(lost["name"]), ~table.columns.duplicated()]


def _check_scores(result: Result, scores: PathwayScores) -> None:
    scoring = getattr(result, "scoring", None)
    if not result.genes:
        raise ArgumentError(
            "This result did not test gene sets, so leave out ",
            Argument("scores", words="scores"),
            ".",
        )
    if scoring is not None and scoring["checksum"] != scores.scoring["checksum"]:
        raise ValueError(
            f"These are not the {scoring['method']} scores that this result tested. Give the very "
            "scores that limma was given."
        )
