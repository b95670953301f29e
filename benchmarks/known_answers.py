"""Which route finds the pathway that every reviewer knows must change, in real studies?

    python benchmarks/known_answers.py DATA [--routes NAME ...] [--draws 40] [--out FOLDER]

DATA is the folder of public data. The first table has the known set's adjusted p-value under the
defaults. The second has the percentage of small studies, drawn from the larger ones, in which that
is at most 0.05. docs/guide/choosing.md describes the studies.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

import cytepool as cp

# A model-labelled list.
GLUCOCORTICOID_TARGETS = [
    *("FKBP5", "TSC22D3", "PER1", "DUSP1", "KLF15", "ZBTB16", "SGK1", "ERRFI1"),
    *("MT2A", "NFKBIA", "KLF9", "DDIT4", "GLUL", "ANGPTL4", "CEBPD"),
]
INTERFERON = "HALLMARK_INTERFERON_ALPHA_RESPONSE"
SCORERS = {"GSVA": cp.gsva, "ssGSEA": cp.ssgsea, "z-scores": cp.combined_z_scores}
TESTS = {"camera": "camera", "fry": "fry", "GSEA": "gsea"}
LEVEL, FEW = 0.05, 3


@dataclass(frozen=True)
class Known:
    name: str
    data: cp.Cube | pd.DataFrame
    gene_sets: cp.GeneSets
    answer: str
    samples: pd.DataFrame
    group: str
    pair: str | None = None
    sizes: tuple[int, int | None] = (5, None)

    @property
    def design(self) -> cp.Design:
        return cp.Design(self.samples, "~ " + " + ".join(filter(None, [self.pair, self.group])))

    def of(self, samples: pd.DataFrame, **changes: str) -> "Known":
        is_cube = isinstance(self.data, cp.Cube)
        data = self.data.sel(sample=samples.index) if is_cube else self.data.loc[samples.index]
        return replace(self, data=data, samples=samples, **changes)

    def drawn(self, seed: int) -> "Known":
        """A study of a few of these pairs, or of a few subjects of each group."""
        shuffled = self.samples.sample(frac=1, random_state=seed)
        if self.pair is None:
            return self.of(shuffled.groupby(self.group, observed=True).head(FEW).sort_index())
        pairs = shuffled[self.pair]
        chosen = pairs[pairs.duplicated()].head(FEW)
        return self.of(self.samples[self.samples[self.pair].isin(chosen)])


def studies(folder: Path) -> Iterator[Known]:
    hallmark = cp.read_gene_sets(folder / "gene_sets/h.all.v7.0.symbols.gmt")
    reactome = cp.read_gene_sets(folder / "gene_sets/ReactomePathways.gmt")
    symbols = cp.read_gene_map(folder / "identifiers/grch38.csv.gz", source="ensgene")

    def bulk(counts: str, sheet: str, condition: str) -> cp.Cube:
        samples = cp.read_samples(folder / sheet)
        return cp.Cube.from_counts(
            cp.read_expression(folder / counts), samples, condition=condition
        )

    cells = cp.Cube.from_anndata(
        folder / "single_cell/kang.h5ad",
        sample="sample",
        cell_type="cell_type",
        condition="condition",
    )
    sums = cells.counts.sel(cell_type="CD14+ Monocytes").to_pandas()
    kang = cp.Cube.from_counts(sums, cells.samples[["donor", "condition"]], condition="condition")
    name = "Monocytes, 8 pairs: Hallmark interferon alpha"
    yield (monocytes := Known(name, kang, hallmark, INTERFERON, kang.samples, "condition", "donor"))
    name, answer = "The same: Reactome interferon alpha/beta", "Interferon alpha/beta signaling"
    yield replace(monocytes, name=name, gene_sets=reactome, answer=answer)
    deepest = sums.sum(axis=1).groupby(kang.samples["donor"], observed=True).min().nlargest(3)
    name = "The 3 deepest pairs: Hallmark interferon alpha"
    yield monocytes.of(kang.samples[kang.samples["donor"].isin(deepest.index)], name=name)

    airway = bulk("bulk/airway_rawcounts.csv.gz", "bulk/airway_metadata.csv", "dex")
    airway, sets = airway.rename_genes(symbols), hallmark | {"known": GLUCOCORTICOID_TARGETS}
    name = "Airway, 4 pairs: glucocorticoid targets"
    yield Known(name, airway, sets, "known", airway.samples, "dex", "celltype")

    p53 = np.log2(cp.read_expression(folder / "gsea/P53_collapsed_symbols.gct.gz"))
    sheet = cp.read_samples(folder / "gsea/P53.cls", names=p53.index)
    name, sets = (
        "Cell lines, 33 v 17: p53 pathway",
        cp.read_gene_sets(folder / "gsea/c2.symbols.gmt"),
    )
    yield Known(name, p53, sets, "p53Pathway", sheet, "condition", sizes=(15, 500))

    lines = bulk("cohorts/pickrell.tsv.gz", "cohorts/pickrell_samples.tsv", "gender")
    lines = lines.sel(gene=lines.genes[lines.counts.mean(["sample", "cell_type"]) >= 10])
    sets = hallmark | cp.read_gene_sets(folder / "cohorts/sex.gmt").filter("msY")
    sexes = Known("", lines, sets, "msY", lines.samples, "gender")
    for size in (3, 10):
        first = lines.samples.groupby("gender", observed=True).head(size)
        yield sexes.of(first, name=f"{size} men v {size} women: Y genes")

    counts = cp.read_expression(folder / "bulk/GSE60450_Lactation-GenewiseCounts.txt.gz")
    sheet = cp.read_samples(folder / "bulk/SampleInfo_Corrected.txt")
    sheet = sheet.rename(index=lambda name: name.replace(".", "-"))
    mammary = cp.Cube.from_counts(counts, sheet, condition="Status")
    mammary = mammary.sel(CellType="basal", Status=["pregnant", "lactate"])
    sets = cp.read_gene_sets(folder / "gene_sets/mouse.reactome.gmt")
    name, answer = "Mammary cells, 2 v 2: mitotic cell cycle", "5990979_Cell_Cycle,_Mitotic"
    yield Known(name, mammary, sets, answer, mammary.samples, "Status", sizes=(15, 500))

    prostate = bulk("bulk/prostate_counts.csv.gz", "bulk/prostate_samples.csv", "prepost")
    prostate = prostate.rename_genes(symbols)
    name, answer = "Prostate, 6 pairs: androgen response", "HALLMARK_ANDROGEN_RESPONSE"
    yield Known(name, prostate, hallmark, answer, prostate.samples, "prepost", "replicate")

    sheet = cp.read_samples(folder / "time_course/influenza_samples.csv")
    sheet = sheet[sheet["Hours.Numeric"] == 69]
    blood = cp.read_expression(folder / "time_course/influenza.csv.gz").loc[sheet.index]
    name = "Influenza at 69 hours, 9 v 8: interferon alpha"
    yield Known(name, blood, hallmark, INTERFERON, sheet, "Condition")

    groups = folder / "proteomics/ubilength_proteinGroups.txt.gz"
    genes = cp.read_gene_map(groups, source="Protein.IDs", target="Gene.names")
    proteins = cp.rename_genes(np.log2(cp.read_expression(groups)), genes)
    sheet = cp.read_samples(folder / "proteomics/ubilength_samples.txt")
    sheet = sheet[sheet["condition"].isin(["Ubi6", "Ctrl"])]
    proteins = proteins.rename(index=lambda name: name.rpartition(".")[2]).loc[sheet.index]
    name = "UbiLength, 3 v 3: regulation of TNFR1 signalling"
    yield Known(name, proteins, reactome, "Regulation of TNFR1 signaling", sheet, "condition")


def adjusted_p_value(known: Known, route: str) -> float | str:
    sizes = dict(zip(["min_size", "max_size"], known.sizes, strict=True))
    try:
        if route in SCORERS:
            result = cp.limma(SCORERS[route](known.data, known.gene_sets, **sizes), known.design)
        else:
            result = cp.gene_set_test(
                known.data, known.gene_sets, known.design, TESTS[route], **sizes
            )
    except ValueError:
        return "refused"
    return result.table().set_index("gene_set")["adjusted_p_value"].get(known.answer, "not tested")


def is_found(p_value: float | str) -> bool:
    return not isinstance(p_value, str) and p_value <= LEVEL


def written(p_value: float | str) -> str:
    if isinstance(p_value, str):
        return p_value
    return f"**{p_value:.1g}**" if is_found(p_value) else f"{p_value:.2f}"


def tables(folder: Path, routes: list[str], draws: int) -> dict[str, pd.DataFrame]:
    whole, small = {}, {}
    for known in studies(folder):
        whole[known.name] = [written(adjusted_p_value(known, route)) for route in routes]
        if draws and known.samples.groupby(known.group, observed=True).size().min() >= 2 * FEW:
            drawn = [known.drawn(seed) for seed in range(draws)]
            found = [[is_found(adjusted_p_value(one, route)) for route in routes] for one in drawn]
            small[known.name] = np.round(100 * np.mean(found, axis=0)).astype(int)
    return {
        name: pd.DataFrame.from_dict(rows, "index", columns=routes).rename_axis("Study: known set")
        for name, rows in {"known-answers": whole, "known-answers-small": small}.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--routes", nargs="+", default=[*SCORERS, *TESTS], choices=[*SCORERS, *TESTS]
    )
    parser.add_argument("--draws", type=int, default=40, help="small studies from each large one")
    parser.add_argument("--out", type=Path, help="a folder for the two CSV files")
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # Some public files have dates among their genes.
    for name, table in tables(given.data, given.routes, given.draws).items():
        print(table.to_string(), end="\n\n")
        if given.out:
            table.to_csv(given.out / f"{name}.csv")
