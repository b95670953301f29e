"""The cluster-robust variance CR2, which takes each subject's part in an estimate for one value.

Bell and McCaffrey (2002), Survey Methodology 28:169.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Floats, Integers
from cytepool.design.sample_design import TOLERANCE
from cytepool.inference.linear.fit import LinearFit
from cytepool.inference.linear.grouping import Grouping
from cytepool.inference.linear.least_squares import Batch, LeastSquares
from cytepool.inference.linear.strata import MIN_DF, Stratum


@dataclass(frozen=True, eq=False)
class SubjectParts:
    """How the whitened residuals give each subject's part in a contrast's error.

    `adjustment` undoes what the fit took out of each subject's residuals. The rest is for a feature
    with the typical weights: a subject's part is the sum over its samples of `weights` times the
    residuals, and `in_design` is what the fit would take out of those weights.
    """

    rows: Floats
    subjects: Grouping
    adjustment: sparse.csr_array
    weights: Floats  # the contrast's rows x samples
    in_design: Floats  # subjects x the contrast's rows x coefficients

    @classmethod
    def of(cls, solver: LeastSquares, rows: Floats, codes: Integers) -> "SubjectParts | None":
        """None if the subjects leave no degrees of freedom for this contrast."""
        typical, subjects = solver.typical(), Grouping(codes)
        roots = np.sqrt(typical.weights.T)[:, None]
        basis, triangle = np.linalg.qr(typical.whiten(typical.basis.T[None], roots)[0].T)
        members = [np.flatnonzero(codes == subject) for subject in range(codes.max() + 1)]
        blocks = [_inverse_root(np.eye(len(at)) - basis[at] @ basis[at].T) for at in members]
        back = np.argsort(np.concatenate(members))
        adjustment = sparse.block_diag(list(map(sparse.coo_array, blocks)), "csr")[back][:, back]
        weights = _orthonormal(np.linalg.solve(triangle.T, rows.T).T @ basis.T) @ adjustment
        in_design = np.array([weights[:, at] @ basis[at] for at in members])
        expected = weights @ weights.T - (in_design @ in_design.mT).sum(axis=0)
        if np.linalg.eigvalsh(expected).min() < TOLERANCE:
            return None
        even = _inverse_root(expected)
        return cls(rows, subjects, adjustment, even @ weights, even @ in_design)

    def of_residuals(self, residuals: Floats) -> Floats:
        return self.subjects.sums(self.weights * residuals[:, None])

    def covariances(self) -> Iterator[Floats]:
        """For each subject, those of its parts with every subject's: subjects x rows x rows."""
        own = self.subjects.sums(self.weights[:, None] * self.weights)
        n_subjects, n_rows, _ = self.in_design.shape
        stacked = self.in_design.reshape(n_subjects * n_rows, -1)
        for subject, in_design in enumerate(self.in_design):
            products = -(stacked @ in_design.T).reshape(n_subjects, n_rows, n_rows)
            products[subject] += own[..., subject]
            yield products

    def strengths(self) -> Floats:
        return np.linalg.eigvalsh(
            np.hstack([part.reshape(-1, len(self.rows)) for part in self.covariances()])
        )

    @cached_property
    def df(self) -> float:
        """Bell and McCaffrey's degrees of freedom; for an F-test, those of Hotelling's T²."""
        spread = sum(
            (part * part.mT).sum() + np.square(np.trace(part, axis1=1, axis2=2)).sum()
            for part in self.covariances()
        )
        return float(len(self.rows) * (len(self.rows) + 1) / spread)


def between_subjects(parts: SubjectParts, fit: LinearFit, stratum: Stratum) -> LinearFit:
    """The fit, with the variances and df that the subjects' parts give."""
    n_rows, subjects = len(parts.rows), parts.subjects
    covariances, evenness = np.empty((len(fit.mean), n_rows, n_rows)), np.empty(len(fit.mean))

    def fill(batch: Batch) -> None:
        is_estimable = ~np.isnan(batch.covariance(parts.rows)).any(axis=(1, 2), keepdims=True)
        estimators = _orthonormal(batch.estimators(parts.rows) * is_estimable)
        weights = (estimators.reshape(-1, len(subjects.codes)) @ parts.adjustment).reshape(
            estimators.shape
        )
        weights *= batch.roots > 0
        # The adjustment suits the typical feature, and this makes it unbiased for each of them.
        weights = _inverse_root(_expected_squares(weights, subjects, batch)) @ weights
        by_subject = subjects.sums(weights * fit.solver.solve(batch, fit.values)[1][:, None])
        covariances[batch.features] = by_subject @ by_subject.mT
        evenness[batch.features] = _n_effective(subjects.sums(np.square(weights)).sum(axis=1))

    fit.solver.each_batch(fill)
    squares = np.trace(covariances, axis1=1, axis2=2)
    # Missing values and uneven weights leave a feature fewer subjects than the typical one has.
    typical = _n_effective(subjects.sums(np.square(parts.weights)).sum(axis=0))
    df = parts.df * np.minimum(evenness / typical, 1).round(2)
    with np.errstate(divide="ignore", invalid="ignore"):
        concentration = np.square(covariances).sum(axis=(1, 2)) / np.square(squares)
    common = _n_dimensions(np.nanmean(concentration), parts.df, n_rows)
    dimensions = np.fmin(_n_dimensions(concentration, parts.df, n_rows), common)
    df = np.where((df >= MIN_DF) & (fit.df_residual > 0), common * df, 0).round(9)
    variance = np.where(fit.residual_variance > 0, squares / n_rows, 0)
    return replace(
        fit,
        residual_variance=pd.Series(np.where(df > 0, variance, np.nan), fit.mean.index),
        df_residual=pd.Series(df, fit.mean.index),
        sphericity=(dimensions, common) if n_rows > 1 else None,
    )


def _expected_squares(weights: Floats, subjects: Grouping, batch: Batch) -> Floats:
    """The subjects' summed squares and products of parts, for errors of variance 1."""
    expected = weights @ weights.mT
    in_design = np.stack(
        [subjects.sums(weights * column[:, None]) for column in batch.designs.swapaxes(0, 1)],
        axis=-1,
    )
    expected -= np.einsum("fqsp,frsp->fqr", in_design @ batch.inverse[:, None], in_design)
    if batch.absorbed is not None:
        levels = batch.absorbed.levels.codes
        cells = Grouping(pd.factorize(subjects.codes * (levels.max() + 1) + levels)[0])
        in_levels = cells.sums(weights * batch.absorbed.units)
        expected -= in_levels @ in_levels.mT
    return expected


def _n_dimensions(concentration: Floats | float, df: float, n_rows: int) -> Floats:
    """Among how many of an F-test's comparisons the subjects' variation is really spread."""
    estimate = (df + 1 - 2 * concentration) / np.maximum(df * concentration - 1, 1e-9)
    return np.clip(estimate, 1, n_rows)


def _n_effective(weights: Floats) -> Floats:
    return np.square(weights.sum(axis=-1)) / np.maximum(np.square(weights).sum(axis=-1), 1e-300)


def _inverse_root(matrices: Floats) -> Floats:
    sizes, axes = np.linalg.eigh(matrices)
    roots = np.sqrt(np.where(sizes > TOLERANCE, sizes, np.inf))
    return axes / roots[..., None, :] @ axes.mT


def _orthonormal(rows: Floats) -> Floats:
    rows = rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-300)
    return _inverse_root(rows @ rows.mT) @ rows
