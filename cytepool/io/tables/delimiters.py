"""Finds what stands between a table's cells."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Literal, TypeAlias, get_args

from cytepool._common.checks import check_choice

Delimiter: TypeAlias = Literal["\t", ";", ",", "|", " "]
# Names hold no tabs and often spaces, so a kind is tried only where the one before it is absent.
_KINDS = ["\t", ";,|", " "]
# A sample may be called #2.
_is_comment = re.compile(r"#(?!\d)").match


def check_delimiter(delimiter: object) -> None:
    check_choice("delimiter", delimiter, [None, *get_args(Delimiter)])


def find_delimiter(lines: Iterable[str], n_lines: int) -> str | None:
    """The delimiter of the first `n_lines` lines that are no comments; a tab for one column."""
    filled = (line.strip(" ") for line in lines if line.strip() and not _is_comment(line))
    preview = [re.sub('"[^"]*"', "quoted", line) for line in islice(filled, n_lines)]
    for kind in _KINDS:
        # A title may hold any of them, but only the table fills half of the lines.
        if usual := [d for d in kind if 2 * sum(d in line for line in preview) >= len(preview)]:
            rows = [line for line in preview if any(d in line for d in usual)]
            return _most_consistent(rows, usual) if usual[1:] else usual[0]
    return "\t"


def _most_consistent(rows: list[str], delimiters: list[str]) -> str | None:
    from clevercsv import Error
    from clevercsv.consistency import ConsistencyDetector
    from clevercsv.dialect import SimpleDialect

    # clevercsv is slow, so it gets few rows, and numbers of one digit.
    rows = rows[: min(20, 4 + 20_000 // max(map(len, rows)))]
    sample = re.sub(r"\d+", "1", "\n".join(rows))
    dialects = [SimpleDialect(delimiter, "", "") for delimiter in delimiters]
    try:
        scores = ConsistencyDetector(skip=False).compute_consistency_scores(sample, dialects)
    except Error:
        return None
    # Only rows of one width score half their number. Of two such readings clevercsv prefers the
    # wider, which splits decimal commas; we take the first.
    even = [dialect for dialect in dialects if len(rows) <= 2 * scores[dialect].P]
    return (even[0] if even else max(dialects, key=lambda each: scores[each].Q or 0)).delimiter
