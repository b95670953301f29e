"""Finds what stands between a table's cells."""

import re
from collections import Counter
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


def find_delimiter(lines: Iterable[str], n_lines: int) -> str:
    """The delimiter of the first `n_lines` lines that are no comments; a tab for one column."""
    filled = (line.strip(" ") for line in lines if line.strip() and not _is_comment(line))
    preview = [re.sub('"[^"]*"', "quoted", line) for line in islice(filled, n_lines)]
    for kind in _KINDS:
        # A title may hold any of them, but only the table fills half of the lines.
        if usual := [d for d in kind if 2 * sum(d in line for line in preview) >= len(preview)]:
            # Of equals the first wins, so that decimal commas are not split.
            return max(usual, key=lambda delimiter: _evenness(preview, delimiter))
    return "\t"


def _evenness(lines: list[str], delimiter: str) -> tuple[int, int]:
    """How many lines it splits into the commonest width, and how many it splits at all."""
    widths = Counter(line.count(delimiter) for line in lines if delimiter in line)
    return max(widths.values(), default=0), widths.total()
