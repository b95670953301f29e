import bz2
import gzip
import lzma
import subprocess
import sys

import pytest

from cytepool import read_expression, read_gene_sets, read_samples
from cytepool.io.tables import files

TEXT = "gene,a,b\n" + "x,1,2\n" * 500


@pytest.mark.parametrize("read", [read_expression, read_samples, read_gene_sets])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b" \n\n", "empty"),
        (b"# only a comment\n", "no table"),
        (gzip.compress(TEXT.encode())[:-12], "cut short"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\x00\x00\x81", "neither text"),
        (b"\x89HDF\r\n\x1a\n\x00\x00\x00\x00\x00", r"10x .* scanpy\.read_10x_h5"),
        (gzip.compress(b"%%MatrixMarket matrix\n2 2 1\n1 1 5\n"), r"10x .* scanpy\.read_10x_mtx"),
    ],
)
def test_a_broken_file_is_named(write, read, content, message):
    with pytest.raises(ValueError, match=rf"table\.txt: .*{message}"):
        read(write(content))


def test_a_10x_folder_is_named(write):
    with pytest.raises(IsADirectoryError, match=r"10x .* scanpy\.read_10x_mtx"):
        read_expression(write(b"", "filtered/matrix.mtx.gz").parent)


def test_a_missing_file_or_a_folder(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_samples(tmp_path / "absent.csv")
    with pytest.raises(IsADirectoryError):
        read_samples(tmp_path)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize(
    ("limit", "value"), [("MAX_BYTES", 1000), ("MAX_LINES", 100), ("MAX_COLUMNS", 2)]
)
def test_text_past_a_limit_is_refused(write, monkeypatch, pack, limit, value):
    monkeypatch.setattr(files, limit, value)
    with pytest.raises(ValueError, match="The limit is"):
        read_expression(write(pack(TEXT.encode())))


@pytest.mark.parametrize("limit", ["MAX_WORKBOOK_BYTES", "MAX_WORKBOOK_CELLS"])
def test_a_workbook_past_a_limit_is_refused(workbook, monkeypatch, limit):
    monkeypatch.setattr(files, limit, 3)
    with pytest.raises(ValueError, match="The limit for"):
        read_expression(workbook(counts=[["gene", "a"], ["x", 1]]))


@pytest.mark.parametrize("name", ["table.txt", "table.txt.gz"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_the_content_says_how_a_file_is_compressed(write, pack, name):
    assert read_expression(write(pack(TEXT.encode()), name)).shape == (2, 500)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress])
def test_damaged_compression_is_named(write, pack):
    data = pack(TEXT.encode())
    with pytest.raises(ValueError, match=r"table\.txt: .*damaged"):
        read_expression(write(data[:20] + bytes(8) + data[28:]))


@pytest.mark.parametrize(
    "content",
    [
        "gene;a, b, c\nx, y;1,5\nz, w;2,5\n",
        "Counts of run 3\ngene\tabout\ta\nx\tone kinase\t1.5\ny\tone more\t2.5\nSource: the core\n",
        "Run 3\ngene,Chr,Start,a\nx|1,1;1,2;3,1.5\ny|2,2;2;2,2;3;4,2.5\n",
        "a\nx;1,5\ny;2,5\n",
        "a,description\nx;z,1.5,one\ny;z,2.5,two\n",
    ],
)
def test_punctuation_in_cells_is_not_the_delimiter(write, content):
    assert read_expression(write(content)).to_numpy().tolist() == [[1.5, 2.5]]


def test_the_delimiter_can_be_given(write):
    path = write("gene,a;1\nx;y,2\n")
    assert read_expression(path, delimiter=",").to_dict() == {"x;y": {"a;1": 2}}
    assert read_samples(path, delimiter=",").to_dict() == {"a;1": {"x;y": 2}}
    sets = read_gene_sets(path, source="gene", target="a;1", delimiter=",")
    assert sets == {"x;y": ["2"]}
    with pytest.raises(ValueError, match="delimiter"):
        read_expression(path, delimiter="tab")


def test_a_cell_past_the_limit_is_refused(write):
    long = "x" * 140_000
    with pytest.raises(ValueError, match="line 2: The limit for a cell"):
        read_samples(write(f'sample,note\na,"{long}"\n'))


def test_a_long_line_of_a_cls_file_is_no_long_cell(write):
    path = write("#numeric\n#age\n" + "0.123456789 " * 12_000, "a.cls")
    assert len(read_samples(path, names=range(12_000))) == 12_000


def test_lines_are_counted_past_a_cell_that_spans_them(write):
    with pytest.raises(ValueError, match="line 5: 'oops'"):
        read_expression(write('gene,about,a\nx,"one\n#two",1\n\ny,z,oops\n'))


def test_openpyxl_loads_only_when_needed():
    code = "import sys, cytepool.io; print('openpyxl' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_a_file_that_excel_holds_cannot_be_read(write, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    path = write(TEXT)
    with monkeypatch.context() as patch:
        patch.setattr(type(path), "open", refuse)
        with pytest.raises(PermissionError, match=r"table.txt.*Close the file"):
            read_expression(path)
