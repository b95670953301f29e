"""The first two steps of limma: fit each feature, and estimate the contrasts."""

from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias, runtime_checkable

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_number
from cytepool._common.labels import count
from cytepool._common.summary import Summarized
from cytepool.data.dropped import CannotAnalyse, DropLog, join_dropped, summarize_dropped
from cytepool.data.genes.matching import MatchedSets
from cytepool.data.kinds import Kind, describe_kind
from cytepool.data.matrices import (
    BATCH_REMOVED,
    SATURATES,
    MatrixLike,
    as_measurements,
    feature_kind,
)
from cytepool.design.contrasts import Contrast, ContrastsLike, build_contrasts
from cytepool.design.design import Design, check_design
from cytepool.design.sample_design import SampleDesign
from cytepool.inference.linear.alignment import WeightsLike, aligned_weights, of_cell_type
from cytepool.inference.linear.blocks import consensus_correlation
from cytepool.inference.linear.least_squares import Batch, LeastSquares

ENOUGH_FEATURES = 2000


@runtime_checkable
class ValuesOfSets(Protocol):
    """A samples x sets `frame`, and the genes of its `sets`, by which repeated ones are known."""

    @property
    def frame(self) -> pd.DataFrame: ...
    @property
    def sets(self) -> MatchedSets: ...


@runtime_checkable
class ValuesByCellType(Protocol):
    """Those of several cell types, as a `PathwayScores` has them."""

    def of_cell_type(self, cell_type: str | None) -> ValuesOfSets: ...


Fittable: TypeAlias = MatrixLike | ValuesOfSets


@dataclass(frozen=True, eq=False, repr=False)
class LinearFit(Summarized):
    """Each feature's least-squares fit; `fit_linear_model` returns one.

    Attributes
    ----------
    design : Design
    residual_variance : pandas.Series
        Each feature's s².
    df_residual : pandas.Series
        Its degrees of freedom.
    mean : pandas.Series
        The mean of each feature's observed values.
    correlation : float or None
        The correlation within the design's blocks, if it has any.
    dropped : pandas.DataFrame
        The samples and features that were not fitted.
    n_genes : pandas.Series or None
        The sets' sizes, if a `PathwayScores` was fitted.
    """

    design: Design
    residual_variance: pd.Series
    df_residual: pd.Series
    mean: pd.Series
    correlation: float | None
    dropped: pd.DataFrame
    model: SampleDesign
    solver: LeastSquares
    in_basis: Floats
    values: Floats  # zero where one is missing
    saturates: bool  # whether they are scores that level off towards -1 and 1
    sets: MatchedSets | None = None  # with those that repeat a fitted one
    values_are: Kind | None = None

    @property
    def n_genes(self) -> pd.Series | None:
        sets = self.sets
        return None if sets is None else pd.Series(sets.sizes, sets.names, name="n_genes")

    @property
    def coefficients(self) -> pd.DataFrame:
        """Features x columns of the model matrix; NaN where the samples do not determine one."""
        columns = self.model.structure.matrix.columns
        rows = self.model.in_basis(np.eye(len(columns)))
        known = self.model.is_estimable(np.eye(len(columns))) & self.solver.estimable(rows)
        values = np.where(known, self.in_basis @ rows.T, np.nan)
        return pd.DataFrame(values, index=self.mean.index, columns=columns)

    @property
    def fitted_values(self) -> pd.DataFrame:
        """Samples x features."""
        values = self.solver.fitted(self.in_basis)
        return pd.DataFrame(values, index=self.model.samples, columns=self.mean.index, copy=False)

    def of_sets(self, sets: MatchedSets | None) -> "LinearFit":
        # The same fit, where its features are the distinct ones among these sets.
        return replace(self, sets=sets)

    def refitted(self, solver: LeastSquares, values: Floats) -> "LinearFit":
        # The fit of other values for the same features, or with other weights.
        return replace(self, **_solved(solver, values, self.mean.index))

    def some_features(self) -> tuple[LeastSquares, Floats]:
        # A solver and values of enough features to estimate a number that all of them share.
        by_name = self.mean.index.argsort()
        varying = by_name[self.residual_variance.to_numpy()[by_name] > 0]
        used, weights = varying[:: len(varying) // ENOUGH_FEATURES + 1], self.solver.weights
        weights = weights if weights.shape[1] == 1 else weights[:, used]
        return replace(self.solver, weights=weights, n_features=len(used)), self.values[:, used]

    def summary_lines(self) -> list[str]:
        size = f"{count(len(self.mean), 'feature')} on {count(len(self.model.rows), 'sample')}"
        notes = [f"  {sentence}" for sentence in describe_kind(self.values_are)]
        return [f"LinearFit: {size}", *notes, *summarize_dropped(self.dropped)]


@dataclass(frozen=True, eq=False, repr=False)
class ContrastFit(Summarized):
    """The contrasts' estimates, before any variance is put to them; `contrasts_fit` returns one.

    Attributes
    ----------
    fit : LinearFit
    effect : pandas.DataFrame
        Features x contrasts.
    unscaled_standard_error : pandas.DataFrame
        Likewise. The standard error is this times s.
    mean_square : pandas.DataFrame
        Features x joint contrasts: the numerator of F.
    df_numerator : dict
        The degrees of freedom of each joint contrast.
    dropped : pandas.DataFrame
        That of the fit, and what could not be estimated.
    """

    fit: LinearFit
    effect: pd.DataFrame
    unscaled_standard_error: pd.DataFrame
    mean_square: pd.DataFrame
    df_numerator: dict[str, int]
    dropped: pd.DataFrame
    contrasts: list[Contrast]

    def explained(self, name: str) -> Floats:
        # The sum of squares that a contrast accounts for.
        if name in self.df_numerator:
            return self.mean_square[name].to_numpy() * self.df_numerator[name]
        return np.square(self.effect[name] / self.unscaled_standard_error[name]).to_numpy()

    def summary_lines(self) -> list[str]:
        names = [*self.effect.columns, *self.mean_square.columns]
        size = count(len(self.effect), "feature")
        return [
            f"ContrastFit: {size}",
            *(f"  {name}" for name in names),
            *summarize_dropped(self.dropped),
        ]


def fit_linear_model(
    data: Fittable | ValuesByCellType,
    design: Design,
    *,
    weights: WeightsLike | None = None,
    correlation: float | None = None,
    cell_type: str | None = None,
    values_are: Kind | None = None,
) -> LinearFit:
    """Fits the design to each feature by least squares. In R: ``limma::lmFit``.

    A feature is fitted on the samples in which it has a value.

    Parameters
    ----------
    data
        A `PathwayScores`, or a samples x features frame. Sets that matched the same genes are
        fitted once, under the first of their names; a frame is fitted column by column.
    weights
        Inverse variances, by sample (a Series, or a sample column's name) or by value (a frame).
        A weight of zero leaves a value out.
    correlation
        The correlation within the design's blocks. By default it is the features' consensus,
        as from ``limma::duplicateCorrelation``.
    cell_type
        Which of the scores' cell types to fit, if they have several.
    values_are
        What a frame holds, as for `Limma`. Raw counts and single cells are refused.

    Examples
    --------
    >>> table = pd.DataFrame({"group": list("aabb")}, index=["s1", "s2", "s3", "s4"])
    >>> data = pd.DataFrame({"gene": [1.0, 3.0, 6.0, 8.0]}, index=table.index)
    >>> fit = fit_linear_model(data, Design(table, "~ group"))
    >>> contrasts_fit(fit).effect.round(6).to_dict("list")
    {'group[b] - group[a]': [5.0]}
    """
    check_design(design)
    if isinstance(data, ValuesByCellType):
        data, weights = data.of_cell_type(cell_type), of_cell_type(weights, cell_type)
    elif cell_type is not None:
        raise ValueError(f"cell_type needs a PathwayScores; got {type(data).__name__}.")
    sets = data.sets if isinstance(data, ValuesOfSets) else None
    data = features_of(data)
    if batch := getattr(data, "attrs", {}).get(BATCH_REMOVED):
        raise ValueError(
            f"The effect of {batch} was removed from these scores, so a test would find too much. "
            f"Test the original scores, with {batch} in the formula."
        )
    log = DropLog()
    matrix = as_measurements(data, values_are, log, "feature")
    if len(design.dropped):
        matrix = matrix.without(matrix.samples[~design.keeps(matrix.samples, log)])
    assert matrix.judgement is not None
    matrix.judgement.require([], "A linear model")
    # A copy, since the fit outlives this call and the caller may go on to change the data.
    values, samples = np.array(matrix.values, dtype=float), matrix.samples
    features = matrix.genes.rename(feature_kind(data))
    table = design.samples
    if (features.get_indexer(table.index) >= 0).sum() > samples.isin(table.index).sum():
        raise ValueError("The data look transposed: samples go in rows, so pass data.T.")

    missing = np.isnan(values) if np.isnan(values.min()) else None
    weights = aligned_weights(weights, table.iloc[design.model(samples).rows], features, missing)
    mean = values.mean(axis=0)
    if not weights.all():
        if not weights.any():
            raise CannotAnalyse("every value is missing or has a weight of zero")
        rows = weights.any(axis=1)
        columns = np.broadcast_to(weights.any(axis=0), len(features))
        log.add("sample", samples[~rows], "no values, or only weights of zero")
        log.add(str(features.name), features[~columns], "no values, or only weights of zero")
        values, samples, features = values[:, columns], samples[rows], features[columns]
        mean, values = np.nanmean(values, axis=0), np.nan_to_num(values[rows])
        weights = weights[rows] if weights.shape[1] == 1 else weights[np.ix_(rows, columns)]
        if (weights == weights[:, :1]).all():
            weights = weights[:, :1]

    model = design.model(samples)
    if not model.df_residual:
        model.testable(design.contrasts, DropLog())
        model.require_replicates()
    solver = LeastSquares(
        model.basis, weights, len(features), model.blocks, absorbed=model.absorbed
    )
    if model.blocks is not None:
        correlation = _correlation(solver, values, correlation)
        solver = replace(solver, correlation=correlation)
    elif correlation is not None:
        raise ValueError("correlation needs a design with block=.")
    return LinearFit(
        design=design,
        mean=pd.Series(mean, index=features),
        correlation=correlation,
        dropped=log.frame(),
        model=model,
        # Arithmetic on a frame of scores keeps its attributes, but not their range.
        saturates=SATURATES in getattr(data, "attrs", ()) and np.abs(values).max() <= 1,
        sets=sets,
        values_are=matrix.judgement.mentioned,
        **_solved(solver, values, features),
    )


def features_of(data: Any) -> Any:
    """The samples x features that are fitted: of sets that matched the same genes, the first."""
    if not isinstance(data, ValuesOfSets):
        return data
    return data.frame if (first := data.sets.distinct()[0]).all() else data.frame.loc[:, first]


def fitted_samples(data: Fittable, design: Design, weights: WeightsLike | None) -> pd.Index:
    """The samples that have a value with a weight, which are those that a fit uses."""
    frame = features_of(data)
    used = weights_by_value(weights, frame, design).any(axis=1)
    return frame.index[used] if used.any() else frame.index


def weights_by_value(weights: WeightsLike | None, frame: pd.DataFrame, design: Design) -> Floats:
    """Samples x 1 or samples x features, with zero for a missing value."""
    table, missing = design.samples.iloc[design.model(frame.index).rows], frame.isna().to_numpy()
    return aligned_weights(weights, table, frame.columns, missing if missing.any() else None)


def _solved(solver: LeastSquares, values: Floats, features: pd.Index) -> dict[str, Any]:
    estimates, squares, df = solver.fit(values)
    return {
        "residual_variance": pd.Series(squares / np.where(df > 0, df, np.nan), index=features),
        "df_residual": pd.Series(df, index=features),
        "solver": solver,
        "in_basis": estimates,
        "values": values,
    }


def _correlation(solver: LeastSquares, values: Floats, given: float | None) -> float:
    if given is None:
        return consensus_correlation(solver, values)
    assert solver.blocks is not None
    lowest = -0.999 / max(np.bincount(solver.blocks).max() - 1, 1)
    check_number("correlation", given, minimum=lowest, maximum=0.999)
    return float(given)


def contrasts_fit(fit: LinearFit, contrasts: ContrastsLike | None = None) -> ContrastFit:
    """Estimates the design's contrasts, or others, with each feature's own covariance matrix.

    In R: ``limma::contrasts.fit``, which only approximates the standard errors under weights or
    missing values. Here they are exact.
    """
    if not isinstance(fit, LinearFit):
        raise TypeError(f"fit must come from fit_linear_model; got {type(fit).__name__}.")
    model, log = fit.model, DropLog()
    if isinstance(contrasts, Design):
        raise TypeError("The fit holds its design; give no contrasts, or give them as text.")
    asked = (
        fit.design.contrasts if contrasts is None else build_contrasts(contrasts, model.structure)
    )
    estimates = estimate_contrasts(fit, model.testable(asked, log))
    return replace(estimates, dropped=join_dropped([fit.dropped, log.frame(), estimates.dropped]))


def estimate_contrasts(fit: LinearFit, testable: list[Contrast]) -> ContrastFit:
    """`contrasts_fit` for estimable contrasts. It records only the features that it loses."""
    model, features, log = fit.model, fit.mean.index, DropLog()
    rows = model.in_basis(np.concatenate([contrast.rows for contrast in testable]))
    ends = np.cumsum([len(contrast.rows) for contrast in testable])
    estimates = fit.in_basis @ rows.T
    results = np.empty((len(testable), len(features)))

    def fill(batch: Batch) -> None:
        covariances = batch.covariance(rows)
        for result, contrast, end in zip(results, testable, ends, strict=True):
            own = slice(end - len(contrast.rows), end)
            covariance = covariances[:, own, own]
            if contrast.is_joint:
                result[batch.features] = _mean_square(estimates[batch.features, own], covariance)
            else:
                result[batch.features] = np.sqrt(covariance[:, 0, 0])

    fit.solver.each_batch(fill)
    effect, error, mean_square, df = {}, {}, {}, {}
    for result, contrast, end in zip(results, testable, ends, strict=True):
        name, lost = contrast.name, np.isnan(result)
        log.add(str(features.name), features[lost], f"too few values to estimate {name}")
        if contrast.is_joint:
            mean_square[name], df[name] = result, len(contrast.rows)
        else:
            effect[name], error[name] = np.where(lost, np.nan, estimates[:, end - 1]), result
    return ContrastFit(
        fit,
        pd.DataFrame(effect, index=features),
        pd.DataFrame(error, index=features),
        pd.DataFrame(mean_square, index=features),
        df,
        log.frame(),
        testable,
    )


def _mean_square(estimates: Floats, covariance: Floats) -> Floats:
    lost = np.isnan(covariance).any(axis=(1, 2), keepdims=True)
    precision = np.linalg.inv(np.where(lost, np.eye(estimates.shape[1]), covariance))
    squares = estimates[:, None, :] @ precision @ estimates[:, :, None]
    return np.where(lost, np.nan, squares)[:, 0, 0] / estimates.shape[1]
