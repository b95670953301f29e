"""Runs CytePool beside GSEApy, decoupler and R, on the same input and one thread each.

    python benchmarks/peers.py [JOB ...] [--peers GSEApy decoupler R] [--shared FOLDER]

Needs Linux, the extra "benchmarks", and for R the packages GSVA, limma and edgeR.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from measuring import Measured, apart, measure, print_header, print_machine, print_row

import cytepool as cp

# Each job's title, and its peers with the ratio that we aim at.
JOBS: dict[str, tuple[str, dict[str, float | None]]] = {
    "gsva": ("GSVA, Gaussian", {"GSEApy": 150, "decoupler": None, "R": None}),
    "poisson": ("GSVA, Poisson", {"GSEApy": 100, "R": None}),
    "ssgsea": ("ssGSEA", {"GSEApy": 150, "R": 25}),
    "zscore": ("Combined z-scores", {"R": 15}),
    "plage": ("PLAGE", {"R": 5}),
    "limma": ("limma, trend and robust", {"R": 1.5}),
    "voom": ("voom and limma", {"R": 5}),
    "gsea": ("GSEA, p53 study", {"GSEApy": 25}),
    "pseudobulk": ("Pseudobulk", {"decoupler": 40}),
}
SCORERS = {"ssgsea": cp.ssgsea, "zscore": cp.combined_z_scores, "plage": cp.plage}
FORMULA, CONTRAST = "~ condition + batch + age", "condition[b] - condition[a]"
SIZES = {"min_size": 1, "max_size": 1000}
GSEA = {"min_size": 15, "max_size": 500, "seed": 0, "threads": 1}


def matrix_for(job: str) -> pd.DataFrame:
    return inputs.counts() if job in ("poisson", "voom") else inputs.values()


def measured(call: Callable, to_frame: Callable) -> Measured:
    """The measurement, with the answer as a frame that has features in its rows."""
    result = measure(call)
    return replace(result, answer=to_frame(result.answer))


def run_ours(job: str, shared: Path) -> Measured:
    if job == "pseudobulk":
        columns = {"sample": "sample", "cell_type": "cell_type", "condition": None}

        def stacked(cube: cp.Cube) -> pd.DataFrame:
            frame = cube.counts.stack(row=["sample", "cell_type"]).to_pandas()
            return frame.set_axis(frame.columns.map("_".join), axis=1)

        return measured(partial(cp.Cube.from_anndata, inputs.cells(), **columns), stacked)
    if job == "gsea":
        data, classes, sets = inputs.p53(shared)
        method = cp.set_tests.GSEA("signal_to_noise")  # GSEApy's default

        def gsea() -> pd.DataFrame:
            design = cp.Design(classes, "~ condition", contrasts="condition[MUT] - condition[WT]")
            return method.test(data, sets, design, permutations=1000, **GSEA).table()

        return measured(gsea, lambda table: table.set_index("gene_set")[["statistic"]])
    data, samples = matrix_for(job), inputs.samples()
    if job in ("limma", "voom"):

        def test() -> pd.DataFrame:
            design = cp.Design(samples, FORMULA, contrasts=CONTRAST)
            if job == "limma":
                return cp.limma(
                    data, design, trend=True, robust=True, as_in_r=True, threads=1
                ).table()
            cube = cp.Cube.from_counts(data, samples, condition="condition")
            return cp.limma_voom(cube, design, span=0.5, as_in_r=True, threads=1).table()

        return measured(test, lambda table: table.set_index("gene")[["t"]])
    score = partial(SCORERS.get(job, cp.gsva), data, inputs.gene_sets(), threads=1)
    return measured(score, lambda scores: scores.to_frame().T)


def run_gseapy(job: str, shared: Path) -> Measured:
    import gseapy

    if job == "gsea":
        data, classes, sets = inputs.p53(shared)
        labels = classes["condition"].tolist()
        call = partial(gseapy.gsea, data.T, sets, labels, permutation_num=1000, **GSEA)
        return measured(
            call, lambda run: run.res2d.set_index("Term")["ES"].to_frame("statistic").astype(float)
        )
    method = {
        "gsva": partial(gseapy.gsva, kcdf="Gaussian"),
        "poisson": partial(gseapy.gsva, kcdf="Poisson"),
        "ssgsea": gseapy.ssgsea,
    }[job]
    column = "NES" if job == "ssgsea" else "ES"
    return measured(
        partial(method, matrix_for(job).T, inputs.gene_sets(), threads=1, **SIZES),
        lambda run: run.res2d.pivot(index="Term", columns="Name", values=column).astype(float),
    )


def run_decoupler(job: str, shared: Path) -> Measured:
    import decoupler

    if job == "pseudobulk":
        call = partial(decoupler.pp.pseudobulk, inputs.cells(), "sample", "cell_type")
        return measured(call, lambda sums: sums.to_df().T)
    data, net = inputs.values(), cp.GeneSets(inputs.gene_sets()).to_frame()
    decoupler.mt.gsva(data.iloc[:5], net.iloc[:1000], tmin=1)  # compiles it
    return measured(partial(decoupler.mt.gsva, data, net, tmin=1), lambda run: run[0].T)


def run_r(job: str, shared: Path) -> Measured:
    data = matrix_for(job)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data.to_numpy(dtype=float).tofile(folder / "matrix.bin")
        (folder / "genes.txt").write_text("\n".join(data.columns) + "\n")
        inputs.samples().to_csv(folder / "samples.csv")
        cp.GeneSets(inputs.gene_sets()).write_gmt(folder / "sets.gmt")
        subprocess.run(
            ["Rscript", Path(__file__).with_suffix(".R"), job, folder],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        seconds, megabytes = map(float, (folder / "measured.txt").read_text().split())
        return Measured(seconds, megabytes, pd.read_csv(folder / "answer.csv", index_col=0))


RUNNERS = {"GSEApy": run_gseapy, "decoupler": run_decoupler, "R": run_r}


def largest_difference(job: str, ours: pd.DataFrame, theirs: pd.DataFrame) -> float:
    mine, other = ours.to_numpy(), theirs.loc[ours.index, ours.columns].to_numpy()
    if job == "plage":  # R leaves each set's sign to chance.
        other = other * np.sign((mine * other).sum(axis=1, keepdims=True))
    return float(np.abs(mine - other).max())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("jobs", nargs="*", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--peers", nargs="*", choices=RUNNERS, default=list(RUNNERS))
    parser.add_argument("--shared", type=Path, help="the public data, which the job gsea needs")
    arguments = parser.parse_args()
    jobs = arguments.jobs or list(JOBS)
    if unknown := set(jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()}")
    if "gsea" in jobs and arguments.shared is None:
        parser.error("the job gsea needs --shared")

    if "R" in arguments.peers:
        versions = 'for (p in c("GSVA", "limma", "edgeR")) cat(p, format(packageVersion(p)), "")'
        subprocess.run(["Rscript", "-e", versions + '; cat(R.version.string, "\n")'], check=True)
    print_machine(peer for peer in arguments.peers if peer != "R")
    print_header(
        "Work", "Ours, s", "MB", "Peer", "s", "MB", "Ratio", "Target", "Largest difference"
    )
    for job in jobs:
        title, targets = JOBS[job]
        ours = apart(run_ours, job, arguments.shared)
        own = [title, f"{ours.seconds:.3f}", f"{ours.megabytes:.0f}"]
        peers = [peer for peer in targets if peer in arguments.peers]
        for peer in peers:
            theirs = apart(RUNNERS[peer], job, arguments.shared)
            ratio = theirs.seconds / ours.seconds
            print_row(
                [
                    *own,
                    peer,
                    f"{theirs.seconds:.3g}",
                    f"{theirs.megabytes:.0f}",
                    f"{ratio:.{int(ratio < 10)}f}x",
                    f"{targets[peer]}x" if targets[peer] else "",
                    f"{largest_difference(job, ours.answer, theirs.answer):.0e}",
                ]
            )
        if not peers:
            print_row(own)


if __name__ == "__main__":
    main()
