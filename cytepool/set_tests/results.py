"""The result of a gene-set test, which says what was tested."""

from dataclasses import dataclass

import pandas as pd

from cytepool.linear_models.claims import StatisticalModel
from cytepool.linear_models.depth import describe_depth
from cytepool.linear_models.results import SIGNIFICANT, Result


@dataclass(frozen=True, eq=False, repr=False)
class GeneSetTestResult(Result):
    """Tests of gene sets, and what their p-values mean.

    `table` has the columns `cell_type` (for cubes), `contrast`, `gene_set`, `n_genes`, `statistic`,
    `direction`, `p_value` and `adjusted_p_value`, and then any of the test's own. The direction is
    "up" if the set is higher on the contrast's positive side. Where the statistic has no direction,
    it is the sign of the set's mean t, which describes the set and is not tested.

    Attributes
    ----------
    model : StatisticalModel
        What is sampled, the null hypothesis, and whether the p-value survives correlation.
    details : pandas.DataFrame
        By cell type and contrast: `n_samples`, the `statistic` with all that was chosen from the
        data, whether it is `directional`, and what became of any `blocks`. If the null distribution
        was drawn, also how (`null`),
        the number of `draws`, whether they were `exhaustive`, and the `smallest_p_value`
        that they could give.
    depth : pandas.DataFrame
        By cell type and contrast: the ratios of its two sides' counts (`depth_ratio`) and cells
        (`cell_ratio`), whether either `tracks` it, whether the cell type was `adjusted`, and the
        counts that it was `thinned_to`. It has no rows for a matrix.
    ranking : pandas.DataFrame
        By cell type, contrast and gene: the `score` that GSEA ranked, or for other tests the t.
    """

    model: StatisticalModel
    details: pd.DataFrame
    depth: pd.DataFrame
    ranking: pd.DataFrame
    _walk_weight: float

    def _notes(self) -> list[str]:
        lines = [f"  {line}" for line in self.model._summary()]
        places: dict[str, list[str]] = {}
        for row in self.details.to_dict("records"):
            facts = [row["blocks"]] if row.get("blocks") else []
            if "draws" in row:
                facts.append(f"{'all ' * row['exhaustive']}{row['draws']:,} {row['null']}")
            if "smallest_p_value" in row:
                facts.append(f"smallest possible p = {row['smallest_p_value']:.2g}")
                if row["smallest_p_value"] > SIGNIFICANT:
                    cure = "fry and camera suit few samples" if row["exhaustive"] else "draw more"
                    facts.append(f"so no set can be significant ({cure})")
            place = [row["cell_type"]] if "cell_type" in row else []
            place += [row["contrast"]] if len(self.contrasts) > 1 else []
            places.setdefault(", ".join(facts), []).append(", ".join(place))
        for words, own in places.items():
            if words:
                lines.append(f"  {'; '.join(own)}: {words}" if len(places) > 1 else f"  {words}")
        if not self.details["directional"].all():
            lines.append("  the direction describes a set, and is not tested")
        if "fdr" in self._table:
            found = (self._table["fdr"] <= SIGNIFICANT).sum()
            lines.append(f"  {found:,} at GSEA's own fdr <= {SIGNIFICANT}")
        lines += describe_depth(self.depth)
        if self.depth["adjusted"].any():
            lines.append("  thinning is a random draw: trust the sets that several seeds find")
        return lines
