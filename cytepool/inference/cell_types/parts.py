"""What one cell type gives to a mean over cell types, also for the samples that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool.design.contrasts import Contrast
from cytepool.design.sample_design import SampleDesign
from cytepool.inference.linear.errors import ContrastError
from cytepool.inference.linear.least_squares import Batch, LeastSquares
from cytepool.inference.linear.strata import MIN_DF, ErrorPart, Stratum


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    """What one cell type's test of a contrast gives to the mean. The arrays run over its sets."""

    model: SampleDesign
    solver: LeastSquares  # of a typical set
    has_strata: bool  # whether its errors between blocks and within them were kept apart
    observed: Flags  # sets x samples, or one row where the sets share their weights
    features: pd.Index
    effects: Floats
    covariances: Floats  # of the effects, for a variance of one
    residuals: Floats  # sets x samples, at a weight of one
    variances: Floats  # before moderation
    df: Floats
    covariate: pd.Series | None  # of its prior
    # What its safeguards did: the factors on the variance and on its df, and the bias allowed.
    caution: Floats

    @classmethod
    def of(cls, error: ContrastError, residuals: Floats) -> Self:
        fit, plain = error.plan.fit, error.for_other_values(error.plan.fit)
        rows, main = fit.model.in_basis(error.contrast.rows), fit._stratum(error.plan.main)
        variances = sum(
            share * fit._stratum(stratum).residual_variance.fillna(main.residual_variance)
            for stratum, share in error.plan.shares.items()
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            caution = error.variance / plain.variance, error.df / plain.df, error.bias
        return cls(
            model=fit.model,
            solver=fit.solver.typical(),
            has_strata=error.plan.main != "all",
            observed=fit.solver.weights.T > 0,
            features=error.features,
            effects=fit.in_basis @ rows.T,
            covariances=_covariances(fit.solver, rows),
            residuals=residuals,
            variances=np.asarray(variances),
            df=main.df_residual.to_numpy(),
            covariate=error.shrunk.covariate,
            caution=np.array(np.broadcast_arrays(*caution)),
        )

    def places_in(self, model: SampleDesign) -> Integers:
        """Where its samples are among those of the mean's model."""
        order = model.rows.argsort()
        return order[model.rows.searchsorted(self.model.rows, sorter=order)]


@dataclass(frozen=True, eq=False)
class Completion:
    """Turns each part into values of all samples, for the model in which their mean is tested."""

    model: SampleDesign
    contrast: Contrast
    solver: LeastSquares  # It has weights only if they are the same in all cell types.
    shares: dict[Stratum, float]  # of the contrast's variance

    @classmethod
    def of(cls, model: SampleDesign, contrast: Contrast, parts: Sequence[Part]) -> Self:
        by_type = np.full((len(parts), len(model.rows)), np.nan)
        for weights, part in zip(by_type, parts, strict=True):
            weights[part.places_in(model)] = part.solver.weights[:, 0]
        common = np.nanmax(by_type, axis=0)[:, None]
        if not np.allclose(np.nanmin(by_type, axis=0), common[:, 0], atol=0):
            common = np.ones_like(common)
        correlation = float(np.mean([part.solver.correlation for part in parts]))
        solver = LeastSquares(model.basis, common, 1, model.blocks, correlation, model.absorbed)
        if not any(part.has_strata for part in parts):
            return cls(model, contrast, solver, {"all": 1.0})
        rows = model.in_basis(contrast.rows)
        strata = ErrorPart(solver, "between"), ErrorPart(solver, "within")
        shares = {s.stratum: s.shares(rows).sum() for s in strata if s.df().sum() >= MIN_DF}
        total = sum(shares.values())
        return cls(model, contrast, solver, {name: own / total for name, own in shares.items()})

    def values(self, part: Part) -> tuple[Floats, Floats]:
        """Sets x all samples, in which the mean's model finds the part's own effects and errors.

        The share that the part has of that model's degrees of freedom follows.
        """
        rows = self.model.in_basis(self.contrast.rows)
        unit = np.linalg.inv(np.linalg.cholesky(_covariances(self.solver, rows)[0]))
        ratios = unit @ part.covariances @ unit.T
        # An F-test is held to its least certain comparison.
        ratio = np.linalg.eigvalsh(np.nan_to_num(ratios))[:, -1]
        ratio[np.isnan(ratios).any(axis=(1, 2))] = np.nan

        values = self._residuals(part, ratio)
        coefficients, variances, df = self._refitted(part, values)
        scales = np.sqrt(ratio * part.variances / np.where(variances > 0, variances, np.inf))
        effects = part.effects - scales[:, None] * (coefficients @ rows.T)
        values *= scales[:, None].astype(np.float32)
        directions = (self.model.basis @ np.linalg.pinv(rows)).T
        values += np.dot(effects.astype(np.float32), directions.astype(np.float32))
        return values, np.minimum(part.df / df, 1)

    def _residuals(self, part: Part, ratio: Floats) -> Floats:
        """The part's, for all samples of the mean's model and at its weights."""
        places = np.full(len(self.model.rows), -1)
        places[part.places_in(self.model)] = np.arange(len(part.model.rows))
        is_there = places >= 0
        residuals = part.residuals.take(places, axis=1)
        residuals *= is_there
        if self.model.blocks is not None and not is_there.all():
            on_part = _estimators(part.solver, part.model.in_basis(self.contrast.rows))
            on_part = on_part.take(places, axis=1) * is_there
            self._fill_blocks(residuals, is_there, on_part, np.nan_to_num(ratio**-0.5))
        residuals /= np.sqrt(self.solver.weights[:, 0]).astype(np.float32)
        return residuals

    def _fill_blocks(
        self, residuals: Floats, is_there: Flags, on_part: Floats, scales: Floats
    ) -> None:
        """Has each block add to the mean's error what it adds to the part's, times `scales`.

        A sample without its pair thus keeps the error that it brings in from between the blocks.
        """
        on_mean = _estimators(self.solver, self.model.in_basis(self.contrast.rows))
        for block in np.unique(self.solver.by_block.codes):
            samples = np.flatnonzero(self.solver.by_block.codes == block)
            own, there = residuals[:, samples], is_there[samples]
            wanted = scales[:, None] * (own @ on_part[:, samples].T)
            # The block's level would otherwise pass for noise within it.
            own[:, ~there] = own.sum(axis=1, keepdims=True) / max(there.sum(), 1)
            # A block that the mean's estimate ignores has weights of mere rounding error.
            weights = on_mean[:, samples] * (np.abs(on_mean[:, samples]) > 1e-9 * on_mean.max())
            residuals[:, samples] = own + (wanted - own @ weights.T) @ np.linalg.pinv(weights).T

    def _refitted(self, part: Part, residuals: Floats) -> tuple[Floats, Floats, float]:
        """The coefficients, variances and df that the mean's model finds in a part's residuals."""
        model, n_sets = self.model, len(residuals)
        weights = self.solver.weights[part.places_in(model)]
        is_plain = model.blocks is None and len(part.observed) == 1
        if is_plain and np.allclose(part.solver.weights, weights, atol=0):  # They stay residuals.
            variances = part.variances * part.df / model.df_residual
            return np.zeros((n_sets, model.basis.shape[1])), variances, model.df_residual
        solver, variances, df = replace(self.solver, n_features=n_sets), np.zeros(n_sets), {}
        for stratum, share in self.shares.items():
            df[stratum] = float(ErrorPart(self.solver, stratum).df().sum())
            squares = np.square(ErrorPart(solver, stratum).residuals(residuals.T)).sum(axis=1)
            variances += share * squares / df[stratum]
        return solver.fit(residuals.T)[0], variances, df[max(df, key=self.shares.__getitem__)]


def _estimators(solver: LeastSquares, rows: Floats) -> Floats:
    """Rows x samples: how errors at a weight of one add up to those of the estimates."""

    def of_batch(batch: Batch) -> Floats:
        return solver.whiten(batch.estimators(rows), np.ones_like(batch.roots))[0]

    return solver.each_batch(of_batch)[0]


def _covariances(solver: LeastSquares, rows: Floats) -> Floats:
    """Features x rows x rows, for errors of variance one."""
    covariances = np.empty((solver.n_features, len(rows), len(rows)))

    def fill(batch: Batch) -> None:
        covariances[batch.features] = batch.covariance(rows)

    solver.each_batch(fill)
    return covariances
