"""Whether the first line of a table is like the rows below it, and so no header."""

import re
from itertools import islice

from cytepool.io.tables.table import Table

ROWS_COMPARED = 1000


def is_like_its_column(table: Table, column: int) -> bool:
    """Whether a title is written as some cell below it is: MYC above ACTB, or Myc above Actb."""
    rows = islice(table.rows(shortest=1, check_end=False), ROWS_COMPARED)
    return _shape(table.header[column]) in {_shape(cells[column]) for _, cells in rows}


def _shape(cell: str) -> str:
    """The runs of capitals, small letters and digits: "Trp53" is "Aa0"."""
    return re.sub(r"\d+", "0", re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", cell.strip())))
