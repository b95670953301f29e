"""What the tests share: R's results, the public data sets where they are present, and settings."""

import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from types import SimpleNamespace

import matplotlib
import pandas as pd
import pytest
from hypothesis import settings
from packaging.version import Version

import cytepool as cp

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

TESTS = Path(__file__).parent
# From 3.1 on, pandas always reads numbers to the last bit, and deprecates the option.
EXACT = {"float_precision": "round_trip"} if Version(pd.__version__) < Version("3.1") else {}


def read_r_table(path):
    return pd.read_csv(
        path,
        sep="\t",
        index_col=0,
        dtype={0: str},
        keep_default_na=False,
        na_values=["NA"],
        **EXACT,
    )


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and R's results on them, which the project does not hold."""
    folder = Path(os.environ.get("CYTEPOOL_SHARED", TESTS.parents[1] / "shared"))
    if not (folder / "data").is_dir():
        pytest.skip("the public data sets are absent")
    return folder


@pytest.fixture(scope="session")
def small():
    """Reads a file of tests/reference by its name, with genes or sets in rows as in R."""
    return lambda name: read_r_table(TESTS / "reference" / f"{name}.tsv")


@pytest.fixture(scope="session")
def real(shared):
    """Reads one of R's results on the public data."""
    return lambda name: read_r_table(shared / "reference" / "real" / f"{name}.tsv.gz")


@pytest.fixture(scope="session")
def small_sets():
    return cp.read_gene_sets(TESTS / "reference" / "input_sets.gmt")


@pytest.fixture(scope="session")
def study():
    return cp.simulate_study(seed=0)


@pytest.fixture(scope="session")
def reactome(shared):
    return cp.read_gene_sets(shared / "data" / "gene_sets" / "ReactomePathways.gmt")


@pytest.fixture(scope="session")
def kang(shared):
    path = shared / "data" / "single_cell" / "kang.h5ad"
    return cp.Cube.from_anndata(path, sample="sample", cell_type="cell_type", condition="condition")


@pytest.fixture(scope="session")
def mammary(shared):
    folder = shared / "data" / "bulk"
    counts = read_r_table(folder / "GSE60450_Lactation-GenewiseCounts.txt.gz").drop(
        columns="Length"
    )
    sheet = read_r_table(folder / "SampleInfo_Corrected.txt")
    sheet["group"] = sheet["CellType"] + " " + sheet["Status"]
    counts.columns = counts.columns.str.replace("-", ".")
    return cp.Cube.from_counts(counts.T, sheet, condition="group")


@pytest.fixture(autouse=True)
def no_downloads(monkeypatch, tmp_path_factory):
    """An address without a host, so that no test reaches the network or the user's cache."""
    monkeypatch.setenv("CYTEPOOL_MIRROR", "nowhere")
    monkeypatch.setenv("CYTEPOOL_CACHE", str(tmp_path_factory.getbasetemp() / "no-cache"))


@pytest.fixture
def mirror(no_downloads, monkeypatch, tmp_path):
    """A server on loopback. It sends the text in `files`, or lets a function there answer."""
    files, asked = {}, []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(name := self.path[1:])
            if name not in files:
                self.send_error(404)
            elif callable(files[name]):
                files[name](self)
            else:
                self.send(body := files[name].encode(), len(body))

        def send(self, body, length):
            self.send_response(200)
            if length is not None:
                self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url, cache = f"http://127.0.0.1:{server.server_port}", tmp_path / "cache"
        monkeypatch.setenv("CYTEPOOL_MIRROR", url)
        monkeypatch.setenv("CYTEPOOL_CACHE", str(cache))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield SimpleNamespace(files=files, asked=asked, url=url, cache=cache, server=server)
        server.shutdown()
