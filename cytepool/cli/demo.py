"""A run on a simulated study, whose files it writes beside the results."""

import io
import shlex
from pathlib import Path
from typing import Any

from cytepool.cli.analysis import analyse
from cytepool.cli.folder import results_folder
from cytepool.cli.inputs import Inputs
from cytepool.cli.options.by_command import DemoOptions, RunOptions
from cytepool.cli.record import checksum
from cytepool.simulation.study import simulate_study

CELLS, SETS = "input/cells.h5ad", "input/gene_sets.gmt"


def run_demo(options: DemoOptions) -> str:
    out = options.out
    run = RunOptions.of(
        {
            "data": [out / CELLS],
            "sample_column": ["sample"],
            "cell_type_column": "cell_type",
            "condition": ["condition"],
            "gene_sets": [out / SETS],
            "formula": "~ donor + condition",
            "contrast": ["condition[stim] - condition[ctrl]"],
            "out": out / "again",
        }
    )
    with results_folder(out, overwrite=options.overwrite) as draft:
        study = simulate_study(seed=options.seed)
        (draft / "input").mkdir()
        _write_cells(study.cells, draft / CELLS)
        study.gene_sets.write_gmt(draft / SETS)
        checksums = {str(out / name): checksum(draft / name) for name in (CELLS, SETS)}
        given = Inputs(study.cube, study.cube.samples), study.gene_sets
        summary = analyse(run, draft, checksums, [repr(study)], given)
    return (
        f"{summary}\n\nThe results are in {out}; open report.html first. This command makes them "
        f"from the files:\n{shlex.join(run.as_arguments())}"
    )


def _write_cells(cells: Any, path: Path) -> None:
    import h5py
    from anndata.io import write_elem

    # Built in memory, since HDF5 can crash Python after a write that the disk refused.
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        write_elem(file, "/", cells, dataset_kwargs={"compression": "gzip"})
    path.write_bytes(image.getvalue())
