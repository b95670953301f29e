"""Which route finds the pathway that every reviewer knows must change, in real studies?

    python benchmarks/known_answers.py DATA [--routes NAME ...] [--out FILE]

DATA is the folder of public data. Each entry is the known set's adjusted p-value under the
defaults. docs/guide/choosing.md describes the studies.
"""

import argparse
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Known:
    name: str
    data: cp.Cube | pd.DataFrame
    gene_sets: cp.GeneSets
    design: cp.Design
    answer: str
    sizes: tuple[int, int | None] = (5, None)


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
    pairs = cp.Design(kang, "~ donor + condition")
    yield Known("Monocytes, 8 pairs: Hallmark interferon alpha", kang, hallmark, pairs, INTERFERON)
    signalling = "Interferon alpha/beta signaling"
    yield Known("The same: Reactome interferon alpha/beta", kang, reactome, pairs, signalling)
    deepest = sums.sum(axis=1).groupby(kang.samples["donor"], observed=True).min().nlargest(3)
    kang = kang.sel(donor=list(deepest.index))
    pairs = cp.Design(kang, "~ donor + condition")
    yield Known("The 3 deepest pairs: Hallmark interferon alpha", kang, hallmark, pairs, INTERFERON)

    airway = bulk("bulk/airway_rawcounts.csv.gz", "bulk/airway_metadata.csv", "dex")
    sets, design = (
        hallmark | {"known": GLUCOCORTICOID_TARGETS},
        cp.Design(airway, "~ celltype + dex"),
    )
    yield Known(
        "Airway, 4 pairs: glucocorticoid targets",
        airway.rename_genes(symbols),
        sets,
        design,
        "known",
    )

    p53 = np.log2(cp.read_expression(folder / "gsea/P53_collapsed_symbols.gct.gz"))
    design = cp.Design(cp.read_samples(folder / "gsea/P53.cls", names=p53.index), "~ condition")
    sets = cp.read_gene_sets(folder / "gsea/c2.symbols.gmt")
    yield Known("Cell lines, 33 v 17: p53 pathway", p53, sets, design, "p53Pathway", (15, 500))

    lines = bulk("cohorts/pickrell.tsv.gz", "cohorts/pickrell_samples.tsv", "gender")
    lines = lines.sel(gene=lines.genes[lines.counts.mean(["sample", "cell_type"]) >= 10])
    sets = hallmark | cp.read_gene_sets(folder / "cohorts/sex.gmt").filter("msY")
    for size in (3, 10):
        some = lines.sel(sample=lines.samples.groupby("gender", observed=True).head(size).index)
        name = f"{size} men v {size} women: Y genes"
        yield Known(name, some, sets, cp.Design(some, "~ gender"), "msY")

    counts = cp.read_expression(folder / "bulk/GSE60450_Lactation-GenewiseCounts.txt.gz")
    sheet = cp.read_samples(folder / "bulk/SampleInfo_Corrected.txt")
    sheet = sheet.rename(index=lambda name: name.replace(".", "-"))
    mammary = cp.Cube.from_counts(counts, sheet, condition="Status")
    mammary = mammary.sel(CellType="basal", Status=["pregnant", "lactate"])
    sets, design = (
        cp.read_gene_sets(folder / "gene_sets/mouse.reactome.gmt"),
        cp.Design(mammary, "~ Status"),
    )
    cycle = "5990979_Cell_Cycle,_Mitotic"
    yield Known("Mammary cells, 2 v 2: mitotic cell cycle", mammary, sets, design, cycle, (15, 500))

    prostate = bulk("bulk/prostate_counts.csv.gz", "bulk/prostate_samples.csv", "prepost")
    prostate, design = prostate.rename_genes(symbols), cp.Design(prostate, "~ replicate + prepost")
    name = "Prostate, 6 pairs: androgen response"
    yield Known(name, prostate, hallmark, design, "HALLMARK_ANDROGEN_RESPONSE")

    sheet = cp.read_samples(folder / "time_course/influenza_samples.csv")
    sheet = sheet[sheet["Hours.Numeric"] == 69]
    blood = cp.read_expression(folder / "time_course/influenza.csv.gz").loc[sheet.index]
    name = "Influenza at 69 hours, 9 v 8: interferon alpha"
    yield Known(name, blood, hallmark, cp.Design(sheet, "~ Condition"), INTERFERON)

    groups = folder / "proteomics/ubilength_proteinGroups.txt.gz"
    genes = cp.read_gene_map(groups, source="Protein.IDs", target="Gene.names")
    proteins = cp.rename_genes(np.log2(cp.read_expression(groups)), genes)
    sheet = cp.read_samples(folder / "proteomics/ubilength_samples.txt")
    sheet = sheet[sheet["condition"].isin(["Ubi6", "Ctrl"])]
    name, answer = (
        "UbiLength, 3 v 3: regulation of TNFR1 signalling",
        "Regulation of TNFR1 signaling",
    )
    yield Known(
        name,
        proteins.rename(index=lambda name: name.rpartition(".")[2]).loc[sheet.index],
        reactome,
        cp.Design(sheet, "~ condition"),
        answer,
    )


def adjusted_p_value(known: Known, route: str) -> str:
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
    p_value = result.table().set_index("gene_set")["adjusted_p_value"].get(known.answer)
    if p_value is None:
        return "not tested"
    return f"**{p_value:.1g}**" if p_value <= 0.05 else f"{p_value:.2f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument(
        "--routes", nargs="+", default=[*SCORERS, *TESTS], choices=[*SCORERS, *TESTS]
    )
    parser.add_argument("--out", type=Path, help="a CSV file")
    given = parser.parse_args()
    warnings.simplefilter("ignore")  # Some public files have dates among their genes.
    rows = {
        known.name: {route: adjusted_p_value(known, route) for route in given.routes}
        for known in studies(given.data)
    }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("Study: known set")
    print(table.to_string())
    if given.out:
        table.to_csv(given.out)
