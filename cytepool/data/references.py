"""Other subjects of a like tissue, from whom a test learns what its own data cannot show."""

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import count, listing
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.kinds import ENOUGH_GENES, Kind
from cytepool.data.matrices import MatrixLike, as_measurements

FEWEST_SAMPLES = 4


def reference_values(
    reference: MatrixLike | Cube, genes: pd.Index, values_are: Kind | None = None
) -> pd.DataFrame:
    """The reference's samples x those of the `genes` that vary in it, on a log scale."""
    if isinstance(reference, Cube):
        if len(reference.cell_types) > 1:
            raise ValueError("The reference has several cell types. Give cube.log_cpm(cell_type).")
        reference, values_are = reference.log_cpm(), "log"
    matrix = as_measurements(reference, values_are, DropLog())
    assert matrix.judgement is not None
    if matrix.judgement.kind == "counts" and matrix.judgement.binding:
        raise ArgumentError(
            "The reference holds raw counts, and needs normalized values on a log scale. Give it "
            "as a cube, from ",
            Argument("from_counts", words="Cube.from_counts"),
            ".",
        )
    matrix.judgement.require([], "A reference")
    columns = matrix.genes.get_indexer(genes)
    known = columns >= 0
    if known.sum() < min(len(genes), len(matrix.genes)) / 2 or len(matrix.genes) < ENOUGH_GENES:
        raise ValueError(
            "The reference looks transposed: samples go in rows, so pass reference.T."
            if matrix.samples.isin(genes).sum() > known.sum()
            else f"The reference has only {known.sum():,} of the {count(len(genes), 'gene')} that "
            f"are tested. It has {listing(matrix.genes)}, and they are {listing(genes)}. Both "
            "need the same identifiers."
        )
    if len(matrix.samples) < FEWEST_SAMPLES:
        raise ValueError(
            f"The reference has {count(len(matrix.samples), 'sample')}. It needs at least "
            f"{FEWEST_SAMPLES}, and 20 or more are best."
        )
    values = pd.DataFrame(matrix.values[:, columns[known]], matrix.samples, genes[known], float)
    return with_known_variance(np.log2(values + 1) if matrix.judgement.kind == "linear" else values)


def with_known_variance(values: pd.DataFrame) -> pd.DataFrame:
    """The genes that vary, and have enough values to say by how much."""
    return values.loc[:, (values.max() > values.min()) & (values.count() >= FEWEST_SAMPLES)]
