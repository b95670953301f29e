"""Notices rows that are many pieces of a few subjects, whatever their values look like."""

import re

import numpy as np
import pandas as pd

from cytepool._common.errors import Argument, ArgumentError
from cytepool.data.dropped import DropLog
from cytepool.data.kinds import ENOUGH_CELLS
from cytepool.design.design import Design
from cytepool.inference.safeguards.base import Safeguard

names_subjects = re.compile(
    r"(sample|donor|patient|subject|individual|ind|participant|mouse|animal)"
    r"([ ._]?id)?|orig\.ident",
    re.IGNORECASE,
).fullmatch
FEWEST_SUBJECTS = 4


class FalseReplicates(Safeguard):
    """Refuses a contrast between subjects of many rows each, if the design ignores the subjects."""

    def check_study(self, design: Design, samples: pd.Index) -> None:
        if len(samples) < FEWEST_SUBJECTS * ENOUGH_CELLS or design.block is not None:
            return
        table = design.samples
        model = design.model(samples[samples.isin(table.index)])
        for name in filter(names_subjects, table.columns.difference(design.columns)):
            subjects = table[name].iloc[model.rows].to_numpy()
            n_subjects = pd.Series(subjects).nunique()
            if not FEWEST_SUBJECTS <= n_subjects <= len(subjects) / ENOUGH_CELLS:
                continue
            for contrast in model.testable(design.contrasts, DropLog()):
                weights = pd.Series(model.basis @ model.in_basis(contrast.rows)[0])
                between = weights.groupby(subjects).transform("mean")
                if np.square(between).sum() > np.square(weights).sum() / 2:
                    raise ArgumentError(
                        f"The {len(subjects):,} rows come from only {n_subjects} of {name!r}, and "
                        f"{contrast.name} compares those, so the rows are not replicates. If they "
                        "are cells, sum them with ",
                        Argument("from_anndata", words="Cube.from_anndata"),
                        ", or average their scores with ",
                        Argument("by_sample", words="score_cells(...).by_sample(...)"),
                        ". Otherwise give the design ",
                        Argument("block", name),
                        ".",
                    )
