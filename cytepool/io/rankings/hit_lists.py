"""Recognizes a table from which the genes that did not change were removed."""

import pandas as pd

from cytepool._common.errors import Argument
from cytepool.io.rankings.columns import Columns


def refuse_hits(columns: Columns, ranking: pd.Series) -> None:
    p_values = columns.p_values
    p, effect = (found[0] if len(found) == 1 else None for found in (p_values, columns.effects))
    sign = _only_small(p) or _one_way(effect) or _gap(ranking if effect is None else effect)
    if not sign:
        return
    raise columns.table.file.error(
        [
            f"This seems to hold only selected genes: {sign}. A test of a ranking compares each "
            "set with all genes that were measured, so it would be wrong. Export them all (in "
            "Seurat, with logfc.threshold = 0, only.pos = FALSE and, for FindAllMarkers, "
            "return.thresh = Inf; in limma and edgeR, with n = Inf), or give these genes to "
            "over_representation. To read the file as it is, pass ",
            Argument("allow_filtered", True),
            ".",
        ]
    )


def _only_small(p: pd.Series | None) -> str | None:
    # The p-values of genes that do not change spread evenly up to 1.
    if p is not None and p.min() >= 0 and p.max() <= (0.1 if p.count() < 200 else 0.5):
        return f"no {p.name!r} is above {p.max():.2g}"
    return None


def _one_way(effect: pd.Series | None) -> str | None:
    if effect is not None and effect.count() >= 30 and (effect.min() >= 0 or effect.max() <= 0):
        sign = "negative" if effect.min() >= 0 else "positive"
        return f"no {effect.name!r} is {sign} (if they have only lost their signs, put those back)"
    return None


def _gap(values: pd.Series) -> str | None:
    # Of n values around 0, the nearest lies about 1/n of their median size from it. Chance gives
    # 50 times that in under one table of a billion.
    sizes = values.abs().dropna()
    if len(sizes) >= 10_000:  # too many for a list of hits, as in fgsea's own example
        return None
    if values.min() < 0 < values.max() and len(sizes) * float(sizes.min()) / 50 > sizes.median():
        return f"no {values.name!r} lies between {-sizes.min():.2g} and {sizes.min():.2g}"
    return None
