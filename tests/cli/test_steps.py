"""Each step gives what the library gives, from the file of the step before."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

CELLS = "cells.h5ad --sample-column sample --cell-type-column cell_type"
SETS, FORMULA = "--gene-sets sets.gmt", "--formula '~ donor + condition'"


@pytest.fixture(scope="module")
def small():
    return cp.simulate_study(seed=0, n_donors=4, n_genes=400, n_sets=12)


@pytest.fixture
def files(small, command):
    small.cells.write_h5ad("cells.h5ad")
    small.gene_sets.write_gmt("sets.gmt")
    small.cube.save("cube.nc")


def assert_saved(result, path="result.nc"):
    pd.testing.assert_frame_equal(cp.load(path).table(), result.table())


def test_the_steps_in_a_row_give_what_a_run_gives(files, succeeds):
    succeeds(f"run {CELLS} --condition condition {SETS} {FORMULA} --out out --no-plots --no-report")
    assert "all sample columns" in succeeds(
        f"pseudobulk {CELLS} --condition condition --out a/cube.nc --table sizes.tsv"
    )
    assert "0 flagged, of 24 checks" in succeeds("check a/cube.nc --out checks.csv")
    succeeds(f"score a/cube.nc {SETS} --out scores.nc --table scores.csv")
    succeeds(f"test scores.nc {FORMULA} --out result.nc --table result.csv --dropped dropped.csv")
    assert Path("result.csv").read_bytes() == Path("out/results.csv").read_bytes()
    assert Path("dropped.csv").read_bytes() == Path("out/dropped.csv").read_bytes()
    assert pd.read_csv("sizes.tsv", sep="\t")["counts"].sum() == cp.load("cube.nc").counts.sum()
    assert list(pd.read_csv("scores.csv"))[3:] == ["score", "condition"]


@pytest.mark.parametrize(
    ("options", "by_script"),
    [
        (
            f"voom {FORMULA} --span 0.4 --cell-type Monocytes",
            lambda cube, sets, design: cp.limma_voom(cube, design, span=0.4, cell_type="Monocytes"),
        ),
        (
            f"q2 {FORMULA} {SETS} --permutations 19 --seed 2 --min-count 5",
            lambda *given: cp.gene_set_test(
                *given,
                "q2",
                permutations=19,
                seed=2,
                min_size=5,
                expression_filter=cp.ExpressionFilter(min_count=5),
            ),
        ),
        (
            f"responses {FORMULA} {SETS} --against Monocytes",
            lambda *given: cp.compare_responses(*given, against="Monocytes"),
        ),
        (
            f"markers {SETS} --direction both --block donor",
            lambda cube, sets, _: cp.marker_pathways(cube, sets, direction="both", block="donor"),
        ),
        (f"composition {FORMULA}", lambda cube, _, design: cp.composition_test(cube, design)),
        (
            f"composition {FORMULA} --no-robust --transform asin",
            lambda cube, _, design: cp.composition_test(
                cube, design, robust=False, transform="asin"
            ),
        ),
    ],
)
def test_each_method(files, small, succeeds, options, by_script):
    succeeds(f"test cube.nc --out result.nc --method {options}")
    design = cp.Design(small.cube, "~ donor + condition")
    assert_saved(by_script(small.cube, small.gene_sets, design))


def test_cells_and_their_means(files, small, succeeds, fails):
    cells = cp.score_cells(small.cells, small.gene_sets, min_size=5)
    succeeds(f"score-cells cells.h5ad {SETS} --out cells.nc --table cells.csv")
    np.testing.assert_allclose(pd.read_csv("cells.csv", index_col=0), cells.to_frame())
    assert cp.load("cells.nc")._labels[0].columns.empty
    line = f"score-cells {CELLS} --condition condition {SETS} --out means.nc --overwrite"
    assert "'donor'" in succeeds(line).split("are not saved")[0].splitlines()[-1]
    assert "donor" in fails(f"test means.nc {FORMULA} --out result.nc")
    succeeds(f"{line} --keep-column donor")
    succeeds(f"test means.nc {FORMULA} --out result.nc")
    means = cells.by_sample(sample="sample", cell_type="cell_type", condition="condition")
    assert_saved(cp.limma(means, cp.Design(means, "~ donor + condition")))


def test_saved_means_of_cells_are_tested_at_one_depth(files, small, succeeds):
    cells = small.cells.copy()
    shares = np.where(cells.obs["condition"] == "ctrl", 1, 0.5).repeat(np.diff(cells.X.indptr))
    cells.X.data = np.random.default_rng(0).binomial(cells.X.data.astype(int), shares)
    cells.write_h5ad("cells.h5ad")
    succeeds(f"score-cells {CELLS} --condition condition {SETS} --keep-column donor --out means.nc")
    Path("cells.h5ad").unlink()
    assert "binomial thinning" in " ".join(succeeds(f"test means.nc {FORMULA} --out r.nc").split())
    scores = cp.score_cells(cells, small.gene_sets, min_size=5)
    means = scores.by_sample(sample="sample", cell_type="cell_type", condition="condition")
    assert_saved(cp.limma(means, cp.Design(means, "~ donor + condition")), "r.nc")


def test_a_table_that_makes_no_cube(bulk, succeeds, fails):
    logs = np.log2(bulk.counts + 1)
    logs.T.assign(Length=9).to_csv("logs.csv")
    table, design = "logs.csv --samples sheet.csv", cp.Design(bulk.sheet, "~ group")
    assert "straight to cytepool check" in fails(f"pseudobulk {table} --out cube.nc")
    assert "of 8 checks" in succeeds(f"check {table} --condition group --out checks.csv")
    succeeds(f"score {table} {SETS} --condition group --out scores.nc")
    assert list(cp.load("scores.nc").samples) == ["group"]
    succeeds("test scores.nc --formula '~ group' --out result.nc")
    assert_saved(cp.limma(cp.gsva(logs, bulk.sets, min_size=5), design))
    assert "Length" in set(cp.load("result.nc").dropped["name"])
    succeeds(f"test {table} {SETS} --method fry --formula '~ group' --out fry.nc")
    assert_saved(cp.gene_set_test(logs, bulk.sets, design, "fry", min_size=5), "fry.nc")


def test_a_reference_for_genes_variances(bulk, succeeds, fails):
    succeeds("pseudobulk counts.csv --samples sheet.csv --condition group --out cube.nc")
    cube = cp.load("cube.nc")
    others = cube.log_cpm() + np.random.default_rng(0).normal(size=cube.log_cpm().shape)
    others.T.to_csv("others.csv")
    line = "test cube.nc --formula '~ group' --out result.nc --overwrite --reference others.csv"
    succeeds(f"{line} --method voom")
    assert_saved(cp.limma_voom(cube, cp.Design(cube, "~ group"), reference=others))
    assert "Leave out --reference" in fails(f"{line} --method fry {SETS}")
    assert "the study itself" in fails(f"{line} --method voom --reference cube.nc")


def test_lists(bulk, succeeds, fails):
    succeeds("pseudobulk counts.csv --samples sheet.csv --condition group --out cube.nc")
    succeeds("test cube.nc --method voom --formula '~ group' --out voom.nc --table genes.csv")
    ranking, line = cp.read_ranking("genes.csv"), f"test-list {SETS} --out result.nc --overwrite"
    succeeds(f"{line} genes.csv --exponent 0")
    assert_saved(cp.preranked_gsea(ranking, bulk.sets, min_size=5, exponent=0))
    succeeds(f"{line} genes.csv --method camera --reference cube.nc")
    assert_saved(cp.preranked_camera(ranking, bulk.sets, min_size=5, reference=cp.load("cube.nc")))
    assert "from cytepool pseudobulk" in fails(f"{line} genes.csv --reference counts.csv")
    assert "Leave out --exponent" in fails(f"{line} genes.csv --method camera --exponent 1")
    assert "--table of cytepool test" in fails(f"{line} voom.nc")

    line += " hits.txt --method over_representation"
    for suffix, option in [("", ""), (".3", "--gene-map map.csv")]:
        names = ranking.index + suffix
        pd.DataFrame({"id": names, "symbol": ranking.index}).to_csv("map.csv", index=False)
        Path("hits.txt").write_text("\n".join(names[:12]))
        Path("all.txt").write_text("\n".join(names))
        succeeds(f"{line} --universe all.txt {option}")
        hits = ranking.index[:12]
        assert_saved(cp.over_representation(hits, bulk.sets, universe=ranking.index, min_size=5))
    assert "--universe is missing" in fails(line)

    # Tables of hits and of all genes, and a vector as R's write.csv saves it.
    table = pd.DataFrame({"logFC": ranking / 3, "PValue": 0.5}).rename_axis("gene")
    table[:12].to_csv("hits.txt")
    pd.concat([table, pd.DataFrame({"logFC": 0}, ["untested"])]).to_csv("all.csv")
    pd.DataFrame({"x": ranking.index}, range(1, len(ranking) + 1)).to_csv("vector.csv")
    Path("titled.txt").write_text("\n".join(["x", *ranking.index]))
    for universe in ("all.csv", "vector.csv", "titled.txt"):
        succeeds(f"{line} --universe {universe}")
        assert_saved(cp.over_representation(hits, bulk.sets, universe=ranking.index, min_size=5))


def test_a_rankings_columns_and_rows_are_chosen_as_in_the_library(files, bulk, succeeds, fails):
    genes = bulk.counts.columns
    t = np.random.default_rng(0).normal(size=len(genes))
    one = pd.DataFrame({"gene": genes, "kind": "T", "logFC": t, "t": -t, "p": np.exp(-(t**2))})
    pd.concat([one.assign(site="a"), one.assign(site="b")]).to_csv("sites.csv", index=False)
    line = f"test-list sites.csv {SETS} --out result.nc --method camera --cell-type T"
    assert "--where 'site=a'" in fails(line)
    assert "--effect-column 'logFC'" in fails(f"{line} --where site=a")
    succeeds(f"{line} --where site=a --effect-column logFC --p-value-column p")
    ranking = cp.read_ranking("sites.csv", where={"site": "a"}, effect="logFC")
    assert_saved(cp.preranked_camera(ranking, bulk.sets, min_size=5))


def test_a_sheet_joins_cells_and_may_hold_the_condition(files, small, succeeds, fails):
    donors = pd.Index(["D01", "D02", "D03", "D04", "D09"], name="donor")
    sheet = pd.DataFrame({"arm": list("ababa"), "bmi": [22, 31, None, 27, 24]}, donors)
    sheet.to_csv("sheet.csv")
    line = f"run {CELLS} --samples sheet.csv --condition arm {SETS} --out out --no-plots "
    line += "--no-report --formula '~ bmi + condition'"
    assert "--join-on" in fails(line)
    assert "--missing 'drop'" in fails(f"{line} --join-on donor")
    succeeds(f"{line} --join-on donor --missing drop")
    cube = cp.load("out/cube.nc")
    assert (cube.condition, cube.samples.loc["D02_stim", "bmi"]) == ("arm", 31)
    assert {"D09", "D03_ctrl"} < set(pd.read_csv("out/dropped.csv")["name"])
    line = "test cube.nc --method composition --samples sheet.csv --join-on donor --formula '~ arm'"
    assert "--block 'donor'" in fails(f"{line} --out result.nc")
    succeeds(f"{line} --harmless donor --out result.nc")
    wider = small.cube.with_samples(sheet, on="donor")
    assert_saved(cp.composition_test(wider, cp.Design(wider, "~ arm", harmless="donor")))


def test_a_scorers_file_serves_the_later_steps(files, succeeds, fails):
    Path("my code").mkdir()
    Path("my code/set-means.py").write_text(
        "import cytepool as cp\n"
        "class MeanInAFile(cp.Scorer):\n"
        "    def compute(self, values, sets, learned):\n"
        "        return values @ sets.matrix / sets.sizes\n"
    )
    scorer = "my code/set-means.py:MeanInAFile"
    words = ["score", "cube.nc", *SETS.split(), "--scorer", scorer, "--out", "scores.nc"]
    subprocess.run([sys.executable, "-m", "cytepool", *words], check=True, capture_output=True)
    line = f"test scores.nc {FORMULA} --depth adjust --out result.nc"
    assert "--scorer" in fails(line)
    succeeds(f"{line} --scorer '{scorer}'")
    assert cp.load("result.nc").is_depth_adjusted
    Path("json.py").write_text("")
    assert "another name" in fails(f"{line} --overwrite --scorer json.py:MeanInAFile")


def test_a_step_replaces_a_file_only_if_asked_and_never_an_input(files, succeeds, fails):
    Path("mine.csv").write_text("mine")
    line = f"score cube.nc {SETS} --table mine.csv"
    assert "--overwrite" in fails(f"{line} --out scores.nc")
    assert "another file of this step" in fails(f"{line} --out ./cube.nc --overwrite")
    assert (Path("mine.csv").read_text(), Path("scores.nc").exists()) == ("mine", False)
    succeeds(f"{line} --out scores.nc --overwrite")
    assert "score" in pd.read_csv("mine.csv")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        (f"test cube.nc {FORMULA}", "Make scores with cytepool score"),
        (f"test cube.nc --method markers {SETS} {FORMULA}", "Leave out --formula"),
        (f"test cube.nc --method composition {FORMULA} --min-cells 10", "Leave out --min-cells"),
        (f"test cube.nc --method voom {FORMULA} {SETS}", "Leave out --gene-sets"),
        (f"test cube.nc --method fry {FORMULA} {SETS} --permutations 9", "draws nothing"),
        (f"test cube.nc --method fry {FORMULA} {SETS} --no-robust", "Leave out --no-robust"),
        (f"test cube.nc --method fry {FORMULA}", "--gene-sets is missing"),
        (f"test cube.nc --method responses {FORMULA} {SETS} --min-size 0", "--min-size must be"),
        ("test cube.nc --method voom", "--formula is missing"),
        ("test cube.nc --method vom", "Did you mean 'voom'"),
        (f"score cube.nc {SETS} --condition sex", "Leave out --condition"),
        (f"score cube.nc {SETS} --table scores.doc", "ends in .csv"),
        (f"score cells.h5ad {SETS}", "cytepool pseudobulk"),
        (f"score-cells cells.h5ad {SETS} --condition condition", "without --sample-column"),
        (f"score-cells {CELLS} {SETS} --condition none --min-cells 9999", "--min-cells 9999"),
    ],
)
def test_bad_input(files, fails, line, words):
    assert words in fails(f"{line} --out made.nc")
    assert not Path("made.nc").exists()


def test_reports_show_only_the_columns_that_are_used_or_named(files, small, succeeds, fails):
    names = pd.Series("Ada Private", small.cube.samples.index, name="patient")
    small.cube.with_samples(names).save("cube.nc")
    succeeds(f"score cube.nc {SETS} --out scores.nc")
    succeeds(f"test scores.nc {FORMULA} --depth adjust --out result.nc --cell-type Monocytes")
    assert "patient" not in cp.load("result.nc").adjusted_scores.samples
    line = "report result.nc --scores scores.nc --out report.html --overwrite"
    succeeds(f"{line} --title 'My study' --workbook book.xlsx")
    page = Path("report.html").read_text("utf-8")
    assert ("My study" in page, "Ada Private" in page) == (True, False)
    assert len(pd.read_excel("book.xlsx", "Driver genes"))
    succeeds(f"{line} --keep-column patient")
    assert "Ada Private" in Path("report.html").read_text("utf-8")
    assert "Leave out --values" in fails(f"{line} --values counts")
    assert "holds a cube" in fails("report cube.nc --out other.html")
