"""A mean of series that cover different samples, which an ordinary linear model can test."""

from dataclasses import replace

import numpy as np

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool.design.contrasts import Contrast
from cytepool.design.sample_design import SampleDesign


class MeanOfFits:
    """A weighted mean of layers x sets x samples values, for one contrast.

    A plain mean would jump wherever a part is absent. So a part that lacks samples gives its fitted
    values for all of them, plus its residuals, scaled up to the error of its own estimate. The
    contrast of the mean is then the mean of the parts' contrasts, and has the right error.
    """

    def __init__(
        self, model: SampleDesign, contrast: Contrast, samples: Integers, shape: tuple[int, int]
    ) -> None:
        self.model, self.contrast, self.samples = model, contrast, samples
        self._sums = np.zeros((*shape, len(samples)), np.float32)
        self._weights, self._noise = np.zeros((2, shape[1]), np.float32)
        self._is_covered = np.zeros((shape[1], len(samples)), bool)
        self.n_parts = np.zeros(shape[1], int)

    def add(
        self, samples: Integers, values: Floats, weights: Floats | Flags, noise: Floats
    ) -> bool:
        """Adds a part, with a weight and a noise by set, unless it cannot test the contrast."""
        covered, inflation = np.isin(self.samples, samples), 1.0
        if not covered.all():
            blocks = None if self.model.blocks is None else self.model.blocks[covered]
            part = replace(self.model, rows=self.model.rows[covered], blocks=blocks)
            if not part.can_test(self.contrast):
                return False
            inflation = self._inflation(part)
            completion = (
                np.linalg.pinv(self.model.basis[covered], rcond=1e-8).T @ self.model.basis.T
            )
            completion[:, covered] += inflation * (np.eye(covered.sum()) - completion[:, covered])
            values = values @ completion.astype(np.float32)
        shares = (weights / inflation).astype(np.float32)
        self._sums += values * shares[:, None]
        self._weights += shares
        self._noise += shares * noise
        self._is_covered |= np.outer(shares > 0, covered)
        self.n_parts += shares > 0
        return True

    @property
    def complete(self) -> Floats:
        """The means, also for a sample that no part of a set has."""
        return self._sums / np.maximum(self._weights, np.float32(1e-30))[:, None]

    @property
    def noise(self) -> Floats:
        """The mean of the parts' noise."""
        return self._noise / np.maximum(self._weights, np.float32(1e-30))

    def observed(self, sets: Integers) -> Floats:
        """Layers x samples x these sets, with NaN where no part had the sample."""
        means = self._sums[:, sets] / self._weights[sets, None]
        means[:, ~self._is_covered[sets]] = np.nan
        return means.mT.astype(float, order="C")

    def _inflation(self, part: SampleDesign) -> float:
        whole, of_part = (model.in_basis(self.contrast.rows) for model in (self.model, part))
        ratios = np.linalg.eigvals(np.linalg.solve(whole @ whole.T, of_part @ of_part.T))
        return float(np.sqrt(ratios.real.max() * self.model.df_residual / part.df_residual))
