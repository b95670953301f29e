"""Reads a ranking or a gene list, with any reference, and tests it."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from cytepool._common.checks import check_choice
from cytepool._common.labels import listing
from cytepool.cli.genes import read_map, with_new_names
from cytepool.cli.methods import arguments_of
from cytepool.cli.saved import is_saved, load_saved
from cytepool.cli.settings import OF_LIST_TESTS, OF_RANKING, OF_REFERENCE, OF_SETS, Settings
from cytepool.cli.syntax import DELIMITERS, naming_options
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.gene_maps import GeneMap
from cytepool.inference.results.result import Result
from cytepool.io.expression import read_expression
from cytepool.io.gene_sets import read_gene_sets
from cytepool.io.rankings.reader import read_ranking
from cytepool.set_tests.lists.functions import over_representation, preranked_camera, preranked_gsea

METHODS: dict[str, Callable[..., Result]] = {
    "gsea": preranked_gsea,
    "camera": preranked_camera,
    "over_representation": over_representation,
}
RANKING_OPTIONS = {
    "gene_names": "--gene-column",
    "statistic": "--statistic",
    "cell_type": "--cell-type",
    "contrast": "--contrast",
    "combine_genes": "--combine-genes",
    "allow_filtered": "--allow-filtered",
    "sheet": "--worksheet",
    "delimiter": "--delimiter",
    "decimal": "--decimal",
}


def run_list_test(settings: Settings, log: DropLog) -> Result:
    check_choice("method", settings.method, METHODS)
    if settings.data[1:] or is_saved(settings.data[0]):
        raise ValueError(
            "Give one ranking or list, as text or xlsx, such as the --table of cytepool test "
            f"--method voom; got {listing([*map(str, settings.data)])}."
        )
    function = METHODS[settings.method]
    arguments = arguments_of(function, settings, [*OF_LIST_TESTS, *OF_SETS])
    gene_map = read_map(settings)
    if function is over_representation:
        settings.refuse(OF_RANKING, "over-representation takes a list with one gene a line.")
        settings.require("universe", "Give a file of all genes that could have been listed.")
        genes, arguments["universe"] = _read_lists(settings, gene_map)
    else:
        genes = _read_ranking(settings, gene_map, log)
    reference = _read_reference(settings, gene_map)
    with naming_options({"values_are": "--reference-values"}):
        result = function(
            genes, reference=reference, values_are=settings.reference_values, **arguments
        )
    if chosen := " in ".join([*(settings.contrast or ()), *(settings.cell_type or ())]):
        return replace(result, titles={name: f"{chosen}, {name}" for name in result.contrasts})
    return result


def _read_ranking(settings: Settings, gene_map: GeneMap | None, log: DropLog) -> Any:
    if (settings.cell_type or [])[1:] or (settings.contrast or [])[1:]:
        raise ValueError("Give --cell-type and --contrast once each: one ranking is tested.")
    combine: Any = settings.combine_genes
    with naming_options(RANKING_OPTIONS):
        ranking = read_ranking(
            settings.data[0],
            gene_names=settings.gene_column,
            statistic=settings.statistic,
            cell_type=settings.cell_type[0] if settings.cell_type else None,
            contrast=settings.contrast[0] if settings.contrast else None,
            combine_genes=combine,
            allow_filtered=settings.allow_filtered,
            sheet=settings.worksheet,
            delimiter=DELIMITERS.get(settings.delimiter),
            decimal=settings.decimal,
        )
    log.add(
        "row", ranking.attrs["ignored_rows"], "without a name or a statistic", code="incomplete_row"
    )
    log.add("line", ranking.attrs["ignored_lines"], "a title, comment or footnote", code="comment")
    return with_new_names(ranking, gene_map, settings, combine)


def _read_lists(settings: Settings, gene_map: GeneMap | None) -> tuple[Any, Any]:
    """The listed genes and the universe."""
    assert settings.universe is not None
    listed, universe = _read_genes(settings.data[0]), _read_genes(settings.universe)
    if settings.gene_map is None:
        return listed, universe
    # One renaming of the universe, so that both get the same names and it is recorded once.
    marked = pd.Series(1.0 * universe.isin(listed), universe)
    marked = with_new_names(marked, gene_map, settings, "extreme")
    renamed = marked.index.to_series()
    renamed.attrs = marked.attrs
    return [*marked.index[marked > 0], *listed.difference(universe)], renamed


def _read_genes(path: Path) -> pd.Index:
    (genes,) = read_gene_sets(path, format="grp").values()
    return pd.Index(genes, dtype=object)


def _read_reference(settings: Settings, gene_map: GeneMap | None) -> Any:
    if settings.reference is None:
        settings.refuse(OF_REFERENCE, "there is no --reference.")
        return None
    if not is_saved(settings.reference):
        settings.refuse(["reference_cell_type"], "the reference is a table, without cell types.")
        table = read_expression(settings.reference, decimal=settings.decimal)
        return with_new_names(table, gene_map, settings, "highest")
    settings.refuse(["reference_values"], "the reference is a cube, which holds counts.")
    cube = load_saved(settings.reference, (Cube,))
    if len(cube.cell_types) > 1:
        settings.require("reference_cell_type", f"Choose one of {listing(cube.cell_types, 30)}.")
    return with_new_names(cube.sel(cell_type=settings.reference_cell_type), gene_map, settings)
