"""Takes a list through a test, into a result like that of any gene-set test."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cytepool._common.checks import check_whole
from cytepool.data.cell_types import ByCellType
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.gene_sets import GeneSets, GeneSetsLike
from cytepool.data.genes.identifiers import spelled_as
from cytepool.data.genes.matching import MatchedSets, match_sets, refuse_weights
from cytepool.data.kinds import Kind
from cytepool.data.matrices import MatrixLike
from cytepool.inference.results.claims import GENE_SAMPLING
from cytepool.inference.results.driver import CellTypeResult, run_test
from cytepool.inference.results.safeguards import Safeguard, safeguard_table
from cytepool.inference.results.tables import under_every_name
from cytepool.inference.safeguards.depth.diagnosis import COLUMNS as DEPTH_COLUMNS
from cytepool.set_tests.cell_type import table_rows
from cytepool.set_tests.lists.correlation import UNMEASURED, Correlations
from cytepool.set_tests.lists.parts import ListMethod, Overlap, Walk
from cytepool.set_tests.lists.results import ListTestResult
from cytepool.set_tests.parts.trial import Sampling

WITHOUT_REFERENCE = replace(
    GENE_SAMPLING,
    caveat="it says nothing of new subjects, and most studies in which nothing differs still show "
    "a significant set, so use it to rank the sets. For a p-value that survives correlation, give "
    "reference=, the expression of some like samples, or test the study's own with gene_set_test",
)
LISTED_ALIKE = "a gene of the set is no more likely to be listed than any other"
WITH_REFERENCE = replace(
    GENE_SAMPLING,
    survives_correlation=True,
    caveat="it takes that correlation from the reference, so it holds as far as those samples are "
    "like the study's",
)


def run_list_test(
    name: str,
    method: ListMethod,
    scores: pd.Series,
    gene_sets: GeneSetsLike,
    log: DropLog,
    *,
    reference: MatrixLike | Cube | None,
    values_are: Kind | None,
    min_size: int,
    max_size: int | None,
    sampling: Sampling,
    settings: dict[str, Any],
    effect: tuple[str, str],
) -> ListTestResult:
    check_whole("min_size", min_size, minimum=1)
    check_whole("max_size", max_size, minimum=min_size, optional=True)
    refuse_weights(gene_sets := GeneSets(gene_sets), name)
    gene_sets = spelled_as(gene_sets, scores.index, scores.index[:0], log)
    is_ranked = not isinstance(method, Overlap)
    contrast = "gene list" if not is_ranked else f"ranked by {scores.name or 'a statistic'}"

    def test(scores: pd.Series, log: DropLog) -> CellTypeResult:
        values = scores.to_numpy()
        sets = match_sets(gene_sets, scores.index, log, min_size=min_size, max_size=max_size)
        if isinstance(method, Walk) and method.exponent:
            # They lie together in the middle of the ranking, which would pass for enrichment.
            sets = _without(
                sets, (values != 0) @ sets.matrix == 0, "all its genes have a statistic of 0", log
            )
        correlations, acted = None, list[tuple[str, Safeguard, float]]()
        if reference is not None:
            correlations = Correlations.of(reference, sets, values_are)
            known = ~np.isnan(correlations.factors)
            sets = _without(sets, ~known, UNMEASURED, log)
            factors = correlations.factors[known]
            acted = [
                (contrast, "correlation", np.median((factors - 1) / np.maximum(sets.sizes - 1, 1)))
            ]
        first = sets.distinct()[0]
        if correlations is not None:
            correlations = replace(correlations, factors=factors[first])
        distinct = sets.subset(first)
        outcome = method.outcome(values, distinct, correlations, sampling)
        if correlations is not None:
            outcome.columns["variance_factor"] = correlations.factors
        table = table_rows(contrast, distinct, outcome, log)
        facts = {} if correlations is None else {"reference_samples": correlations.df + 1}
        frames = {
            "details": pd.DataFrame({"contrast": [contrast], "directional": is_ranked} | facts),
            "ranking": pd.DataFrame({"contrast": contrast, "gene": scores.index, "score": values}),
            "depth": pd.DataFrame(columns=list(DEPTH_COLUMNS)).astype(DEPTH_COLUMNS),
            "safeguards": safeguard_table(acted),
        }
        return CellTypeResult(under_every_name(table, sets, log), frames, sets.to_gene_sets())

    model = WITHOUT_REFERENCE if reference is None else WITH_REFERENCE
    fields = {
        "model": model if is_ranked else replace(model, null_hypothesis=LISTED_ALIKE),
        "walk_weight": float(getattr(method, "exponent", 1)),
        "effect_column": effect[0],
        "effect_name": effect[1],
    }
    shared = {"min_size": min_size, "max_size": max_size, "reference": reference is not None}
    result = run_test(
        ListTestResult,
        ByCellType({None: scores}, pd.DataFrame(), log.frame()),
        test,
        method=name,
        settings=settings | shared | {"adjust": "contrast", "as_in_r": False},
        design=None,
        executor=None,
        other_fields=lambda tested: fields,
    )
    return replace(
        result,
        contrasts={
            contrast: "the statistics as given"
            if is_ranked
            else "the listed genes against the universe"
        },
        directions={contrast: "in the ranking than other genes" if is_ranked else None},
    )


def _without(sets: MatchedSets, lost: np.ndarray, reason: str, log: DropLog) -> MatchedSets:
    log.add("gene_set", sets.names[lost], reason)
    if lost.all():
        raise ValueError(f"No set can be tested: for {sets.names[0]!r}, {reason}.")
    return sets.subset(~lost)
