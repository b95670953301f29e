"""Reads a ranking or a gene list, with any reference, and tests it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cytepool._common.checks import check_choice
from cytepool._common.labels import listing
from cytepool.cli.genes import SPELLINGS, map_for, read_map, with_new_names
from cytepool.cli.methods import refuse_untaken, set_arguments
from cytepool.cli.options.by_command import RankingOptions, ReferenceOptions, TestListOptions
from cytepool.cli.options.declaration import refuse
from cytepool.cli.references import read_reference
from cytepool.cli.saved import is_saved
from cytepool.cli.syntax import DELIMITERS, naming_options, read_pairs
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.genes.gene_maps import GeneMap
from cytepool.data.genes.list_renaming import rename_with_universe
from cytepool.inference.results.result import Result
from cytepool.io.rankings.gene_lists import is_table, read_genes
from cytepool.io.rankings.reader import read_ranking
from cytepool.io.tables.files import open_file
from cytepool.set_tests.lists.functions import over_representation, preranked_camera, preranked_gsea

METHODS: dict[str, Callable[..., Result]] = {
    "gsea": preranked_gsea,
    "camera": preranked_camera,
    "over_representation": over_representation,
}


def run_list_test(options: TestListOptions, log: DropLog) -> Result:
    check_choice("method", options.method, METHODS)
    if len(options.data) > 1 or is_saved(options.data[0]):
        raise ValueError(
            "Give one ranking or list, as text or xlsx, such as the --table of cytepool test "
            f"--method voom; got {listing([*map(str, options.data)])}."
        )
    function, arguments = METHODS[options.method], options.arguments.given()
    refuse_untaken(arguments, function, options.method)
    arguments |= set_arguments(options.sets)
    gene_map = read_map(options.renaming)
    if function is over_representation:
        genes, arguments["universe"] = _read_lists(options, gene_map, log)
    else:
        genes = _read_ranking(options, gene_map, log)
    asked = options.like_samples
    reference = read_reference(asked, gene_map, options.renaming)
    if isinstance(reference, Cube) and len(reference.cell_types) > 1:
        asked.require("reference_cell_type", f"Choose one of {listing(reference.cell_types, 30)}.")
    with naming_options(ReferenceOptions.spellings()):
        result = function(
            genes, reference=reference, values_are=asked.reference_values, **arguments
        )
    if chosen := " in ".join([*options.ranking.contrast, *options.ranking.cell_type]):
        return replace(result, titles={name: f"{chosen}, {name}" for name in result.contrasts})
    return result


def _read_ranking(options: TestListOptions, gene_map: GeneMap | None, log: DropLog) -> Any:
    asked = options.ranking
    combine: Any = asked.combine_genes
    with naming_options(asked.spellings(), _show):
        ranking = read_ranking(
            options.data[0],
            gene_names=asked.gene_column,
            statistic=asked.statistic,
            effect=asked.effect_column,
            p_value=asked.p_value_column,
            where=_where(asked),
            **_wanted(asked),
            combine_genes=combine,
            allow_filtered=asked.allow_filtered,
            sheet=asked.worksheet,
            delimiter=DELIMITERS.get(asked.delimiter),
            decimal=asked.notation.decimal,
        )
    log.add("line", ranking.attrs["ignored_lines"], "a title, comment or footnote", code="comment")
    return with_new_names(ranking, gene_map, options.renaming, combine)


def _wanted(asked: RankingOptions) -> dict[str, Any]:
    if len(asked.cell_type) > 1 or len(asked.contrast) > 1:
        raise ValueError("Give --cell-type and --contrast once each: one ranking is tested.")
    return {name: next(iter(getattr(asked, name)), None) for name in ("cell_type", "contrast")}


def _where(asked: RankingOptions) -> dict[str, str]:
    return dict(read_pairs("--where", asked.where, "COLUMN"))


def _show(value: object) -> str:
    """An argument's value as its option takes it."""
    return repr("=".join(*value.items()) if isinstance(value, dict) else value)


def _read_lists(
    options: TestListOptions, gene_map: GeneMap | None, log: DropLog
) -> tuple[Any, Any]:
    """The listed genes and the universe. The options for tables hold for each that is one."""
    asked = options.ranking
    of_numbers = "statistic", "effect_column", "p_value_column", "allow_filtered", "combine_genes"
    refuse(asked.given(*of_numbers), "over-representation takes the genes alone.")
    options.arguments.require("universe", "Give a file of all genes that could have been listed.")
    assert options.arguments.universe is not None
    with naming_options(asked.spellings(), _show):
        delimiter = DELIMITERS.get(asked.delimiter)
        files = [
            open_file(options.data[0], asked.worksheet, None, delimiter),
            open_file(options.arguments.universe, None, None, delimiter),
        ]
        if not any(map(is_table, files)):
            refuse(asked.given("cell_type", "contrast", "where"), "neither list is a table.")
        listed, universe = (
            read_genes(file, asked.gene_column, _wanted(asked), _where(asked), log)
            for file in files
        )
    if (gene_map := map_for(universe, gene_map, options.renaming)) is None:
        return listed, universe
    with naming_options(SPELLINGS):
        return rename_with_universe(listed, universe, gene_map, unmapped=options.renaming.unmapped)
