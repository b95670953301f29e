"""Reads GSEA's CLS files, which give each sample a class or a number, by position."""

import re

import pandas as pd

from cytepool._common.errors import (
    Argument,
)
from cytepool._common.labels import count, listing
from cytepool.io.tables import numerals
from cytepool.io.tables.files import File, Row
from cytepool.io.tables.table import Table


def read_cls(file: File, samples: pd.Index, decimal: str | None) -> pd.DataFrame:
    _, first = next(file.rows("\t"), (0, []))
    if "".join(first).replace(" ", "").lower() in ("#numeric", "#continuous"):
        # Split at spaces, since a line of many values may be too long for one cell.
        profiles = _filled_rows(file, " ")[1:]
        return pd.DataFrame(_numbers(file, profiles, len(samples), decimal), index=samples)
    classes = _classes(file, _filled_rows(file, "\t"), len(samples))
    return pd.DataFrame({"condition": classes}, index=samples)


def _filled_rows(file: File, delimiter: str) -> list[Row]:
    return [(line, list(filter(None, cells))) for line, cells in file.rows(delimiter)]


def _words(rows: list[Row]) -> list[str]:
    return [word for _, cells in rows for cell in cells for word in cell.split()]


def _check_count(file: File, found: int, n_samples: int) -> None:
    if found != n_samples:
        raise file.error(
            [
                f"It describes {count(found, 'sample')}, but ",
                Argument("names"),
                f" has {n_samples:,}.",
            ]
        )


def _numbers(file: File, rows: list[Row], n_samples: int, decimal: str | None) -> dict[str, object]:
    starts = [place for place, (_, cells) in enumerate(rows) if cells[0].startswith("#")]
    if starts[:1] != [0]:
        raise file.error("After #numeric comes a line with # and a name, and then its values.")
    columns: dict[str, object] = {}
    for start, stop in zip(starts, [*starts[1:], len(rows)], strict=True):
        line, cells = rows[start]
        name = " ".join(cells).lstrip("# ")
        if not name or name in columns:
            raise file.error(f"Each profile needs a name of its own; got {name!r}.", line)
        words = _words(rows[start + 1 : stop])
        _check_count(file, len(words), n_samples)
        lines = [row[0] for row in rows[start + 1 : stop] for _ in _words([row])]
        table = Table(file, " ", [name], line)
        columns[name] = numerals.parse_column(table, words, lines, name, decimal)
    return columns


def _classes(file: File, rows: list[Row], n_samples: int) -> pd.Categorical:
    sizes = re.fullmatch(r"(\d{1,9}) (\d{1,9})( 1)?", " ".join(_words(rows[:1])))
    if not sizes or len(rows) < 3 or not rows[1][1][0].startswith("#"):
        raise file.error(
            "A CLS file has three lines: the numbers of samples and classes, as in '6 2 1'; "
            "# and the classes' names; and a label for each sample."
        )
    n_labels, n_classes = int(sizes[1]), int(sizes[2])
    names = list(filter(None, [rows[1][1][0].lstrip("# "), *rows[1][1][1:]]))
    labels = [cell for _, cells in rows[2:] for cell in cells]
    # Between tabs, a name may hold spaces.
    names = names if len(names) == n_classes else " ".join(names).split()
    labels = labels if len(labels) == n_labels else _words(rows[2:])
    if (len(labels), len(names), len(set(names))) != (n_labels, n_classes, n_classes):
        raise file.error(
            f"It declares {count(n_labels, 'sample')} in {n_classes} classes, but holds "
            f"{count(len(labels), 'label')} and the classes {listing(names)}."
        )
    _check_count(file, n_labels, n_samples)
    classes = _class_of_labels(file, list(dict.fromkeys(labels)), names, rows[2][0])
    return pd.Categorical([classes[label] for label in labels], pd.Index(names, dtype=object))


def _class_of_labels(file: File, labels: list[str], names: list[str], line: int) -> dict[str, str]:
    """A label stands for the class that it spells, or else by its order of first appearance."""
    by_spelling = {name.lower(): name for name in names} | {name: name for name in names}
    spelt = {
        label: name
        for label in labels
        if (name := by_spelling.get(label) or by_spelling.get(label.lower()))
    }
    if len(spelt) == len(labels):
        return spelt
    if len(labels) != len(names):
        raise file.error(
            f"The labels {listing(labels)} do not fit the classes {listing(names)}.", line
        )
    by_order = dict(zip(labels, names, strict=True))
    # Programs differ on whether 0 is the first class or the first label is.
    is_unordered = all(map(str.isdecimal, labels)) and labels != sorted(labels, key=float)
    begins_another = any(
        name.lower().startswith(label.lower()) and not assigned.lower().startswith(label.lower())
        for label, assigned in by_order.items()
        for name in names[:100]
    )
    if is_unordered or begins_another or not spelt.items() <= by_order.items():
        raise file.error(
            f"It is ambiguous which class each label means: by their order, {listing(labels)} "
            f"are {listing(names)}, but their spelling says otherwise. Write the classes' names "
            "as the labels.",
            line,
        )
    return by_order
