"""Executors, a real Dask cluster, Ctrl-C and the progress bar."""

import gc
import io
import multiprocessing
import os
import signal
import sys
import threading
import time
import warnings
from concurrent.futures import Executor, ProcessPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import cytepool as cp
from cytepool._common.memory import require_memory
from cytepool._common.parallel import run_each, run_on_threads
from cytepool._common.threads import thread_count
from cytepool.simulation import rejection_rates, size_experiment

COLUMNS = {"sample": "sample", "cell_type": "cell_type", "condition": "condition"}


@pytest.fixture(scope="module")
def files(study, tmp_path_factory):
    """The study in six files, each with some cells of every sample."""
    folder = tmp_path_factory.mktemp("atlas")
    for part in range(6):
        study.cells[part::6].copy().write_h5ad(folder / f"{part}.h5ad")
    return sorted(folder.iterdir())


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.Client(n_workers=2, scheduler_port=0, **options) as client:
        yield client


@pytest.fixture(scope="module")
def jobs(study, files):
    cube, sets = study.cube, study.gene_sets
    design, scores = cp.Design(cube, "~ donor + condition"), cp.gsva(cube, sets)
    unpaired, null = cp.Design(cube, "~ condition"), size_experiment(0.2)
    return {
        "files": lambda **on: cp.Cube.from_anndata(files, **COLUMNS, **on),
        "scores": lambda **on: cp.gsva(cube, sets, **on),
        "reference": lambda **on: cp.PLAGE().fit(cube, sets).score(cube, **on),
        "limma": lambda **on: cp.limma(scores, design, trend=scores.n_genes, robust=True, **on),
        "voom": lambda **on: cp.limma_voom(cube, design, **on),
        "permutations": lambda **on: cp.gene_set_test(
            cube, sets, unpaired, "gsea", permutations=999, **on
        ),
        "simulations": lambda **on: rejection_rates("q1", null, replications=80, **on).to_dict(),
    }


def test_a_process_pool_gives_the_serial_results(jobs):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        assert [name for name, job in jobs.items() if job(executor=pool) != job()] == []


def test_a_dask_cluster_gives_the_serial_results(jobs, client):
    executor = client.get_executor()
    assert [name for name, job in jobs.items() if job(executor=executor) != job()] == []


class KillsAWorker(Executor):
    """Passes work on to Dask. The second piece kills the first worker that takes it up."""

    def __init__(self, executor, marker):
        self.executor, self.marker, self.n_submitted = executor, marker, 0

    def submit(self, work, item):
        marker = self.marker

        def fatal_once(item):
            if not marker.exists():
                marker.touch()
                os.kill(os.getpid(), signal.SIGKILL)
            return work(item)

        self.n_submitted += 1
        return self.executor.submit(fatal_once if self.n_submitted == 2 else work, item)


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.parametrize("name", ["files", "scores", "permutations", "simulations"])
def test_a_killed_worker_changes_nothing(name, jobs, client, tmp_path):
    client.wait_for_workers(2, timeout=120)
    executor = KillsAWorker(client.get_executor(), tmp_path / "killed")
    assert jobs[name](executor=executor) == jobs[name]()
    assert executor.marker.exists()


def test_a_client_in_place_of_its_executor_is_explained(jobs, client):
    with pytest.raises(TypeError, match=r"client\.get_executor\(\)"):
        jobs["scores"](executor=client)


@pytest.fixture
def interruptible():
    # Hypothesis times the collector by a callback, in which an interrupt would be lost. And a
    # shell's background job starts with the signal ignored.
    callbacks, handler = gc.callbacks[:], signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.callbacks.clear()
    yield
    gc.callbacks[:] = callbacks
    signal.signal(signal.SIGINT, handler)


def test_ctrl_c_cancels_the_work_that_has_not_started(interruptible):
    started = []

    def work(item):
        started.append(item)
        if item == 3:
            time.sleep(0.5)  # until the caller has handed out the work and waits
            signal.raise_signal(signal.SIGINT)
        time.sleep(0.01)

    with pytest.raises(KeyboardInterrupt):
        run_on_threads(work, range(2000), threads=2, label="work")
    assert len(started) < 2000


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_a_bar_on_a_terminal_only(is_terminal, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", screen)
    list(run_each(time.sleep, [1.1, 0], label="long work"))
    assert ("long work" in screen.getvalue()) == is_terminal


@pytest.mark.parametrize(("outer", "shown"), [([1.1, 0], "outer"), ([1.1], "inner")])
def test_nested_work_shows_one_bar_in_a_notebook(outer, shown, monkeypatch):
    def inner_work(seconds):
        list(run_each(time.sleep, [seconds, 0], label="inner"))

    screen = io.StringIO()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    list(run_each(inner_work, outer, label="outer"))
    assert [label for label in ("outer", "inner") if label in screen.getvalue()] == [shown]
    assert not {"\x1b", "\n"} & set(screen.getvalue())


def test_threads_change_no_bit(study):
    cube, design = study.cube, cp.Design(study.cube, "~ donor + condition")

    def tables(threads):
        scores = cp.plage(cube, study.gene_sets, threads=threads)
        results = [
            cp.limma(scores, design, depth="adjust", threads=threads),
            cp.limma_voom(cube, design, threads=threads),
            cp.compare_responses(cube, study.gene_sets, design, threads=threads),
        ]
        return [scores.table(), *(result.table() for result in results)]

    assert all(one.equals(three) for one, three in zip(tables(1), tables(3), strict=True))


def test_threads_change_no_bit_where_blas_has_several(study):
    rng, genes = np.random.default_rng(0), study.cube.genes
    sets = {f"S{number}": rng.choice(genes, 40, replace=False) for number in range(500)}
    with threadpool_limits(2):
        one, two = (cp.mlm(study.cube, sets, threads=n).scores for n in (1, 2))
    assert one.equals(two)


def test_a_user_s_scorer_stays_on_the_calling_thread(study, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 3)
    monkeypatch.setattr("cytepool.data.cells.stream.BLOCK_VALUES", 2**17)
    seen = set()

    class Stateful(cp.Scorer):
        takes_counts = True

        def compute(self, values, sets, learned):
            seen.add(threading.get_ident())
            return values @ sets.matrix

    scores = Stateful(threads=3).score(study.cube, study.gene_sets)
    cp.limma(scores, cp.Design(scores, "~ donor + condition"), depth="adjust", threads=3)
    cp.score_cells(study.cells, study.gene_sets, Stateful())
    assert seen == {threading.get_ident()}


def test_threads_leave_the_filters_of_warnings_as_they_were():
    earlier = list(warnings.filters)
    run_on_threads(warnings.simplefilter, ["ignore", "ignore"], threads=2, label="")
    assert warnings.filters == earlier


def test_work_side_by_side_must_fit_together(monkeypatch):
    def work(_):
        require_memory(10**9, "The job", "Take less.")

    monkeypatch.setattr("cytepool._common.memory.available_memory", lambda: 25 * 10**8)
    run_on_threads(work, range(3), threads=2, label="")
    with pytest.raises(MemoryError, match=r"on 3 threads at once, needs about 3\.0 GB.*Fewer"):
        run_on_threads(work, range(3), threads=3, label="")


def test_an_interrupted_comparison_leaves_no_thread(study, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("cytepool.inference.cell_types.mean_of_fits.MeanOfFits.add", interrupt)
    design, earlier = cp.Design(study.cube, "~ donor + condition"), set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt) as kept:  # as a notebook keeps it
        cp.compare_responses(study.cube, study.gene_sets, design, threads=2)
    new = set(threading.enumerate()) - earlier
    assert kept.traceback
    assert not [own for own in new if own.name.startswith("ThreadPool")]


def test_nested_work_shares_the_cores_and_blas_gets_its_own_back():
    def blas():
        return {own["num_threads"] for own in threadpool_info() if own["user_api"] == "blas"}

    with threadpool_limits(2):
        found = run_on_threads(lambda _: (thread_count(None), blas()), [0, 1], threads=6, label="")
        assert found == [(3, {1})] * 2
        assert blas() == {2}


def test_a_failure_stops_the_other_workers():
    steps, started = [], threading.Event()

    def work(fails):
        if fails:
            started.wait()
            raise KeyboardInterrupt
        for _ in run_each(time.sleep, [0.01] * 3000):
            steps.append(started.set())

    with pytest.raises(KeyboardInterrupt):
        run_on_threads(work, [True, False], threads=2, label="")
    assert 0 < len(steps) < 3000
