"""Which genes make a pathway change?"""

import numpy as np
import pandas as pd

from cytepool._common.labels import choose_one
from cytepool.data.cell_types import ExpressionLike
from cytepool.design.design import Design, check_design
from cytepool.interpretation.explanation import Explanation, explain
from cytepool.linear_models.fit import contrasts_fit, fit_linear_model
from cytepool.scoring.scores import PathwayScores


def driver_genes(
    scores: PathwayScores,
    gene_set: str,
    design: Design | None = None,
    *,
    contrast: str | None = None,
    sample: str | None = None,
    cell_type: str | None = None,
    data: ExpressionLike | None = None,
) -> pd.DataFrame:
    """A set's genes, ranked by their part in one sample's score or in a contrast's effect.

    For a sample, the genes that push furthest in the direction of its score come first. For a
    contrast, those come first whose share and own change, multiplied, go furthest in the direction
    of the effect. The table describes a score; it tests nothing.

    Parameters
    ----------
    design, contrast
        Rank for this contrast, which may go unnamed if the design has no other.
    sample
        Rank for this sample instead.
    data
        The matrix that was scored. Scores of a cube do not need it.

    Returns
    -------
    pandas.DataFrame
        `gene` and its `share`. For a sample, the shares add up to its score, beside the gene's
        `value` and, for GSVA and ssGSEA, its `position` in the walk and whether it is in the
        `leading_edge`. For a contrast, they add up to the set's least-squares effect, beside the
        gene's own `gene_effect` (a log2 fold change for log-CPM). A scorer without shares is
        ranked by `gene_effect`.

    Examples
    --------
    >>> import cytepool as cp
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets)
    >>> design = Design(scores, "~ donor + condition")
    >>> driver_genes(scores, "Antiviral response", design, cell_type="Monocytes").columns.tolist()
    ['gene', 'share', 'gene_effect']
    """
    if (design is None) == (sample is None) or (sample is not None and contrast is not None):
        raise ValueError("Give either a design, to explain a contrast, or a sample's name.")
    genes = explain(scores, gene_set, cell_type=cell_type, data=data)
    if design is None:
        table, direction = _for_sample(genes, str(sample))
    else:
        table, direction = _for_contrast(genes, design, contrast)
    if (genes.weights != 1).any():
        table["weight"] = genes.weights
    pull = table["share"] if "share" in table else table["gene_effect"] * np.sign(genes.weights)
    if "share" in table and "gene_effect" in table:
        # Ranks and z-scores give a gene that doubles the same share as one that rises 200-fold.
        pull = pull * table["gene_effect"].abs()
    order = (pull if direction < 0 else -pull).sort_values(kind="stable").index
    return table.loc[order].reset_index()


def _for_sample(genes: Explanation, sample: str) -> tuple[pd.DataFrame, float]:
    row = genes.row_of(sample)
    if genes.shares is None:
        raise ValueError(f"{genes.method} does not split a score among genes. Define its `shares`.")
    table = pd.DataFrame({"share": genes.shares.iloc[row], "value": genes.values.iloc[row]})
    if genes.has_walk:
        steps = genes.walk(sample).reset_index().set_index("gene")
        table["position"] = steps["position"].reindex(table.index)
        table["leading_edge"] = steps["leading_edge"].reindex(table.index, fill_value=False)
    return table, genes.scores.iloc[row]


def _for_contrast(
    genes: Explanation, design: Design, contrast: str | None
) -> tuple[pd.DataFrame, float]:
    check_design(design)
    name = choose_one(contrast, pd.Index(list(design.contrasts), dtype=object), "contrast")
    if design.contrasts[name].is_joint:
        raise ValueError(f"{name!r} is an F-test, which has no one effect to share among genes.")
    scored = genes.scores.notna()

    def effects(values: pd.DataFrame) -> pd.Series:
        # Least squares is linear, so the effects of the shares add up to the effect of the score.
        correlation = None if design.block is None else 0.0
        fit = fit_linear_model(values[scored], design, correlation=correlation, values_are="log")
        estimates = contrasts_fit(fit)
        if name not in estimates.effect:
            reasons = estimates.dropped.set_index("name")["reason"]
            raise ValueError(f"The contrast {name!r} is {reasons[name]}.")
        return estimates.effect[name].reindex(values.columns)

    shares = {} if genes.shares is None else {"share": effects(genes.shares)}
    table = pd.DataFrame(shares | {"gene_effect": effects(genes.values)})
    return table, effects(genes.scores.to_frame()).item()
