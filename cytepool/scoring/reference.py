"""Scores new samples by what a scorer learned from a reference cohort."""

import copy
import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from cytepool._common.labels import count, listing
from cytepool._common.summary import Summarized
from cytepool.data.cell_types import CellType, analyse_cell_types, split_study
from cytepool.data.cohort import Cohort, Pseudobulks, without_empty_samples
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse, DropLog, summarize_dropped
from cytepool.data.gene_sets import GeneSets
from cytepool.data.matching import check_identifiers, match_sets
from cytepool.data.normalization import Normalization
from cytepool.scoring.problem import Problem, Scored, read_only
from cytepool.scoring.scores import PathwayScores, assemble_scores
from cytepool.storage.saveable import Saveable, Stored

if TYPE_CHECKING:
    from cytepool.scoring.scorer import Scorer

INDUCED = "strongly expressed here, but filtered out of the reference"
STRONG_COUNT = 30


@dataclass(frozen=True, eq=False)
class Reference(Stored):
    """What one cell type of the reference contributes."""

    genes: pd.Index  # the columns that the scorer's hooks see
    sets: GeneSets
    learned: Any
    n_samples: int
    normalized_genes: pd.Index
    normalization: Normalization | None

    @classmethod
    def of(cls, problem: Problem) -> Self:
        learned, cohort = problem.learned, problem.cohort
        if isinstance(learned, dict):
            learned = {key: value for key, value in learned.items() if not str(key).startswith("_")}
        # A copy, since it may hold a view of data that the caller goes on to change.
        learned, sets = copy.deepcopy(learned), problem.sets
        return cls(
            sets.genes,
            sets.to_gene_sets(),
            learned,
            len(cohort.samples),
            cohort.genes,
            cohort.normalization,
        )


@dataclass(frozen=True, eq=False, repr=False)
class FittedScorer(Summarized, Saveable):
    """A scorer with what it learned from a reference; `Scorer.fit` returns one.

    A new sample's scores depend on that sample and the reference alone. From a cube, the
    reference also fixes the genes and the TMM normalization of each cell type.

    A gene that the new data lack is a missing value in every new sample: it is recorded in
    `.dropped` and handled by the scorer's rule for missing values, which may be to refuse.
    Genes that only the new data have are not used.

    Attributes
    ----------
    scorer : Scorer
        The method and its settings.
    gene_sets : GeneSets
        The sets that it was given.
    dropped : pandas.DataFrame
        What was left out of the reference.

    Examples
    --------
    >>> import cytepool as cp
    >>> reference = pd.DataFrame({"A": [1.0, 2.0, 3.0]}, index=["r1", "r2", "r3"])
    >>> fitted = cp.CombinedZScores().fit(reference, {"set": ["A"]})
    >>> fitted.score(pd.DataFrame({"A": [5.0]}, index=["patient"])).scores.item()
    3.0
    """

    scorer: "Scorer"
    _references: dict[CellType, Reference]
    gene_sets: GeneSets
    dropped: pd.DataFrame

    @property
    def settings(self) -> dict[str, Any]:
        """The scorer's settings, and the note that a reference is used."""
        return self.scorer.settings | {"against_reference": True}

    @property
    def competitive(self) -> bool:
        """The scorer's trait."""
        return self.scorer.competitive

    @property
    def saturates(self) -> bool:
        """The scorer's trait."""
        return self.scorer.saturates

    def score(
        self,
        data: Any,
        *,
        cell_type: str | Sequence[str] | None = None,
        executor: Executor | None = None,
    ) -> PathwayScores:
        """Scores new data, which may be a single sample: a cube if the reference was one."""
        if isinstance(data, pd.Series):
            data = data.to_frame(name="sample" if data.name is None else data.name).T
        if isinstance(data, Cube) == (None in self._references):
            kind = "a samples x genes matrix" if None in self._references else "a Cube"
            raise TypeError(f"The reference was {kind}, so the new data must be one too.")
        study = split_study(data, cell_type)
        check_identifiers(self.gene_sets, study.genes, study.samples.index)
        scored, dropped = analyse_cell_types(
            self._score_part, study.parts, verb="scored", executor=executor
        )
        if len(induced := dropped.loc[dropped["reason"] == INDUCED, "name"].unique()):
            warnings.warn(
                f"The new samples express {count(len(induced), 'gene')} of the sets strongly that "
                f"the reference's filter left out: {listing(induced)}. To score them, fit with "
                "expression_filter=None, or on a reference that expresses them.",
                stacklevel=2,
            )
        cube = data if isinstance(data, Cube) else None
        return assemble_scores(scored, dropped, study, self.gene_sets, self, cube)

    @property
    def _method(self) -> str:
        return self.scorer._method

    def _score_part(self, part: Pseudobulks | Cohort, log: DropLog) -> Scored:
        return self._problem(part, log).solve(self.scorer, log)

    def _pose(
        self, part: Pseudobulks | Cohort, gene_sets: GeneSets, log: DropLog
    ) -> tuple["Scorer", Problem]:
        # The reference has its own copy of the sets.
        return self.scorer, self._problem(part, log)

    def _problem(self, part: Pseudobulks | Cohort, log: DropLog) -> Problem:
        if log.cell_type not in self._references:
            raise CannotAnalyse("it is not among the reference's cell types")
        reference, scorer = self._references[log.cell_type], self.scorer
        columns = part.genes.get_indexer(reference.genes)
        lacking = reference.genes[columns < 0]
        log.add("gene", lacking, "in the reference, but not in the new data")
        if (len(lacking) and not scorer.takes_missing_values) or 2 * len(lacking) > len(columns):
            raise ValueError(
                f"The new data lack {len(lacking):,} of the reference's "
                f"{count(len(columns), 'gene')} ({listing(lacking)}), which is too many for "
                f"{self._method}. Fit the reference again, on the genes that both have; or, if "
                "they are counts that were all zero, add them back as zeros."
            )
        cohort = part if isinstance(part, Cohort) else self._normalize(part, reference, log)
        unused = part.genes.difference(reference.genes, sort=False)
        induced = unused.isin(self._strong_members(part, cohort))
        log.add("gene", unused, np.where(induced, INDUCED, "not used by the reference"))
        columns = cohort.genes.get_indexer(reference.genes)
        values = cohort.values.take(columns, axis=1)
        if len(lacking) or not scorer.reads_in_place:
            values = values.astype(float, copy=False)
            values[:, columns < 0] = np.nan
        scorer._check_missing(values, cohort.samples, reference.genes)
        sets = match_sets(reference.sets, reference.genes, log)
        unscored = self.gene_sets._names.difference(sets.names, sort=False)
        log.add("gene_set", unscored, "left out of the reference; see its own .dropped")
        return Problem(cohort, read_only(values), sets, reference.learned)

    def _strong_members(self, part: Pseudobulks | Cohort, cohort: Cohort) -> pd.Index:
        """Filtered genes of the sets that outnumber three in four kept genes in some new sample."""
        if isinstance(part, Cohort) or cohort.pseudobulks is None:
            return part.genes[:0]
        candidates = part.genes.isin(self.gene_sets._genes) & ~part.genes.isin(cohort.genes)
        counts = part.counts[np.ix_(part.samples.index.isin(cohort.samples), candidates)]
        high = np.quantile(cohort.pseudobulks.counts, 0.75, axis=1, keepdims=True)
        return part.genes[candidates][(counts > np.maximum(high, STRONG_COUNT)).any(axis=0)]

    def _normalize(self, part: Pseudobulks, reference: Reference, log: DropLog) -> Cohort:
        assert reference.normalization is not None
        selection = self.scorer._selection()
        part = selection.choose_samples(part, log)
        columns = part.genes.get_indexer(reference.normalized_genes)
        found = columns[columns >= 0]
        part = replace(part, counts=part.counts.take(found, axis=1), genes=part.genes[found])
        part = without_empty_samples(part, log, "no counts in the reference's genes")
        baseline = reference.normalization.baseline[columns >= 0]
        normalization = replace(reference.normalization, baseline=baseline)
        return selection.normalized(part, normalization, normalization.library_sizes(part.counts))

    def _summary(self) -> list[str]:
        lines = [f"FittedScorer: {self._method}, with a reference of"]
        for name, reference in self._references.items():
            lines.append(
                f"  {'' if name is None else f'{name}: '}{count(reference.n_samples, 'sample')}, "
                f"{count(len(reference.genes), 'gene')}, {count(len(reference.sets), 'gene set')}"
            )
        return lines + summarize_dropped(self.dropped)
