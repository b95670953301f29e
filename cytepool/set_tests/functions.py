"""The tests by name, and any of them in one call."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial

import pandas as pd

from cytepool._common.checks import check_choice
from cytepool.data.cell_types import ExpressionLike
from cytepool.data.expression_filter import DEFAULT_FILTER, ExpressionFilter
from cytepool.data.genes.gene_sets import GeneSetsLike
from cytepool.data.kinds import Kind
from cytepool.design.design import Design
from cytepool.inference.results.tables import Adjust
from cytepool.inference.safeguards.choice import Depth, SafeguardsLike
from cytepool.set_tests.base import PERMUTATIONS, GeneSetTest
from cytepool.set_tests.methods import competitive, multivariate, self_contained
from cytepool.set_tests.methods.camera import Camera
from cytepool.set_tests.methods.enhancement import EnhancementScore
from cytepool.set_tests.methods.fry import Fry
from cytepool.set_tests.methods.gsa import GSA, GSA2
from cytepool.set_tests.methods.gsea import GSEA
from cytepool.set_tests.missing import Missing
from cytepool.set_tests.results import GeneSetTestResult

BY_NAME: dict[str, Callable[[], GeneSetTest]] = {
    "fry": Fry,
    "globaltest": multivariate.Globaltest,
    "global_ancova": multivariate.GlobalANCOVA,
    "hotelling": multivariate.Hotelling,
    "q2": self_contained.Q2,
    "fcs_sc": self_contained.FCSSC,
    "es_sc": self_contained.ESSC,
    "mean_t2": self_contained.MeanTSquared,
    "sam_gs": self_contained.SAMGS,
    "es_sc_analytic": partial(self_contained.ESSC, "analytic"),
    "category": self_contained.Category,
    "fisher": self_contained.FisherMethod,
    "normality": self_contained.NormalityOfT,
    "irizarry_chi2": self_contained.IrizarryChiSquare,
    "camera": Camera,
    "q1": competitive.Q1,
    "fcs": competitive.FCS,
    "page": competitive.PAGE,
    "irizarry_wilcoxon": competitive.IrizarryWilcoxon,
    "over_representation": competitive.OverRepresentation,
    "gsea": GSEA,
    "gsa": GSA,
    "gsa2": GSA2,
    "safe": competitive.SAFE,
    "safe_ks": partial(competitive.SAFE, "ks"),
    "enhancement": EnhancementScore,
}


def gene_set_test(
    data: ExpressionLike,
    gene_sets: GeneSetsLike,
    design: Design,
    method: GeneSetTest | str,
    *,
    permutations: int = PERMUTATIONS,
    rotate: bool | None = None,
    seed: int | None = 0,
    min_size: int = 1,
    max_size: int | None = None,
    missing: Missing = None,
    cell_type: str | Sequence[str] | None = None,
    min_cells: int = 10,
    expression_filter: ExpressionFilter | None = DEFAULT_FILTER,
    adjust: Adjust = "contrast",
    depth: Depth = "auto",
    safeguards: SafeguardsLike = None,
    as_in_r: bool = False,
    values_are: Kind | None = None,
    threads: int | None = None,
    executor: Executor | None = None,
) -> GeneSetTestResult:
    """Tests each gene set for each contrast, in each cell type.

    "fry" asks whether a set's genes move together, and "camera" whether they move more than other
    genes. The result prints the null hypothesis that the method really tests.

    Parameters
    ----------
    data
        A `Cube`, whose log-CPM are tested, or a samples x genes DataFrame, DataArray or AnnData of
        normalized values. Raw counts and single cells are refused.
    gene_sets
        A `GeneSets`, or a dict from a name to its genes. Only fry takes weights or signs.
    design
        Its contrasts set the direction. With `block`, a contrast is tested within the blocks if it
        can be, and otherwise between their means. It is refused if it needs both, or if small
        blocks make its variance over 1.05 times what the test would assume.
    method
        A `GeneSetTest`, or a name from `cytepool.set_tests.available_tests`, such as "fry",
        "globaltest", "camera", "gsea" or "gsa".
    permutations
        The number of sample permutations or random sets, for a method that draws them. If the
        design allows no more than this, each is used once.
    rotate
        Whether a method that permutes samples rotates them instead; see `Rotation`. By default GSEA
        does so where there are fewer labellings than `permutations`, unless `as_in_r`.
    seed
        Seeds the draws and any thinning. None takes a fresh one, and records it in `settings`.
    min_size, max_size
        The range of a set's size, counted after matching.
    missing
        With "skip", a matrix's missing values count neither for a change nor against one. "lowest"
        takes them to be too low to detect, and so finds proteins that one group lacks. Both hold
        all samples to one limit of detection: the highest of their 0.5% quantiles. "skip" does so
        only if low genes have more gaps. It is the default, but `as_in_r` has none and refuses
        gaps. The tests of model 2 always refuse them.
    cell_type, min_cells, expression_filter
        What is taken from a cube, as for a `Scorer`.
    adjust
        Benjamini-Hochberg adjustment over all cell types of each "contrast", within each
        "cell_type" and contrast, or over "all" rows.
    depth
        Log-CPM differ by depth alone, so a group with far fewer counts or cells gives false
        findings. "auto" thins a cube's cell type to equal depth if a contrast's sides
        differ in it, "adjust" thins every cell type, and "ignore" none. Thinning cannot even out
        cells, so a contrast that then rests on a few samples with few cells is refused.
    safeguards
        A list of `Safeguard` objects, in place of `default_safeguards`.
    as_in_r
        Gives R's numbers, as ``safeguards=[]`` does: camera takes a correlation of 0.01, unequal
        variances are not allowed for, `depth` "auto" means "ignore", and `adjust` "contrast" means
        "cell_type".
    values_are
        What a matrix holds: "counts", "linear", "log" or "cells". By default that is judged from
        the values.
    threads, executor
        The draws run on this many threads (by default every core), or on a ``concurrent.futures``
        executor. The result depends on neither.

    Returns
    -------
    GeneSetTestResult
        Its `table` has a row for each cell type, contrast and set. Constant genes and refused
        contrasts are recorded in its `dropped`.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> design = Design(study.cube, "~ donor + condition")
    >>> result = gene_set_test(study.cube, study.gene_sets, design, "fry")
    >>> result.table().loc[0, ["gene_set", "direction"]].tolist()
    ['Inflammatory signalling', 'up']
    """
    options = dict(locals())
    return as_test(options.pop("method")).test(**options)


def available_tests() -> pd.DataFrame:
    """The methods that `gene_set_test` knows by name: each one's class and what it tests.

    Returns
    -------
    pandas.DataFrame
        A row for each name, with its `class` and the attributes of its `StatisticalModel`.

    Examples
    --------
    >>> available_tests().loc["gsea", ["class", "model", "survives_correlation"]].tolist()
    ['GSEA', np.int64(4), np.True_]
    """
    tests = {name: make() for name, make in BY_NAME.items()}
    rows = {name: {"class": type(test).__name__} | vars(test.model) for name, test in tests.items()}
    table = pd.DataFrame.from_dict(rows, orient="index").rename(columns={"number": "model"})
    return table.astype({"model": "Int64"}).rename_axis("method")


def as_test(method: GeneSetTest | str) -> GeneSetTest:
    if isinstance(method, GeneSetTest):
        return method
    if not isinstance(method, str):
        raise TypeError(
            "method must be a name such as 'fry', or an instance of a GeneSetTest class such as "
            f"GSEA(); got {method!r}."
        )
    check_choice("method", method, BY_NAME)
    return BY_NAME[method]()
