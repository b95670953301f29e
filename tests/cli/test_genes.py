"""Gene sets by name, gene maps and driver genes, in the command."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytepool as cp


def written(name):
    return pd.read_csv(f"out/{name}.csv", engine="pyarrow")


def test_mouse_ensembl_ids_against_downloaded_human_sets(bulk, mirror, succeeds, fails):
    ids = {gene: f"ENSMUSG{gene[1:]:0>11}" for gene in bulk.counts}
    bulk.counts.rename(columns=lambda gene: f"{ids[gene]}.3").T.to_csv("counts.csv")
    rows = (f"{ids[gene]}\t{gene.upper()}\ttitle\n" for gene in list(ids)[:-1])
    chip = "annotations/human/Mouse_Ensembl_Gene_ID_Human_Orthologs_MSigDB.v2026.2.Hs.chip"
    mirror.files[chip] = "Probe Set ID\tGene Symbol\tGene Title\n" + "".join(rows)
    gmt = Path("sets.gmt").read_text().upper()
    mirror.files["release/2026.2.Hs/h.all.v2026.2.Hs.symbols.gmt"] = gmt
    line = bulk.line.replace("sets.gmt", "hallmark")
    mend = "--species mouse --sets-species human --gene-map 'ensembl'"
    assert mend in fails(line)
    assert "From MSigDB hallmark, version 2026.2.Hs (CC BY 4.0)" in succeeds(f"{line} {mend}")
    record = json.loads(Path("out/settings.json").read_text())
    assert [origin["version"] for origin in record["origins"]] == ["2026.2.Hs"] * 2
    assert written("results")["gene_set"][0] == written("drivers")["gene_set"][0] == "SET0"
    assert written("dropped")["name"].tolist() == ["ENSMUSG00000000199.3"]
    succeeds(record["command"].removeprefix("cytepool ") + " --overwrite")
    assert len(mirror.asked) == 2


def test_a_repeated_run_downloads_the_release_of_its_record(bulk, mirror, succeeds, monkeypatch):
    older = "release/2025.1.Hs/h.all.v2025.1.Hs.symbols.gmt"
    mirror.files[older] = Path("sets.gmt").read_text()
    with monkeypatch.context() as earlier:
        earlier.setattr("cytepool.cli.genes.VERSION", "2025.1")
        succeeds(bulk.line.replace("sets.gmt", "hallmark"))
    assert "--msigdb-version 2025.1" in json.loads(Path("out/settings.json").read_text())["command"]
    assert "version 2025.1.Hs" in succeeds("run --settings out/settings.json --out again")


def test_mistakes_name_the_option(bulk, mirror, fails):
    assert "Did you mean 'hallmark'" in fails(bulk.line.replace("sets.gmt", "halmark"))
    assert "404" in fails(bulk.line.replace("sets.gmt", "reactome"))
    assert "--gene-map 'ensemble' is not one of" in fails(f"{bulk.line} --gene-map ensemble")
    assert "no file 'map.csv'" in fails(f"{bulk.line} --gene-map map.csv")
    assert "no --gene-map" in fails(f"{bulk.line} --gene-map-source id")
    Path("map.csv").write_text("id,symbol\ng1,A\ng2,B\n")
    assert "--unmapped 'keep'" in fails(f"{bulk.line} --gene-map map.csv")


def test_logarithms_with_numbers_after_a_bar(bulk, succeeds):
    logs = np.log2(bulk.counts + 1.5)
    logs.rename(columns="{}|7".format).assign(**{"g0|8": 0.5, "?|9": 1.5}).T.to_csv("counts.csv")
    succeeds(bulk.line)
    assert written("dropped").query("code == 'spare_row'")["name"].tolist() == ["g0|8"]
    succeeds(f"{bulk.line} --gene-map plain --overwrite")
    assert written("dropped")["name"].tolist()[:3] == ["?|9", "g0|7", "g0|8"]
    scores, design = cp.gsva(logs, bulk.sets, min_size=5), cp.Design(bulk.sheet, "~ group")
    expected = cp.driver_genes(scores, "set0", design, data=logs)
    drivers = written("drivers").query("gene_set == 'set0'").reset_index()
    pd.testing.assert_frame_equal(drivers[expected.columns], expected, check_dtype=False)


def test_cells_are_renamed(study, succeeds):
    study.cells.write_h5ad("cells.h5ad")
    names = {gene: f"new-{gene}" for gene in study.cube.genes}
    pd.Series(names, name="symbol").rename_axis("id").to_csv("map.csv")
    study.gene_sets.rename_genes(names).write_gmt("sets.gmt")
    succeeds(
        "run cells.h5ad --sample-column sample --cell-type-column cell_type --condition condition "
        "--gene-sets sets.gmt --gene-map map.csv --formula '~ donor + condition' --out out "
        "--no-plots"
    )
    found = written("results").query("adjusted_p_value <= 0.05").groupby("cell_type").head(10)
    pairs = (
        rows[["cell_type", "gene_set"]].value_counts().index for rows in (found, written("drivers"))
    )
    assert set(next(pairs)) == set(next(pairs)) != set()
    assert written("drivers")["gene"].str.startswith("new-").all()


@pytest.fixture
def data(shared, tmp_path):
    (tmp_path / "data").symlink_to(shared / "data")


HALLMARK = "data/gene_sets/h.all.v7.0.symbols.gmt"


def test_airway(data, succeeds, fails):
    counts, sheet = "data/bulk/airway_rawcounts.csv.gz", "data/bulk/airway_metadata.csv"
    table, formula = "data/identifiers/grch38.csv.gz", "~ celltype + dex"
    line = (
        f"run {counts} --samples {sheet} --condition dex --gene-sets {HALLMARK} "
        f"--formula '{formula}' --out out --no-plots"
    )
    assert "--gene-map 'ensembl'" in fails(line)
    assert "--gene-map-source" in fails(f"{line} --gene-map {table}")
    succeeds(f"{line} --gene-map {table} --gene-map-source ensgene")

    cube = cp.Cube.from_counts(cp.read_expression(counts), cp.read_samples(sheet), condition="dex")
    cube = cube.rename_genes(cp.read_gene_map(table, source="ensgene"))
    scores, design = (
        cp.gsva(cube, cp.read_gene_sets(HALLMARK), min_size=5),
        cp.Design(cube, formula),
    )
    result = cp.limma(scores, design)
    assert written("results").to_dict("list") == result.table().to_dict("list")
    assert written("dropped")["name"].tolist() == result.dropped["name"].tolist()
    # Dexamethasone is what cell culture uses to start adipogenesis.
    row = result.table().set_index("gene_set").loc["HALLMARK_ADIPOGENESIS"]
    assert row["effect"] > 0
    assert row["adjusted_p_value"] < 0.05
    drivers = cp.driver_genes(scores, row.name, design)["gene"].tolist()
    assert written("drivers").query("gene_set == @row.name")["gene"].tolist() == drivers
    assert "SPARCL1" in drivers[:5]


def test_mammary_against_human_sets(data, mammary, succeeds):
    # No real table of orthologues is among the data. This one pairs the symbols that differ only in
    # case, which serves a test but not an analysis.
    mouse, human = (pd.read_csv(f"data/identifiers/{name}38.csv.gz") for name in ("grcm", "grch"))
    pairs = mouse.assign(human=mouse["symbol"].str.upper()).dropna().astype({"entrez": int})
    pairs[pairs["human"].isin(human["symbol"])].to_csv("orthologues.csv", index=False)
    formula = "~ CellType * Status"
    contrast = "CellType[basal]:Status[lactate] - CellType[basal]:Status[virgin]"
    succeeds(
        "run data/bulk/GSE60450_Lactation-GenewiseCounts.txt.gz --rename .=- --condition Status "
        f"--samples data/bulk/SampleInfo_Corrected.txt --gene-sets {HALLMARK} --out out --no-plots "
        f"--formula '{formula}' --contrast '{contrast}' "
        "--gene-map orthologues.csv --gene-map-source entrez --gene-map-target human"
    )
    cube = mammary.rename_genes(
        cp.read_gene_map("orthologues.csv", source="entrez", target="human")
    )
    design = cp.Design(cube, formula, contrasts=contrast)
    result = cp.limma(cp.gsva(cube, cp.read_gene_sets(HALLMARK), min_size=5), design)
    for table in (written("results"), result.table()):
        # Basal cells stop dividing in lactation.
        row = table.set_index("gene_set").loc["HALLMARK_E2F_TARGETS"]
        assert row["effect"] < 0
        assert row["adjusted_p_value"] < 0.05
