"""A ranking enters at the genes' scores, and becomes a result without any design."""

import pandas as pd
import pytest

import cytepool as cp
from cytepool.data.cell_types import ByCellType
from cytepool.data.dropped import DropLog
from cytepool.data.matching import match_sets
from cytepool.results.driver import CellTypeResult, run_test
from cytepool.results.tables import under_every_name
from cytepool.set_tests import Q1, Q2, Trial
from cytepool.set_tests.cell_type import table_rows
from cytepool.set_tests.parts.trial import Sampling


def from_ranking(method, ranking, gene_sets):
    def test(scores, log):
        sets = match_sets(gene_sets, scores.index, log)
        trial = Trial.of_ranking(method.set_statistic, scores.to_numpy(), sets, Sampling(99, 0))
        rows = table_rows("ranking", trial, method.outcome_of(trial), log)
        return CellTypeResult(under_every_name(rows, sets, log), {}, sets.to_gene_sets())

    return run_test(
        cp.Result,
        ByCellType({None: ranking}, pd.DataFrame(), DropLog().frame()),
        test,
        method="Ranked",
        settings={"adjust": "contrast", "as_in_r": False},
        design=None,
        executor=None,
        other_fields=lambda tested: {"effect_column": "statistic", "effect_name": "Mean t"},
    )


@pytest.fixture(scope="module")
def with_samples(study):
    data, design = study.cube.log_cpm("T cells"), cp.Design(study.cube, "~ donor + condition")
    return Q1().test(data, study.gene_sets, design, permutations=99)


def test_a_test_that_draws_genes_needs_only_their_scores(study, with_samples):
    result = from_ranking(Q1(), with_samples.ranking.set_index("gene")["score"], study.gene_sets)
    pd.testing.assert_frame_equal(
        result.table().drop(columns="contrast"),
        with_samples.table().drop(columns=["contrast", "positive_means"]),
    )
    assert repr(result).splitlines()[0] == "Result: Ranked"
    assert result.effects().equals(result.table()["statistic"])


def test_a_test_that_permutes_samples_says_that_it_needs_them(study, with_samples):
    with pytest.raises(ValueError, match="needs the samples"):
        from_ranking(Q2(), with_samples.ranking.set_index("gene")["score"], study.gene_sets)


def test_each_result_declares_its_effect(study):
    cube, design = study.cube.sel(cell_type="B cells"), cp.Design(study.cube, "~ donor + condition")
    genes = cp.limma_voom(cube, design)
    assert (genes.effect_name, genes.effects()[0]) == (
        "log₂ fold change",
        genes.table()["effect"][0],
    )
    gsea, unsigned = (
        cp.gene_set_test(cube, study.gene_sets, design, name, permutations=9)
        for name in ("gsea", "globaltest")
    )
    assert gsea.effects().equals(gsea.table()["normalized_score"])
    assert unsigned.effects().isna().all()
