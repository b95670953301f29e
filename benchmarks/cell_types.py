"""Times the comparisons of cell types and the checks of samples beside gsva, on one atlas.

python benchmarks/cell_types.py
"""

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import inputs

import cytepool as cp

CALLS = {
    "gsva": lambda cube, sets, design, _: cp.gsva(cube, sets, threads=1),
    "compare_responses": lambda cube, sets, design, _: cp.compare_responses(cube, sets, design),
    "marker_pathways": lambda cube, sets, design, _: cp.marker_pathways(cube, sets),
    "composition_test": lambda cube, sets, design, _: cp.composition_test(cube, design),
    "sample_qc": lambda cube, sets, design, _: cp.sample_qc(cube),
    "plot_samples": lambda cube, sets, design, _: cp.plot_samples(cube),
    "variance_explained": lambda *given: cp.variance_explained(given[-1], VARIABLES),
}
VARIABLES = ["donor", "batch", "condition"]


def run(name: str) -> tuple[float, float, float]:
    columns = {key: key for key in ("sample", "cell_type", "condition", "n_cells")}
    cube = cp.Cube.from_anndata(inputs.atlas(), **columns)
    sets, design = inputs.gene_sets(7000, 30_000), cp.Design(cube, "~ donor + condition")
    scores = cp.gsva(cube, sets) if name == "variance_explained" else None
    found = measuring.measure(lambda: CALLS[name](cube, sets, design, scores))
    return found.seconds, found.megabytes, cube.counts.nbytes / 1e6


if __name__ == "__main__":
    measuring.print_machine([])
    measuring.print_header("Call", "Seconds", "Of gsva's", "MB", "Of the cube's")
    for name in CALLS:
        seconds, megabytes, of_cube = measuring.apart(run, name)
        if name == "gsva":
            of_gsva = seconds
        cells = f"{seconds:.2f}", f"{seconds / of_gsva:.2f}", f"{megabytes:.0f}"
        measuring.print_row([f"`{name}`", *cells, f"{megabytes / of_cube:.2f}"])
