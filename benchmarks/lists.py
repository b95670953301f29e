"""The tests from lists: their speed beside GSEApy, or their false findings and power.

    python benchmarks/lists.py [DATA]

With DATA, the folder of public data, it splits 20 of the p53 study's cell lines at random, and
takes the other 30 as the reference. docs/guide/lists.md explains the columns.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import inputs
import numpy as np
import pandas as pd

import cytepool as cp

N_NULL, N_PLANTED, N_LISTED = 200, 40, 300


def from_list(ranking: pd.Series, sets: object, **options: object) -> cp.Result:
    listed = ranking.nlargest(N_LISTED).index
    return cp.over_representation(listed, sets, universe=ranking.index, **options)


TESTS = {
    "preranked_gsea": partial(cp.preranked_gsea, threads=1),
    "preranked_camera": cp.preranked_camera,
    "over_representation": from_list,
}


def timed(name: str) -> tuple[float, float]:
    ranking, sets = inputs.ranking()
    call = partial(TESTS[name], ranking, sets) if name in TESTS else None
    if call is None:
        import gseapy

        sizes = {"min_size": 1, "max_size": 500}
        call = partial(gseapy.prerank, ranking, sets, method="multilevel", threads=1, **sizes)
    done = measuring.measure(call)
    return done.seconds, done.megabytes


@cache
def p53(folder: Path) -> tuple[pd.DataFrame, cp.GeneSets]:
    values = np.log2(cp.read_expression(folder / "gsea" / "P53_collapsed_symbols.gct.gz"))
    sets = cp.read_gene_sets(folder / "gene_sets" / "ReactomePathways.gmt")
    measured = {name: values.columns.intersection(genes) for name, genes in sets.items()}
    return values, cp.GeneSets(
        {name: own for name, own in measured.items() if 15 <= len(own) <= 500}
    )


def study(folder: Path, seed: int) -> dict[tuple[str, str, bool], float]:
    (values, sets), random = p53(folder), np.random.default_rng(seed)
    order = random.permutation(len(values))
    own, reference = values.iloc[order[:20]].copy(), values.iloc[order[20:]]
    eligible = sets.sizes.index[sets.sizes <= 100]
    planted = random.choice(eligible, 4 * (seed >= N_NULL), replace=False)
    for name in planted:
        own.loc[own.index[10:], list(sets[name])] += 0.5 * values[list(sets[name])].std()
    design = cp.Design(pd.DataFrame({"group": np.repeat(["a", "b"], 10)}, own.index), "~ group")
    ranking, figures = cp.limma(own, design).table().set_index("gene")["t"], {}
    for name, test in TESTS.items():
        for used in (False, True):
            table = test(ranking, sets, reference=reference if used else None).table()
            found = table.loc[table["adjusted_p_value"] <= 0.05, "gene_set"]
            if len(planted):
                figures[name, "power", used] = np.isin(planted, found).mean()
            else:
                figures[name, "tests", used] = (table["p_value"] < 0.05).mean()
                figures[name, "studies", used] = len(found) > 0
    return figures


if __name__ == "__main__" and sys.argv[1:]:
    with ProcessPoolExecutor() as pool:
        found = pool.map(partial(study, Path(sys.argv[1])), range(N_NULL + N_PLANTED), chunksize=10)
        percent = dict(100 * pd.DataFrame(found, dtype=float).mean())
    measuring.print_header("Test", "p < 0.05", "False discovery", "Power")
    for name in TESTS:
        pairs = [
            f"{percent[name, figure, False]:.1f} → {percent[name, figure, True]:.1f}"
            for figure in ("tests", "studies", "power")
        ]
        measuring.print_row([f"`{name}`", *pairs])
elif __name__ == "__main__":
    measuring.print_machine(["gseapy"])
    measuring.print_header("Program", "Seconds", "Further memory, MB")
    for name in [*TESTS, "GSEApy"]:
        seconds, megabytes = measuring.apart(timed, name)
        measuring.print_row([name, f"{seconds:.3g}", f"{megabytes:.0f}"])
