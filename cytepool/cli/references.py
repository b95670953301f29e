"""Reads the other subjects that --reference names."""

import pandas as pd

from cytepool.cli.genes import with_new_names
from cytepool.cli.options.by_command import ReferenceOptions
from cytepool.cli.options.declaration import refuse
from cytepool.cli.options.shared import MapOptions
from cytepool.cli.saved import is_saved, load_saved
from cytepool.data.cube import Cube
from cytepool.data.genes.gene_maps import GeneMap
from cytepool.io.expression import read_expression


def read_reference(
    options: ReferenceOptions, gene_map: GeneMap | None, renaming: MapOptions
) -> Cube | pd.DataFrame | None:
    """Its genes are renamed as those of the data are."""
    if options.reference is None:
        refuse(options.given(), "there is no --reference.")
        return None
    if not is_saved(options.reference):
        chosen = options.given("reference_cell_type")
        refuse(chosen, "the reference is a table, without cell types.")
        table = read_expression(options.reference, decimal=options.notation.decimal)
        return with_new_names(table, gene_map, renaming, "highest")
    refuse(options.given("reference_values"), "the reference is a cube, which holds counts.")
    cube = load_saved(options.reference, (Cube,))
    return with_new_names(cube.sel(cell_type=options.reference_cell_type), gene_map, renaming)
