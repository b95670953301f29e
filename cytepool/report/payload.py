"""The data behind a report's table and details, packed small for its script to unpack.

It is one gzip stream: the length of a JSON header, that header, and the arrays that it points to.
"""

import base64
import gzip
import json
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.labels import as_label
from cytepool.differential.limma_result import LimmaResult
from cytepool.interpretation.findings import drivers_of_findings
from cytepool.plots.groups import group_samples, is_measurement
from cytepool.report.checks import in_words
from cytepool.report.study import Study
from cytepool.results.legend import column_meanings

# Beyond these, a report keeps what belongs to the best tests, and says so.
MAX_TESTS, MAX_VALUES, MAX_GENE_LISTS = 500_000, 9_000_000, 3000
# Finding drivers takes a time in proportion to the tests times the samples.
DRIVER_WORK, FEWEST_DRIVERS = 50_000, 25
LEVELS = 254  # of a value between its test's least and greatest; the next one means none
P_VALUES = ("p_value", "adjusted_p_value", "fdr")
GENE_LISTS = {"leading_edge": "Leading edge", "genes": "Genes of the list"}
UNSHOWN = {"cell_type", "contrast", "gene_set", "gene", "positive_means", *GENE_LISTS}


class Arrays:
    """Collects arrays, and gives for each the note by which the script finds it."""

    def __init__(self) -> None:
        self.bytes = bytearray()

    def add(self, values: Any, kind: str) -> dict[str, Any]:
        array = np.ascontiguousarray(values, np.dtype(kind).newbyteorder("<"))
        note = {"array": kind, "start": len(self.bytes), "length": array.size}
        self.bytes += array.tobytes() + bytes(-array.nbytes % 4)
        return note

    def codes(self, values: Any) -> dict[str, Any]:
        return self.add(values, np.min_scalar_type(np.asarray(values).max(initial=0)).name)

    def numbers(self, values: Any) -> dict[str, Any]:
        # Four digits are more than are shown, and the zeroed byte packs well.
        bits = np.asarray(values, np.float32).view(np.uint32)
        return self.add(((bits + 0x80) & 0xFFFFFF00).view(np.float32), "float32")


def pack(study: Study) -> str:
    """The payload, as base64."""
    result, arrays, tests = study.result, Arrays(), study.tests.head(MAX_TESTS)
    names, contrasts = pd.Index(list(study.titles)), pd.Index(list(result.contrasts))
    cell_types = pd.Index(
        [str(name) for name in result.cell_types] if study.has_cell_types else [""]
    )
    features = names.get_indexer(tests[result.feature])
    header = {
        "noun": study.noun,
        "effect": result.effect_name,
        "limit": study.max_adjusted_p,
        "names": names.tolist(),
        "titles": list(study.titles.values()),
        "cellTypes": cell_types.tolist(),
        "contrasts": [_contrast(study, name) for name in contrasts],
        "feature": arrays.codes(features),
        "cellType": arrays.codes(cell_types.get_indexer(tests["place"])),
        "contrast": arrays.codes(contrasts.get_indexer(tests["contrast"])),
        "significant": arrays.codes(tests["significant"].astype(int)),
        "signed": arrays.numbers(tests["signed"]),
        "columns": _columns(study, tests, arrays),
        "samples": study.samples.index.tolist(),
        "sampleColumns": {
            str(name): ["" if pd.isna(value) else as_label(value) for value in study.samples[name]]
            for name in study.named_columns
        },
        "values": _values(study, tests, arrays),
        "members": _members(study, names, arrays),
        "drivers": _drivers(study, tests),
    }
    text = json.dumps(header, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    whole = len(text).to_bytes(4, "little") + text + arrays.bytes
    return base64.b64encode(gzip.compress(whole, compresslevel=1, mtime=0)).decode()


def _columns(study: Study, tests: pd.DataFrame, arrays: Arrays) -> dict[str, Any]:
    columns = {}
    for name, meaning in column_meanings(study.result).items():
        values = tests[name]
        if name in UNSHOWN or values.isna().all():
            continue
        if name in P_VALUES:
            packed = {"log": True, "values": arrays.add(np.log10(values.clip(1e-300)), "float32")}
        elif values.dtype.kind in "iu" and values.min() >= 0:
            packed = {"values": arrays.codes(values)}
        elif values.dtype.kind in "iuf":
            packed = {"values": arrays.numbers(values)}
        else:
            codes, levels = pd.factorize(values.astype(object).fillna("").map(str), sort=True)
            packed = {"values": arrays.codes(codes), "levels": levels.tolist()}
        columns[name] = packed | {"meaning": meaning}
    return columns


def _contrast(study: Study, name: str) -> dict[str, Any]:
    """Its words, and each sample's place in a plot of it: a group or a number, and any pair."""
    result, table, columns = study.result, study.samples, study.groups_of(name)
    words: dict[str, Any] = {"title": result.titles.get(name, name)}
    words["higher"] = result.directions.get(name)
    if measured := [own for own in columns if is_measurement(table[own])]:
        x = table[measured[0]].astype(float)
        return words | {"axis": measured[0], "x": [None if np.isnan(at) else at for at in x]}
    codes, labels = np.zeros(len(table), int), [""]
    for column in columns:
        groups = group_samples(column, table, table.index)
        codes = codes * len(groups.names) + groups.codes[table.index].to_numpy()
        labels = [f"{a}, {b}" if a else b for a in labels for b in groups.names]
    used, codes = np.unique(codes, return_inverse=True)
    words |= {"axis": ", ".join(columns), "x": codes.tolist(), "groups": [labels[c] for c in used]}
    candidates = [result.settings["block"], *result.sample_columns]
    for column in (own for own in candidates if own in table and own not in columns):
        pairs = pd.factorize(table[column])[0]
        is_unique = not pd.MultiIndex.from_arrays([pairs, codes]).has_duplicates
        if is_unique and pairs.max() + 1 < len(pairs):
            return words | {"pairs": pairs.tolist(), "pairedBy": column}
    return words


def _values(study: Study, tests: pd.DataFrame, arrays: Arrays) -> dict[str, Any] | None:
    """A row of all samples' values for each feature in each cell type, in a byte each."""
    label, frames = study.values
    samples, feature = study.samples.index, study.result.feature
    if not frames or not len(samples):
        return None
    rows = tests.groupby(["place", feature], sort=False, observed=True).ngroup().to_numpy()
    first = tests.drop_duplicates(["place", feature]).head(MAX_VALUES // len(samples))
    levels, ends = (
        np.full((len(first), len(samples)), LEVELS + 1, np.uint8),
        np.zeros((len(first), 2)),
    )
    for name, frame in frames.items():
        columns = frame.columns.get_indexer(first[feature])
        own = (columns >= 0) & ((first["place"] == name).to_numpy() | (not study.has_cell_types))
        values = frame.reindex(samples).to_numpy(dtype=float).T[columns[own]]
        low, high = (pick.reduce(values, axis=1, keepdims=True) for pick in (np.fmin, np.fmax))
        scaled = np.rint(LEVELS * (values - low) / np.where(high > low, high - low, 1))
        levels[own], ends[own] = np.nan_to_num(scaled, nan=LEVELS + 1), np.hstack([low, high])
    packed = {"levels": arrays.add(levels, "uint8"), "ends": arrays.numbers(ends)}
    thinned = getattr(study.result, "adjusted_scores", None)
    adjusted = (
        []
        if thinned is None
        else [n if study.has_cell_types else "" for n in thinned.settings["thinned"]]
    )
    return packed | {"row": arrays.codes(rows), "label": label, "top": LEVELS, "thinned": adjusted}


def _members(study: Study, names: pd.Index, arrays: Arrays) -> dict[str, Any] | None:
    """Each set's genes in any cell type, and which genes each cell type has."""
    by_type = list(study.result.genes.values())
    if not by_type:
        return None
    genes = pd.Index(np.concatenate([own.all_genes for own in by_type])).unique().sort_values()
    members = sparse.csr_array((len(names), len(genes)), dtype=bool)
    has_gene = np.zeros((len(by_type), len(genes)), bool)
    for has, sets in zip(has_gene, by_type, strict=True):
        rows = np.repeat(names.get_indexer(sets.names), np.diff(sets.offsets))
        columns = genes.get_indexer(sets.all_genes)[sets.members]
        has[columns], tested = True, rows >= 0
        members += sparse.coo_array(
            (tested[tested], (rows[tested], columns[tested])), members.shape
        )
    packed = {"genes": arrays.codes(members.indices), "starts": arrays.codes(members.indptr)}
    return packed | {"names": genes.tolist(), "inCellType": arrays.add(has_gene, "uint8")}


def _drivers(study: Study, tests: pd.DataFrame) -> dict[str, Any]:
    """By row of the table: genes, with their shares and effects if those are known."""
    result, scores = study.result, study.scores
    for column, title in GENE_LISTS.items():
        if column in tests:
            lists = tests[column].head(MAX_GENE_LISTS)
            rows = {str(row): [[gene] for gene in genes] for row, genes in lists.items()}
            absent = f"The report has this for the best {MAX_GENE_LISTS:,} tests."
            return {"title": title, "rows": rows, "absent": absent}
    if not result.genes or not isinstance(result, LimmaResult):
        return {}
    drivers: dict[str, Any] = {"title": "Driver genes", "rows": {}}
    if scores is None or (scores.cube is None and study.data is None):
        return drivers | {"absent": "The report was written without the genes' values."}
    n_families = len(result.cell_types) * len(result.contrasts)
    most = max(DRIVER_WORK // len(scores.samples) // n_families, FEWEST_DRIVERS)
    try:
        found = drivers_of_findings(
            result,
            scores,
            design=study.design,
            data=study.data,
            max_adjusted_p=1,
            max_findings=most,
        )
    except ValueError as error:
        return drivers | {"absent": f"They could not be found. {in_words(error)}"}
    keys = [name for name in ("cell_type", "contrast", "gene_set") if name in found]
    found = found.merge(tests[keys].reset_index(names="row"), on=keys)
    numbers = found.reindex(columns=["gene_effect", "share"]).astype(float).round(4)
    cells = numbers.astype(object).where(np.isfinite(numbers), None).to_numpy().tolist()
    for row, gene, own in zip(found["row"], found["gene"], cells, strict=True):
        drivers["rows"].setdefault(str(row), []).append([gene, *own])
    drivers["unit"] = "log₂ fold change" if study.data is None else "Change"
    return drivers | {
        "absent": f"The report has them for the best {most:,} sets of each cell type and "
        "comparison, unless that is an F-test."
    }
