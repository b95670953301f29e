"""The gene sets and the gene map that the command names, as files or as downloads."""

import operator
from functools import reduce
from pathlib import Path
from typing import Any

from cytepool.cli.settings import PLAIN, Settings, is_name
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
OPTIONS = MENDS | {
    "species": "--species",
    "version": "--msigdb-version",
    "source": "--gene-map-source",
    "target": "--gene-map-target",
    "unmapped": "--unmapped",
}


def release(settings: Settings) -> str:
    return settings.msigdb_version or VERSION


def read_sets(settings: Settings) -> GeneSets:
    if all(map(is_name, settings.gene_sets)):
        settings.refuse(["sets_option"], "it is for files, and these sets are downloaded.")
    return reduce(operator.or_, (_collection(own, settings) for own in settings.gene_sets))


def _collection(path: Path, settings: Settings) -> GeneSets:
    if is_name(path):
        with naming_options(OPTIONS | {"name": "There is no such file, and --gene-sets"}):
            species = settings.sets_species or settings.species
            return get_gene_sets(str(path), species=species, version=release(settings))
    keywords = read_keywords("--sets-option", settings.sets_option, read_gene_sets)
    names = ("format", "source", "target", "weight", "sheet", "delimiter", "as_written")
    options = {name: f"--sets-option {name}=" for name in names} | {"decimal": "--decimal"}
    with naming_options(options):
        return read_gene_sets(path, **{"decimal": settings.decimal} | keywords)


def read_map(settings: Settings) -> GeneMap | None:
    """None also for the plain map, which is made from the data."""
    path, columns = settings.gene_map, ["gene_map_source", "gene_map_target"]
    if path is None:
        settings.refuse([*columns, "unmapped"], "there is no --gene-map.")
        return None
    with naming_options(OPTIONS | {"name": "There is no such file, and --gene-map"}):
        if not is_name(path):
            return read_gene_map(
                path, source=settings.gene_map_source, target=settings.gene_map_target
            )
        settings.refuse(columns, "only a --gene-map that is a file has columns to choose.")
        if path == PLAIN:
            return None
        return get_gene_map(
            str(path),
            species=settings.species,
            to_species=settings.sets_species,
            version=release(settings),
        )


def with_new_names(
    data: Any, gene_map: GeneMap | None, settings: Settings, combine: Combine = None
) -> Any:
    """A cube, a table or a ranking, renamed as --gene-map asks."""
    if settings.gene_map is None:
        return data
    gene_map = gene_map or GeneMap.plain(data.genes if isinstance(data, Cube) else data.keys())
    with naming_options(OPTIONS):
        return rename_genes(data, gene_map, combine=combine, unmapped=settings.unmapped)
