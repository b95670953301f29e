"""What the command writes goes where it was checked, and says what ran and no more."""

from pathlib import Path

import pandas as pd

import cytepool as cp

TABLE = "counts.csv --samples sheet.csv --condition group"


def test_a_path_in_the_home_folder_is_checked(bulk, fails, monkeypatch, tmp_path):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    before = Path("counts.csv").read_bytes()
    assert "another file of this step" in fails(f"check {TABLE} --out=~/counts.csv --overwrite")
    Path("mine.csv").write_text("precious")
    assert "exists" in fails(f"pseudobulk {TABLE} --out c.nc --table=~/mine.csv")
    assert Path("counts.csv").read_bytes() == before


def test_only_dropped_csv_names_outsiders(bulk, succeeds):
    Path("sheet.csv").write_text(f"# s-3 is Jane Roe\n{bulk.sheet.to_csv()}MRN-998,a,9\n")
    succeeds(bulk.line.replace("--no-report", ""))
    sheets = pd.read_excel("out/results.xlsx", sheet_name=None)
    saved = [cp.load(f"out/{name}.nc").dropped for name in ("cube", "scores", "result")]
    shared = "".join(table.to_csv() for table in [*sheets.values(), *saved])
    for secret in ("Jane Roe", "MRN-998"):
        assert secret in Path("out/dropped.csv").read_text()
        assert secret not in shared
    assert dict(sheets["Settings"].to_numpy())["scorer"] == "GSVA"


def test_a_repeated_run_may_keep_idle_options(bulk, succeeds, fails):
    Path("own_module.py").write_text("from cytepool import SSGSEA\n")
    assert "Leave out --species" in fails(f"{bulk.line} --species mouse")
    line = bulk.line.replace("--no-report", "--title T --values linear --zeros missing")
    succeeds(f"{line} --scorer own_module:SSGSEA")
    assert "missing values. The values were transformed to log2(x + 1)" in Path(
        "out/report.html"
    ).read_text("utf-8")
    printed = succeeds("run --settings out/settings.json --no-report --trust-code --out again")
    assert "no checksum of 'own_module:SSGSEA'" in printed
    assert "--msigdb-version" not in Path("again/settings.json").read_text()


def test_check_takes_values_as_they_are(bulk, succeeds):
    succeeds(f"check {TABLE} --values as-is --out checks.csv")


def test_a_report_refuses_another_sheet_than_was_tested(bulk, succeeds, fails):
    bulk.sheet.assign(group=list("baaaabbb")).to_csv("v2.csv")
    succeeds(f"score {TABLE} --gene-sets sets.gmt --out s.nc")
    succeeds("test s.nc --samples v2.csv --formula '~ group' --out r.nc")
    assert "with --samples" in fails("report r.nc --scores s.nc --samples sheet.csv --out r.html")


def test_a_list_test_is_named_after_what_was_chosen(bulk, succeeds):
    succeeds(
        f"test {TABLE} --method voom --formula '~ group' --contrast up=group "
        "--out v.nc --table v.csv"
    )
    succeeds("test-list v.csv --cell-type bulk --contrast up --gene-sets sets.gmt --out l.nc")
    assert next(iter(cp.load("l.nc").titles.values())).startswith("up in bulk, ranked by")


def test_check_quotes_no_other_column(study, succeeds):
    names = ("Private " + study.cube.samples["donor"].astype(str)).rename("who")
    names["D01_ctrl"], names["D02_ctrl"] = names["D02_ctrl"], names["D01_ctrl"]
    (cube := study.cube.with_samples(names)).save("cube.nc")
    printed = succeeds("check cube.nc --out checks.csv")
    assert "the label may be swapped" in printed
    assert "Private" not in printed + Path("checks.csv").read_text()
    written = pd.read_csv("checks.csv", keep_default_na=False)
    assert written["reason"].tolist() == cp.sample_qc(cube)["reason"].tolist()


def test_advice_in_words_takes_no_value(study, fails):
    study.cube.save("cube.nc")
    pd.DataFrame({"donor": study.cube.samples["donor"].unique(), "sex": "x"}).to_csv("donors.csv")
    error = fails("check cube.nc --samples donors.csv --join-on donor --out checks.csv")
    assert error.endswith("a sheet with a row for each sample, whose values then count.\n")
