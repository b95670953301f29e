"""MaxQuant's proteinGroups.txt, which has several quantities a sample, and rows of no protein."""

import re
from collections import defaultdict
from dataclasses import replace

from cytepool._common.errors import Argument
from cytepool._common.labels import listing
from cytepool.io.tables.layouts import Layout
from cytepool.io.tables.table import Table, key

_IDENTIFIERS = {"proteinids", "majorityproteinids"}
_FLAGS = {"reverse", "decoy", "potentialcontaminant", "contaminant", "onlyidentifiedbysite"}
# The best first. With isobaric labels, the other intensities are sums over the samples.
_ONLY_IN_MAXQUANT = ["reporterintensitycorrected", "reporterintensity", "lfqintensity"]
_PREFERRED = [*_ONLY_IN_MAXQUANT, "intensity", "ibaq"]
_is_intensity = re.compile(
    r"reporterintensity(?!count)|lfqintensity|intensity|ibaq(?!peptides)|top3"
).match
# R writes a dot for each space or slash.
_QUANTITY = (
    r"(?i)(reporter.intensity(?:.(?:not.)?corrected|.count)?|ibaq.peptides|top3|ms.ms.count"
    r"|ratio.[hm].[lm](?:.normalized|.variability\W{{4}}|.iso.count|.count|.type)?"
    r"|(?:lfq.intensity|intensity|ibaq){label})(?:[ ._](.+))?"
)


def with_maxquant(layout: Layout, quantity: str | None, has_samples: bool) -> Layout:
    """`layout`, with MaxQuant's samples and flags if it is such a table."""
    table = layout.table
    keys = list(map(key, table.header))
    is_silac = any(name.startswith(("ratiohl", "ratioml")) for name in keys)
    quantities = _quantities(table.header, is_silac)
    identifiers = [column for column, name in enumerate(keys) if name in _IDENTIFIERS]
    flags = [column for column, name in enumerate(keys) if name in _FLAGS]
    if not (identifiers or any(key(name) in _ONLY_IN_MAXQUANT for name in quantities)):
        if quantity is not None:
            raise table.file.error(
                [Argument("quantity"), " chooses among MaxQuant's columns, which this file lacks."]
            )
        return layout

    def flag(cells: list[str]) -> str | None:
        if marked := [table.header[column] for column in flags if cells[column] == "+"]:
            return marked[0]
        # The flags' columns may have been deleted.
        leading = cells[identifiers[0]] if identifiers else ""
        return {"REV__": "Reverse", "CON__": "Potential contaminant"}.get(leading[:5])

    # MaxQuant numbers every row under "id". The empty cells after that are often left off.
    shortest = keys.index("id") + 1 if "id" in keys else None
    is_chosen = not has_samples and (quantities or quantity or is_silac or "intensity" in keys)
    samples = _choose(table, quantities, quantity, is_silac) if is_chosen else []
    # Of a count of spectra or peptides, 0 is a true value.
    intensities = frozenset(column for column, name in enumerate(keys) if _is_intensity(name))
    return replace(
        layout,
        samples=samples or layout.samples,
        flag=flag,
        shortest=shortest,
        zero_is_missing=intensities,
    )


def _quantities(header: list[str], is_silac: bool) -> dict[str, list[int]]:
    """The samples' columns, by the words that they start with. Sums over samples are left out."""
    # Without SILAC, the H of "Intensity H 1" belongs to the sample's name.
    pattern = re.compile(_QUANTITY.format(label="(?:.[lmh])?" if is_silac else ""))
    samples: dict[str, dict[int, str]] = defaultdict(dict)
    for column, name in enumerate(header):
        if (found := pattern.fullmatch(name)) and found[2]:
            samples[found[1]][column] = found[2]
    quantities = {}
    for quantity, names in samples.items():
        # A reporter's number alone is its sum over the experiments, where those are named.
        named = [column for column, name in names.items() if not name.isdigit()]
        quantities[quantity] = named if named and key(quantity).startswith("reporter") else [*names]
    return quantities


def _choose(
    table: Table, quantities: dict[str, list[int]], quantity: str | None, is_silac: bool
) -> list[int]:
    by_key = {key(name): columns for name, columns in quantities.items()}
    for name in [key(quantity)] if quantity else [] if is_silac else _PREFERRED:
        if name in by_key:
            return by_key[name]
    if not quantities:
        raise table.file.error(
            [
                "This MaxQuant table has no columns for single experiments. Name the experiments "
                "in MaxQuant and run it again",
                Argument("samples", words=", or list the columns to read with samples="),
                ".",
            ]
        )
    raise table.file.error(
        [
            "Choose which of MaxQuant's quantities to read with ",
            Argument("quantity"),
            f"; there are {listing(quantities, 30)}.",
        ]
    )
