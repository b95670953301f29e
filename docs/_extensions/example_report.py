"""Writes the report of the simulated study beside the built manual."""

from pathlib import Path
from typing import Any

import cytepool as cp


def setup(app: Any) -> None:
    app.connect("builder-inited", lambda app: write_example(Path(app.outdir)))


def write_example(folder: Path) -> Path:
    study = cp.simulate_study(seed=0)
    scores = cp.gsva(study.cube, study.gene_sets, min_size=5)
    result = cp.limma(scores, cp.Design(scores, "~ donor + condition"))
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "example-report.html"
    cp.write_report(result, path, scores=scores, title="A simulated study: stim vs ctrl")
    return path
