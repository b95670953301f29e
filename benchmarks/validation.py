"""Regenerates the manual's table of the largest differences from other programs.

    python benchmarks/validation.py SHARED

SHARED holds the public data and R's results on them. decoupler is run here, in a process apart.
"""

import argparse
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import version
from pathlib import Path

import inputs
import numpy as np
import pandas as pd
from measuring import apart

import cytepool as cp
from cytepool.set_tests import Camera

ROOT = Path(__file__).parents[1]
limma, limma_voom = partial(cp.limma, as_in_r=True), partial(cp.limma_voom, span=0.5, as_in_r=True)
GSVA, LIMMA, EDGER = "GSVA 2.0.0", "limma 3.62.1", "edgeR 4.4.1"
FORMULA, B_VS_A = "~ condition + batch + age", "condition[b] - condition[a]"
# The method, the program, the data and the largest difference.
Row = tuple[str, str, str, float]


def read(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", index_col=0, dtype={0: str}, float_precision="round_trip")


def small(name: str) -> pd.DataFrame:
    return read(ROOT / "tests" / "reference" / f"{name}.tsv")


def gap(ours: pd.DataFrame, theirs: pd.DataFrame, *, signs: bool = False) -> float:
    """The largest difference; infinite if only one side has a value. `signs` aligns the rows'."""
    mine, other = ours.loc[theirs.index, theirs.columns].to_numpy(), theirs.to_numpy()
    if signs:
        mine = mine * np.sign((mine * other).sum(axis=1, keepdims=True))
    return np.inf if (np.isnan(mine) != np.isnan(other)).any() else np.nanmax(np.abs(mine - other))


def p_gap(result: cp.Result, theirs: pd.Series) -> float:
    """The largest relative difference in a p-value."""
    ours = result.table().set_index(list(theirs.index.names))["p_value"]
    return float((ours.loc[theirs.index] / theirs - 1).abs().max(skipna=False))


def simulated_scores() -> Iterator[Row]:
    sets = cp.read_gene_sets(ROOT / "tests" / "reference" / "input_sets.gmt")
    files = {
        "GSVA, Gaussian, all options": {
            "gsva_values": cp.GSVA(),
            "gsva_values_kuiper": cp.GSVA(score_type="kuiper"),
            "gsva_values_max_deviation": cp.GSVA(score_type="max_deviation"),
            "gsva_values_exponent_0.5": cp.GSVA(exponent=0.5),
        },
        "GSVA, Poisson": {"gsva_counts": cp.GSVA()},
        "GSVA, no kernel": dict.fromkeys(
            ["gsva_values_none", "gsva_tied_none"], cp.GSVA(kernel="none")
        ),
        "ssGSEA": dict.fromkeys(["ssgsea_values", "ssgsea_tied", "ssgsea_missing"], cp.SSGSEA()),
        "Combined z-scores": dict.fromkeys(
            ["zscore_values", "zscore_tied", "zscore_missing"], cp.CombinedZScores()
        ),
        "PLAGE": {"plage_values": cp.PLAGE()},
    }
    for method, cases in files.items():
        gaps = []
        for name, scorer in cases.items():
            ours = scorer.score(small(f"input_{name.split('_')[1]}").T, sets).scores.to_pandas().T
            theirs = small(name).drop("single") if method == "PLAGE" else small(name)
            gaps.append(gap(ours, theirs, signs=method == "PLAGE"))
        yield method, GSVA, "simulated", max(gaps)


def simulated_models() -> Iterator[Row]:
    samples, values = small("input_samples"), small("input_values").T
    cube = cp.Cube.from_counts(small("input_counts").T, samples, condition="condition")
    yield "Filter, TMM, log-CPM", EDGER, "simulated", gap(cube.log_cpm().T, small("log_cpm"))

    def design(contrast: str = B_VS_A, block: str | None = None) -> cp.Design:
        return cp.Design(samples, FORMULA, contrasts=contrast, block=block)

    missing, weights = small("input_missing").T, small("input_weights").T
    results = {
        ("limma", "limma_values"): limma(values, design()),
        ("limma, trend", "limma_values_trend"): limma(values, design(), trend=True),
        ("limma, trend and robust", "limma_values_trend_robust"): limma(
            values, design(), trend=True, robust=True
        ),
        ("limma, missing values", "limma_missing_trend_robust"): limma(
            missing, design(), trend=True, robust=True
        ),
        ("limma, weights", "limma_weights_c_vs_b"): limma(
            values, design("condition[c] - condition[b]"), weights=weights
        ),
        ("limma, treat", "limma_treat_0.5"): limma(values, design(), min_effect=0.5),
        ("limma, F-test", "limma_f_condition"): limma(values, design("condition")),
        ("limma, blocks", "limma_block_donor"): limma(values, design(block="donor")),
        ("voom", "voom"): limma_voom(cube, design()),
    }
    for (method, name), result in results.items():
        yield method, LIMMA, "simulated", p_gap(result, small(name)["p_value"].rename_axis("gene"))


def real_studies(shared: Path) -> Iterator[Row]:
    data, real = shared / "data", shared / "reference" / "real"
    reactome = cp.read_gene_sets(data / "gene_sets" / "ReactomePathways.gmt")

    def score_gap(scores: pd.DataFrame, name: str) -> float:
        return gap(scores.T, read(real / f"{name}.tsv.gz"), signs="plage" in name)

    def p_values(name: str) -> pd.Series:
        return read(real / f"{name}.tsv.gz")["p_value"].rename_axis("gene")

    p53, _, c2 = inputs.p53(shared)
    for method, name, score in (
        ("GSVA, Gaussian", "p53_gsva", cp.gsva),
        ("ssGSEA", "p53_ssgsea", cp.ssgsea),
        ("Combined z-scores", "p53_zscore", cp.combined_z_scores),
        ("PLAGE", "p53_plage", cp.plage),
    ):
        yield method, GSVA, "p53", score_gap(score(p53, c2, min_size=2).to_frame(), name)

    kang, monocytes = kang_cube(shared), "CD14+ Monocytes"
    scores = cp.gsva(kang, reactome, min_size=5)
    log_cpm = kang.log_cpm(monocytes)
    yield "Filter, TMM, log-CPM", EDGER, "Kang", score_gap(log_cpm, "kang_cd14_log_cpm")
    yield "GSVA, Gaussian", GSVA, "Kang", score_gap(scores.to_frame(monocytes), "kang_cd14_gsva")
    result = limma(scores, cp.Design(kang, "~ donor + condition"), trend="n_genes", robust=True)
    wanted = pd.read_csv(real / "kang_limma.tsv.gz", sep="\t", index_col=["cell_type", "gene_set"])
    yield "limma, trend and robust", LIMMA, "Kang", p_gap(result, wanted["p_value"])

    counts = cp.read_expression(data / "bulk" / "GSE60450_Lactation-GenewiseCounts.txt.gz")
    sheet = cp.read_samples(data / "bulk" / "SampleInfo_Corrected.txt")
    sheet["group"] = sheet["CellType"] + " " + sheet["Status"]
    counts.index = counts.index.str.replace("-", ".")
    mammary = cp.Cube.from_counts(counts, sheet, condition="group")
    mouse = cp.read_gene_sets(data / "gene_sets" / "mouse.reactome.gmt")
    poisson = cp.gsva(mammary, mouse, values="counts", min_size=5).to_frame()
    yield "GSVA, Poisson", GSVA, "mammary", score_gap(poisson, "mammary_gsva_poisson")
    lactation = "group[luminal lactate] - group[luminal pregnant]"
    result = limma_voom(mammary, cp.Design(mammary, "~ group", contrasts=lactation))
    yield "voom", LIMMA, "mammary", p_gap(result, p_values("mammary_voom"))

    proteins = cp.read_expression(data / "proteomics" / "costa_log2.tsv")
    newborns = cp.read_samples(data / "proteomics" / "costa_samples.tsv")
    ssgsea = cp.ssgsea(proteins, reactome, min_size=5).scores.to_pandas()
    yield "ssGSEA", GSVA, "proteomics", score_gap(ssgsea, "costa_ssgsea")
    result = limma(proteins, cp.Design(newborns, "~ Sex + FIR"), trend=True)
    yield "limma, missing values", LIMMA, "proteomics", p_gap(result, p_values("costa_limma_trend"))


def set_tests(shared: Path) -> Iterator[Row]:
    values, samples = small("input_values").T, small("input_samples")
    sets = cp.read_gene_sets(ROOT / "tests" / "reference" / "input_sets.gmt")
    full = cp.Design(samples, FORMULA, contrasts=B_VS_A)
    yield from against_r("simulated", values, sets, full, small("camera_fry"))
    two_groups = cp.Design(samples[:10], "~ condition")
    yield from against_r("simulated", values[:10], sets, two_groups, small("globaltest_gsa_b_vs_a"))
    p53, lines, c2 = inputs.p53(shared)
    design = cp.Design(lines, "~ condition", contrasts="condition[WT] - condition[MUT]")
    in_r = read(shared / "reference" / "real" / "p53_set_tests.tsv.gz")
    yield from against_r("p53", p53, c2, design, in_r)


def against_r(
    name: str, data: pd.DataFrame, sets: Mapping, design: cp.Design, in_r: pd.DataFrame
) -> Iterator[Row]:
    test = partial(cp.gene_set_test, data, sets, design, min_size=5, permutations=1, as_in_r=True)
    in_r = in_r.rename_axis("gene_set")
    if "fry_p" in in_r:
        yield "camera", LIMMA, name, p_gap(test("camera"), in_r["camera_p"])
        estimated = p_gap(test(Camera(None)), in_r["camera_estimated_p"])
        yield "camera, estimated correlation", LIMMA, name, estimated
        yield "fry", LIMMA, name, p_gap(test("fry"), in_r["fry_p"])
    if "globaltest_p" in in_r:
        # R's integral gives this set 0.970, where an accurate one and a simulation give 0.960.
        accurate = in_r["globaltest_p"].drop("mrpPathway", errors="ignore")
        yield "Globaltest", "globaltest 5.60.0", name, p_gap(test("globaltest"), accurate)
        maxmean = test("gsa").table().set_index("gene_set")[["maxmean"]].add_prefix("gsa_")
        yield "GSA's maxmean", "GSA 1.03.2", name, gap(maxmean, in_r[["gsa_maxmean"]])


def activities(shared: Path) -> Iterator[Row]:
    values = kang_cube(shared).log_cpm("CD14+ Monocytes")
    files = {"PROGENy": "progeny_human_top100.tsv.gz", "CollecTRI": "collectri.csv"}
    for method, network in (("ulm", "PROGENy"), ("ulm", "CollecTRI"), ("mlm", "PROGENy")):
        sets = cp.read_gene_sets(shared / "data" / "gene_sets" / files[network])
        ours = getattr(cp, method)(values, sets, min_size=5).to_frame()
        theirs = apart(by_decoupler, method, values, sets.to_frame())
        program = f"decoupler {version('decoupler')}"
        yield method.upper(), program, f"Kang, {network}", gap(ours, theirs)


def by_decoupler(method: str, values: pd.DataFrame, network: pd.DataFrame) -> pd.DataFrame:
    import decoupler

    return getattr(decoupler.mt, method)(values, network, tmin=5)[0]


def kang_cube(shared: Path) -> cp.Cube:
    path = shared / "data" / "single_cell" / "kang.h5ad"
    return cp.Cube.from_anndata(path, sample="sample", cell_type="cell_type", condition="condition")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("shared", type=Path)
    shared = parser.parse_args().shared
    warnings.filterwarnings("ignore", ".*gene names are dates")
    rows = [*simulated_scores(), *simulated_models(), *real_studies(shared)]
    rows += [*set_tests(shared), *activities(shared)]
    table = pd.DataFrame(rows, columns=["Method", "Compared with", "Data", "Largest difference"])
    table = table.sort_values("Method", key=lambda names: names.str.lower(), kind="stable")
    table.to_csv(ROOT / "docs" / "validation.csv", index=False, float_format="%.0e")
    print(table.to_string(index=False, float_format="{:.0e}".format))


if __name__ == "__main__":
    main()
