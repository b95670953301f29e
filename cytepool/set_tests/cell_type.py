"""Takes one cell type through a gene-set test, contrast by contrast."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.memory import require_memory
from cytepool.data.dropped import IDLE_IN_BLOCK, CannotAnalyse, DropLog, Refusals
from cytepool.data.expression import Expression, varying_genes
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.matching import MatchedSets, match_sets
from cytepool.data.selection import Selection, Unselected
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
from cytepool.design.sample_design import TOLERANCE, SampleDesign
from cytepool.inference.comparison.fits import Comparison
from cytepool.inference.comparison.hypothesis import Hypothesis, hypothesis_of
from cytepool.inference.results.driver import CellTypeResult
from cytepool.inference.results.groups import group_columns
from cytepool.inference.results.tables import under_every_name
from cytepool.inference.safeguards.case import Case
from cytepool.inference.safeguards.guards import Guards
from cytepool.set_tests.missing import (
    Rule,
    at_one_limit,
    filled_as_unchanged,
    without_empty_samples,
)
from cytepool.set_tests.parts.trial import Outcome, Trial
from cytepool.set_tests.unequal_noise import Noise


@dataclass(frozen=True, eq=False)
class CellTypeTester:
    evaluate: Callable[[Comparison, MatchedSets], tuple[Trial, Outcome]]
    rank: Callable[[Trial], Floats]
    gene_sets: GeneSets
    design: Design
    selection: Selection
    min_size: int
    max_size: int | None
    missing: Rule
    guards: Guards
    seed: int
    samples_genes: bool
    claims_subjects: bool
    directional: bool
    # Only blocks of one size trade places, so in a permutation their sizes cannot mislead.
    permutes: Callable[[Hypothesis], bool]

    def __call__(self, part: Unselected, log: DropLog) -> CellTypeResult:
        expression = without_empty_samples(self.selection.select(part, log), log)
        model = self.design.model(expression.samples)
        contrasts = model.testable(self.design.contrasts, log)
        model.require_replicates()
        case = self.guards.prepare(self._case(expression, log))
        assert case.expression is not None
        expression = replace(
            case.expression, values=case.values.to_numpy(), genes=case.values.columns
        )
        expression, of_gaps = at_one_limit(expression, self.missing, log)
        values, genes = _usable(expression, log)
        sets = match_sets(
            self.gene_sets, genes, log, min_size=self.min_size, max_size=self.max_size
        )
        case, noise = (
            replace(case, sets=sets.subset(sets.distinct()[0])),
            Noise(expression, self.design),
        )

        tests, details, rankings, refusals = {}, [], [], Refusals()
        for contrast in contrasts:
            with refusals.trying(contrast.name):
                hypothesis = hypothesis_of(model, contrast)
                if case.depth["adjusted"].any():
                    noise.check_cells(hypothesis)
                if not self.permutes(hypothesis):
                    noise.check_block_sizes(hypothesis)
                filled, silent, seen = values, np.zeros(len(genes), bool), case
                if of_gaps:
                    filled, silent = filled_as_unchanged(values, hypothesis)
                    seen = replace(case, values=pd.DataFrame(filled, expression.samples, genes))
                trial, outcome = self._test(filled, hypothesis, contrast, seen)
                is_within = model.blocks is not None and hypothesis.averaged is None
                groups = _groups(
                    model.with_fixed_blocks if is_within else model, contrast, filled, trial.sets
                )
                outcome = replace(outcome, columns=outcome.columns | groups)
                rows = table_rows(contrast.name, trial.sets, outcome, log)
                rows = _without_silent(rows, silent, trial.sets, contrast.name, log)
                tests[contrast.name] = self.guards.confirmed(rows, contrast, seen)
            if contrast.name not in tests:
                continue
            facts = {"n_samples": len(values), "statistic": trial.statistic.words}
            facts["directional"] = trial.statistic.directional
            if of_gaps:
                facts |= of_gaps | {"n_silent": int(silent.sum())}
            if model.blocks is not None:
                facts["blocks"] = hypothesis.handling
                if hypothesis.averaged is None:
                    _record_idle(expression.samples, model.blocks, hypothesis, contrast.name, log)
            name = {"contrast": contrast.name}
            details.append(name | facts | outcome.facts)
            rankings.append(pd.DataFrame(name | {"gene": genes, "score": self.rank(trial)}))
        refusals.settle(log, named=True)
        frames = {"details": pd.DataFrame(details), "ranking": pd.concat(rankings)}
        frames |= {
            "depth": case.depth.drop(columns="weight_ratio"),
            "safeguards": self.guards.table(case, tests),
        }
        table = under_every_name(pd.concat(tests.values()), sets, log)
        return CellTypeResult(table, frames, sets.to_gene_sets())

    def _case(self, expression: Expression, log: DropLog) -> Case:
        return Case(
            design=self.design,
            values=expression.as_frame(),
            facts=expression.facts,
            depths=expression.depths,
            seed=self.seed,
            log=log,
            expression=expression,
            takes_weights=False,
            samples_genes=self.samples_genes,
            claims_subjects=self.claims_subjects,
            sums_genes=self.directional,
        )

    def _test(
        self, values: Floats, hypothesis: Hypothesis, contrast: Contrast, case: Case
    ) -> tuple[Trial, Outcome]:
        assert case.sets is not None
        self.guards.check(contrast, case)
        comparison = Comparison.of(values, hypothesis, from_counts=case.depths is not None)
        if case.claims_subjects:
            comparison = self.guards.evened_out(comparison, contrast, case)
        trial, outcome = self.evaluate(comparison, case.sets)
        for guard in self.guards.in_force:
            for kind, value in outcome.safeguards.items():
                if isinstance(guard, kind):
                    case.record(guard.name, contrast, value)
        return trial, outcome


def _usable(expression: Expression, log: DropLog) -> tuple[Floats, pd.Index]:
    """The values and names of the genes that vary."""
    require_memory(
        32.0 * expression.values.size, "A gene-set test of these data", "Use fewer genes."
    )
    varying = varying_genes(expression.values, expression.genes, log)
    values = np.ascontiguousarray(expression.values.compress(varying, axis=1), dtype=float)
    return values, expression.genes[varying]


def _without_silent(
    rows: pd.DataFrame, silent: Flags, sets: MatchedSets, contrast: str, log: DropLog
) -> pd.DataFrame:
    """Records the genes whose gaps hide the contrast, and leaves out the sets of only those."""
    if not silent.any():
        return rows
    reason = f"too few values to estimate {contrast}"
    log.add(
        "gene", sets.genes[silent], f"{reason}, so it counts as unchanged", code="not_estimable"
    )
    lost = rows["gene_set"].isin(sets.names[~silent @ sets.matrix_of(np.abs(sets.weights)) == 0])
    if lost.all():
        raise CannotAnalyse(f"the sets' genes all have {reason}", code="not_estimable")
    log.add("gene_set", rows["gene_set"][lost], reason, code="not_estimable")
    return rows[~lost]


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
    log.add(
        "sample", samples[alone], f"alone in its block, so no use to {contrast}", code=IDLE_IN_BLOCK
    )
    reason = f"its block adds nothing to the estimate of {contrast}, only to that of the error"
    log.add("sample", samples[idle & ~alone], reason, code=IDLE_IN_BLOCK)


def table_rows(contrast: str, sets: MatchedSets, outcome: Outcome, log: DropLog) -> pd.DataFrame:
    columns = {"contrast": contrast, "gene_set": sets.names} | outcome.columns
    table = pd.DataFrame(columns | {"strength": outcome.strength})
    lost = table[[name for name in ("statistic", "p_value", "s") if name in table]].isna()
    undefined = lost.any(axis=1).to_numpy()
    reason = "too few genes, or too little variation, inside or outside the set"
    if undefined.all():
        raise CannotAnalyse(f"no set has a statistic: there are {reason}", code="no_statistic")
    log.add(
        "gene_set",
        sets.names[undefined],
        f"no statistic for {contrast}: {reason}",
        code="no_statistic",
    )
    return table[~undefined]
