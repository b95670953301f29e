"""Writes that the disk refuses, writers that are killed, and who may read what is written."""

import errno
import os
import re
import shlex
import signal
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool._common.files import replacing
from cytepool.cli import main
from cytepool.cli.folder import results_folder

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX limits and signals")

TABLE = pd.DataFrame({"a": [1]})
WRITERS = """
import gc, resource, sys
import joblib  # It needs shared memory, which the limit would refuse but a full disk does not.
import cytepool as cp

study = cp.simulate_study(seed=0)
writers = {
    "cube.nc": study.cube.save,
    "table.csv": lambda path: cp.write_table(study.cube.log_cpm("T cells"), path),
    "table.xlsx": lambda path: cp.write_table(study.cube.log_cpm("T cells"), path),
    "sets.gmt": study.gene_sets.write_gmt,
}
for limit in (0, 100, 2000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, resource.RLIM_INFINITY))
    for name, write in writers.items():
        try:
            write(name)
        except OSError as error:
            print(error)
        gc.collect()
"""
# Runs the command. The disk has no more room once it comes to the function that is named first.
FILLING_UP = """
import pkgutil, resource, sys
import matplotlib.pyplot
from cytepool.cli import main

owner, _, name = sys.argv[1].rpartition(".")
owner = pkgutil.resolve_name(owner)
function = getattr(owner, name)

def on_a_full_disk(*arguments, **options):
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, resource.RLIM_INFINITY))
    return function(*arguments, **options)

setattr(owner, name, on_a_full_disk)
sys.exit(main(sys.argv[2:]))
"""
# Runs the command, which waits once its first table is in the draft.
PAUSING = """
import sys, time
from cytepool.cli import analysis, main

def wait(*_, **__):
    print("waiting", flush=True)
    # Python acts on a signal that comes just before a sleep only once that sleep is over.
    for _ in range(3000):
        time.sleep(0.1)

analysis.draw_plots = wait
sys.exit(main(sys.argv[1:]))
"""
SAVING = """
import os, time
import cytepool as cp

os.fsync = lambda _: (print("waiting", flush=True), [time.sleep(0.1) for _ in range(3000)])
cp.simulate_study(seed=0).cube.save("cube.nc")
"""


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_words():
    """The words of a run, whose folder holds the results of an earlier one."""
    study = cp.simulate_study(seed=0, n_donors=3, n_genes=400, n_sets=12)
    study.cells.write_h5ad("cells.h5ad")
    study.gene_sets.write_gmt("sets.gmt")
    Path("out").mkdir()
    Path("out/results.csv").write_text("earlier")
    Path("out/settings.json").write_text('{"cytepool_version": "0", "files": ["results.csv"]}')
    return shlex.split(
        "run cells.h5ad --sample-column sample --cell-type-column cell_type --condition condition "
        "--gene-sets sets.gmt --formula '~ condition' --out out --overwrite"
    )


def python(*words):
    ended = subprocess.run([sys.executable, "-c", *words], capture_output=True, text=True)
    # Importing an older zarr prints a notice that no filter of warnings hides.
    ended.stderr = re.sub(r".*numcodecs.*\n", "", ended.stderr)
    return ended


@contextmanager
def waiting(*words):
    with subprocess.Popen([sys.executable, "-c", *words], stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == b"waiting\n"
            yield process
        finally:
            process.kill()


def drafts(folder="."):
    return list(Path(folder).glob("cytepool-unfinished-*"))


def assert_only_the_earlier_results():
    assert sorted(os.listdir("out")) == ["results.csv", "settings.json"]
    assert Path("out/results.csv").read_text() == "earlier"


def test_a_refused_write_is_one_error_and_spares_the_earlier_file():
    names = ["cube.nc", "table.csv", "table.xlsx", "sets.gmt"]
    for name in names:
        Path(name).write_text("earlier")
    ended = python(WRITERS)
    assert (ended.returncode, ended.stderr) == (0, "")
    errors = [line.split(":")[0] for line in ended.stdout.splitlines()]
    assert errors == [f"[Errno {errno.EFBIG}] Cannot write {name!r}" for name in names] * 3
    assert {name: Path(name).read_text() for name in os.listdir()} == dict.fromkeys(
        names, "earlier"
    )


@pytest.mark.parametrize(
    "step", ["cytepool.Cube.save", "cytepool.cli.analysis.draw_plots", "cytepool.cli.commands.app"]
)
def test_the_command_on_a_full_disk_gives_one_line(step, run_words):
    words = ["demo", "--out", "out", "--overwrite"] if step.endswith("app") else run_words
    ended = python(FILLING_UP, step, *words)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert "Cannot write 'out': File too large" in ended.stderr
    assert_only_the_earlier_results()


def test_a_file_that_excel_holds_open_is_to_be_closed(monkeypatch):
    def refuse(source, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))

    Path("table.xlsx").write_text("earlier")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(PermissionError, match=r"table.xlsx.*Nothing was replaced. Close the file"):
        cp.write_table(TABLE, "table.xlsx")
    assert Path("table.xlsx").read_text() == "earlier"


def test_an_earlier_result_that_excel_holds_open_is_named(run_words, monkeypatch):
    def refuse(source, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))

    monkeypatch.setattr(Path, "rename", refuse)
    with (
        pytest.raises(PermissionError, match=r"'out/results.csv'.*Close the file"),
        results_folder(Path("out"), overwrite=True),
    ):
        pass
    assert_only_the_earlier_results()


def test_ctrl_c_is_one_line(run_words, monkeypatch, capsys):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr("cytepool.cli.analysis.draw_plots", interrupt)
    assert main(run_words) == 130
    assert capsys.readouterr().err == "Stopped before the work was finished.\n"
    assert_only_the_earlier_results()


def test_sigterm_acts_as_ctrl_c(run_words):
    with waiting(PAUSING, *run_words) as process:
        assert list(Path("out").rglob("dropped.csv"))
        process.terminate()
        assert process.wait(60) == 130
    assert_only_the_earlier_results()


def test_a_killed_run_leaves_a_visible_draft_that_hinders_no_later_run(run_words):
    with waiting(PAUSING, *run_words) as process:
        pass
    assert process.returncode == -signal.SIGKILL
    assert Path("out/results.csv").read_text() == "earlier"
    (draft,) = drafts("out")
    with results_folder(Path("out"), overwrite=True) as folder:
        (folder / "results.csv").write_text("later")
    assert Path("out/results.csv").read_text() == "later"
    assert drafts("out") == [draft]


def test_a_killed_save_leaves_a_visible_draft_and_the_earlier_file():
    Path("cube.nc").write_text("earlier")
    with waiting(SAVING):
        (draft,) = drafts()
    assert os.listdir(draft) == ["cube.nc"]
    assert Path("cube.nc").read_text() == "earlier"


def test_two_writers_in_one_folder_leave_only_their_files():
    with replacing("first.txt") as draft:
        draft.write_text("first")
        cp.write_table(TABLE, "second.csv")
    assert Path("first.txt").read_text() == "first"
    assert sorted(os.listdir()) == ["first.txt", "second.csv"]


def test_drafts_lie_in_ordinary_folders_whose_permissions_they_may_inherit():
    Path("ordinary").mkdir()
    with replacing("a.txt") as file, results_folder(Path("out"), overwrite=False) as folder:
        file.touch()
        around = [file.parent, folder, folder.parent]
        assert {path.stat().st_mode for path in around} == {Path("ordinary").stat().st_mode}


def test_a_private_file_stays_private_even_as_a_draft():
    Path("a.txt").touch(0o400)
    with replacing("a.txt") as draft:
        draft.write_text("secret")
        assert draft.stat().st_mode & 0o777 == 0o600
    assert Path("a.txt").stat().st_mode & 0o777 == 0o400


def test_saving_needs_less_memory_than_the_cube():
    counts = pd.DataFrame(np.random.default_rng(0).poisson(50, (500, 4000)))
    counts = counts.add_prefix("s", axis=0).add_prefix("g", axis=1)
    cube = cp.Cube.from_counts(counts, pd.DataFrame({"g": "a"}, counts.index), condition="g")
    cube.save("cube.nc")  # imports what saving needs
    tracemalloc.start()
    cube.save("cube.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cube.counts.nbytes / 3
