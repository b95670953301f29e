"""Takes one cell type through a gene-set test, contrast by contrast."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Integers
from cytepool._common.labels import count
from cytepool._common.memory import require_memory
from cytepool.data.cohort import Cohort, Pseudobulks, Selection, varying_genes
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.gene_sets import GeneSets
from cytepool.data.matching import MatchedSets, match_sets
from cytepool.linear_models.depth import Depth, margin_for_cells, refuse_raw_counts
from cytepool.linear_models.design import Design
from cytepool.linear_models.model import TOLERANCE
from cytepool.linear_models.results import under_every_name
from cytepool.linear_models.safeguards import Safeguard, safeguard_table
from cytepool.set_tests.equal_depth import at_equal_depth
from cytepool.set_tests.equal_variances import at_equal_variance, unit_variances
from cytepool.set_tests.fits import Comparison
from cytepool.set_tests.hypothesis import Hypothesis, hypothesis_of
from cytepool.set_tests.trial import Outcome, Trial
from cytepool.set_tests.unequal_noise import Noise


@dataclass(frozen=True, eq=False)
class Tested:
    """One cell type's rows of each frame of a result, and the genes that its sets matched."""

    tests: pd.DataFrame
    details: pd.DataFrame
    ranking: pd.DataFrame
    depth: pd.DataFrame
    safeguards: pd.DataFrame
    genes: GeneSets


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
    permutes: bool  # only blocks of one size trade places, so their sizes cannot mislead

    def __call__(self, part: Pseudobulks | Cohort, log: DropLog) -> Tested:
        cohort = self.selection.cohort(part, log)
        refuse_raw_counts(cohort.values)
        model = self.design.model(cohort.samples)
        contrasts = model.testable(self.design.contrasts, log)
        model.require_replicates()
        cohort, depth = at_equal_depth(cohort, part, self.design, self.depth, self.seed, log)
        values, genes = _usable(cohort, log)
        sets = match_sets(
            self.gene_sets, genes, log, min_size=self.min_size, max_size=self.max_size
        )
        first, place = sets.distinct()
        distinct, from_counts = sets.subset(first), cohort.pseudobulks is not None
        noise = Noise(cohort, self.design)

        tests, details, rankings, refusals, acted = [], [], [], [], []
        for contrast in contrasts:
            try:
                hypothesis = hypothesis_of(model, contrast)
                if depth["adjusted"].any():
                    noise.check_cells(hypothesis)
                if not self.permutes:
                    noise.check_block_sizes(hypothesis)
                comparison = Comparison.of(values, hypothesis, from_counts=from_counts)
                comparison, safeguards = self._guarded(comparison, distinct, depth, contrast.name)
                trial, outcome = self.evaluate(comparison, distinct)
                tests.append(_rows(contrast.name, trial, outcome, log))
            except CannotAnalyse as reason:
                log.add("contrast", [contrast.name], str(reason))
                refusals.append(f"{contrast.name}: {reason}")
                continue
            facts = {"n_samples": len(values), "statistic": trial.statistic.words}
            facts["directional"] = trial.statistic.directional
            if model.blocks is not None:
                facts["blocks"] = hypothesis.handling
                if hypothesis.averaged is None:
                    _record_idle(cohort.samples, model.blocks, hypothesis, contrast.name, log)
            acted += [(contrast.name, *pair) for pair in (safeguards | outcome.safeguards).items()]
            name = {"contrast": contrast.name}
            details.append(name | facts | outcome.facts)
            rankings.append(pd.DataFrame(name | {"gene": genes, "score": self.rank(trial)}))
        if not tests:
            raise CannotAnalyse("; ".join(refusals))
        log.share_reasons(sets.names[~first], sets.names[first][place[~first]])
        table = under_every_name(pd.concat(tests), sets)
        return Tested(
            table,
            pd.DataFrame(details),
            pd.concat(rankings),
            depth,
            safeguard_table(acted),
            sets.to_gene_sets(),
        )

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


def _usable(cohort: Cohort, log: DropLog) -> tuple[Floats, pd.Index]:
    """The values and names of the genes that vary. Missing values are refused."""
    require_memory(32.0 * cohort.values.size, "A gene-set test of these data", "Use fewer genes.")
    varying = varying_genes(cohort.values, cohort.genes, log)
    values = np.ascontiguousarray(cohort.values.compress(varying, axis=1), dtype=float)
    genes, incomplete = cohort.genes[varying], np.isnan(values.min(axis=0))
    if incomplete.any():
        first = incomplete.argmax()
        raise ValueError(
            f"A gene-set test cannot take missing values, and {count(incomplete.sum(), 'gene')} "
            f"have some: {genes[first]!r} in the sample "
            f"{cohort.samples[np.isnan(values[:, first]).argmax()]!r}, for one. Leave those genes "
            "out with data.dropna(axis=1), or score the sets with gsva or ssgsea and use limma."
        )
    return values, genes


def _record_idle(
    samples: pd.Index, blocks: Integers, hypothesis: Hypothesis, contrast: str, log: DropLog
) -> None:
    """Records the samples of each block that adds nothing to an estimate within blocks."""
    idle = np.bincount(blocks, np.abs(hypothesis.direction))[blocks] < TOLERANCE
    alone = np.bincount(blocks)[blocks] == 1
    log.add("sample", samples[alone], f"alone in its block, so no use to {contrast}")
    reason = f"its block adds nothing to the estimate of {contrast}, only to that of the error"
    log.add("sample", samples[idle & ~alone], reason)


def _rows(contrast: str, trial: Trial, outcome: Outcome, log: DropLog) -> pd.DataFrame:
    columns = {"contrast": contrast, "gene_set": trial.sets.names} | outcome.columns
    table = pd.DataFrame(columns | {"strength": outcome.strength})
    lost = table[[name for name in ("statistic", "p_value", "s") if name in table]].isna()
    undefined = lost.any(axis=1).to_numpy()
    reason = "too few genes, or too little variation, inside or outside the set"
    if undefined.all():
        raise CannotAnalyse(f"no set has a statistic: there are {reason}")
    log.add("gene_set", trial.sets.names[undefined], f"no statistic for {contrast}: {reason}")
    return table[~undefined]
