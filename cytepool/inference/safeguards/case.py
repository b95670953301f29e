"""One cell type on its way through a test."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, SupportsFloat, TypeVar

import numpy as np
import pandas as pd

from cytepool._common.labels import listing
from cytepool.data.cell_types import CellType
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.facts import Facts
from cytepool.data.genes.matching import MatchedSets
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
from cytepool.design.sample_design import SampleDesign
from cytepool.inference.depth import diagnose_depth, no_diagnosis
from cytepool.inference.linear.alignment import WeightsLike
from cytepool.inference.linear.errors import ContrastError
from cytepool.inference.linear.fit import Features, LinearFit, weights_by_value
from cytepool.inference.linear.size_weights import multiplied
from cytepool.scoring.cell_type import CellTypeScores

Output = TypeVar("Output")


@dataclass(frozen=True, eq=False, kw_only=True)
class Case:
    """One cell type on its way through a test, as a `Safeguard` sees it.

    Attributes
    ----------
    design : Design
    values : pandas.DataFrame
        The samples x features that are tested: scores, or the genes' log expression.
    weights : pandas.Series or pandas.DataFrame or None
        Their inverse variances, such as voom's. `weighted` multiplies them.
    takes_weights : bool
        False in a gene-set test, which takes the samples to be equally precise.
    facts : Facts
        What is known of the values, such as whether they level off.
    depths : pandas.DataFrame or None
        For a cube, each sample's number of `counts` and of `cells`.
    depth : pandas.DataFrame
        This cell type's rows of the result's `depth`.
    fit : LinearFit or None
        For a linear model, its fit. `Safeguard.prepare` comes before there is one.
    seed : int
        The test's seed.
    """

    design: Design
    values: pd.DataFrame
    weights: WeightsLike | None = None
    facts: Facts = field(default_factory=Facts)
    depths: pd.DataFrame | None = None
    depth: pd.DataFrame = field(default_factory=no_diagnosis)
    fit: LinearFit | None = None
    seed: int = 0
    log: DropLog = field(default_factory=DropLog)

    # Where the values came from
    scores: CellTypeScores | None = None
    expression: Expression | None = None  # for genes
    reference: pd.Series | None = None  # by gene, its log variance among other subjects
    analysts_weights: WeightsLike | None = None  # before voom or a safeguard changed them

    # What the test is like
    sets: MatchedSets | None = None  # of the scores, or those that a gene-set test tests
    takes_weights: bool = True
    samples_genes: bool = False  # whether it judges a set by other genes, as camera does
    claims_subjects: bool = True  # whether its findings should hold for other subjects
    sums_genes: bool = False  # whether its statistic adds up the genes' changes with their signs

    # What the safeguards have done so far
    size_weights: pd.Series | None = None
    max_prior_df: float = np.inf
    margins: dict[str, float] = field(default_factory=dict)  # from `inflate`, by contrast
    errors: dict[str, ContrastError] = field(default_factory=dict)  # of a linear model, likewise
    records: list[tuple[str, str, float, str]] = field(default_factory=list)
    _shared: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of_scores(
        cls,
        scores: CellTypeScores,
        design: Design,
        weights: WeightsLike | None = None,
        seed: int = 0,
    ) -> Self:
        return cls(
            design=design,
            values=scores.frame,
            weights=weights,
            facts=scores.facts,
            depths=scores.depths,
            seed=seed,
            scores=scores,
            sets=scores.sets,
        )

    @property
    def cell_type(self) -> CellType:
        """Its name; None for a matrix."""
        return self.log.cell_type

    @cached_property
    def model(self) -> SampleDesign:
        # The design on the samples that have a value with a weight, which a fit would use.
        if self.fit is not None:
            return self.fit.model
        used = weights_by_value(self.weights, self.features.distinct, self.design).any(axis=1)
        return self.design.model(self.values.index[used] if used.any() else self.values.index)

    @property
    def features(self) -> Features:
        # For a linear model, to which `sets` are the features.
        return Features(self.values, self.sets, self.facts)

    @property
    def has_gaps(self) -> bool:
        # Whether measured values are missing. A set's score has no limit of detection.
        return self.values.columns.name != "gene_set" and np.isnan(self.values.to_numpy().min())

    def sides(self, contrast: Contrast) -> tuple[pd.Index, pd.Index]:
        """The samples that a contrast adds, such as the treated, and those that it subtracts.

        For a slope, they are the samples above the mean and below it. For an F-test, they are those
        of its first comparison.
        """
        added, subtracted = self.model.sides(contrast)
        return self.model.samples[added], self.model.samples[subtracted]

    def weighted(self, by_sample: pd.Series) -> Self:
        """The case with its `weights` multiplied by one number for each sample, matched by name."""
        if len(lacking := self.model.samples.difference(by_sample.dropna().index)):
            raise ValueError(f"A safeguard gave no weight for the samples {listing(lacking)}.")
        return replace(
            self, weights=multiplied(self.weights, by_sample, self.features.distinct, self.design)
        )

    def record(
        self, name: str, contrast: Contrast | None, value: SupportsFloat, about: str = ""
    ) -> None:
        """Adds a row to the result's `safeguards`, or with None for the contrast, one for each.

        A safeguard gives its own `name`. `about` says what the value is of, such as a sample
        column; `Safeguard.describe` gets that as the index of its values.
        """
        contrasts = self.design.contrasts if contrast is None else [contrast.name]
        self.records.extend(
            (contrast_name, name, float(value), about) for contrast_name in contrasts
        )

    def once(self, work: Callable[..., Output], *arguments: Hashable) -> Output:
        """``work(*arguments)``, which is computed only once for all contrasts of this cell type."""
        if (key := (work, *arguments)) not in self._shared:
            self._shared[key] = work(*arguments)
        return self._shared[key]

    def with_diagnosis(self) -> Self:
        # Every test says whether depth goes with a contrast, whatever is then done about it.
        if self.depths is None:
            return self
        return replace(self, depth=diagnose_depth(self.model, self.design, self.depths))
