"""What a scorer learns in one cell type, and what the code around it asks of a scorer."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Protocol, Self, TypeAlias

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Numbers, evenly_spaced
from cytepool._storage.classes import Stored, saved
from cytepool.data.cell_types import ByCellType
from cytepool.data.counts import JUDGED_ROWS
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.matching import MatchedSets, match_sets
from cytepool.data.methods_text import MethodsText
from cytepool.data.normalization import Normalization
from cytepool.data.selection import Selection, Unselected

# From a set's index to its score split among its genes, as samples x members.
Splitter: TypeAlias = Callable[[int], Floats | None]


@saved(
    "Reference",
    "genes",
    "n_samples",
    "normalized_genes",
    "normalization",
    "scale",
    sets="gene_sets",
    learned="state",
)
@dataclass(frozen=True, eq=False)
class Learned(Stored):
    """A scorer's genes, matched sets and learned state: all that `compute` needs but the values."""

    genes: pd.Index  # the columns that the scorer's hooks see
    gene_sets: GeneSets
    state: Any  # what `learn` returned
    n_samples: int
    normalized_genes: pd.Index
    normalization: Normalization | None
    scale: tuple[float, float] | None = None  # of a reference matrix; see `scale_of`

    @classmethod
    def of(cls, expression: Expression, sets: MatchedSets, state: Any) -> Self:
        origin = len(expression.samples), expression.genes, expression.normalization
        learned = cls(sets.genes, sets.to_gene_sets(), state, *origin)
        vars(learned)["sets"] = sets  # spares matching them again
        return learned

    @cached_property
    def sets(self) -> MatchedSets:
        return match_sets(self.gene_sets, self.genes, DropLog())

    def kept(self) -> Self:
        """A copy for later samples, without what served one call or views the caller's data."""
        state = self.state
        if isinstance(state, dict):
            state = {key: value for key, value in state.items() if not str(key).startswith("_")}
        return replace(self, state=copy.deepcopy(state))


def scale_of(values: Numbers) -> tuple[float, float]:
    """The typical sample's mean and standard deviation over the genes."""
    rows = evenly_spaced(values, JUDGED_ROWS)
    rows = rows[~np.isnan(rows).all(axis=1)]
    return float(np.median(np.nanmean(rows, axis=1))), float(np.median(np.nanstd(rows, axis=1)))


class Hooks(Protocol):
    """The arithmetic and the traits of a `Scorer`, which documents them."""

    needs_cohort: ClassVar[bool]
    takes_missing_values: ClassVar[bool]
    takes_counts: ClassVar[bool]
    reads_in_place: ClassVar[bool]
    competitive: ClassVar[bool]

    @property
    def counts_absent_genes(self) -> bool: ...
    @property
    def saturates(self) -> bool: ...
    @property
    def selection_rules(self) -> Selection: ...
    @property
    def settings(self) -> dict[str, Any]: ...
    def compute(self, values: Numbers, sets: MatchedSets, learned: Any) -> Floats: ...
    def why_unscored(self, sets: MatchedSets, learned: Any) -> Mapping[str, str]: ...
    def ranking(self, values: Numbers, learned: Any) -> tuple[Floats, Floats] | None: ...
    def describe_scoring(self, study: ByCellType[Unselected]) -> MethodsText: ...
    def splitter_for(self, values: Numbers, sets: MatchedSets, learned: Any) -> Splitter: ...


def ranks_within_samples(hooks: Hooks) -> bool:
    """Whether the scores are the same on any scale."""
    return hooks.takes_counts and not hooks.needs_cohort


class Scoring(Protocol):
    """A `Scorer`, which learns from what it scores, or a `FittedScorer`, which has learned."""

    @property
    def scoring_hooks(self) -> Hooks: ...
    @property
    def settings(self) -> dict[str, Any]: ...

    def describe_scoring(self, study: ByCellType[Unselected]) -> MethodsText: ...

    def select_from(self, part: Unselected, log: DropLog, *, filtered: bool = False) -> Expression:
        """Chooses samples and genes, unless the counts are `filtered` already, and normalizes."""

    def prepare_for(
        self, expression: Expression, gene_sets: GeneSets, log: DropLog
    ) -> tuple[Expression, Learned]:
        """The read-only values that the hooks get, and what they are scored by."""
