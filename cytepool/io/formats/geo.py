"""GEO's series matrices and SOFT data sets: lines of metadata around one table."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import islice
from typing import Self

from cytepool._common.labels import count
from cytepool.io.tables.columns import names_genes
from cytepool.io.tables.files import PREVIEW_ROWS, File
from cytepool.io.tables.layouts import Layout
from cytepool.io.tables.sheets import Sheet
from cytepool.io.tables.table import Table

_is_geo = re.compile(
    r'[" ]*(!(series|sample|dataset|platform)_(?!\w*table_end)'
    r"|\^(database|dataset|series|sample|platform) *=)",
    re.IGNORECASE,
).match
_label = re.compile(r'[" ]*([!^#]\w+)').match
_describes_samples = re.compile(r"!sample_(title|source_name|characteristics)(?:_ch1|(_ch\d))?")
_ACCESSION = re.compile(r"GSM\d+")


@dataclass(frozen=True)
class Geo:
    """A file, and by line the label of each line of metadata, such as "!Sample_title"."""

    file: File
    labels: dict[int, str]

    @classmethod
    def find(cls, file: File) -> Self | None:
        if not any(_is_geo(text) for _, text in islice(file.texts(), PREVIEW_ROWS)):
            return None
        geo = cls(file, {line: found[1] for line, text in file.texts() if (found := _label(text))})
        if geo._lines("^sample", "^platform", "!platform_table_begin"):
            raise file.error(
                "This SOFT file describes GEO's platforms or samples one by one. Download the "
                "study's series matrix (GSE..._series_matrix.txt.gz) or data set (GDS....soft.gz)."
            )
        return geo

    def layout(self) -> Layout:
        if (table := self._table()) is None:
            raise self.file.error(
                "This GEO file has no line that ends in _table_begin, so it may be cut short. "
                "Download it again, or delete all lines but the table's."
            )
        if not any(table.padded_rows()):
            raise self.file.error(
                "This GEO file describes the samples but holds no values, as is usual for "
                "sequencing. Download the counts from the supplementary files of the series; this "
                "file can serve as their sample sheet."
            )
        # A full SOFT file goes on with columns about the genes, some of them numbers.
        samples = [c for c, name in enumerate(table.header) if _ACCESSION.fullmatch(name)]
        return Layout(table, samples=samples, shortest=1)

    def sheet(self) -> Sheet:
        facts, used = self._subsets() if self._lines("!dataset_table_begin") else self._series()
        if not facts:
            raise self.file.error("This GEO file names no samples. Download it again.")
        header = list(dict.fromkeys(name for _, sample_facts in facts for name in sample_facts))
        rows = [
            (None, [sample, *("; ".join(sample_facts.get(name, ())) for name in header)])
            for sample, sample_facts in facts
        ]
        notes = self._notes({line: self.labels[line] for line in self.labels.keys() - used})
        return Sheet(Table(self.file, "\t", ["geo_accession", *header], 1, notes), rows, names=0)

    def _lines(self, *labels: str) -> list[int]:
        return [line for line, label in self.labels.items() if label.lower() in labels]

    @staticmethod
    def _notes(labels: dict[int, str]) -> dict[int, str]:
        """Each label once, at its first line."""
        first = {label: line for line, label in sorted(labels.items(), reverse=True)}
        return {line: label for label, line in first.items()}

    def _table(self) -> Table | None:
        begins = self._lines("!series_matrix_table_begin", "!dataset_table_begin")
        ends = self._lines("!series_matrix_table_end", "!dataset_table_end")
        if not begins:
            return None
        if len(begins) > 1:
            raise self.file.error("A second table begins here. Give each its own file.", begins[1])
        if not ends or ends[0] < begins[0]:
            raise self.file.error(
                "The table that begins here lacks its last line, which ends in _table_end. The "
                "file is cut short, so download it again.",
                begins[0],
            )
        inside = range(begins[0] + 1, ends[0])
        table = Table.find(self.file.only(inside), names_genes)
        outside = {line: label for line, label in self.labels.items() if line not in inside}
        return replace(table, notes=table.notes | self._notes(outside))

    def _series(self) -> tuple[list[tuple[str, dict[str, list[str]]]], set[int]]:
        """Each sample's facts in a series matrix, and the lines that they come from."""
        accessions = self._lines("!sample_geo_accession")
        if len(accessions) != 1:
            raise self.file.error(
                "A series matrix names its samples in one line !Sample_geo_accession, but this "
                f"file has {len(accessions)}. Download it again."
            )
        fields = {
            line: found
            for line, label in self.labels.items()
            if (found := _describes_samples.fullmatch(label.lower()))
        }
        used = {*accessions, *fields}
        part = self.file.only(used)
        rows = {line: cells[1:] for line, cells in part.rows(part.delimiter)}
        samples = list(filter(None, rows.pop(accessions[0], [])))
        if strays := [sample for sample in samples if not _ACCESSION.fullmatch(sample)]:
            raise self.file.error(
                f"{strays[0]!r} is no sample's accession, such as GSM123. Remove its column, or "
                "download the file again.",
                accessions[0],
            )
        facts: list[dict[str, list[str]]] = [defaultdict(list) for _ in samples]
        for line, cells in rows.items():
            if len(cells) < len(samples) or any(cells[len(samples) :]) or line not in fields:
                raise self.file.error(
                    f"This line has {count(len(cells), 'value')} for "
                    f"{count(len(samples), 'sample')}. Download the file again.",
                    line,
                )
            field, channel = fields[line].groups("")
            for sample_facts, cell in zip(facts, cells, strict=False):
                # A line's cells need not be of one kind, since a sample may lack a characteristic.
                name, colon, value = map(str.strip, cell.partition(":"))
                if not (field == "characteristics" and name and colon):
                    name, value = field, cell
                if value and value not in sample_facts[name + channel]:
                    sample_facts[name + channel].append(value)
        return list(zip(samples, facts, strict=True)), used

    def _subsets(self) -> tuple[list[tuple[str, dict[str, list[str]]]], set[int]]:
        """Each sample's title and subsets in a data set, and the lines that they come from."""
        table = self._table()
        samples = list(filter(_ACCESSION.fullmatch, table.header if table else []))
        facts: dict[str, dict[str, list[str]]] = {sample: defaultdict(list) for sample in samples}
        subsets: list[dict[str, str]] = []
        used = set()
        for line, text in self.file.only(self.labels).texts():
            label, value = self.labels[line], text.partition("=")[2].strip('\t ,;"')
            if label.lower() == "^subset":
                subsets.append({})
            elif label.lower().startswith("!subset_") and subsets:
                subsets[-1][label.lower().removeprefix("!subset_")] = value
            elif label[1:] in facts:
                title = value.removeprefix(f"Value for {label[1:]}: ").partition("; src:")[0]
                facts[label[1:]]["title"].append(title)
            else:
                continue
            used.add(line)
        for subset in subsets:
            if not {"type", "description", "sample_id"} <= subset.keys():
                raise self.file.error(
                    "A subset lacks its type, description or samples. Download the file again."
                )
            for sample in facts.keys() & _ACCESSION.findall(subset["sample_id"]):
                facts[sample][subset["type"]].append(subset["description"])
        return [(sample, facts[sample]) for sample in samples], used
