"""The checks of samples name the bad ones, and leave the good ones alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import cytepool as cp


def flagged(*arguments, **options):
    found = cp.sample_qc(*arguments, **options)
    return found[found["flagged"]].groupby("sample")["reason"].first()


def swapped(cube, pair, columns):
    sheet = cube.samples[columns].astype(str)
    sheet.loc[pair] = sheet.loc[pair[::-1]].to_numpy()
    return cube.with_samples(sheet, overwrite=True)


def edited(cube, sample, change):
    counts = cube.counts.copy(deep=True)
    counts.loc[sample] = change(counts.loc[sample].to_numpy())
    return replace(cube, dataset=cube.dataset.assign(counts=counts))


def test_every_pseudobulk_is_listed(study):
    found = cp.sample_qc(study.cube).set_index(["sample", "cell_type"])
    assert len(found) == study.cube.n_cells.size
    assert not found["flagged"].any()
    assert (found["checked"] == (found["n_cells"] >= 10)).all()
    assert found.loc[~found["checked"], "reason"].str.match("Not checked: .*cell").all()
    assert found.loc[found["checked"], "reason"].eq("").all()


def test_an_outlier_and_a_failed_library(study):
    random = np.random.default_rng(0)
    cube = edited(study.cube, "D02_ctrl", lambda counts: random.permuted(counts, axis=1))
    cube = edited(cube, "D05_stim", lambda counts: random.binomial(counts, 0.05))
    reasons = flagged(cube)
    assert reasons.index.tolist() == ["D02_ctrl", "D05_stim"]
    assert "times as far from its nearest sample" in reasons.iloc[0]
    assert reasons.iloc[1].endswith("% of the usual counts a cell.")


def test_a_shallow_sample_is_no_outlier(study):
    random = np.random.default_rng(0)
    assert flagged(edited(study.cube, "D05_stim", lambda own: random.binomial(own, 0.15))).empty


def test_swapped_mammary_labels(mammary):
    pair = mammary.samples.index[mammary.samples["SampleName"].isin(["MCL1.DH", "MCL1.LA"])]
    assert flagged(mammary).empty
    reasons = flagged(swapped(mammary, pair, ["CellType", "group"]), columns="CellType")
    assert reasons.index.tolist() == pair.tolist()
    assert "given as luminal, but it resembles the samples of basal" in reasons.iloc[0]
    # Of two replicates that disagree, nothing says which is wrong.
    reasons = flagged(swapped(mammary.keep_columns([]), pair, ["group"]))
    assert len(reasons) == 4
    assert set(pair) < set(reasons.index)


@pytest.mark.parametrize("sample", ["ctrl_101", "stim_107"])
def test_a_mislabelled_kang_sample(kang, sample):
    label = pd.Series({sample: "stim" if "ctrl" in sample else "ctrl"}, name="condition")
    assert flagged(kang).empty
    assert flagged(kang.with_samples(label, overwrite=True)).index.tolist() == [sample]


def groups_of_samples(sheet, effects):
    """Log values in which each level of each column moves every gene by the given SD."""
    random = np.random.default_rng(0)
    values = random.normal(8, 0.1, (len(sheet), 600))
    for name, size in effects.items():
        codes, levels = pd.factorize(sheet[name])
        values += random.normal(0, size, (len(levels), 600))[codes]
    return pd.DataFrame(values, sheet.index)


def test_sound_samples_that_look_odd():
    sheet = pd.DataFrame({"group": list("ab" * 8), "donor": list("ppqqrrssttuuvvww")})
    sheet = sheet.assign(sex=list("fm" * 7 + "mf")).rename(index="s{}".format)
    options = {"samples": sheet, "condition": "group"}
    assert flagged(groups_of_samples(sheet, {"group": 0.5}), **options).empty
    assert flagged(groups_of_samples(sheet, {"donor": 0.6}).iloc[1:], **options).empty


def test_linear_values_are_logged(shared):
    data = cp.read_expression(shared / "data/proteomics/costa_log2.tsv")
    sheet = cp.read_samples(shared / "data/proteomics/costa_samples.tsv")
    assert flagged(2**data, samples=sheet, condition="FIR").empty
    data.iloc[3, 20:] = np.nan
    assert flagged(data).index.tolist() == [data.index[3]]


def test_a_swap_in_a_time_course(shared):
    counts = cp.read_expression(shared / "data/bulk/fission_counts.csv.gz")
    sheet = cp.read_samples(shared / "data/bulk/fission_samples.csv")
    assert flagged(cp.Cube.from_counts(counts, sheet, condition="strain")).empty
    sheet.loc[pair := sheet.index[[0, 6]], "minute"] = [30, 0]
    assert flagged(cp.Cube.from_counts(counts, sheet, condition="strain")).index.equals(pair)


def course(subject_sd=0.0, jitter=0.0):
    """Ten subjects on eight days. The drug acts from the second day on."""
    random = np.random.default_rng(0)
    columns = {"a": np.repeat(list("ABCDEFGHIJ"), 8), "b": np.repeat(["placebo", "drug"], 40)}
    columns["c"] = np.tile(np.arange(8), 10) + random.uniform(-jitter, jitter, 80)
    sheet = pd.DataFrame(columns).rename(index="s{}".format)
    values = random.normal(8, 0.3, (80, 1000))
    values += random.normal(0, subject_sd, (10, 1000)).repeat(8, axis=0)
    values[((sheet["b"] == "drug") & (sheet["c"] > 0.5)).to_numpy(), :100] += 2
    return pd.DataFrame(values, sheet.index), sheet


def exchanged(data, pair):
    return data.rename(index=dict(zip(pair, pair[::-1], strict=True)))


@pytest.mark.parametrize("condition", ["b", None])
@pytest.mark.parametrize("options", [{}, {"subject_sd": 0.3}, {"jitter": 0.3}], ids=str)
def test_baselines_are_not_swapped_samples(options, condition):
    data, sheet = course(**options)
    assert flagged(data, samples=sheet, condition=condition).empty
    found = flagged(exchanged(data, pair := ["s7", "s79"]), samples=sheet, condition=condition)
    assert found.index.tolist() == pair


def test_a_subject_does_not_excuse_every_label():
    data, sheet = course(subject_sd=0.3)
    assert "s79" in flagged(exchanged(data, ["s72", "s79"]), samples=sheet, condition="b")
    sheet.loc[sheet["a"] == "J", "b"] = "placebo"
    assert set(flagged(data, samples=sheet, condition="b").index) == set(sheet.index[-7:])


def test_swaps_in_the_influenza_study(shared):
    data = cp.read_expression(shared / "data/time_course/influenza.csv.gz")
    sheet = cp.read_samples(shared / "data/time_course/influenza_samples.csv")

    def doubted(values):
        reasons = flagged(values, samples=sheet, condition="Condition")
        return set(reasons.index[reasons.str.contains("swapped")])

    at_first = doubted(data)
    assert len(at_first) <= 1
    assert (sheet.loc[list(at_first), "Hours"] > 100).all()
    by_visit = sheet.reset_index(names="name").set_index(["Subject", "Hours"])["name"]
    for subjects, hour in [(("flu002", "flu005"), 84), (("flu011", "flu014"), 0)]:
        pair = [by_visit[subject, hour] for subject in subjects]
        assert doubted(exchanged(data, pair)) - at_first == set(pair)


@pytest.mark.parametrize("title", ["patient_name", "x1"])
def test_only_the_columns_that_were_asked_for_are_quoted(study, title):
    names = ("Private " + study.cube.samples["donor"].astype(str)).rename(title)
    cube = swapped(study.cube.with_samples(names), ["D01_ctrl", "D02_ctrl"], [title])
    assert "D01_ctrl" in flagged(cube)
    written = cp.sample_qc(cube).to_csv()
    assert "Private" not in written
    assert title not in written
    assert f"Its {title} is given as Private D02" in flagged(cube, columns=title)["D01_ctrl"]


def test_a_matrix_with_missing_values():
    random = np.random.default_rng(0)
    cube = cp.simulate_study(seed=1).cube
    data, sheet = cube.log_cpm("T cells"), cube.samples.copy()
    data.loc[sheet["condition"] == "stim", data.columns[:300]] += 2
    data = data.mask(random.random(data.shape) < 0.2)
    assert flagged(data, samples=sheet, condition="condition").empty
    sheet.loc["D03_stim", "condition"] = "ctrl"
    assert flagged(data, samples=sheet, condition="condition").index.tolist() == ["D03_stim"]


def test_refusals(study):
    with pytest.raises(ValueError, match="too few replicates, with 2 samples"):
        cp.sample_qc(study.cube.sel(donor="D01"))
    with pytest.raises(TypeError, match="give it the Cube"):
        cp.sample_qc(cp.gsva(study.cube, study.gene_sets))
    with pytest.raises(ValueError, match="counts"):
        cp.sample_qc(study.cube.counts.sel(cell_type="T cells").to_pandas())
