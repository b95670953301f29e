"""The machine's free memory and cores, and a narrow standard output."""

import io
import sys
from pathlib import Path
from types import SimpleNamespace

import joblib
import psutil
import pytest

import cytepool as cp
from cytepool._common.memory import require_memory
from cytepool._common.threads import thread_count
from cytepool.cli import main


def test_a_job_is_refused_only_past_the_free_memory(monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=22 * 10**9))
    require_memory(22 * 10**9, "The job", "")
    with pytest.raises(MemoryError, match=r"needs about 23\.0 GB of memory, but 22\.0 GB are free"):
        require_memory(23 * 10**9, "The job", "")


def test_threads_default_to_the_cores_that_joblib_counts(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    assert (thread_count(None), thread_count(5)) == (3, 5)


def test_the_command_prints_to_an_output_in_cp1252(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "\N{GREEK SMALL LETTER GAMMA}δ T"
    study = cp.simulate_study(seed=0, n_donors=3, n_genes=400, n_sets=12)
    study.cells.obs["kind"] = name
    study.cells.write_h5ad("cells.h5ad")
    study.gene_sets.write_gmt("sets.gmt")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))
    line = (
        "run cells.h5ad --sample-column sample --cell-type-column kind --condition condition "
        "--gene-sets sets.gmt --formula ~condition --no-plots --out out"
    )
    assert main(line.split()) == main(["run", "--help"]) == 0
    assert rb"\u03b3\u03b4 T" in sys.stdout.buffer.getvalue()
    assert name in Path("out/summary.txt").read_text("utf-8")
