"""A result as an Excel workbook that explains itself, such as a paper's supplement."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Protocol

import pandas as pd

from cytepool._common.errors import Argument, Part, spelled
from cytepool._common.parallel import chunks
from cytepool.inference.results.legend import DRIVER_MEANINGS, UNKNOWN, Explained, column_meanings
from cytepool.inference.results.samples import without_outsiders
from cytepool.io.writing.excel import MAX_ROWS, write_sheets

DROPPED_MEANINGS = {
    "cell_type": "The cell type from which it was left out; empty if from the whole study.",
    "kind": "What was left out: a cell type, contrast, sample, gene or gene set. A set_gene is a "
    "set's gene that the data spell otherwise, and a score is a set that was tested without "
    "the samples that lack its score.",
    "name": "Its name. Comment lines, and samples that are not in the data, are only numbered.",
    "reason": "Why it was left out.",
    "code": "A short, fixed name for that reason, by which to filter.",
}
SETTING_MEANINGS = {
    "setting": "The method or the scorer, one of their arguments, a contrast, or a line of the "
    "result's summary.",
    "value": "What it was in this analysis.",
}


class Exported(Explained, Protocol):
    """What the workbook needs of a `Result`."""

    @property
    def method(self) -> str: ...
    @property
    def contrasts(self) -> Mapping[str, str]: ...
    @property
    def dropped(self) -> pd.DataFrame: ...
    def table(self, *, drivers: pd.DataFrame | None = None) -> pd.DataFrame: ...
    def summary_lines(self) -> list[str]: ...
    def further_sheets(self) -> dict[str, tuple[pd.DataFrame, str, dict[str, str]]]: ...


def write_workbook(
    result: Exported,
    path: str | os.PathLike[str],
    drivers: pd.DataFrame | None,
    max_adjusted_p: float,
) -> None:
    """See `Result.write_workbook`."""
    if Path(path).suffix.lower() != ".xlsx":
        raise ValueError(
            f"A workbook's name must end in .xlsx; got {os.fspath(path)!r}. For CSV or TSV, use "
            "write_table(result.table(), path)."
        )
    table = result.table(drivers=drivers)
    if "adjusted_p_value" in table:
        findings = table[table["adjusted_p_value"] <= max_adjusted_p]
        about = f"The tests with an adjusted p-value of at most {max_adjusted_p:g}, the best first."
    else:
        findings, about = table[:0], "Empty, since this method gives no p-values."
    of_tests = DRIVER_MEANINGS | column_meanings(result)
    parts = {
        "Findings": (findings, f"{about} The columns are those of All tests.", None),
        "All tests": (table, "Every test, one a row.", of_tests),
    }
    if drivers is not None:
        if n_without := int((findings["driver_genes"] == "").sum()):
            of_tests["driver_genes"] += (
                f" It is empty for {n_without:,} of the {len(findings):,} findings: genes were "
                "traced only for the best of each cell type and contrast, and not for F-tests."
            )
        about = "The genes behind the findings that have driver_genes, one a row."
        parts["Driver genes"] = drivers, about, of_tests | DRIVER_MEANINGS
    for name, (frame, about, own) in result.further_sheets().items():
        parts[name] = frame, about, of_tests | own
    dropped = without_outsiders(result.dropped)
    parts["Left out"] = dropped, "What was not analysed, and why.", DROPPED_MEANINGS
    parts["Settings"] = _settings(result), "How the analysis was run.", SETTING_MEANINGS

    sheets, legend = {}, []
    for name, (frame, about, meanings) in parts.items():
        pages = chunks(len(frame), MAX_ROWS) or [slice(0)]
        for number, rows in enumerate(pages, 1):
            sheets[name if number == 1 else f"{name} {number}"] = frame.iloc[rows]
        more = f" It is too long for one sheet, and takes {len(pages)}." * (len(pages) > 1)
        legend.append((name, "", about + more))
        if meanings is not None:
            legend += [(name, column, meanings.get(column, UNKNOWN)) for column in frame]
    sheets["Legend"] = pd.DataFrame(legend, columns=["sheet", "column", "meaning"])
    write_sheets(sheets, path, wrapped=("Settings", "Legend"))


def _in_workbook(argument: Argument) -> Part:
    return "see Left out" if argument.name == "dropped" else argument


def _settings(result: Exported) -> pd.DataFrame:
    rows = [("CytePool", version("cytepool")), ("method", result.method)]
    settings = dict(result.settings)
    if scoring := getattr(result, "scoring", None):
        settings["scorer"] = scoring["method"]
        settings |= {f"scorer {name}": own for name, own in scoring["settings"].items()}
    rows += [(name, "not set" if own is None else str(own)) for name, own in settings.items()]
    rows += [(f"contrast {name}", words) for name, words in result.contrasts.items()]
    for line in result.summary_lines():
        rows.append(("summary", spelled(line, _in_workbook).strip()))
    return pd.DataFrame(rows, columns=list(SETTING_MEANINGS))
