"""A null study finds nothing, or is refused, by whichever route it reaches a test."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.cli import main

REFUSED = "refused"


def n_found(call):
    try:
        return int((call().table()["adjusted_p_value"] <= 0.05).sum())
    except ValueError as refusal:
        if "depth='ignore'" not in str(refusal):
            raise
        return REFUSED


def shallow_group(seed=0, share=1 / 3):
    """6 v 6 counts; group b has a share of the reads. A set's genes are alike in abundance."""
    rng = np.random.default_rng(seed)
    names = pd.Index([f"s{i}" for i in range(12)], name="sample")
    sheet = pd.DataFrame({"group": list("aaaaaabbbbbb")}, names)
    genes, mean = [f"G{i}" for i in range(3000)], np.sort(np.exp(rng.normal(1.5, 3, 3000)))
    depth = np.where(sheet["group"] == "b", share, 1)[:, None]
    counts = pd.DataFrame(
        rng.poisson(rng.gamma(20, 1 / 20, (12, 3000)) * mean * depth), names, genes
    )
    members = (rng.choice(1500, 40, replace=False) + rng.integers(1500) for _ in range(100))
    sets = cp.GeneSets({f"set{i}": [genes[j] for j in at] for i, at in enumerate(members)})
    return counts, sheet, sets


def command(table, sheet, sets, folder, *options):
    table.T.to_csv(folder / "table.csv")
    sheet.to_csv(folder / "sheet.csv")
    sets.write_gmt(folder / "sets.gmt")
    words = ["run", folder / "table.csv", "--samples", folder / "sheet.csv", "--formula", "~ group"]
    words += ["--gene-sets", folder / "sets.gmt", "--no-plots", "--no-report", *options]
    out = folder / f"out{len(list(folder.iterdir()))}"
    if main([*map(str, words), "--out", str(out)]):
        return REFUSED
    return cp.load(out / "result.nc")


@pytest.mark.parametrize("seed", range(3))
def test_the_object_its_frame_and_the_command(seed, tmp_path):
    counts, sheet, sets = shallow_group(seed)
    cube, design = (
        cp.Cube.from_counts(counts, sheet, condition="group"),
        cp.Design(sheet, "~ group"),
    )
    scores = cp.gsva(cube, sets, min_size=5)
    result = cp.limma(scores, design)
    unfiltered = cp.gsva(np.log2(counts + 1), sets)
    assert n_found(lambda: cp.limma(unfiltered, design, depth="ignore")) > 10
    assert n_found(lambda: result) <= 2
    by_command = command(counts, sheet, sets, tmp_path, "--condition", "group")
    pd.testing.assert_frame_equal(by_command.table(), result.table())
    voom = cp.LimmaVoom().voom(cube, design)
    handed_out = [
        scores.to_frame(),
        scores.scores.sel(cell_type="bulk"),
        result.adjusted_scores,
        cube.log_cpm(),
        voom.log_cpm,
        cp.gsva(cube.log_cpm(), sets),
        cp.gsva(cube.log_cpm(), sets).to_frame(),
        cp.GSVA().fit(cube, sets).score(cube).to_frame(),
    ]
    assert {n_found(lambda values=values: cp.limma(values, design)) for values in handed_out} == {
        REFUSED
    }
    assert n_found(lambda: cp.gene_set_test(cube.log_cpm(), sets, design, "fry")) == REFUSED
    assert command(np.log2(counts + 1), sheet, sets, tmp_path) == REFUSED
    assert command(counts, sheet, sets, tmp_path, "--values", "linear") == REFUSED


def test_a_frame_names_no_sample_beyond_its_rows():
    counts, sheet, sets = shallow_group()
    counts, sheet = (table.rename(index="Jane Roe {}".format) for table in (counts, sheet))
    cube = cp.Cube.from_counts(counts, sheet, condition="group")
    for frame in (cube.log_cpm(), cp.gsva(cube, sets).to_frame()):
        assert frame.attrs
        assert "Roe" not in str(frame.attrs)


def test_at_equal_depth_every_route_is_open(tmp_path):
    counts, sheet, sets = shallow_group(share=1)
    cube, design = (
        cp.Cube.from_counts(counts, sheet, condition="group"),
        cp.Design(sheet, "~ group"),
    )
    for values in (
        cp.gsva(cube, sets).to_frame(),
        cp.gsva(cube.log_cpm(), sets),
        cp.gsva(np.log2(counts + 1), sets),
    ):
        assert n_found(lambda values=values: cp.limma(values, design)) <= 2
    assert n_found(lambda: command(np.log2(counts + 1), sheet, sets, tmp_path)) <= 2


@pytest.mark.parametrize("logarithm", [np.log2, np.log, np.log10])
@pytest.mark.parametrize(("added", "decimals"), [(1, 4), (1, 2), (0.5, 12), (0.25, 3), (2, 2)])
@pytest.mark.parametrize("values_are", [None, "log"])
def test_logarithms_of_raw_counts(logarithm, added, decimals, values_are):
    counts, sheet, _ = shallow_group()
    logs, design = logarithm(counts + added).round(decimals), cp.Design(sheet, "~ group")
    assert n_found(lambda: cp.limma(logs, design, values_are=values_are)) == REFUSED


@pytest.mark.parametrize("decimals", [1, 2, 4, 12])
def test_logarithms_of_normalized_counts_are_not_taken_for_those(decimals):
    counts, _, sets = shallow_group()
    per_million = counts.div(counts.sum(axis=1), axis=0) * 1e6
    assert cp.ssgsea(np.log2(per_million + 1).round(decimals), sets).facts.raw_depths is None


def test_the_frame_of_means_of_cells(study):
    obs, rng = study.cells.obs, np.random.default_rng(0)
    cells = study.cells[(obs["condition"] == "ctrl") & (obs["cell_type"] == "T cells")].copy()
    cells.obs["half"] = rng.choice(["a", "b"], cells.n_obs)
    kept = np.where(cells.obs["half"] == "b", 0.5, 1)[:, None]
    cells.X = rng.binomial(cells.X.toarray().astype(int), kept)
    scores = cp.score_cells(cells, study.gene_sets, max_rank=600)
    means = scores.by_sample(sample=["donor", "half"], cell_type=None, condition="half")
    design = cp.Design(means.samples, "~ donor + half")
    assert n_found(lambda: cp.limma(means.to_frame("all"), design, depth="ignore")) > 10
    assert n_found(lambda: cp.limma(means.to_frame("all"), design)) <= 2


def intensities():
    """The second plex missed 150 proteins, for which MaxQuant writes 0."""
    rng = np.random.default_rng(0)
    values = (2 ** (rng.normal(13.5, 2.2, (1000, 1)) + rng.normal(0, 0.3, (1000, 8)))).round(1)
    values[:150, 4:] = 0
    return values


def test_zeros_of_maxquant_are_missing(tmp_path):
    names = [f"Reporter intensity corrected {c} plex{p}" for p in (1, 2) for c in (1, 2, 3, 4)]
    table = pd.DataFrame(intensities(), columns=names)
    table.insert(0, "Protein IDs", [f"P{i}" for i in range(1000)])
    table.assign(Reverse="", id=range(1000)).to_csv(tmp_path / "groups.txt", sep="\t", index=False)
    assert cp.read_expression(tmp_path / "groups.txt").isna().to_numpy().sum() == 600


@pytest.mark.parametrize(
    "scale", [lambda x: x, np.round, lambda x: x / 10, lambda x: np.log10(x + 1)]
)
def test_zeros_for_missing_values_on_any_scale(scale):
    design = cp.Design(pd.DataFrame({"plex": list("aaaabbbb")}), "~ plex")
    with pytest.raises(ValueError, match="zeros lie far below"):
        cp.limma(pd.DataFrame(scale(intensities()).T), design)


def test_a_group_that_detected_fewer_proteins():
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(20, 1, 2000) + rng.normal(0, 1, (20, 2000)))
    design = cp.Design(pd.DataFrame({"group": ["a"] * 10 + ["b"] * 10}), "~ group")
    censored = values.mask((values < 19) & (values.index < 10)[:, None])
    censored.iloc[0, 0] = 5  # A stray value does not hide the limit.
    guarded, plain = (cp.limma(censored, design, as_in_r=flag).table() for flag in (False, True))
    assert plain["t"].mean() < -0.5
    assert abs(guarded["t"].mean()) < 0.1
    at_random = cp.limma(values.mask(rng.random(values.shape) < 0.2), design)
    assert "unequal_detection" not in set(at_random.safeguards["safeguard"])
