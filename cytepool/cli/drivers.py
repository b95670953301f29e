"""The genes behind a run's best findings."""

import pandas as pd

from cytepool.data.cell_types import ExpressionLike, rows_of
from cytepool.design.design import Design
from cytepool.interpretation.drivers import driver_genes
from cytepool.results.result import SIGNIFICANT, Result
from cytepool.scoring.scores import PathwayScores

N_FINDINGS = 10  # for each cell type and contrast


def drivers_of(
    result: Result, scores: PathwayScores, design: Design, matrix: ExpressionLike | None
) -> tuple[pd.DataFrame, list[str]]:
    """One gene of a finding a row, and a note wherever the scores cannot be traced to genes."""
    table = result.table()
    directed = [name for name, contrast in design.contrasts.items() if not contrast.is_joint]
    found = table[(table["adjusted_p_value"] <= SIGNIFICANT) & table["contrast"].isin(directed)]
    labels = [name for name in ("cell_type", "contrast", "gene_set") if name in table]
    parts, notes = [], []
    for name in result.cell_types:
        best = rows_of(found, name).groupby("contrast", observed=True).head(N_FINDINGS)[labels]
        if best.empty:
            continue
        try:
            traced = scores.with_trace(name, matrix)
            for row in best.to_dict("records"):
                genes = driver_genes(traced, design=design, **row)
                parts.append(pd.DataFrame(row | {"rank": genes.index + 1}).join(genes))
        except ValueError as error:
            notes.append(f"drivers.csv is incomplete{f' for {name}' * bool(name)}: {error}")
    nothing = pd.DataFrame(columns=[*labels, "rank", "gene", "share", "gene_effect"])
    return pd.concat(parts or [nothing], ignore_index=True), notes
