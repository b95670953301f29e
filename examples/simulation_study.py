"""
The simulation study
====================

Regenerates Tables 2 and 3 and the five figures of Maciejewski (2014), Briefings in Bioinformatics
15:504, with new rows for four scores followed by limma, for camera and for fry.

    python examples/simulation_study.py FOLDER [--workers N] [--share 0.1] [--redraw]
"""

import argparse
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import cytepool as cp
from cytepool import simulation as sim


def gsva_and_robust_limma(data: pd.DataFrame, sets: cp.GeneSets, design: cp.Design) -> cp.Result:
    return cp.limma(cp.gsva(data, sets), design, robust=True)


PUBLISHED = Path(__file__).with_name("published_rates.csv")
PAPER = sim.paper_methods()
NEW = {
    "GSVA + limma": cp.GSVA(),
    "ssGSEA + limma": cp.SSGSEA(),
    "z-scores + limma": cp.CombinedZScores(),
    "PLAGE + limma": cp.PLAGE(),
    "camera": cp.set_tests.Camera(),
    "camera, correlation 0.01": cp.set_tests.Camera(0.01),
    "fry": cp.set_tests.Fry(),
}
ROBUST = {"GSVA + robust limma": gsva_and_robust_limma}
TABLE_2 = [name for name in PAPER if name != "FCS.SC"]
COMPETITIVE = ["Q1", "GSEA", "GSA", "GSA2", "SAFE", "PAGE", "PAR Wilcoxon"]
POWER = ["Globaltest", "FCS.SC", "ES.SC", "GSEA", "SAFE", "GSA"]
WITH_DESIGNS = ["Globaltest", "Q2", "GSEA", "GSA", "fry"]
TABLE_R, FIGURE_R, N_DE = (0, 0.2, 0.4, 0.6, 0.8), (0, 0.4, 0.8), (2, 5, 10, 40)
# Okabe and Ito's colours, which stay apart in the common kinds of colour blindness.
STYLES = {
    **dict.fromkeys(["Globaltest", "Q1"], ("#000000", "o")),
    **dict.fromkeys(["FCS.SC", "PAGE"], ("#e69f00", "s")),
    **dict.fromkeys(["ES.SC", "PAR Wilcoxon"], ("#56b4e9", "^")),
    "GSEA": ("#009e73", "v"),
    "SAFE": ("#0072b2", "D"),
    "GSA": ("#d55e00", "P"),
    "GSA2": ("#cc79a7", "X"),
}


def plan() -> dict[str, tuple[list[str], list[sim.Experiment], int]]:
    """Each part of the study: its methods, its experiments and its replications."""

    def power(effect: float, n_genes: int = 1000) -> list[sim.Experiment]:
        grid = product(N_DE, FIGURE_R)
        return [sim.power_experiment(n, effect, r, n_genes=n_genes) for n, r in grid]

    equal = [sim.competitive_size_experiment(n, r) for n, r in product((6, 12), TABLE_R)]
    unequal = [sim.competitive_power_experiment(n, r) for n, r in product((0, 6, 12, 18), FIGURE_R)]
    designs = [
        experiment(n_genes=200, correlation=0.4, **formula)
        for experiment in (sim.PairedExperiment, sim.ConfoundedExperiment)
        for formula in ({}, {"formula": "~ group"})
    ]
    return {
        "table 2": ([*TABLE_2, *NEW, *ROBUST], [sim.size_experiment(r) for r in TABLE_R], 500),
        "table 3": ([*COMPETITIVE, *NEW], equal, 200),
        "figure 1": (POWER, power(0.5), 200),
        "figure 2": ([*POWER, *NEW], power(1), 200),
        "figure 3": (POWER, power(1.5), 200),
        "figure 4": (["GSEA", "SAFE", "GSA"], power(1, n_genes=100), 200),
        "figure 5": (COMPETITIVE, unequal, 200),
        "designs": (WITH_DESIGNS, designs, 1000),
    }


def simulate(share: float, workers: int | None) -> pd.DataFrame:
    parts = []
    for part, (names, experiments, replications) in plan().items():
        print(f"Simulating {part}", flush=True)
        rates = sim.rejection_rates(
            {name: (PAPER | NEW | ROBUST)[name] for name in names},
            experiments,
            replications=max(round(share * replications), 1),
            threads=workers,
        )
        parts.append(rates.assign(part=part))
    settings = ["part", "experiment", "formula", "n_genes", "n_de", "effect", "correlation"]
    return pd.concat(parts)[[*settings, "method", "replications", "rate", "standard_error"]]


def beside_published(rates: pd.DataFrame) -> pd.DataFrame:
    """The rates of the two tables, with the published ones and whether they agree."""
    published = pd.read_csv(PUBLISHED, comment="#").rename(columns={"replications": "n_published"})
    published["part"] = "table " + published["table"].astype(str)
    keys = ["part", "method", "n_de", "correlation"]
    both = rates[rates["part"].str.startswith("table")].merge(published, on=keys, how="left")
    allowed = sim.rate_tolerance(
        *both[["rate", "replications", "published", "n_published"]].T.values
    )
    return both.assign(agrees=(both["rate"] - both["published"]).abs() <= allowed)


def tables(rates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """A cell is "published / reproduced", or our rate alone where none was published."""

    def wide(rows: pd.DataFrame, index: list[str], heading: str) -> pd.DataFrame:
        ours = rows["rate"].map("{:.3f}".format)
        theirs = rows["published"].map("{:.3f} / ".format, na_action="ignore").astype(object)
        headings = [heading.format(**row) for row in rows.to_dict("records")]
        cells = rows.assign(cell=theirs.where(theirs.notna(), "") + ours, heading=headings)
        table = cells.pivot_table("cell", index, "heading", aggfunc="first", sort=False)
        return table.rename_axis(index=["n.DE", "Method"][-len(index) :], columns=None)

    both = pd.concat([beside_published(rates), rates[~rates["part"].str.startswith("table")]])
    part = dict(list(both.groupby("part")))
    power = part["figure 2"].query("correlation == 0.4")
    data = {"PairedExperiment": "Pairs", "ConfoundedExperiment": "Older group"}
    designs = part["designs"].assign(experiment=part["designs"]["experiment"].map(data))
    return {
        "table-2": wide(part["table 2"], ["method"], "r = {correlation:g}"),
        "table-3": wide(part["table 3"], ["n_de", "method"], "r = {correlation:g}"),
        "power": wide(power, ["method"], "n.DE = {n_de}"),
        "designs": wide(designs, ["method"], "{experiment}: {formula}"),
    }


def draw(rates: pd.DataFrame, title: str) -> plt.Figure:
    """Power against correlation, with a panel for each n.DE and bars of one standard error."""
    figure, panels = plt.subplots(1, 4, figsize=(9, 2.7), sharey=True, layout="constrained")
    methods, several_sizes = list(rates["method"].unique()), rates["n_genes"].nunique() > 1
    for ax, (n_de, panel) in zip(panels, rates.groupby("n_de"), strict=True):
        for (method, n_genes), line in panel.groupby(["method", "n_genes"], sort=False):
            place = methods.index(method)
            ax.errorbar(
                line["correlation"] + 0.012 * (place - (len(methods) - 1) / 2),
                line["rate"],
                line["standard_error"],
                label=f"{method}, {n_genes} genes" if several_sizes else method,
                color=STYLES[method][0],
                marker=STYLES[method][1],
                markersize=4,
                linestyle="-" if n_genes == 1000 else ":",
                linewidth=1.2,
            )
        ax.axhline(0.05, color="0.7", linewidth=0.8, zorder=0)
        ax.set(title=f"n.DE = {n_de}", xlabel="Correlation r", xticks=FIGURE_R, ylim=(-0.03, 1.03))
        ax.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Share rejected")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.suptitle(title)
    return figure


def figures(rates: pd.DataFrame) -> dict[str, plt.Figure]:
    part = dict(list(rates[~rates["method"].isin(list(NEW))].groupby("part")))
    large = part["figure 2"][part["figure 2"]["method"].isin(part["figure 4"]["method"])]
    return {
        "figure-1": draw(part["figure 1"], "Power for an effect of 0.5"),
        "figure-2": draw(part["figure 2"], "Power for an effect of 1"),
        "figure-3": draw(part["figure 3"], "Power for an effect of 1.5"),
        "figure-4": draw(pd.concat([large, part["figure 4"]]), "Power by the number of genes"),
        "figure-5": draw(part["figure 5"], "Rejections when 30% of the other genes differ"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description="Regenerates the study of Maciejewski (2014).")
    parser.add_argument("folder", type=Path, nargs="?", default=Path("simulation-study"))
    parser.add_argument("--workers", type=int, help="processes; by default one for each core")
    parser.add_argument("--share", type=float, default=1, help="of the full replications")
    parser.add_argument("--redraw", action="store_true", help="use the folder's rates.csv")
    arguments = parser.parse_args()
    if not arguments.share > 0 or (arguments.workers is not None and arguments.workers < 1):
        parser.error("--share and --workers must be above 0")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    path = arguments.folder / "rates.csv"
    if not arguments.redraw:
        simulate(arguments.share, arguments.workers).round(4).to_csv(path, index=False)

    rates = pd.read_csv(path)
    for name, table in tables(rates).items():
        table.to_csv(arguments.folder / f"{name}.csv")
        print(f"\n{name}\n{table.to_string()}")
    for name, figure in figures(rates).items():
        figure.savefig(arguments.folder / f"{name}.png", dpi=100)
    compared = beside_published(rates).query("reproducible == 'yes'")
    print(f"\n{compared['agrees'].sum()} of {len(compared)} reproducible published rates agree.")
    print(f"The tables and figures are in {arguments.folder}.")


if __name__ == "__main__":
    main()
