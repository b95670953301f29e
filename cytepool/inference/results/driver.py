"""The one driver of limma, voom and the gene-set tests: from cell types to a `Result`."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import pandas as pd

from cytepool.data.cell_types import ByCellType
from cytepool.data.dropped import DropLog, join_dropped
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.kinds import Kind as ValueKind
from cytepool.design.design import Design
from cytepool.inference.results.replicates import refuse_false_replicates
from cytepool.inference.results.result import Result
from cytepool.inference.results.samples import ONLY_IN_DESIGN, analysed_samples, column_checksum
from cytepool.inference.results.tables import adjust_and_sort, positive_means


@dataclass(frozen=True, eq=False)
class CellTypeResult:
    """One cell type's rows of the table, and of the result's other `frames`, by their names."""

    tests: pd.DataFrame
    frames: dict[str, pd.DataFrame]
    genes: GeneSets | None  # what its sets matched; None where the features are not sets


Part = TypeVar("Part")
Rows = TypeVar("Rows", bound=CellTypeResult)
Kind = TypeVar("Kind", bound=Result)


def within_design(parts: ByCellType[Any], design: Design) -> ByCellType[Any]:
    """The study without the samples that the design left out, and the record of any mismatch."""
    log, samples = DropLog(), parts.samples.index
    absent = design.samples.index.difference(samples, sort=False)
    absent = absent.difference(parts.dropped.query("kind == 'sample'")["name"], sort=False)
    log.add("sample", absent, ONLY_IN_DESIGN)
    if not (kept := design.keeps(samples, log)).all():
        lost = samples[~kept]
        smaller = {
            name: own.drop(index=lost) if isinstance(own, pd.DataFrame) else own.without(lost)
            for name, own in parts.items()
        }
        parts = ByCellType(smaller, parts.samples[kept], parts.dropped)
    return replace(parts, dropped=join_dropped([parts.dropped, log.frame()]))


def run_test(
    kind: type[Kind],
    parts: ByCellType[Part],
    test: Callable[[Part, DropLog], Rows],
    *,
    method: str,
    settings: dict[str, Any],
    design: Design | None,
    executor: Executor | None,
    threads: int | None = 1,
    values_are: ValueKind | None = None,
    other_fields: Callable[[ByCellType[Rows]], dict[str, Any]],
) -> Kind:
    """Tests each cell type, and joins their rows into a result of the class `kind`.

    `settings` include "adjust". A ranking has no `design`; its tests name their own contrast.
    """
    if design is not None:
        parts = within_design(parts, design)
        if not settings["as_in_r"]:
            refuse_false_replicates(design, parts.samples.index)
    tested = parts.analyse(test, verb="tested", executor=executor, threads=threads)
    tests = adjust_and_sort(tested.stack(lambda rows: rows.tests), settings["adjust"])

    def stacked(name: str) -> pd.DataFrame:
        return tested.stack(lambda rows: rows.frames[name])

    contrasts = {name: name for name in tests["contrast"].unique()}
    titles = dict(contrasts)
    asked: dict[str, str | None] = {"formula": None, "block": None}
    if design is not None:
        contrasts = {name: contrast.words for name, contrast in design.contrasts.items()}
        titles = {name: contrast.title for name, contrast in design.contrasts.items()}
        asked = {"formula": design.formula, "block": design.block_name}
    directions = {} if design is None else design.directions
    if any(directions.values()):
        tests["positive_means"] = positive_means(tests["contrast"], directions)
    names, columns = analysed_samples(tested), pd.DataFrame()
    if design is not None:
        names = names[names.isin(design.samples.index)]
        columns = design.samples.loc[names, [] if design.formula is None else design.columns]
    return kind(
        tests=tests,
        genes={name: rows.genes for name, rows in tested.items() if rows.genes is not None},
        method=method,
        settings=settings | asked,
        contrasts=contrasts,
        directions=directions,
        titles=titles,
        sample_names=names.tolist(),
        sample_columns=list(columns),
        column_checksums={name: column_checksum(columns[name]) for name in columns.columns},
        covariates={} if design is None else design.covariates,
        compared={} if design is None else design.compared,
        values_are=values_are,
        dropped=tested.dropped,
        **{name: stacked(name) for name in next(iter(tested.values())).frames},
        **other_fields(tested),
    )
