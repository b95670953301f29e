"""Takes one cell type through a gene-set test, contrast by contrast."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Integers
from cytepool._common.memory import require_memory
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.expression import Expression, varying_genes
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.matching import MatchedSets, match_sets
from cytepool.data.selection import Selection, Unselected
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
from cytepool.design.sample_design import TOLERANCE, SampleDesign
from cytepool.inference.results.driver import CellTypeResult
from cytepool.inference.results.groups import group_columns
from cytepool.inference.results.safeguards import Safeguard, safeguard_table
from cytepool.inference.results.tables import under_every_name
from cytepool.inference.safeguards.depth.diagnosis import Depth, margin_for_cells
from cytepool.inference.safeguards.depth.thinning import at_equal_depth
from cytepool.set_tests.comparison.equal_variances import at_equal_variance, unit_variances
from cytepool.set_tests.comparison.fits import Comparison
from cytepool.set_tests.comparison.hypothesis import Hypothesis, hypothesis_of
from cytepool.set_tests.comparison.unequal_noise import Noise
from cytepool.set_tests.parts.trial import Outcome, Trial


@dataclass(frozen=True, eq=False)
class CellTypeTester:
    evaluate: Callable[[Comparison, MatchedSets], tuple[Trial, Outcome]]
    rank: Callable[[Trial], Floats]
    gene_sets: GeneSets
    design: Design
    selection: Selection
    min_size: int
    max_size: int | None
    depth: Depth
    seed: int
    guards_noise: bool
    directional: bool
    # Only blocks of one size trade places, so in a permutation their sizes cannot mislead.
    permutes: Callable[[Hypothesis], bool]

    def __call__(self, part: Unselected, log: DropLog) -> CellTypeResult:
        expression = self.selection.select(part, log)
        model = self.design.model(expression.samples)
        contrasts = model.testable(self.design.contrasts, log)
        model.require_replicates()
        expression, depth = at_equal_depth(expression, self.design, self.depth, self.seed, log)
        values, genes = _usable(expression, log)
        sets = match_sets(
            self.gene_sets, genes, log, min_size=self.min_size, max_size=self.max_size
        )
        distinct, from_counts = sets.subset(sets.distinct()[0]), expression.pseudobulks is not None
        noise = Noise(expression, self.design)

        tests, details, rankings, refusals, acted = [], [], [], [], []
        for contrast in contrasts:
            try:
                hypothesis = hypothesis_of(model, contrast)
                if depth["adjusted"].any():
                    noise.check_cells(hypothesis)
                if not self.permutes(hypothesis):
                    noise.check_block_sizes(hypothesis)
                comparison = Comparison.of(values, hypothesis, from_counts=from_counts)
                comparison, safeguards = self._guarded(comparison, distinct, depth, contrast.name)
                trial, outcome = self.evaluate(comparison, distinct)
                groups = _groups(model, contrast, values, trial.sets)
                outcome = replace(outcome, columns=outcome.columns | groups)
                tests.append(table_rows(contrast.name, trial.sets, outcome, log))
            except CannotAnalyse as reason:
                log.add("contrast", [contrast.name], str(reason))
                refusals.append(f"{contrast.name}: {reason}")
                continue
            facts = {"n_samples": len(values), "statistic": trial.statistic.words}
            facts["directional"] = trial.statistic.directional
            if model.blocks is not None:
                facts["blocks"] = hypothesis.handling
                if hypothesis.averaged is None:
                    _record_idle(expression.samples, model.blocks, hypothesis, contrast.name, log)
            acted += [(contrast.name, *pair) for pair in (safeguards | outcome.safeguards).items()]
            name = {"contrast": contrast.name}
            details.append(name | facts | outcome.facts)
            rankings.append(pd.DataFrame(name | {"gene": genes, "score": self.rank(trial)}))
        if not tests:
            raise CannotAnalyse("; ".join(refusals))
        frames = {"details": pd.DataFrame(details), "ranking": pd.concat(rankings)}
        frames |= {"depth": depth, "safeguards": safeguard_table(acted)}
        table = under_every_name(pd.concat(tests), sets, log)
        return CellTypeResult(table, frames, sets.to_gene_sets())

    def _guarded(
        self, comparison: Comparison, sets: MatchedSets, depth: pd.DataFrame, contrast: str
    ) -> tuple[Comparison, dict[Safeguard, float]]:
        """The comparison to test, and the factors by which its noise was taken to be larger."""
        if not self.guards_noise:
            return comparison, {}
        variances = unit_variances(comparison, sets)
        # The genes' biases have one sign, so they add up in a statistic that has a direction.
        margin = margin_for_cells(depth, contrast) ** (2 if self.directional else 1)
        if margin > 1 or variances.max() > 1:
            comparison = at_equal_variance(comparison, variances, margin)
        factors: dict[Safeguard, float] = {
            "unequal_variances": variances.max(),
            "few_cells": margin,
        }
        return comparison, {name: factor for name, factor in factors.items() if factor > 1}


def _usable(expression: Expression, log: DropLog) -> tuple[Floats, pd.Index]:
    """The values and names of the genes that vary. Missing values are refused."""
    require_memory(
        32.0 * expression.values.size, "A gene-set test of these data", "Use fewer genes."
    )
    varying = varying_genes(expression.values, expression.genes, log)
    values = np.ascontiguousarray(expression.values.compress(varying, axis=1), dtype=float)
    advice = (
        "Leave those genes out with data.dropna(axis=1), or score the sets with gsva or ssgsea "
        "and use limma."
    )
    expression.refuse_missing("A gene-set test", advice, among=varying)
    return values, expression.genes[varying]


def _groups(
    model: SampleDesign, contrast: Contrast, values: Floats, sets: MatchedSets
) -> dict[str, Floats]:
    """The groups' sizes, and their means over each set's genes, which count by their weights."""
    totals = sets.matrix_of(np.abs(sets.weights)).sum(axis=0)
    return {
        name: by_gene @ sets.matrix / totals if name.startswith("mean") else by_gene[0]
        for name, by_gene in group_columns(model, contrast, values).items()
    }


def _record_idle(
    samples: pd.Index, blocks: Integers, hypothesis: Hypothesis, contrast: str, log: DropLog
) -> None:
    """Records the samples of each block that adds nothing to an estimate within blocks."""
    idle = np.bincount(blocks, np.abs(hypothesis.direction))[blocks] < TOLERANCE
    alone = np.bincount(blocks)[blocks] == 1
    log.add("sample", samples[alone], f"alone in its block, so no use to {contrast}")
    reason = f"its block adds nothing to the estimate of {contrast}, only to that of the error"
    log.add("sample", samples[idle & ~alone], reason)


def table_rows(contrast: str, sets: MatchedSets, outcome: Outcome, log: DropLog) -> pd.DataFrame:
    columns = {"contrast": contrast, "gene_set": sets.names} | outcome.columns
    table = pd.DataFrame(columns | {"strength": outcome.strength})
    lost = table[[name for name in ("statistic", "p_value", "s") if name in table]].isna()
    undefined = lost.any(axis=1).to_numpy()
    reason = "too few genes, or too little variation, inside or outside the set"
    if undefined.all():
        raise CannotAnalyse(f"no set has a statistic: there are {reason}")
    log.add("gene_set", sets.names[undefined], f"no statistic for {contrast}: {reason}")
    return table[~undefined]
