"""What is written reads back equal, and damage never gives anything but a ValueError."""

import csv
import io

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from cytepool import GeneSets, read_expression, read_gene_sets, read_samples
from cytepool.io.gene_sets import is_list
from cytepool.io.tables.text import tidy

NAMES = st.text("abXZ019 ,;\"'-_/é", min_size=1, max_size=6).map(str.strip).filter(bool)
ANY_TEXT = st.text(st.characters(exclude_categories=["C", "Zl", "Zp"]), max_size=8)
# The readers compose accents and trim spaces.
ANY_FIELD = ANY_TEXT.map(tidy).map(str.strip)
# Names joined by commas are refused as one gene.
ANY_GENE = ANY_FIELD.filter(lambda gene: gene and not is_list(gene))
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
DELIMITERS = st.sampled_from(",;\t")
LINE_ENDS = st.sampled_from(["\n", "\r\n"])
SHAPES = st.tuples(st.integers(1, 6), st.integers(1, 4))
MATRICES = arrays(np.int64, SHAPES, elements=st.integers(0, 2**52)) | arrays(
    float, SHAPES, elements=st.floats(allow_infinity=False)
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


def save(path, rows, delimiter, line_end, encoding):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator=line_end).writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


@settings(max_examples=300)
@given(st.data(), MATRICES, DELIMITERS, LINE_ENDS, ENCODINGS, st.sampled_from(".,"))
def test_a_matrix_reads_back_to_the_last_bit(folder, data, values, delimiter, end, encoding, mark):
    n_genes, n_samples = values.shape
    genes = data.draw(
        st.lists(NAMES.filter(lambda name: "__" not in name), min_size=n_genes, max_size=n_genes)
    )
    samples = data.draw(st.lists(NAMES, min_size=n_samples, max_size=n_samples, unique=True))
    # With as many semicolons as commas on every line, nothing tells which is the delimiter.
    assume(delimiter != "," or ";" not in "".join(samples))
    rows = [
        [gene, *(repr(value).replace(".", mark) for value in row)]
        for gene, row in zip(genes, values.tolist(), strict=True)
    ]
    path = save(folder / "matrix.txt", [["gene", *samples], *rows], delimiter, end, encoding)
    frame = read_expression(path, decimal=mark)
    assert (list(frame.index), list(frame.columns)) == (samples, genes)
    np.testing.assert_array_equal(frame.to_numpy().T, values)


@settings(max_examples=200)
@given(
    st.dictionaries(NAMES, st.tuples(NAMES, st.integers(-99, 10**9)), min_size=1),
    DELIMITERS,
    ENCODINGS,
)
def test_a_sheet_reads_back(folder, facts, delimiter, encoding):
    rows = [["sample", "group", "reads"], *([name, *row] for name, row in facts.items())]
    samples = read_samples(
        save(folder / "sheet.txt", rows, delimiter, "\n", encoding), text="group"
    )
    assert {name: tuple(row) for name, *row in samples.itertuples()} == facts


@settings(max_examples=200)
@given(
    st.dictionaries(
        ANY_FIELD.filter(bool),
        st.tuples(ANY_FIELD, st.lists(ANY_GENE, max_size=4)),
        max_size=4,
    )
)
def test_a_written_gmt_reads_back_equal(folder, entries):
    sets = GeneSets(
        {name: genes for name, (_, genes) in entries.items()} | {"#last": ["MYC"]},
        {name: text for name, (text, _) in entries.items() if text},
    )
    sets.write_gmt(folder / "sets.gmt")
    again = read_gene_sets(folder / "sets.gmt")
    assert list(again.items()) == list(sets.items())
    assert again.descriptions == sets.descriptions


PIECES = ["gene", "sample", "source", "target", "weight", "#", "#1.2", "#1.3", "#numeric", "a", "b"]
PIECES += ["1", "2", "0", "1.5", "NA", "N_unmapped", "count", '"', " ", *",,;\t\t\t\n\n\n"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_is_read_or_refused_by_name(folder, text):
    readers = {
        "a.txt": [read_expression, read_samples, read_gene_sets],
        "a.cls": [lambda path: read_samples(path, names=["a", "b"])],
    } | {f"a.{kind}": [read_gene_sets] for kind in ("gmt", "gmx", "grp", "json")}
    for name, functions in readers.items():
        (folder / name).write_text(text)
        for read in functions:
            try:
                outcome = "read" if len(read(folder / name)) else "nothing"
            except ValueError as error:
                outcome = "refused" if name in str(error) else str(error)
            assert outcome in ("read", "refused")
