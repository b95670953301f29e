"""False findings and power of compare_responses and marker_pathways, on real cells and hearts.

python benchmarks/cell_type_error_rates.py DATA [--studies 400] [--first-seed 0] [--only WORD]
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import anndata
import numpy as np
import pandas as pd
from null_studies import HEARTS, Sources

import cytepool as cp

MONOCYTES, CD4, B_CELLS, NK = "CD14+ Monocytes", "CD4 T cells", "B cells", "NK cells"
UNEQUAL, EQUAL = ((MONOCYTES, 150), (MONOCYTES, 15)), ((MONOCYTES, 100), (CD4, 100))
FOUR = ((MONOCYTES, 100), (CD4, 100), (B_CELLS, 30), (NK, 15))


@dataclass(frozen=True)
class Row:
    """A study in which one set changes by `changes`, in log2, in each of the cell types."""

    name: str
    types: tuple[tuple[str, int], ...]  # the most cells a sample; for hearts, % of the reads
    changes: tuple[float, ...]
    donors: int = 0  # in each group; by default each of 8 donors is in both
    absent: float = 0.0  # the chance that a sample of group b lacks each type but the first
    shrinks: bool = False  # group b has a fifth of the first type's cells, and genes change unalike
    others: float = 0.0  # the share of the other genes that halve in the first type alone
    markers: bool = False


BY_HEART = tuple(zip(HEARTS, (100, 100, 10), strict=True))
ROWS = [
    *(Row("Monocytes, 150 and 15 cells", UNEQUAL, own) for own in [(1, 1), (0.3, 0.3), (0.2, 0)]),
    *(Row("Monocytes and CD4 T, 100 cells", EQUAL, own) for own in [(1, 1), (0.3, 0.3), (0.2, 0)]),
    Row("The same; monocytes fall to a fifth", EQUAL, (1.5, 1.5), shrinks=True),
    Row("The same; a fifth of all genes halve in monocytes", EQUAL, (0, 0), others=0.2),
    Row("Four types, three often absent in one group", FOUR, (1,) * 4, absent=0.4),
    Row("Four types, three often absent in one group", FOUR, (0.2, 0, 0, 0), absent=0.4),
    Row("Four types, 4 v 4 donors", FOUR, (1,) * 4, donors=4),
    Row("Three types, 3 v 3 hearts", BY_HEART, (1,) * 3, donors=3),
    Row("Three types, 3 v 3 hearts", BY_HEART, (1, 0, 0), donors=3),
    Row("Markers: monocytes, 15 and 150 cells", UNEQUAL[::-1], (0, 0), markers=True),
    Row("Markers: monocytes, 15 and 150 cells", UNEQUAL[::-1], (-0.3, 0), markers=True),
    Row(
        "Markers: 6 and 6 hearts, a tenth of the reads",
        ((HEARTS[2], 10), (HEARTS[2], 100)),
        (0, 0),
        6,
        markers=True,
    ),
    Row(
        "Markers: 3 and 3 hearts, a tenth of the reads",
        ((HEARTS[2], 10), (HEARTS[2], 100)),
        (0, 0),
        3,
        markers=True,
    ),
]
sources = cache(Sources)


def blood(data: Sources, row: Row, random: np.random.Generator) -> tuple[list, list, pd.Index]:
    counts, genes, cells_of = data.cells()
    donors = random.permutation(sorted({donor for _, donor in cells_of}))
    labels, sums = [], []
    for number, donor in enumerate(donors[: 2 * row.donors or None]):
        left = {name: list(random.permutation(cells_of[name, donor])) for name, _ in row.types}
        groups = "ab"[number % 2] if row.donors else "ab"
        for place, (name, most) in enumerate(row.types):
            asked = sum(own for other, own in row.types if other == name) * len(groups)
            size = round(most * min(1, len(cells_of[name, donor]) / asked) - 0.49)
            for group in groups:
                n = size // 5 if row.shrinks and group == "b" and not place else size
                cells, left[name] = left[name][:n], left[name][n:]
                if not (place and group == "b" and random.random() < row.absent):
                    labels.append((donor + group, donor, group, place, len(cells)))
                    sums.append(counts[cells].sum(axis=0))
    return labels, sums, genes


def hearts(data: Sources, row: Row, random: np.random.Generator) -> tuple[list, list, pd.Index]:
    types = [data.subjects(name) for name, _ in row.types]
    genes = types[0].columns.intersection(types[-1].columns).intersection(types[1].columns)
    order, labels, sums = random.permutation(min(map(len, types))), [], []
    for number, heart in enumerate(order[: 2 * row.donors]):
        # For markers, two hearts pass for two cell types of one sample.
        sample = str(number // 2 if row.markers else number)
        for place in [number % 2] if row.markers else range(len(types)):
            labels.append((sample, sample, "a" if row.markers else "ab"[number % 2], place, 100))
            counts = types[place].iloc[heart][genes].to_numpy()
            sums.append(random.binomial(counts, row.types[place][1] / 100))
    return labels, sums, genes


def study(folder: Path, row: Row, seed: int) -> dict[str, float]:
    random, data, source = np.random.default_rng(seed), sources(folder), row.types[0][0]
    labels, sums, genes = (hearts if source in HEARTS else blood)(data, row, random)
    obs = pd.DataFrame(labels, columns=["sample", "donor", "group", "type", "n"]).rename(index=str)
    sets = data.gene_sets("Hallmark" if source in HEARTS else "Reactome", source)
    planted = random.choice(sets.names[sets.sizes.between(10, 200 if source in HEARTS else 60)])
    members = genes.isin(sets[planted])
    by_gene = members * (random.uniform(0, 2, len(genes)) if row.shrinks else 1)
    falls = np.array(row.changes)[obs["type"], None] * by_gene
    falls[obs["type"] == 0] += ~members & (random.random(len(genes)) < row.others)
    # A marker is planted by thinning the other types.
    falls = falls.max(axis=0) - falls.min(axis=0) - np.abs(falls) if row.markers else falls
    thinned = (row.markers | (obs["group"] == "b")).to_numpy()[:, None]
    counts = random.binomial(np.array(sums), np.where(thinned, 0.5**falls, 1))
    pooled = anndata.AnnData(counts, obs, pd.DataFrame(index=genes))
    cube = cp.Cube.from_anndata(
        pooled, sample="sample", cell_type="type", condition="group", n_cells="n"
    )
    if row.markers:
        table = cp.marker_pathways(cube, sets).table()
    else:
        design = cp.Design(cube, "~ group" if row.donors else "~ donor + group")
        table = cp.compare_responses(cube, sets, design).table()
    own = table[table["gene_set"] == planted]
    if len(set(row.changes)) > 1:
        return {"power": (own.loc[own["cell_type"] == "0", "p_value"] < 0.05).mean()}
    figures = {"planted": (own["p_value"] < 0.05).mean()} if not row.markers else {}
    if not row.others:
        figures["tests"] = (table["p_value"] < 0.05).mean()
        figures["studies"] = (table["adjusted_p_value"] <= 0.05).any()
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Run the rows whose name holds this.")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    heads = {"planted": "The set", "tests": "All sets", "studies": "False discovery"}
    heads["power"] = "Power"
    measuring.print_header("Study", "log2 changes", *heads.values())
    with ProcessPoolExecutor() as pool:
        for row in (own for own in ROWS if options.only in own.name):
            found = pool.map(partial(study, options.data, row), seeds, chunksize=10)
            percent = 100 * pd.DataFrame(found, dtype=float).mean()
            figures = [f"{percent[name]:.1f}" if name in percent else "" for name in heads]
            measuring.print_row([row.name, ", ".join(f"{abs(c):g}" for c in row.changes), *figures])
