"""The same values are counts, or are not, by whichever route they arrive."""

from contextlib import suppress

import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool._common.errors import ArgumentError
from cytepool.data.kinds import judge

RANDOM = np.random.default_rng(0)
MEANS = RANDOM.lognormal(4.5, 2.5, 3000) * RANDOM.uniform(1, 2, (8, 1))
BULK = RANDOM.poisson(MEANS * RANDOM.gamma(20, 0.05, MEANS.shape))
CELLS = RANDOM.poisson(np.outer(RANDOM.lognormal(0, 0.4, 200), RANDOM.lognormal(-1.5, 1.5, 1000)))


def per(values, total):
    return values * total / values.sum(axis=1, keepdims=True)


def summed(cells):
    """Into samples of 4 to 56 cells."""
    return np.add.reduceat(cells, np.arange(0, 14, 2) ** 2)


def without_soup(cells):
    return (cells - 0.1 * np.outer(cells.sum(axis=1), cells.sum(axis=0) / cells.sum())).clip(0)


COUNTS = {
    "whole": BULK,
    "with a prior count": BULK + 0.5,
    "salmon": BULK + 0.37 * (BULK % 25 == 1),
    "length-scaled": BULK * RANDOM.normal(1, 0.05, BULK.shape),
    "sums of cells": summed(CELLS),
    "sums of corrected cells": summed(without_soup(CELLS)),
    "a small corrected panel": (RANDOM.poisson(4, (12, 60)) - RANDOM.uniform(0, 0.3, 60)).clip(0),
}
NOT_COUNTS = {
    "CPM": per(BULK, 1e6),
    "rounded CPM": per(BULK, 1e6).round(),
    "FPKM": per(BULK, 1e6) / RANDOM.lognormal(0.7, 0.6, BULK.shape[1]),
    "logarithms": np.log2(BULK + 1),
    "logarithms with a floor": np.log2(BULK + 1) + 14,
    "square roots": np.sqrt(BULK),
    "whole intensities": np.where(BULK % 4, 1e5 * (BULK + 10), 0),
    "proportions near one": RANDOM.beta(8, 1, BULK.shape) * (BULK > 0),
    "sums of normalized cells": summed(per(CELLS, 1e4)),
    "sums of logarithms": summed(np.log1p(per(CELLS, 1e4))),
}


def as_samples(values):
    names = [f"s{number}" for number in range(len(values))]
    return anndata.AnnData(values.astype(float), obs=pd.DataFrame({"name": names}, names))


def from_counts(data, **said):
    return cp.Cube.from_counts(data.to_df(), data.obs, condition=None, **said)


def from_anndata(data, **said):
    return cp.Cube.from_anndata(data, sample="name", cell_type=None, condition=None, **said)


def verdicts(values):
    data = as_samples(values)
    found = {
        "judge": judge(data.X, data.obs_names).kind == "counts",
        "score_cells": cp.score_cells(data, {"set": data.var_names[:9]}).values_are == "counts",
    }
    for route in (from_counts, from_anndata):
        found[route.__name__] = False
        with suppress(ArgumentError):
            found[route.__name__] = bool(route(data).counts.any())
    return found


@pytest.mark.parametrize("form", COUNTS | NOT_COUNTS)
def test_every_route_gives_the_same_verdict(form):
    found = verdicts((COUNTS | NOT_COUNTS)[form])
    assert found == dict.fromkeys(found, form in COUNTS)


@pytest.mark.parametrize(
    ("name", "are_counts"),
    [
        ("bulk/airway_rawcounts.csv.gz", True),
        ("bulk/fission_counts.csv.gz", True),
        ("gsea/Leukemia_collapsed_symbols.gct.gz", False),
    ],
)
def test_every_route_judges_public_tables_alike(shared, name, are_counts):
    found = verdicts(cp.read_expression(shared / "data" / name).to_numpy())
    assert found == dict.fromkeys(found, are_counts)


@pytest.mark.parametrize("route", [from_counts, from_anndata])
@pytest.mark.parametrize("form", ["rounded CPM", "FPKM"])
def test_the_user_overrules_either_route_in_the_same_words(route, form):
    data = as_samples(NOT_COUNTS[form])
    with pytest.raises(ValueError, match="values_are='counts'"):
        route(data)
    np.testing.assert_allclose(route(data, values_are="counts").counts[:, 0], data.X, rtol=2e-6)


def test_small_tables_of_logarithms_with_zeros_do_not_pass_for_corrected_counts():
    random, names = np.random.default_rng(0), pd.Index(list("abc"))
    tables = np.log2(random.lognormal(1, 2, (100, 3, 5)) + 1) * (random.random((100, 3, 5)) > 0.1)
    assert {judge(table, names).kind for table in tables} == {"log"}
