"""The three tests that need no samples."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack

import pandas as pd

from cytepool._common.checks import check_choice, check_flag, check_number, check_whole, chosen_seed
from cytepool._common.threads import thread_count, thread_pool
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.gene_sets import GeneSetsLike
from cytepool.data.kinds import Kind
from cytepool.data.matrices import MatrixLike
from cytepool.set_tests.lists.driver import run_list_test
from cytepool.set_tests.lists.inputs import as_marked, as_ranking
from cytepool.set_tests.lists.methods import ListedGenes, PrerankedCamera, PrerankedGSEA, Side
from cytepool.set_tests.lists.results import ListTestResult
from cytepool.set_tests.methods.camera import LIMMA_CORRELATION
from cytepool.set_tests.parts.trial import Sampling

FIRST_DRAWS = 2048


def preranked_gsea(
    ranking: pd.Series | Mapping[str, float],
    gene_sets: GeneSetsLike,
    *,
    reference: MatrixLike | Cube | None = None,
    exponent: float = 1,
    alternative: Side = "two-sided",
    min_size: int = 1,
    max_size: int | None = None,
    values_are: Kind | None = None,
    seed: int | None = 0,
    as_in_r: bool = False,
    threads: int | None = None,
    executor: Executor | None = None,
) -> ListTestResult:
    """Do a set's genes gather at one end of a ranking, more than random genes do?

    The `statistic` is GSEA's enrichment score. The table also has `normalized_score`, the
    `leading_edge`, and `log2_error`, the standard error that chance leaves in log2 of the p-value.
    P-values are found by multilevel splitting, down to 1e-50. Genes that tie are ranked by lot,
    and no gene weighs more than 10,000 times the median gene.

    **Without `reference`, it assumes independent genes, and usually finds sets where none differ.**

    Korotkevich et al. (2021), bioRxiv 060012. In R: ``fgsea::fgsea``.

    Parameters
    ----------
    ranking
        A signed statistic for every gene that was tested, such as t; see `read_ranking`.
    gene_sets
        A `GeneSets`, or a dict from a name to its genes.
    reference
        Similar samples, from which each set's correlation is learned: a samples x genes matrix of
        log expression, or a `Cube` of one cell type. The p-value's normal score is then divided by
        the root of the set's `variance_factor`, and judged as a t on one degree of freedom less
        than there are samples. `log2_error` is that of the p-value before this correction.
    exponent
        A member's step is in proportion to ``|statistic| ** exponent``; 0 gives equal steps.
    alternative
        "greater" looks at the top of the ranking alone, and "less" at the bottom.
    min_size, max_size
        The range of a set's size, counted among the ranked genes. A significant set of thousands
        of genes takes seconds, which ``max_size=500`` avoids.
    values_are
        What the reference holds, where that is misjudged.
    seed
        Seeds the draws. None takes a fresh one, and records it in `settings`.
    as_in_r
        Leaves genes that tie in the order given, as fgsea does. If that is the alphabet's, a large
        tie makes families of genes significant.
    threads, executor
        The draws run on this many threads (by default every core), or on a ``concurrent.futures``
        executor. The result depends on neither.

    Returns
    -------
    ListTestResult
        Its `table` has a row for each set.

    Examples
    --------
    >>> ranking = pd.Series(range(50, -50, -1), [f"g{number}" for number in range(100)])
    >>> table = preranked_gsea(ranking, {"top": ["g0", "g1", "g3", "g60"]}).table()
    >>> table.loc[0, "leading_edge"]
    ('g0', 'g1', 'g3')
    """
    check_number("exponent", exponent, minimum=0, maximum=10)
    check_choice("alternative", alternative, ["two-sided", "greater", "less"])
    check_whole("threads", threads, minimum=1, optional=True)
    check_flag("as_in_r", as_in_r)
    seed, log = chosen_seed(seed), DropLog()
    with ExitStack() as stack:
        if executor is None and (cores := thread_count(threads)) > 1:
            executor = stack.enter_context(thread_pool(cores, cores))
        return run_list_test(
            PrerankedGSEA(float(exponent), alternative),
            as_ranking(ranking, log, as_in_r),
            gene_sets,
            log,
            reference=reference,
            values_are=values_are,
            min_size=min_size,
            max_size=max_size,
            sampling=Sampling(FIRST_DRAWS, seed, executor),
            as_in_r=as_in_r,
        )


def preranked_camera(
    ranking: pd.Series | Mapping[str, float],
    gene_sets: GeneSetsLike,
    *,
    reference: MatrixLike | Cube | None = None,
    correlation: float | None = None,
    ranks: bool = False,
    min_size: int = 1,
    max_size: int | None = None,
    values_are: Kind | None = None,
) -> ListTestResult:
    """Is the mean statistic of a set's genes unlike that of the others?

    The `statistic` is a two-sample t, in which the variance of the mean of the set's k genes is
    multiplied by 1 + (k − 1) ρ for their correlation ρ.

    **Without `reference`, ρ is a guess, and it usually finds sets where none differ.**

    Wu and Smyth (2012), Nucleic Acids Research 40:e133. In R: ``limma::cameraPR``.

    Parameters
    ----------
    ranking
        A signed statistic for every gene that was tested, such as t; see `read_ranking`.
    gene_sets
        A `GeneSets`, or a dict from a name to its genes.
    reference
        Similar samples: a samples x genes matrix of log expression, or a `Cube` of one cell type.
        Each set's ρ is learned from its standardized genes, less each sample's mean over all genes.
    correlation
        One ρ for all sets, in place of a reference; by default limma's 0.01.
    ranks
        Uses Wilcoxon's test in place of t, which suits a statistic with a few huge values.
    min_size, max_size
        The range of a set's size, counted among the ranked genes.
    values_are
        What the reference holds, where that is misjudged.

    Returns
    -------
    ListTestResult
        Its `table` has a row for each set.

    Examples
    --------
    >>> ranking = pd.Series(range(50, -50, -1), [f"g{number}" for number in range(100)])
    >>> preranked_camera(ranking, {"low": ["g97", "g98", "g99"]}).table().loc[0, "direction"]
    'down'
    """
    if correlation is not None and reference is not None:
        raise ValueError("Give a reference or a correlation, not both.")
    correlation = LIMMA_CORRELATION if correlation is None else correlation
    check_number("correlation", correlation, minimum=0, maximum=1)
    check_flag("ranks", ranks)
    log = DropLog()
    return run_list_test(
        PrerankedCamera(float(correlation) if reference is None else None, bool(ranks)),
        as_ranking(ranking, log),
        gene_sets,
        log,
        reference=reference,
        values_are=values_are,
        min_size=min_size,
        max_size=max_size,
    )


def over_representation(
    genes: Iterable[str | int],
    gene_sets: GeneSetsLike,
    *,
    universe: Iterable[str | int],
    reference: MatrixLike | Cube | None = None,
    min_size: int = 1,
    max_size: int | None = None,
    values_are: Kind | None = None,
) -> ListTestResult:
    """Does a set hold more of the listed genes than a random set would? The hypergeometric test.

    The table has the `overlap`, the number `expected` by chance, their ratio `fold_enrichment`, and
    the overlapping `genes`. Sets without any overlap count as tests too, unlike in clusterProfiler.

    **Without `reference`, it assumes independent genes, and often finds sets where none differ.**

    In R: ``fgsea::fora``.

    Parameters
    ----------
    genes
        The list, such as the genes that went up.
    gene_sets
        A `GeneSets`, or a dict from a name to its genes.
    universe
        All genes that could have been listed, such as those that were tested. With the whole
        genome in its place, any set of expressed genes looks enriched. It is used as it is given.
    reference
        Similar samples, from which each set's correlation is learned as in `preranked_gsea`: a
        samples x genes matrix of log expression, or a `Cube` of one cell type.
    min_size, max_size
        The range of a set's size, counted among the universe's genes.
    values_are
        What the reference holds, where that is misjudged.

    Returns
    -------
    ListTestResult
        Its `table` has a row for each set.

    Examples
    --------
    >>> universe = [f"g{number}" for number in range(100)]
    >>> result = over_representation(universe[:10], {"set": universe[7:12]}, universe=universe)
    >>> result.table().loc[0, ["overlap", "genes"]].tolist()
    [np.int64(3), ('g7', 'g8', 'g9')]
    """
    log = DropLog()
    return run_list_test(
        ListedGenes(),
        as_marked(genes, universe, log),
        gene_sets,
        log,
        reference=reference,
        values_are=values_are,
        min_size=min_size,
        max_size=max_size,
    )
