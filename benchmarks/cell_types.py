"""Times the comparisons of cell types and the checks of samples beside gsva, on one core and two.

python benchmarks/cell_types.py
"""

import os
import tracemalloc
from collections.abc import Callable
from functools import partial

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import inputs

import cytepool as cp

VARIABLES = ["donor", "batch", "condition"]
CALLS = {
    "gsva": lambda cube, sets, design, _: cp.gsva(cube, sets),
    "compare_responses": lambda cube, sets, design, _: cp.compare_responses(cube, sets, design),
    "marker_pathways": lambda cube, sets, design, _: cp.marker_pathways(cube, sets),
    "composition_test": lambda cube, sets, design, _: cp.composition_test(cube, design),
    "sample_qc": lambda cube, sets, design, _: cp.sample_qc(cube),
    "plot_samples": lambda cube, sets, design, _: cp.plot_samples(cube),
    "variance_explained": lambda *given: cp.variance_explained(given[-1], VARIABLES),
}


def calls_on(n_cores: int) -> tuple[dict[str, Callable[[], object]], float]:
    """The calls, with their default threads, and the cube's megabytes."""
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:n_cores])
    columns = {key: key for key in ("sample", "cell_type", "condition", "n_cells")}
    cube = cp.Cube.from_anndata(inputs.atlas(), **columns)
    sets, design = inputs.gene_sets(7000, 30_000), cp.Design(cube, "~ donor + condition")
    given = cube, sets, design, cp.gsva(cube, sets)
    return {name: partial(call, *given) for name, call in CALLS.items()}, cube.counts.nbytes / 1e6


def times(n_cores: int) -> list[float]:
    return measuring.in_turns(list(calls_on(n_cores)[0].values()), 5)


def share_of_memory(name: str) -> float:
    calls, of_cube = calls_on(2)
    tracemalloc.start()
    calls[name]()
    return tracemalloc.get_traced_memory()[1] / 1e6 / of_cube


if __name__ == "__main__":
    measuring.print_machine([])
    measuring.print_header("Call", *["Seconds", "Of gsva's"] * 2, "Memory, of the cube's")
    found = [measuring.apart(times, n_cores) for n_cores in (1, 2)]
    for place, name in enumerate(CALLS):
        cells = [f"{number:.2f}" for own in found for number in (own[place], own[place] / own[0])]
        measuring.print_row([f"`{name}`", *cells, f"{measuring.apart(share_of_memory, name):.2f}"])
