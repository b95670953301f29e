"""The samples x features values that the checks look at, for a cube, scores or a matrix."""

from functools import partial
from typing import TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.labels import match_samples
from cytepool.data.cell_types import ByCellType, ExpressionLike, judgement_of, split_study
from cytepool.data.dropped import DropLog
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
    """Scores as they are, and a cube's counts as log-CPM. `samples` adds sample columns."""
    if isinstance(data, PathwayScores):
        data.require_testable()
        names = data.scored_sets if cell_type is None else [data.choose_cell_type(cell_type)]
        frames = {name: data.to_frame(name) for name in names}
        values = ByCellType(frames, data.samples.copy(), data.dropped)
    else:
        study = split_study(data, cell_type, values_are)
        if (judgement := judgement_of(study)) is not None:
            judgement.require([], "A check of the samples")
        selection = Selection("log_cpm", min_cells)
        values = study.analyse(partial(_frame, selection, feature_kind(data)), verb="checked")
    return ByCellType(values.parts, with_sheet(values.samples, samples), values.dropped)


def with_sheet(own: pd.DataFrame, sheet: pd.DataFrame | None) -> pd.DataFrame:
    if sheet is None:
        return own
    table = as_sample_table(sheet)
    rows = match_samples(own.index, table.index, wanted_in="the data", known_in="samples")
    return own.drop(columns=table.columns, errors="ignore").join(table.iloc[rows])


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
