"""Does a set respond more than random sets of its size do? Maciejewski's s, for scores."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats, Integers
from cytepool._common.parallel import chunks, run_each
from cytepool.data.cell_types import CellType, ExpressionLike, rows_of
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.matching import MatchedSets
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.scores import PathwayScores

# Random sets are scored and tested in batches of at most about this many members, and scores.
BATCH_MEMBERS = BATCH_SCORES = 2**22


def share_of_random_sets(
    scores: PathwayScores,
    cell_type: CellType,
    data: ExpressionLike | None,
    test: Callable[[PathwayScores], pd.DataFrame],
    draws: int,
    seed: int,
) -> pd.DataFrame:
    """By contrast and set: the share `s` of `draws` random sets that test as strongly.

    `test` returns a table of tests. A random set has the real one's size and weights.
    """
    scorer, sets = scores.scorer, scores.of_cell_type(cell_type).sets
    assert isinstance(scorer, Scorer)
    lost = rows_of(scores.dropped, cell_type).query("kind == 'gene'")["name"]
    genes = scores.retrace(cell_type, data)[1].genes.difference(lost)
    data = scores.cohort if data is None else data
    kinds, kind_of_set = _kinds(sets)

    observed = test(scores)
    kind_of_test = kind_of_set[sets.names.get_indexer(observed["gene_set"])]
    places = observed.groupby([observed["contrast"], kind_of_test]).indices
    reached, counted = np.zeros((2, len(observed)))
    strengths = _strengths(observed)

    def draw(some: slice) -> pd.DataFrame:
        random_sets = _random_sets(kinds, genes, range(draws)[some], seed)
        return test(
            scorer.score(data, random_sets, values_are=scores.values_are, cell_type=cell_type)
        )

    n_members, n_samples = sum(map(len, kinds)), len(scores.samples)
    most = min(BATCH_MEMBERS // n_members, BATCH_SCORES // (n_samples * len(kinds)))
    n_batches = -(-draws // max(most, 1))
    for table in run_each(draw, chunks(draws, -(-draws // n_batches)), label="random sets"):
        for key, drawn in _by_kind(table, len(kinds)):
            rows = places.get(key, [])
            reached[rows] += len(drawn) - drawn.searchsorted(strengths[rows] * (1 - 1e-9))
            counted[rows] += len(drawn)
    return observed[["contrast", "gene_set"]].assign(s=reached / np.where(counted, counted, np.nan))


def _kinds(sets: MatchedSets) -> tuple[list[Floats], Integers]:
    """The distinct lists of weights, of which plain sets have one for each size; and each set's."""
    weights = [tuple(np.sort(sets.weights[sets.span(index)])) for index in range(len(sets))]
    place = {kind: index for index, kind in enumerate(sorted(set(weights)))}
    return list(map(np.array, place)), np.array([place[kind] for kind in weights])


def _random_sets(kinds: list[Floats], genes: pd.Index, draws: range, seed: int) -> GeneSets:
    """For each draw, a set of each kind. Their names count them."""
    members = []
    for draw in draws:
        # Each set starts at a place of its own in one shuffle of the genes.
        random = np.random.default_rng([seed, draw])
        shuffled, starts = np.tile(random.permutation(len(genes)), 2), random.random(len(kinds))
        starts = (starts * len(genes)).astype(int)
        members += [shuffled[at : at + len(kind)] for at, kind in zip(starts, kinds, strict=True)]
    names = pd.Index(map(str, range(len(members))), dtype=object, name="gene_set")
    offsets = np.append(0, np.cumsum(list(map(len, members))))
    weights = np.tile(np.concatenate(kinds), len(draws))
    return MatchedSets(names, genes, np.concatenate(members), offsets, weights).to_gene_sets()


def _by_kind(tests: pd.DataFrame, n_kinds: int) -> Iterator[tuple[Any, Floats]]:
    kind, strengths = tests["gene_set"].astype(int) % n_kinds, _strengths(tests)
    for key, rows in tests.groupby([tests["contrast"], kind]).indices.items():
        yield key, np.sort(strengths[rows])


def _strengths(tests: pd.DataFrame) -> Floats:
    return (tests["t"].abs().fillna(tests["f"]) if "f" in tests else tests["t"].abs()).to_numpy()
