"""False findings and power of every route with its bare defaults, beside as_in_r=True.

    python benchmarks/error_rates.py DATA [--rows TEXT ...] [--studies 400] [--planted 100]
        [--out docs/guide/error-rates] [--tuning]

DATA is the folder of public data that null_studies.py reads. docs/guide/error-rates.md explains the
rows and columns. The reasons for refusals go to stderr: read them, since a fault may be among them.
"""

import argparse
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from judging import FIGURES, OncePerStudy, every_test, percent, verdicts_of
from null_studies import (
    ARRAYS,
    BLOOD,
    COHORTS,
    FIRST_TUNING_SEED,
    HEARTS,
    INFLUENZA,
    Layout,
    draw_study,
)

import cytepool as cp
from cytepool.simulation.verdicts import Verdict, rates_by_set

LEVEL = 0.05
MOST_TESTS, WORST_SET = 6.0, 10.0
# Seeds that have informed a choice of method are not used to measure it.
FIRST_SEED = 10_000
FIRST_SEEDS = {"scores": 0, "2 v 2 proteins": 20_000, "4 v 4 proteins": 20_000}
SCORERS = {
    "GSVA": cp.GSVA(),
    "ssGSEA": cp.SSGSEA(),
    "z-scores": cp.CombinedZScores(),
    "PLAGE": cp.PLAGE(),
    "singscore": cp.Singscore(),
    "ULM": cp.ULM(),
    "MLM": cp.MLM(),
}
ROBUST = "GSVA, robust=True"
PERMUTATIONS = 999  # all there are for 6 against 6
NOTHING_FOUND = Verdict(size=0, smallest=1, planted=pd.Series([1.0]))


@dataclass(frozen=True)
class Rows:
    """The rows that share their studies: one for each route."""

    section: str
    name: str
    layout: Layout
    routes: tuple[str, ...]
    most_studies: float = 7.5


MAIN = ("GSVA", "ssGSEA", "z-scores")
ANALYTIC = ("camera", "fry", "globaltest")
WHOLE, MONOCYTES, COMMON_BLOOD = ARRAYS + HEARTS, BLOOD[:1], BLOOD[:2]
PAIRED, BY_DONOR = "~ pair + group", "~ donor + group"
reactome = partial(Layout, sets="Reactome")
genes = partial(Layout, sets=None, effect=2.0)
donors = partial(reactome, sources=BLOOD, block="donor", effect=0.4)
shallow = partial(reactome, sources=MONOCYTES, cells=(15, 300), effect=0.7)
MIXED = "6 of 15 v 6 of 300 mixed cells"
DEPTHS = {
    "4 donors of 15 cells v 4 of 300": shallow((4, 4), sources=COMMON_BLOOD),
    "8 donors, each 15 v 300 cells": shallow(
        (0, 0), sources=COMMON_BLOOD, in_both=8, formula=BY_DONOR
    ),
    "6 v 6 hearts, a tenth of the reads": Layout((6, 6), HEARTS[:1], reads=0.1),
    MIXED: shallow((6, 6), mixed=True, effect=0.4),
    "3 of 15 v 9 of 300 mixed cells": shallow((3, 9), mixed=True, effect=0.4),
}
flu = partial(Layout, (4, 4), INFLUENZA)
course = partial(flu, formula="~ group * hours", contrast="group:hours", block="donor", effect=0.4)
curve = partial(course, formula="~ group * ns(hours, df=3)", contrast="group:ns(hours, df=3)")
# The same counts, by a route that leaves the cube behind.
OUTSIDE_THE_CUBE = ("GSVA's frame", "fry on log_cpm", "GSVA of rounded log2(count + 0.5)")
ROWS = [
    Rows("scores", "2 pairs", Layout((2, 2), formula=PAIRED, effect=2), MAIN),
    Rows("scores", "2 v 2", Layout((2, 2)), MAIN),
    Rows("scores", "3 pairs", Layout((3, 3), formula=PAIRED), MAIN),
    Rows("scores", "3 v 3", Layout((3, 3)), (*SCORERS, ROBUST)),
    Rows("scores", "3 v 3, microarrays alone", Layout((3, 3), ARRAYS), MAIN[:2]),
    Rows("scores", "6 v 6", Layout((6, 6), WHOLE, effect=0.5), MAIN),
    Rows("scores", "2 v 2, Reactome", reactome((2, 2), effect=2), MAIN),
    Rows("scores", "3 v 3, Reactome", reactome((3, 3)), (*MAIN, ROBUST)),
    Rows("scores", "6 v 6, Reactome", reactome((6, 6), WHOLE, effect=0.7), ("GSVA",)),
    Rows("scores", "3 v 3, tight modules", Layout((3, 3), ARRAYS, modules=True), MAIN[:2]),
    Rows(
        "scores",
        "5 v 5, tight modules",
        Layout((5, 5), ARRAYS, modules=True, effect=0.5),
        ("GSVA",),
    ),
    Rows("scores", "3 v 3, a fifth missing", Layout((3, 3), missing=0.2), MAIN[:2]),
    Rows(
        "scores",
        "8 pairs, all cell types",
        reactome((0, 0), MONOCYTES, formula=BY_DONOR, in_both=8, all_cell_types=True, effect=0.4),
        ("GSVA",),
    ),
    Rows("designs", "4 v 4 and a covariate", Layout((4, 4), formula="~ age + group"), MAIN[:2]),
    Rows("designs", "2 of 3 groups of 3", Layout((3, 3, 3), WHOLE), MAIN[:2]),
    Rows("designs", "F-test, 3 groups of 2", Layout((2, 2, 2), contrast="group"), MAIN[:2]),
    Rows("designs", "F-test, 3 groups of 4", Layout((4, 4, 4), WHOLE, contrast="group"), ("GSVA",)),
    Rows(
        "designs",
        "slope, 2 + 2 + 2",
        Layout((2, 2, 2), formula="~ dose", contrast="dose", planted_in="c"),
        ("GSVA",),
    ),
    Rows("designs", "3 v 9", Layout((3, 9), WHOLE), MAIN[:2]),
    Rows("designs", "3 v 9, SD doubled in the 3", Layout((3, 9), ARRAYS, spread=2), MAIN, 10),
    Rows("designs", "3 ischemic v 9 hearts", Layout((3, 9), HEARTS, ischemic=True), MAIN, 10),
    Rows(
        "designs",
        "3 v 9 and a covariate, SD doubled",
        Layout((3, 9), ARRAYS, formula="~ age + group", spread=2),
        ("GSVA",),
        10,
    ),
    Rows(
        "designs",
        "F-test, 3 + 6 + 6, SD doubled in the 3",
        Layout((3, 6, 6), ARRAYS, contrast="group", spread=2),
        ("GSVA",),
        10,
    ),
    Rows("designs", "4 v 4 donors, 3 samples each", donors((4, 4), repeats=(3, 3)), MAIN[:2]),
    Rows("designs", "4 v 4 donors, 1 to 4 samples", donors((4, 4), repeats=(1, 4)), MAIN[:2]),
    Rows(
        "designs", "3 v 3 donors and 2 in both", donors((3, 3), repeats=(1, 2), in_both=2), MAIN[:2]
    ),
    Rows(
        "designs", "8 donors in both, as blocks", donors((0, 0), in_both=8, effect=0.3), ("GSVA",)
    ),
    Rows("genes", "2 v 2 proteins", genes((2, 2), ("proteins",), effect=8), ("limma",)),
    Rows("genes", "4 v 4 proteins", genes((4, 4), ("proteins",), effect=4), ("limma",)),
    Rows("genes", "3 v 3 cell lines", genes((3, 3), ARRAYS[:1], effect=8), ("limma",)),
    Rows("genes", "2 v 2 donors", genes((2, 2), BLOOD), ("voom",)),
    Rows("genes", "4 v 4 donors", genes((4, 4), BLOOD, effect=1), ("voom",)),
    Rows("genes", "3 v 3 hearts", genes((3, 3), HEARTS, effect=3), ("voom",)),
    Rows("genes", "3 v 9 hearts", genes((3, 9), HEARTS, effect=3), ("voom",)),
    Rows(
        "genes",
        "4 v 4 donors, 3 samples each",
        donors((4, 4), sets=None, repeats=(3, 3), effect=2),
        ("voom",),
    ),
    Rows("set tests", "2 v 2", Layout((2, 2)), ANALYTIC),
    Rows("set tests", "3 v 3", Layout((3, 3)), (*ANALYTIC, "gsea")),
    Rows("set tests", "6 v 6", Layout((6, 6), WHOLE, effect=0.5), (*ANALYTIC, "q2", "gsea")),
    Rows("set tests", "3 v 3, Reactome", reactome((3, 3)), ANALYTIC[:2]),
    Rows("set tests", "3 v 3, tight modules", Layout((3, 3), ARRAYS, modules=True), ("camera",)),
    Rows("set tests", "3 pairs", Layout((3, 3), formula=PAIRED), ANALYTIC),
    Rows("set tests", "4 pairs", Layout((4, 4), formula=PAIRED), ("gsea",)),
    Rows("set tests", "4 v 4 and a covariate", Layout((4, 4), formula="~ age + group"), ANALYTIC),
    Rows("set tests", "2 of 3 groups of 3", Layout((3, 3, 3), WHOLE), ANALYTIC),
    Rows(
        "set tests",
        "3 v 9, SD doubled in the 3",
        Layout((3, 9), ARRAYS, spread=2),
        (*ANALYTIC, "q2"),
        10,
    ),
    Rows("set tests", "3 ischemic v 9 hearts", Layout((3, 9), HEARTS, ischemic=True), ANALYTIC, 10),
    *(Rows("depth", name, layout, MAIN[:2]) for name, layout in DEPTHS.items()),
    *(
        Rows("depth", name, replace(layout, sets=None, effect=2), ("voom",))
        for name, layout in DEPTHS.items()
    ),
    *(
        Rows("depth", name, replace(layout, sets="Hallmark"), ANALYTIC)
        for name, layout in DEPTHS.items()
    ),
    Rows("depth", MIXED, replace(DEPTHS[MIXED], sets="Hallmark"), ("q2", "gsea")),
    Rows("routes", "4 v 4 donors x 3 visits, no block", flu(visits=3), ("GSVA", "fry")),
    Rows("routes", "4 v 4 cages x 15 visits, no block", flu(subject="cage"), ("GSVA", "fry")),
    Rows(
        "routes", "4 v 4 cages x 3 visits, no block", flu(visits=3, subject="cage"), ("GSVA", "fry")
    ),
    Rows("routes", "4 v 4 cages x 2 visits, no block", flu(visits=2, subject="cage"), ("GSVA",)),
    Rows("routes", "group x time", course(), ("GSVA", "ssGSEA", *ANALYTIC)),
    Rows("routes", "group x time, genes", course(sets=None, effect=4), ("limma",)),
    Rows(
        "routes",
        "group x time, donors as terms",
        course(formula="~ donor + hours + group:hours", block=None),
        ("GSVA",),
    ),
    Rows("routes", "group x time, weights", course(weighted=True), ("GSVA",)),
    Rows(
        "routes",
        "group x time, a fifth missing",
        course(sets=None, missing=0.2, effect=4),
        ("limma",),
    ),
    Rows("routes", "group x curve", curve(), ("GSVA",)),
    Rows("routes", "group x curve, 10 of 15 visits", curve(visits=10), ("GSVA",)),
    Rows("routes", MIXED, replace(DEPTHS[MIXED], sets="Hallmark"), OUTSIDE_THE_CUBE),
    Rows(
        "routes",
        "5 v 5 lines, a third of the reads",
        Layout((5, 5), COHORTS, reads=1 / 3),
        OUTSIDE_THE_CUBE,
    ),
    Rows(
        "routes",
        "10 v 10 proteins, a fifth undetected",
        genes((10, 10), ("proteins",), undetected=0.2),
        ("limma",),
    ),
    Rows(
        "genes",
        "3 v 3 lymphoblastoid lines",
        genes((3, 3), COHORTS, log_cpm=True, effect=8),
        ("limma",),
    ),
    Rows("genes", "3 v 3 lymphoblastoid counts", genes((3, 3), COHORTS, effect=3), ("voom",)),
    Rows("set by set", "3 v 3 cell lines", Layout((3, 3), ARRAYS[:1]), (*MAIN, *ANALYTIC, "gsea")),
    Rows(
        "set by set",
        "3 v 3 lymphoblastoid lines",
        Layout((3, 3), COHORTS[:1]),
        (*MAIN, *ANALYTIC, "gsea"),
    ),
]


def prepare(
    route: str, spread: float, data: pd.DataFrame | cp.Cube, sets: cp.GeneSets, design: cp.Design
) -> partial:
    """A route's test, with the scoring done that both columns of the table share."""
    is_scored = route in SCORERS or route == ROBUST
    if spread != 1 and not is_scored:
        data = widened(xr.DataArray(data, dims=["sample", "gene"]), design, spread).to_pandas()
    weights = "weight" if "weight" in design.samples else None
    if route in OUTSIDE_THE_CUBE:
        return outside_the_cube(route, data, sets, design)
    if route in ("limma", "voom"):
        return partial(cp.limma if route == "limma" else cp.limma_voom, data, design)
    if is_scored:
        scores = SCORERS.get(route, SCORERS["GSVA"]).score(data, sets, min_size=5, threads=1)
        if spread != 1:
            scores = replace(scores, scores=widened(scores.scores, design, spread))
        options = {"trend": "n_genes", "robust": True} if route == ROBUST else {}
        return partial(cp.limma, scores, design, weights=weights, **options)
    options = {"min_size": 5, "threads": 1, "permutations": PERMUTATIONS}
    return partial(cp.gene_set_test, data, sets, design, route, **options)


def widened(values: xr.DataArray, design: cp.Design, spread: float) -> xr.DataArray:
    """Scores or genes, with the first group's distances from the mean `spread` times as long.

    Widening the genes would also move the mean of a score that ranks them.
    """
    in_a = (design.samples["group"] == "a").rename_axis("sample").to_xarray()
    mean = values.mean("sample")
    return values.where(~in_a, mean + spread * (values - mean))


def outside_the_cube(route: str, cube: cp.Cube, sets: cp.GeneSets, design: cp.Design) -> partial:
    if route == "GSVA's frame":
        return partial(cp.limma, cp.gsva(cube, sets, min_size=5, threads=1).to_frame(), design)
    if route == "fry on log_cpm":
        return partial(cp.gene_set_test, cube.log_cpm(), sets, design, "fry", min_size=5)
    logs = np.log2(cube.counts.isel(cell_type=0).to_pandas() + 0.5).round(2)
    return partial(cp.limma, cp.gsva(logs, sets, min_size=5, threads=1), design)


def analyse(prepared: OncePerStudy, options: dict, data, sets, design, seed) -> pd.DataFrame:
    return every_test(prepared(data, sets, design)(**options))


def measure(folder: Path, rows: Rows, null_seeds: range, planted_seeds: range) -> pd.DataFrame:
    """One row for each route, in percent."""
    analyses = {}
    for route in rows.routes:
        prepared = OncePerStudy(partial(prepare, route, rows.layout.spread))
        analyses["default", route] = partial(analyse, prepared, {})
        analyses["R", route] = partial(analyse, prepared, {"as_in_r": True})
    draw, by_set = partial(draw_study, folder, rows.layout), rows.section == "set by set"
    null = verdicts_of(analyses, partial(draw, False), null_seeds, by_set)
    planted = verdicts_of(analyses, partial(draw, True), planted_seeds)
    rates = pd.DataFrame({name: figures(null[name], planted[name], rows) for name in analyses}).T
    return side_by_side(rates.loc["R"], rates.loc["default"], rows)


def figures(null: list[Verdict], planted: list[Verdict], rows: Rows) -> pd.Series:
    rates = percent(null, planted)
    if rows.section == "routes":  # A refused study finds nothing, whether true or false.
        counted = ([NOTHING_FOUND if v.refusal else v for v in own] for own in (null, planted))
        rates.update(percent(*counted)[list(FIGURES)])
    if rows.section == "set by set":
        rates["worst_set"] = worst_set([each for each in null if not each.refusal])
    return rates


def worst_set(null: list[Verdict]) -> float:
    """The highest share of the studies, tested or not, in which one set has p ≤ LEVEL."""
    sets = pd.Index({name for each in null for name in each.size_by_set.index})
    by_set = rates_by_set(null, [], sets, LEVEL)
    # Shares of 400 often end in 5, where the last bit would decide how they are printed.
    return round(100 * (by_set["size"] * (1 - by_set["untested"])).max(), 9)


def side_by_side(in_r: pd.DataFrame, default: pd.DataFrame, rows: Rows) -> pd.DataFrame:
    table = pd.DataFrame({"Study": rows.name, "Route": default.index}, default.index)
    for figure, title in FIGURES.items():
        text = "{:.0f}" if figure == "power" else "{:.1f}"
        ours = default[figure].map(text.format).where(default[figure].notna(), "refused")
        table[title] = in_r[figure].map(text.format) + " → " + ours
    misses = (default["size"] > MOST_TESTS) | (default["false_studies"] > rows.most_studies)
    table["Target"] = np.where(misses, "missed", "met")
    refused = default["refused"].map("; {:.0f}% refused".format)
    table["Target"] += refused.where(default["refused"] >= 0.5, "")
    table["Target"] = table["Target"].where(default["size"].notna(), "refused")
    if "worst_set" in default:
        worst = [each["worst_set"].map("{:.1f}".format) for each in (in_r, default)]
        table.insert(3, "Worst set", worst[0] + " → " + worst[1])
        table["Target"] = table["Target"].mask(default["worst_set"] > WORST_SET, "missed")
    return table.set_index(["Study", "Route"])


def save(table: pd.DataFrame, section: str, folder: Path) -> None:
    """Puts the rows into the section's file, in place of any earlier ones of the same names."""
    path = folder / f"{section.replace(' ', '-')}.csv"
    earlier = [pd.read_csv(path, index_col=[0, 1])] if path.exists() else []
    both = pd.concat([*earlier, table])
    both = both[~both.index.duplicated(keep="last")]
    names = [
        (rows.name, route) for rows in ROWS if rows.section == section for route in rows.routes
    ]
    both.loc[[name for name in names if name in both.index]].to_csv(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path, help="the folder of public data")
    parser.add_argument("--rows", nargs="+", default=[""], help="text in 'section: name: route'")
    parser.add_argument("--studies", type=int, default=400, help="null studies for each row")
    parser.add_argument("--planted", type=int, default=100, help="studies with planted effects")
    parser.add_argument("--out", type=Path, help="a folder with a CSV file for each section")
    parser.add_argument("--tuning", action="store_true", help="use the seeds kept for tuning")
    arguments = parser.parse_args()
    for rows in ROWS:
        label = f"{rows.section}: {rows.name}: "
        routes = [r for r in rows.routes if any(text in label + r for text in arguments.rows)]
        if not routes:
            continue
        first = FIRST_SEEDS.get(rows.section, FIRST_SEEDS.get(rows.name, FIRST_SEED))
        first = FIRST_TUNING_SEED if arguments.tuning else first
        seeds = [range(first, first + n) for n in (arguments.studies, arguments.planted)]
        table = measure(arguments.data, replace(rows, routes=tuple(routes)), *seeds)
        print(table.to_csv(header=False), end="", flush=True)
        if arguments.out:
            save(table, rows.section, arguments.out)


if __name__ == "__main__":
    main()
