"""Scores of single cells beside rustscenic, pyUCell and scanpy, and a million cells from a file.

    python benchmarks/cells.py [--million FOLDER]

FOLDER gets a file of 4 GB, which is deleted afterwards.
"""

import argparse
import tempfile
import warnings
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import inputs
from inputs import N_GENES, deep_cells, gene_sets

import cytepool as cp

N_CELLS, SIZES = 5000, (50, 1500)
SCANPY_SETS = 5  # It takes one set at a time, so its time for more is a multiple.


def peers(cells, sets):
    """By method: the peer's name, its call, and the factor that makes its time that of all sets."""
    import pyucell
    import rustscenic.aucell
    import scanpy

    def score_genes():
        for genes in list(sets.values())[:SCANPY_SETS]:
            scanpy.tl.score_genes(cells, genes)

    def ucell():
        pyucell.compute_ucell_scores(own := type(cells)(cells.X, var=cells.var), sets, n_jobs=1)
        return own

    return {
        "aucell": ("rustscenic", partial(rustscenic.aucell.score, cells, sets), 1),
        "ucell": ("pyUCell", ucell, 1),
        "module_score": ("scanpy", score_genes, len(sets) / SCANPY_SETS),
    }


def speed() -> None:
    cells = deep_cells(N_CELLS)
    print(f"{N_CELLS:,} cells x {N_GENES:,} genes, {cells.X.nnz // N_CELLS:,} values a cell\n")
    columns = "Method", "Sets", "Seconds", "Two threads", "Peer", "Its seconds", "Ratio"
    measuring.print_header(*columns)
    for method in ("aucell", "ucell", "module_score", "ssgsea", "singscore", "ulm", "gsva"):
        for n_sets in SIZES:
            sets = gene_sets(n_sets)
            ours = [partial(cp.score_cells, cells, sets, method, threads=n) for n in (1, 2)]
            name, peer, factor = peers(cells, sets).get(method, ("", None, 1))
            one, two, *theirs = measuring.in_turns([*ours, *filter(None, [peer])], 5)
            against = (
                [f"{theirs[0] * factor:.3g}", f"{theirs[0] * factor / one:.3g}x"]
                if peer
                else ["", ""]
            )
            measuring.print_row([method, n_sets, f"{one:.3f}", f"{one / two:.2f}x", name, *against])


def threads() -> None:
    import anndata

    cells = anndata.concat([deep_cells(N_CELLS)] * 10, index_unique="-")
    print(f"\nOne thread's time over two threads', for {cells.n_obs:,} cells\n")
    measuring.print_header("Method", *(f"{n_sets:,} sets" for n_sets in SIZES))
    for method in ("aucell", "ucell", "module_score"):
        row = [method]
        for sets in map(gene_sets, SIZES):
            calls = [partial(cp.score_cells, cells, sets, method, threads=n) for n in (1, 2)]
            one, two = measuring.in_turns(calls, 3)
            row.append(f"{one / two:.2f}x")
        measuring.print_row(row)


def write_million(path: Path) -> None:
    import anndata
    import h5py
    import numpy as np
    import pandas as pd

    some, repeats = inputs.cells(N_CELLS), 1_000_000 // N_CELLS
    some.X = some.X.log1p()
    obs = pd.concat([some.obs] * repeats).set_axis([f"cell{n}" for n in range(1_000_000)])
    some.X.indptr = some.X.indptr.astype(np.int64)
    with h5py.File(path, "w") as file:
        for name, element in {"obs": obs, "var": some.var, "X": some.X}.items():
            anndata.io.write_elem(file, name, element)
        stored = anndata.io.sparse_dataset(file["X"])
        for _ in range(repeats - 1):
            stored.append(some.X)


def score_million(path: Path, method: str, on_dask: bool) -> list[str]:
    import hashlib

    import anndata  # noqa: F401  Importing it is no part of the work.
    from distributed import Client

    sets = gene_sets(SIZES[0])
    with Client(n_workers=2, threads_per_worker=1) if on_dask else nullcontext() as client:
        executor = client and client.get_executor()
        done = measuring.measure(partial(cp.score_cells, path, sets, method, executor=executor))
    scores = done.answer.scores.to_numpy()
    beyond = done.megabytes - scores.nbytes / 1e6
    return [f"{done.seconds:.0f}", f"{beyond:.0f}", hashlib.sha256(scores).hexdigest()[:8]]


def million(folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        measuring.apart(write_million, path := Path(scratch, "cells.h5ad"))
        measuring.print_header("Method", "On", "Seconds", "MB beyond the result", "Digest")
        for method, on_dask in ("ucell", False), ("ucell", True), ("module_score", False):
            figures = measuring.apart(score_million, path, method, on_dask)
            measuring.print_row([method, "Dask" if on_dask else "threads", *figures])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", type=Path, metavar="FOLDER")
    folder = parser.parse_args().million
    warnings.simplefilter("ignore")
    measuring.print_machine([] if folder else ["rustscenic", "pyucell", "scanpy"])
    if folder:
        million(folder)
    else:
        speed()
        threads()
