"""The samples x features values that the checks look at, for a cube, scores or a matrix."""

from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.labels import match_samples
from cytepool.data.cell_types import ByCellType, ExpressionLike, judgement_of, split_study
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.kinds import Kind
from cytepool.data.matrices import feature_kind
from cytepool.data.sample_tables import as_sample_table
from cytepool.data.selection import Selection, Unselected
from cytepool.scoring.scores import PathwayScores

ValuesLike: TypeAlias = PathwayScores | ExpressionLike


def values_by_cell_type(
    data: ValuesLike,
    samples: pd.DataFrame | None,
    cell_type: str | None,
    min_cells: int,
    values_are: Kind | None,
) -> ByCellType[pd.DataFrame]:
    """Scores as they are, and other values as logarithms. `samples` adds sample columns."""
    if isinstance(data, PathwayScores):
        data.require_testable()
        names = data.scored_sets if cell_type is None else [data.choose_cell_type(cell_type)]
        frames = {name: data.to_frame(name) for name in names}
        values = ByCellType(frames, data.samples.copy(), data.dropped)
    else:
        study = on_log_scale(split_study(data, cell_type, values_are))
        selection = Selection("log_cpm", min_cells)
        values = study.analyse(
            partial(_frame, selection, feature_kind(data)), verb="checked", threads=None
        )
    return ByCellType(values.parts, with_sheet(values.samples, samples), values.dropped)


def on_log_scale(study: ByCellType[Unselected]) -> ByCellType[Unselected]:
    """Takes the logarithm of a linear matrix, in which a few large genes would decide all."""
    if (judgement := judgement_of(study)) is None:
        return study
    judgement.require([], "A check of the samples")
    matrix = study[None]
    assert isinstance(matrix, Expression)
    if judgement.mentioned != "linear" or np.nanmin(matrix.values) < 0:
        return study
    # Zeros call for a floor, which is a low value of the data's own.
    floor = np.quantile(matrix.values[matrix.values > 0], 0.05) * (matrix.values == 0).any()
    return replace(study, parts={None: replace(matrix, values=np.log2(matrix.values + floor))})


def with_sheet(known: pd.DataFrame, sheet: pd.DataFrame | None) -> pd.DataFrame:
    if sheet is None:
        return known
    table = as_sample_table(sheet)
    rows = match_samples(known.index, table.index, wanted_in="the data", known_in="samples")
    return known.drop(columns=table.columns, errors="ignore").join(table.iloc[rows])


def _frame(selection: Selection, feature: str, part: Unselected, log: DropLog) -> pd.DataFrame:
    chosen = selection.select(part, log)
    return pd.DataFrame(chosen.values, chosen.samples, chosen.genes.rename(feature), copy=False)


def most_variable(values: np.ndarray, n_features: int) -> np.ndarray:
    """The columns that vary most, centred, with zero for a missing value."""
    observed = ~np.isnan(values)
    n_observed = observed.sum(axis=0).clip(min=1)
    centred = np.where(observed, values - np.nansum(values, axis=0) / n_observed, 0)
    squares = np.einsum("ij,ij->j", centred, centred)
    # Ties all stay, so that the order of the features decides nothing.
    least = np.sort(squares)[-min(n_features, len(squares))]
    return centred[:, squares >= least]
