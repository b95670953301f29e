"""Refuses a contrast that rests on noisier units than those that measure its error.

A gene-set test takes its units to be equally precise. Weights do not mend that: they are common to
all genes, and the mean of a set of correlated genes has other variances than its genes have.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cytepool._common.arrays import Floats
from cytepool._common.errors import Argument, advice
from cytepool.data.dropped import CannotAnalyse
from cytepool.data.expression import Expression
from cytepool.design.design import Design
from cytepool.inference.comparison.hypothesis import Hypothesis
from cytepool.inference.linear.fit import LinearFit, fit_linear_model
from cytepool.inference.linear.size_weights import precision_weights

# The most that an estimate's variance may be, as a multiple of what the residuals suggest.
MAX_VARIANCE_RATIO = 1.05


@dataclass(frozen=True, eq=False)
class Noise:
    """How one cell type's units differ in variance, estimated when a contrast first needs it."""

    expression: Expression
    design: Design

    def check_cells(self, hypothesis: Hypothesis) -> None:
        """For thinned counts: few cells vary more than many, even at one depth."""
        part = self.expression.pseudobulks
        if part is None or part.n_cells is None:
            return
        ratio = hypothesis.variance_ratio(hypothesis.by_unit(self._sample_variances))
        if ratio > MAX_VARIANCE_RATIO:
            raise CannotAnalyse(
                "it rests on the samples with few cells, which stay noisier after thinning, so "
                f"{_understated(ratio)}",
                advice(
                    "; score the sets and use limma, which weights the samples, or give ",
                    Argument("depth", "ignore"),
                    " to accept p-values that are too small",
                ),
                code="rests_on_few_cells",
            )

    def check_block_sizes(self, hypothesis: Hypothesis) -> None:
        """For a contrast between blocks: the mean of a small block varies more."""
        if hypothesis.averaged is None or not np.ptp(sizes := np.bincount(hypothesis.averaged)):
            return
        assert self._fit.correlation is not None
        shared = max(self._fit.correlation, 0)
        ratio = hypothesis.variance_ratio(shared + (1 - shared) / sizes)
        if ratio > MAX_VARIANCE_RATIO:
            raise CannotAnalyse(
                f"it rests on the smaller blocks, whose means are noisier, so "
                f"{_understated(ratio)}",
                advice("; score the sets and use limma, which allows for the blocks' sizes"),
                code="rests_on_small_blocks",
            )

    @cached_property
    def _fit(self) -> LinearFit:
        return fit_linear_model(self.expression.to_frame(), self.design, values_are="log")

    @cached_property
    def _sample_variances(self) -> Floats:
        assert self.expression.pseudobulks is not None
        weights = precision_weights(self._fit, self.expression.pseudobulks.depths)
        return 1 / weights.to_numpy()


def _understated(ratio: float) -> str:
    return f"its variance is {ratio:.2f} times what the test would assume"
