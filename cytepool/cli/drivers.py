"""The genes behind a run's best findings."""

import pandas as pd

from cytepool.cli.syntax import in_options
from cytepool.cli.wording import OPTIONS
from cytepool.data.cell_types import ExpressionLike
from cytepool.design.design import Design
from cytepool.interpretation.findings import drivers_of_findings, no_drivers
from cytepool.results.result import Result
from cytepool.scoring.scores import PathwayScores

N_FINDINGS = 10  # for each cell type and contrast


def drivers_of(
    result: Result, scores: PathwayScores, design: Design | None, matrix: ExpressionLike | None
) -> tuple[pd.DataFrame, list[str]]:
    """One gene of a finding a row, or a note if the scores cannot be traced to genes."""
    try:
        return drivers_of_findings(
            result, scores, design=design, data=matrix, max_findings=N_FINDINGS, top=None
        ), []
    except ValueError as error:
        return no_drivers(result), [f"The driver genes are missing: {in_options(error, OPTIONS)}"]
