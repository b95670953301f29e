"""Scores new samples by what a scorer learned from a reference cohort."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import pandas as pd

from cytepool._common.arrays import read_only
from cytepool._common.checks import check_choice
from cytepool._common.labels import count, listing
from cytepool._common.summary import Summarized
from cytepool._storage.classes import saved
from cytepool._storage.saveable import Saveable
from cytepool.data.cell_types import ByCellType, CellType, ExpressionLike, rows_of, split_study
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse, DropLog, summarize_dropped
from cytepool.data.expression import Expression
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.identifiers import with_matching_names
from cytepool.data.kinds import Kind
from cytepool.data.methods_text import MethodsText
from cytepool.data.pseudobulks import Pseudobulks
from cytepool.data.selection import Unselected, without_empty_samples
from cytepool.scoring.hooks import WITHOUT_MISSING, ScoringMethod
from cytepool.scoring.learned import Learned
from cytepool.scoring.new_data import (
    REASONS,
    SPORADIC,
    induced_among,
    refuse_induced,
    require_same_scale,
)
from cytepool.scoring.scores import PathwayScores, require_scorable, score_study

Method = TypeVar("Method", bound=ScoringMethod, covariant=True)
AGAINST_REFERENCE = (
    "The genes, and all that the scores learn from samples, were those of a reference cohort."
)


@saved("FittedScorer", "scorer", "gene_sets", "dropped", _references="references")
@dataclass(frozen=True, eq=False, repr=False)
class FittedScorer(Summarized, Saveable, Generic[Method]):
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
    references : dict
        By cell type, or under None for a matrix: the genes, the matched sets and what was learned.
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

    scorer: Method
    references: dict[CellType, Learned]
    gene_sets: GeneSets
    dropped: pd.DataFrame

    @property
    def settings(self) -> dict[str, Any]:
        """The scorer's settings, and the note that a reference is used."""
        return self.scorer.settings | {"against_reference": True}

    def score(
        self,
        data: ExpressionLike | pd.Series,
        *,
        cell_type: str | Sequence[str] | None = None,
        induced_genes: Literal["refuse", "ignore"] = "refuse",
        values_are: Kind | None = None,
        executor: Executor | None = None,
    ) -> PathwayScores:
        """Scores new data, which may be a single sample: a cube if the reference was one.

        Parameters
        ----------
        induced_genes
            A score cannot see genes that the reference did not express. New samples in which
            such genes matter are refused, unless this is "ignore".
        values_are
            What a matrix holds, as for `Scorer.score`. One that is plainly on another scale than
            the reference is refused, unless you say this.
        """
        check_choice("induced_genes", induced_genes, ["refuse", "ignore"])
        if isinstance(data, pd.Series):
            data = data.to_frame(name="sample" if data.name is None else data.name).T
        if isinstance(data, Cube) == (None in self.references):
            kind = "a samples x genes matrix" if None in self.references else "a Cube"
            raise TypeError(f"The reference was {kind}, so the new data must be one too.")
        study = with_matching_names(split_study(data, cell_type, values_are), self.gene_sets)[0]
        require_scorable(study, self.scorer)
        if (
            isinstance(matrix := study.get(None), Expression)
            and values_are is None
            and self.scorer.needs_cohort
        ):
            require_same_scale(matrix, self.references[None])
        scores = score_study(self, data, study, self.gene_sets, executor)
        if induced_genes == "refuse":
            has_filter = self.scorer._selection_rules.expression_filter is not None
            for name, reference in self.references.items():
                lost = rows_of(scores.dropped, name)
                refuse_induced(
                    lost, self.gene_sets, reference, name, has_filter and name is not None
                )
        return scores

    @property
    def scoring_hooks(self) -> Method:
        """The object with the hooks and traits, which is `scorer`."""
        return self.scorer

    def _describe_scoring(self, study: ByCellType[Unselected]) -> MethodsText:
        text = self.scorer._describe_scoring(study)
        return replace(text, scores=(*text.scores, AGAINST_REFERENCE))

    def _select_from(self, part: Unselected, log: DropLog, *, filtered: bool = False) -> Expression:
        if log.cell_type not in self.references:
            raise CannotAnalyse(
                "it is not among the reference's cell types", code="not_in_reference"
            )
        reference, scorer = self.references[log.cell_type], self.scorer
        columns = part.genes.get_indexer(reference.genes)
        lacking = reference.genes[columns < 0]
        log.add(
            "gene", lacking, "in the reference, but not in the new data", code="not_in_new_data"
        )
        if (len(lacking) and not scorer.takes_missing_values) or 2 * len(lacking) > len(columns):
            raise ValueError(
                f"The new data lack {len(lacking):,} of the reference's "
                f"{count(len(columns), 'gene')} ({listing(lacking)}), which is too many for "
                f"{type(scorer).__name__}. Fit the reference again, on the genes that both "
                "have; or, if they are counts that were all zero, add them back as zeros."
            )
        chosen = part if isinstance(part, Expression) else self._normalize(part, reference, log)
        unused = part.genes.difference(reference.genes, sort=False)
        lost = rows_of(self.dropped, log.cell_type).query("kind == 'gene'")
        # A gene that some of the reference's own samples had is no news in a new one.
        lost = lost.loc[~lost["name"].isin(lost["name"][lost["code"] == SPORADIC]), "name"]
        members = self.gene_sets.all_genes.intersection(lost)
        induced = induced_among(members, part, chosen.samples, reference)
        log.add(
            "gene",
            unused.difference(induced.index, sort=False),
            "not used by the reference",
            code="not_in_reference",
        )
        log.add("gene", induced.index, induced.map(REASONS), code=induced)
        return chosen

    def _prepare_for(
        self, expression: Expression, gene_sets: GeneSets, log: DropLog
    ) -> tuple[Expression, Learned]:
        # The reference has its own copy of the sets.
        reference, scorer = self.references[log.cell_type], self.scorer
        columns = expression.genes.get_indexer(reference.genes)
        values = expression.values.take(columns, axis=1)
        if (columns < 0).any() or not scorer.reads_in_place:
            values = values.astype(float, copy=False)
            values[:, columns < 0] = np.nan
        seen = replace(expression, values=read_only(values), genes=reference.genes)
        if not scorer.takes_missing_values:
            seen.refuse_missing(type(scorer).__name__, WITHOUT_MISSING)
        unscored = self.gene_sets.names.difference(reference.sets.names, sort=False)
        log.add(
            "gene_set",
            unscored,
            "left out of the reference; see its own .dropped",
            code="not_in_reference",
        )
        return seen, reference

    def _normalize(self, part: Pseudobulks, reference: Learned, log: DropLog) -> Expression:
        assert reference.normalization is not None
        depths, selection = part.depths, self.scorer._selection_rules
        part = selection.choose_samples(part, log)
        columns = part.genes.get_indexer(reference.normalized_genes)
        found = columns[columns >= 0]
        part = replace(part, counts=part.counts.take(found, axis=1), genes=part.genes[found])
        part = without_empty_samples(part, log, "no counts in the reference's genes")
        baseline = reference.normalization.baseline[columns >= 0]
        normalization = replace(reference.normalization, baseline=baseline)
        sizes = normalization.library_sizes(part.counts)
        return replace(selection.normalized(part, normalization, sizes), depths=depths)

    def summary_lines(self) -> list[str]:
        lines = [f"FittedScorer: {type(self.scorer).__name__}, with a reference of"]
        for name, reference in self.references.items():
            sizes = reference.n_samples, len(reference.genes), len(reference.gene_sets)
            counts = ", ".join(map(count, sizes, ["sample", "gene", "gene set"]))
            lines.append(f"  {'' if name is None else f'{name}: '}{counts}")
        return lines + summarize_dropped(self.dropped)
