"""Keeps genes that were never detected out of the prior."""

from dataclasses import replace

import numpy as np

from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.case import Case


class ConstantGenes(Safeguard):
    """Leaves out the columns of a frame that have one value in all samples.

    Such a gene was mostly never detected. R takes its variance of zero for a measurement, so the
    prior loses its degrees of freedom, and a small study finds next to nothing.
    """

    def prepare(self, case: Case) -> Case:
        if case.scores is not None or case.expression is not None:  # Their genes are filtered.
            return case
        constant, names = np.ptp(case.values.to_numpy(), axis=0) == 0, case.values.columns
        if not constant.any() or constant.all():
            return case
        reason = "constant across the samples"
        case.log.add(str(names.name), names[constant], reason, code="constant")
        return replace(case, values=case.values.loc[:, ~constant])
