"""Recognizes gene symbols that a spreadsheet turned into dates."""

import re
import warnings
from collections.abc import Iterable

from cytepool._common.labels import listing

_MONTH = "(?:Jan|Feb|Mar|Mrz|Mär|Apr|May|Mai|Jun|Jul|Aug|Sept?|O[ck]t|Nov|De[cz])"
# Oct-4 and the worm's sep-1 are real names, so a month that comes first needs two digits after it.
_DATE = re.compile(
    rf"\d\d?(?:-|\. ?)(?i:{_MONTH})(?:-\d{{2,4}})?|{_MONTH}[- ]\d\d"
    r"|\d{4}-\d\d-\d\d(?: 00:00:00)?|\d\d?[/.]\d\d?[/.](?:19|20)\d\d"
)


def warn_of_dates(genes: Iterable[str], path: object) -> list[str]:
    """The names that are dates. Published files have them, so they are no reason to refuse one."""
    if dates := list(dict.fromkeys(filter(_DATE.fullmatch, genes))):
        warnings.warn(
            f"{path}: These gene names are dates: {listing(dates)}. Excel does this to symbols "
            "such as SEPT2 and MARCH1. A date does not say which gene it was, so they are kept as "
            "they are and will not match their symbols. Use the original file if you have it.",
            stacklevel=3,
        )
    return dates
