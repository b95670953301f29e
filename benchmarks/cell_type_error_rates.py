"""False findings and power of compare_responses and marker_pathways, on real cells and hearts.

python benchmarks/cell_type_error_rates.py DATA [--studies 400] [--first-seed 0] [--only WORD]
"""

import argparse
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import measuring  # It limits the libraries to one thread, so it comes first.

# isort: split
import anndata
import numpy as np
import pandas as pd
from judging import OncePerStudy, in_either_direction, percent, verdicts_of
from null_studies import HEARTS, Sources, sources_in

import cytepool as cp
from cytepool.simulation.cohorts import Study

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


def draw(folder: Path, row: Row, seed: int) -> Study:
    random, data, source = np.random.default_rng(seed), sources_in(folder), row.types[0][0]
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
    design = (
        None if row.markers else cp.Design(cube, "~ group" if row.donors else "~ donor + group")
    )
    return Study(cube, sets, design, {"gene_set": {planted: -1}})


def analyse(cube: cp.Cube, sets: cp.GeneSets, design: cp.Design | None) -> pd.DataFrame:
    if design is None:
        return in_either_direction(cp.marker_pathways(cube, sets))
    return in_either_direction(cp.compare_responses(cube, sets, design))


def measure(folder: Path, row: Row, seeds: range) -> dict[str, float]:
    table_of, types_differ = OncePerStudy(analyse), len(set(row.changes)) > 1

    def adjusted(cube, sets, design, seed) -> pd.DataFrame:
        return table_of(cube, sets, design)

    def raw(cube, sets, design, seed) -> pd.DataFrame:
        """Its power is the share of the planted set's tests with a raw p-value of 0.05 or less."""
        table = table_of(cube, sets, design)
        table = table[table["cell_type"] == "0"] if types_differ else table
        return table.assign(adjusted_p_value=table["p_value"])

    verdicts = verdicts_of({"adjusted": adjusted, "raw": raw}, partial(draw, folder, row), seeds)
    of_set, of_all = percent([], verdicts["raw"])["power"], percent(verdicts["adjusted"], [])
    if types_differ:
        return {"Power": of_set}
    figures = {} if row.markers else {"The set": of_set}
    if not row.others:
        figures |= {"All sets": of_all["size"], "False discovery": of_all["false_studies"]}
    return figures


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--studies", type=int, default=400)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="Run the rows whose name holds this.")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.studies)
    heads = ["The set", "All sets", "False discovery", "Power"]
    measuring.print_header("Study", "log2 changes", *heads)
    for row in (own for own in ROWS if options.only in own.name):
        rates = measure(options.data, row, seeds)
        figures = [f"{rates[name]:.1f}" if name in rates else "" for name in heads]
        measuring.print_row([row.name, ", ".join(f"{abs(c):g}" for c in row.changes), *figures])
