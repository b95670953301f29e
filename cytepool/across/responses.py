"""Does a gene set respond differently in one cell type than in others?"""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice, check_number, check_whole
from cytepool._common.labels import locate
from cytepool._common.summary import plain
from cytepool.across.counts import LevelsOfSets, choose_counts, open_study
from cytepool.across.levels import Levels, levels_by_cell_type, shared_levels
from cytepool.across.pairs import MIN_READS, PairMeasurer
from cytepool.across.results import ResponseResult
from cytepool.data.cell_types import ByCellType, choose_cell_type
from cytepool.data.cube import Cube
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.expression_filter import DEFAULT_FILTER, ExpressionFilter
from cytepool.data.gene_sets import GeneSets, GeneSetsLike
from cytepool.data.matching import MatchedSets, match_sets
from cytepool.data.selection import Selection
from cytepool.depth.diagnosis import MODERATE_RATIO
from cytepool.depth.weights import precision_weights
from cytepool.design.design import Design, check_design
from cytepool.linear_models.fit import contrasts_fit, fit_linear_model
from cytepool.linear_models.moderation import ModeratedStatistics, moderated_statistics
from cytepool.results.driver import CellTypeResult, run_test, within_design
from cytepool.results.tables import FAMILIES, Adjust, adjust_and_sort

EFFECT = "Difference of log₂ fold changes"
KEYS = ["contrast", "gene_set"]
RESPONSE_COLUMNS = [*KEYS, "n_genes", "effect", "standard_error", "ci_low", "ci_high"]


def compare_responses(
    cube: Cube,
    gene_sets: GeneSetsLike,
    design: Design,
    *,
    against: str | None = None,
    min_size: int = 5,
    max_size: int | None = None,
    min_cells: int = 10,
    expression_filter: ExpressionFilter | None = DEFAULT_FILTER,
    min_effect: float = 0.0,
    adjust: Adjust = "contrast",
    executor: Executor | None = None,
) -> ResponseResult:
    """Tests whether a set responds differently in each cell type than in the others.

    "Significant here and not there" is no such test, and neither is a difference of scores: both
    follow the number of cells. A set's log fold change is on one scale in all cell types.

    For two cell types, each gene that both express is divided by its mean, and gets one weight in
    both. A sample's level is the logarithm of the weighted sum over the set, relative to that over
    the stable genes. The two levels are subtracted within each sample, and the differences are
    tested as `limma` tests scores. A cell type's difference from several others is the mean over
    the pairs that the sample has, each weighted by how well it measures the set.

    Parameters
    ----------
    against
        The one cell type to compare the others with. By default each is compared with all the rest.
    min_size, max_size
        The limits on a set's genes that a cell type shares with the others.
    min_cells, expression_filter
        Choose each cell type's samples and genes, as for a `Scorer`.
    min_effect, adjust
        As for `Limma`.
    executor
        Measures the pairs of cell types, and tests the cell types, side by side.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> design = Design(study.cube, "~ donor + condition")
    >>> result = compare_responses(study.cube, study.gene_sets, design, against="T cells")
    >>> result.table().columns[:3].tolist()
    ['cell_type', 'contrast', 'gene_set']
    """
    check_design(design)
    check_whole("min_size", min_size, minimum=1)
    check_whole("max_size", max_size, minimum=min_size, optional=True)
    check_number("min_effect", min_effect, minimum=0)
    check_choice("adjust", adjust, FAMILIES)
    selection = Selection("counts", min_cells, expression_filter)
    study, sets = open_study(cube, gene_sets, "compare_responses")
    if against is not None:
        if not isinstance(against, str):
            raise TypeError(
                f"against must be one cell type; got {against!r}. To compare with some of them, "
                "choose those with cube.sel(cell_type=...)."
            )
        locate(against, cube.cell_types, "cell type")
    chosen = choose_counts(within_design(study, design), selection)
    if against is not None:
        choose_cell_type(against, chosen, chosen.dropped)

    samples = chosen.samples.index
    members = (
        match_sets(sets, cube.genes, DropLog(), min_size=0).matrix.T.astype(np.float32).tocsc()
    )
    measurer = PairMeasurer(members, samples, design, min_size)
    levels = levels_by_cell_type(chosen, against, measurer, executor)
    tester = Tester(sets, cube.genes, samples, design, min_size, max_size, min_effect)
    settings: dict[str, Any] = {"against": against, "min_size": min_size, "max_size": max_size}
    settings |= {"min_cells": min_cells, "expression_filter": plain(expression_filter)}
    result = run_test(
        ResponseResult,
        replace(levels, parts={name: own for name, own in levels.items() if name != against}),
        tester.compare,
        method="compare_responses",
        settings=settings | {"min_effect": min_effect, "adjust": adjust, "as_in_r": False},
        design=design,
        executor=executor,
        other_fields=lambda _: {"shared": tester.shared(levels), "effect_name": EFFECT},
    )
    responses = result.responses
    if against is not None:
        of_against = tester.responses(levels[against]).assign(cell_type=against)
        responses = pd.concat([responses, of_against], ignore_index=True)
    return replace(result, responses=responses).relative_to(against or "the other cell types")


@dataclass(frozen=True, eq=False)
class Tester:
    """Puts levels through limma's three steps."""

    gene_sets: GeneSets
    genes: pd.Index
    samples: pd.Index
    design: Design
    min_size: int
    max_size: int | None
    min_effect: float

    def compare(self, levels: Levels, log: DropLog) -> CellTypeResult:
        sets = self._measured_sets(levels, log)
        weights = self._weights(levels, sets)
        tested = self._test(levels.differences, sets, weights, self.min_effect)
        log.extend(tested.dropped)
        responses = self._test(levels.own, sets, weights).tests[RESPONSE_COLUMNS]
        tests = tested.tests
        own = tests[KEYS].merge(responses, how="left")["effect"].to_numpy()
        place = tests.columns.get_loc("effect")
        tests.insert(place, "others_response", own - tests["effect"])
        tests.insert(place, "response", own)
        frames = {"safeguards": tested.safeguards, "responses": responses}
        return CellTypeResult(_without_means(tests), frames, sets.to_gene_sets())

    def responses(self, levels: Levels) -> pd.DataFrame:
        return self._own_tests(levels)[RESPONSE_COLUMNS]

    def shared(self, by_cell_type: ByCellType[Levels]) -> pd.DataFrame:
        levels, n_cell_types = shared_levels(by_cell_type.values())
        tests = self._own_tests(levels)
        rows = self.gene_sets.names.get_indexer(tests["gene_set"])
        tests.insert(tests.columns.get_loc("effect"), "n_cell_types", n_cell_types[rows])
        return adjust_and_sort(_without_means(tests))

    def _own_tests(self, levels: Levels) -> pd.DataFrame:
        sets = self._measured_sets(levels, DropLog())
        return self._test(levels.own, sets, self._weights(levels, sets)).tests

    def _measured_sets(self, levels: Levels, log: DropLog) -> MatchedSets:
        sets = match_sets(
            self.gene_sets,
            self.genes,
            log,
            min_size=self.min_size,
            max_size=self.max_size,
            usable=levels.genes,
        )
        measured = levels.measured[self._columns(sets)]
        reason = (
            f"with no other cell type does it have {self.min_size} shared genes, and at least "
            f"{MIN_READS:g} reads a sample in each group"
        )
        log.add("gene_set", sets.names[~measured], reason)
        if not measured.any():
            raise CannotAnalyse(f"every set is too small: {reason}")
        return sets.subset(measured)

    def _columns(self, sets: MatchedSets) -> np.ndarray:
        return self.gene_sets.names.get_indexer(sets.names)

    def _labelled(self, values: Floats, sets: MatchedSets) -> LevelsOfSets:
        own = values[self._columns(sets)].T.astype(float, order="C")
        present = ~np.isnan(own).all(axis=1)
        frame = pd.DataFrame(own[present], self.samples[present], sets.names, copy=False)
        return LevelsOfSets(frame, sets)

    def _weights(self, levels: Levels, sets: MatchedSets) -> pd.Series | None:
        sizes = pd.DataFrame({"counts": levels.sizes}, self.samples)[levels.sizes > 0]
        if sizes["counts"].max() < MODERATE_RATIO * sizes["counts"].min():
            return None
        values = self._labelled(levels.differences, sets)
        return precision_weights(fit_linear_model(values, self.design, values_are="log"), sizes)

    def _test(
        self, values: Floats, sets: MatchedSets, weights: pd.Series | None, min_effect: float = 0
    ) -> ModeratedStatistics:
        labelled = self._labelled(values, sets)
        fit = fit_linear_model(labelled, self.design, weights=weights, values_are="log")
        return moderated_statistics(contrasts_fit(fit), min_effect=min_effect)


def _without_means(tests: pd.DataFrame) -> pd.DataFrame:
    # Each gene is divided by its mean, so only the levels' differences say anything.
    return tests.drop(columns=["mean_plus", "mean_minus"])
