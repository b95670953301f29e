"""What a method of scoring declares and computes, and how one cell type is prepared for it."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Literal, Protocol, Self

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Flags, Floats, Numbers, read_only
from cytepool._common.checks import check_whole
from cytepool._common.errors import Phrase, advice
from cytepool._common.labels import listing, suggestion
from cytepool._common.memory import require_memory
from cytepool._common.summary import Method, methods_sentences, plain
from cytepool.data.cell_types import ByCellType
from cytepool.data.cells.stream import CellStream
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.expression import Expression, varying_genes
from cytepool.data.expression_filter import DEFAULT_FILTER, ExpressionFilter
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.matching import MatchedSets, match_sets
from cytepool.data.methods_text import MethodsText
from cytepool.data.pseudobulks import Pseudobulks
from cytepool.data.selection import Selection, Unselected
from cytepool.scoring.learned import Learned, Splitter

WITHOUT_MISSING = "Leave those genes out, or use gsva or ssgsea, which score the observed values."


@dataclass(kw_only=True, repr=False, eq=False)
class ScoringMethod(Method):
    """The settings, traits and hooks of a `Scorer`, which is the class to derive from.

    Scores and fitted scorers hold a method, and `Scorer` adds the calls that make those.
    """

    cell_type: str | Sequence[str] | None = None
    values: Literal["log_cpm", "counts"] = "log_cpm"
    min_cells: int = 10
    expression_filter: ExpressionFilter | None = DEFAULT_FILTER
    min_size: int = 1
    max_size: int | None = None
    threads: int | None = None

    #: Whether each gene is compared across samples. If so, one sample is refused and constant
    #: genes are dropped. Unless a class says otherwise, it is true once `learn` is overridden.
    needs_cohort: ClassVar[bool] = False
    #: Whether `values` may hold NaN. If not, missing values are refused.
    takes_missing_values: ClassVar[bool] = False
    #: Whether raw counts make sense, that is, whether the score ignores depth.
    takes_counts: ClassVar[bool] = False
    #: Whether the sets' weights or signs are used. If not, a weighted set is refused.
    uses_weights: ClassVar[bool] = False
    #: Whether equal values are ranked in the order of the genes.
    breaks_ties_by_order: ClassVar[bool] = False
    #: Whether the hooks take the data uncopied, in any numeric dtype, and with dropped genes still
    #: among the columns, though in no set. Otherwise they get float64 without those genes.
    reads_in_place: ClassVar[bool] = False
    #: Whether genes outside a set enter its score, which decides the null hypothesis of its test.
    competitive: ClassVar[bool] = True
    #: Whether a set's score depends on which other sets are scored, beyond a common scale.
    scores_sets_together: ClassVar[bool] = False
    # A summary's words for a name and value among what was learned, where the usual will not do.
    _learned_in_words: ClassVar[Mapping[tuple[str, Any], str]] = {}

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        first_to_learn = "learn" in vars(cls) and super(cls, cls).learn is ScoringMethod.learn  # type: ignore[misc]
        if first_to_learn and "needs_cohort" not in vars(cls):
            cls.needs_cohort = True

    def __post_init__(self) -> None:
        self.check_settings()

    # The hooks

    def learn(self, values: Numbers, sets: MatchedSets) -> Any:
        """What the cohort contributes to a score, such as each gene's mean. By default nothing.

        Return arrays, numbers and text, alone or in a dict, tuple or list, so that it can be saved.
        A dict's numbers and text are recorded in `PathwayScores.learned`. Keys that start with
        an underscore serve the current call only and are not kept by `fit`.
        """
        return None

    def compute(self, values: Numbers, sets: MatchedSets, learned: Any) -> Floats:
        """The samples x sets scores of the read-only samples x genes `values`; NaN for none.

        A row of the result may depend on that row of `values` and on `learned` only.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define compute(self, values, sets, learned)."
        )

    def learn_sparse(self, cells: CellStream, sets: MatchedSets) -> Any:
        """Optional: `learn` for `compute_sparse`, from cells that come a block at a time."""
        return None

    def compute_sparse(self, cells: sparse.csr_array, sets: MatchedSets, learned: Any) -> Floats:
        """Optional: `compute` for a block of cells x genes, which `score_cells` then keeps sparse.

        The block is read-only, and has no stored zero and no empty cell. Its genes are sorted.
        """
        raise NotImplementedError

    def shares(self, values: Numbers, sets: MatchedSets, learned: Any, index: int) -> Floats | None:
        """Optional: set `index`'s score split among its genes, as samples x members."""
        return self.splitter(values, sets, learned)(index)

    def splitter(self, values: Numbers, sets: MatchedSets, learned: Any) -> Splitter:
        """Optional, in place of `shares`: a function from a set's index to its shares.

        It serves many sets, so work that they have in common, such as ranking, is done once.
        """
        return lambda index: None

    def ranking(self, values: Numbers, learned: Any) -> tuple[Floats, Floats] | None:
        """Optional, for a score that walks down a ranking: the statistics and weights of the walk.

        Both are samples x genes, as `walk_extremes` takes them.
        """
        return None

    def why_unscored(self, sets: MatchedSets, learned: Any) -> Mapping[str, str]:
        """Optional: a reason for `.dropped`, by name, for the sets that `compute` leaves NaN."""
        return {}

    def methods_text(self) -> list[str]:
        """Optional: sentences for a methods paragraph. By default they name and cite the score."""
        source = " from the raw counts" if self.values == "counts" else ""
        return [Phrase(f"Each sample was scored{source} by ", self.cited_name(), ".")]

    @property
    def saturates(self) -> bool:
        """Whether the scores level off towards −1 and 1 as GSVA's do, which limma allows for."""
        return False

    @property
    def counts_absent_genes(self) -> bool:
        """Whether members that the data lack enter a score, through `MatchedSets.absent`."""
        return False

    def check_settings(self) -> None:
        """Raises for a bad setting. An override should call this one too."""
        Selection(self.values, self.min_cells, self.expression_filter)
        check_whole("min_size", self.min_size, minimum=1)
        check_whole("max_size", self.max_size, minimum=self.min_size, optional=True)
        check_whole("threads", self.threads, minimum=1, optional=True)
        if self.values == "counts" and not self.takes_counts:
            raise ValueError(
                f"{type(self).__name__} refuses values='counts', since its scores would measure "
                "sequencing depth. Use values='log_cpm'."
            )

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as plain values, the shared ones included."""
        shared = {field.name: plain(getattr(self, field.name)) for field in fields(ScoringMethod)}
        given = super().settings
        return {name: given[name] for name in given if name not in shared} | shared

    @property
    def scoring_hooks(self) -> Self:
        """The object with the hooks and traits: this one, or the scorer of a `FittedScorer`."""
        return self

    @property
    def _selection_rules(self) -> Selection:
        return Selection(self.values, self.min_cells, self.expression_filter)

    @property
    def needs_counts(self) -> bool:
        """Whether, with these settings, only raw counts can be scored."""
        return self.values == "counts"

    @property
    def has_sparse_path(self) -> bool:
        """Whether `score_cells` uses `compute_sparse`, and not dense blocks."""
        # A subclass that changes the dense hooks must not inherit sparse ones that ignore that.
        place = self._place_of
        is_given = type(self).compute_sparse is not ScoringMethod.compute_sparse
        return (
            is_given
            and place("compute_sparse") <= place("compute")
            and place("learn_sparse") <= place("learn")
        )

    @property
    def _ranks_within_samples(self) -> bool:
        """Whether the scores are the same on any scale."""
        return self.takes_counts and not self.needs_cohort

    def _describe_scoring(self, study: ByCellType[Unselected]) -> MethodsText:
        return MethodsText(
            data=self._selection_rules.methods_text(study.values()),
            set_sizes=(self.min_size, self.max_size),
            scores=methods_sentences(self),
        )

    def splitter_for(self, values: Numbers, sets: MatchedSets, learned: Any) -> Splitter:
        """The result of `splitter`, unless a subclass has overridden `shares` since."""
        if self._place_of("shares") < self._place_of("splitter"):
            return partial(self.shares, values, sets, learned)
        return self.splitter(values, sets, learned)

    def _place_of(self, hook: str) -> int:
        return next(n for n, cls in enumerate(type(self).__mro__) if hook in vars(cls))

    def _usable_in(self, cells: CellStream, log: DropLog) -> Flags | None:
        """The genes that the sparse path can use, if not all."""
        return None

    def _finish_sparse(self, scores: Floats, learned: Any) -> Any:
        """May rescale all cells' scores in place, and returns what was learned with that."""
        return learned

    def _match_sets(
        self, gene_sets: GeneSets, genes: pd.Index, log: DropLog, usable: Flags | None = None
    ) -> MatchedSets:
        return match_sets(
            gene_sets,
            genes,
            log,
            min_size=self.min_size,
            max_size=self.max_size,
            usable=usable,
            count_absent=self.counts_absent_genes,
        )

    def with_options(self, options: Mapping[str, Any]) -> Self:
        """A copy with other values for some of the settings that all scorers share."""
        shared = {field.name: getattr(self, field.name) for field in fields(ScoringMethod)}
        for name in options.keys() - shared.keys():
            raise TypeError(
                f"{name!r} is not one of the shared options: {listing(shared, limit=10)}."
                f"{suggestion(name, shared)} A method's own settings go to its constructor."
            )
        scorer = copy.copy(self)
        vars(scorer).update(shared | dict(options))
        scorer.check_settings()
        return scorer

    def _select_from(self, part: Unselected, log: DropLog, *, filtered: bool = False) -> Expression:
        if filtered and isinstance(part, Pseudobulks):
            return self._selection_rules.normalized_anew(part)
        return self._selection_rules.select(part, log)

    def _prepare_for(
        self, expression: Expression, gene_sets: GeneSets, log: DropLog
    ) -> tuple[Expression, Learned]:
        values, genes, usable = expression.values, expression.genes, None
        if self.needs_cohort:
            if len(values) < 2:
                raise CannotAnalyse(
                    f"{type(self).__name__} needs a cohort, and there is only one sample",
                    advice(
                        ". Use ssgsea with normalize=False or singscore, or fit the scorer to a "
                        "reference"
                    ),
                    code="too_few_samples",
                )
            usable = varying_genes(values, genes, log)
        elif self.takes_missing_values and np.isnan(values[0]).any():
            log.add("gene", genes[np.isnan(np.fmax.reduce(values))], "no values", code="no_values")
        if not self.takes_missing_values:
            expression.refuse_missing(type(self).__name__, WITHOUT_MISSING, among=usable)
        if not self.reads_in_place:
            require_memory(
                8.0 * values.size, "A working copy of the data", "Score fewer samples at a time."
            )
            if usable is not None and not usable.all():
                values, genes, usable = values.compress(usable, axis=1), genes[usable], None
            values = values.astype(float, copy=False)
        sets = self._match_sets(gene_sets, genes, log, usable)
        seen = replace(expression, values=read_only(values), genes=genes)
        return seen, Learned.of(expression, sets, self.learn(seen.values, sets))


class Scoring(Protocol):
    """A `Scorer`, which learns from what it scores, or a `FittedScorer`, which has learned."""

    @property
    def scoring_hooks(self) -> ScoringMethod: ...
    @property
    def settings(self) -> dict[str, Any]: ...

    def _describe_scoring(self, study: ByCellType[Unselected]) -> MethodsText: ...

    def _select_from(self, part: Unselected, log: DropLog, *, filtered: bool = False) -> Expression:
        """Chooses samples and genes, unless the counts are `filtered` already, and normalizes."""

    def _prepare_for(
        self, expression: Expression, gene_sets: GeneSets, log: DropLog
    ) -> tuple[Expression, Learned]:
        """The read-only values that the hooks get, and what they are scored by."""
