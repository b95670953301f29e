"""The gene sets and the gene map that the command names, as files or as downloads."""

import operator
from functools import reduce
from pathlib import Path
from typing import Any

import pandas as pd

from cytepool.cli.options.declaration import refuse
from cytepool.cli.options.shared import PLAIN, DownloadOptions, MapOptions, SetOptions, is_name
from cytepool.cli.syntax import naming_options, read_keywords
from cytepool.data.cube import Cube
from cytepool.data.genes.gene_maps import GeneMap
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.renaming import Combine, rename_genes
from cytepool.io.gene_maps import read_gene_map
from cytepool.io.gene_sets import read_gene_sets
from cytepool.io.published.msigdb import VERSION, get_gene_map, get_gene_sets

# The options that mend mismatched identifiers, by the library's names for its advice.
MENDS = {
    "gene_map": "--gene-map",
    "own_map": "--gene-map FILE",
    "species": "--gene-sets NAME --species",
    "human_to_human": "--gene-map",
    "mouse_to_mouse": "--species mouse --gene-map",
    "mouse_to_human": "--species mouse --sets-species human --gene-map",
    "human_to_mouse": "--species human --sets-species mouse --gene-map",
}
SPELLINGS = MENDS | MapOptions.spellings() | DownloadOptions.spellings()


def release(download: DownloadOptions) -> str:
    return download.msigdb_version or VERSION


def read_sets(options: SetOptions) -> GeneSets:
    if all(map(is_name, options.gene_sets)):
        refuse(options.given("sets_option"), "it is for files, and these sets are downloaded.")
    return reduce(operator.or_, (_collection(path, options) for path in options.gene_sets))


def _collection(path: Path, options: SetOptions) -> GeneSets:
    if is_name(path):
        with naming_options(SPELLINGS | {"name": "There is no such file, and --gene-sets"}):
            species = options.download.sets_species or options.download.species
            return get_gene_sets(str(path), species=species, version=release(options.download))
    keywords = read_keywords("--sets-option", options.sets_option, read_gene_sets)
    names = ("format", "source", "target", "weight", "sheet", "delimiter", "as_written")
    spellings = {name: f"--sets-option {name}=" for name in names}
    with naming_options(spellings):
        return read_gene_sets(path, **{"decimal": options.notation.decimal} | keywords)


def read_map(options: MapOptions) -> GeneMap | None:
    """None also for the plain map, which is made from the data."""
    path = options.gene_map
    if path is None:
        refuse(options.given(), "there is no --gene-map.")
        return None
    with naming_options(SPELLINGS | {"name": "There is no such file, and --gene-map"}):
        if not is_name(path):
            return read_gene_map(
                path, source=options.gene_map_source, target=options.gene_map_target
            )
        columns = options.given("gene_map_source", "gene_map_target")
        refuse(columns, "only a --gene-map that is a file has columns to choose.")
        if path == PLAIN:
            return None
        return get_gene_map(
            str(path),
            species=options.download.species,
            to_species=options.download.sets_species,
            version=release(options.download),
        )


def map_for(genes: pd.Index, gene_map: GeneMap | None, options: MapOptions) -> GeneMap | None:
    """What `read_map` gave, or else the plain map of these genes if that was asked for."""
    if gene_map is None and options.gene_map == PLAIN:
        return GeneMap.plain(genes)
    return gene_map


def with_new_names(
    data: Any, gene_map: GeneMap | None, options: MapOptions, combine: Combine = None
) -> Any:
    """A cube, a table or a ranking, renamed as --gene-map asks."""
    gene_map = map_for(data.genes if isinstance(data, Cube) else data.keys(), gene_map, options)
    if gene_map is None:
        return data
    with naming_options(SPELLINGS):
        return rename_genes(data, gene_map, combine=combine, unmapped=options.unmapped)
