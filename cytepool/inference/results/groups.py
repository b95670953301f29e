"""The two groups of samples that a contrast compares: their sizes and their plain means."""

from typing import Any

import numpy as np

from cytepool._common.arrays import Flags, Floats
from cytepool.design.contrasts import Contrast
from cytepool.design.sample_design import SampleDesign

GROUP_COLUMNS = ["n_plus", "n_minus", "mean_plus", "mean_minus"]


def group_columns(
    model: SampleDesign, contrast: Contrast, values: Floats, observed: Flags | None = None
) -> dict[str, Any]:
    """`GROUP_COLUMNS` for each column of the samples x features `values`; NaN without two groups.

    `observed` says which values count, as samples x features or samples x 1. All must be finite.
    """
    sides = _two_groups(model, contrast)
    if sides is None:
        return dict.fromkeys(GROUP_COLUMNS, np.full(values.shape[1], np.nan))
    if observed is None or observed.all():
        sizes, sums = sides.sum(axis=1, keepdims=True), sides @ values
    else:
        sizes, sums = sides @ observed, sides @ (values * observed)
    means = sums / np.where(sizes > 0, sizes, np.nan)
    sizes = np.broadcast_to(sizes, means.shape).astype(np.int64)
    return dict(zip(GROUP_COLUMNS, [*sizes, *means], strict=True))


def _two_groups(model: SampleDesign, contrast: Contrast) -> Floats | None:
    """2 x samples, with a one for each member, if the contrast is one mean minus another."""
    if contrast.is_joint:
        return None
    variables = model.structure.variables
    names = {name for cell in contrast.cells for name, _ in cell}
    of_levels = names and all(variables[name].is_factor for name in names)
    # A model matrix of the user's own marks its groups by columns of zeros and ones.
    if not of_levels and not np.isin(model.matrix[:, contrast.rows[0] != 0], (0, 1)).all():
        return None
    sides = np.array(model.sides(contrast), dtype=float)
    # The sides of a difference of differences weigh two each, and a mean has one side only.
    totals = sides @ model.basis @ model.in_basis(contrast.rows)[0]
    return sides if np.allclose(totals, [1, -1]) else None
