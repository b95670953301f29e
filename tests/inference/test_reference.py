"""Other subjects steady the genes' variances."""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

RNG = np.random.default_rng(0)
GENES = pd.Index([f"g{number}" for number in range(1000)])
MEAN, SD = RNG.uniform(7, 14, 1000), np.exp(RNG.normal(-1.3, 0.7, 1000))
DESIGN = cp.Design(pd.DataFrame({"group": list("aaabbb")}), "~ group")


def subjects(n, seed, sd=SD):
    return pd.DataFrame(np.random.default_rng(seed).normal(MEAN, sd, (n, 1000)), columns=GENES)


def changed(seed):
    values = subjects(6, seed)
    values.iloc[3:, :50] += 4 * SD[:50]
    return values


def found(result):
    is_true = result.table().query("adjusted_p_value <= 0.05")["gene"].isin(GENES[:50])
    return np.array([is_true.sum(), (~is_true).sum()])


def as_cube(logs, seed=0):
    counts = pd.DataFrame(np.random.default_rng(seed).poisson(2**logs), columns=GENES)
    groups = pd.DataFrame({"group": np.repeat(["a", "b"], len(logs) // 2)})
    return cp.Cube.from_counts(counts, groups, condition="group")


def test_a_like_reference_finds_more_and_an_unrelated_one_does_no_harm():
    like, unrelated = subjects(30, 100), subjects(30, 100, SD[::-1])
    none, with_like, with_unrelated = (
        sum(found(cp.limma(changed(seed), DESIGN, reference=reference)) for seed in range(4))
        for reference in (None, like, unrelated)
    )
    assert with_like[0] > 1.3 * none[0]
    assert with_like[1] <= 0.1 * with_like[0]
    assert abs(with_unrelated[0] - none[0]) <= 0.15 * none[0]


def test_it_is_the_trend_of_its_log_variances_and_says_so(tmp_path):
    reference = subjects(30, 100)
    result = cp.limma(changed(0), DESIGN, reference=reference.iloc[:, ::-1])
    by_hand = cp.limma(changed(0), DESIGN, trend=np.log(reference.var()))
    pd.testing.assert_frame_equal(result.table(), by_hand.table())
    assert "variance in a reference cohort" in repr(result)
    result.save(tmp_path / "result.nc")
    assert cp.load(tmp_path / "result.nc").settings["trend"] == "reference"
    assert len(cp.limma(changed(0), DESIGN, reference=reference.iloc[:, :800]).table()) == 1000


def test_voom_takes_a_cube_whose_own_groups_are_no_noise():
    others = subjects(30, 100)
    others.iloc[15:, :50] += 4 * SD[:50]
    none, steadied = (
        sum(found(cp.limma_voom(as_cube(changed(seed)), DESIGN, reference=r)) for seed in range(3))
        for r in (None, as_cube(others))
    )
    assert steadied[0] > none[0]


def test_each_cell_type_follows_its_own(study):
    design = cp.Design(study.cube, "~ donor + condition")
    others = cp.simulate_study(seed=0, n_donors=20).cube
    reference = others.sel(cell_type=["T cells", "B cells"])
    result = cp.limma_voom(study.cube, design, reference=reference)
    assert set(result.table()["cell_type"]) == {"T cells", "B cells"}
    assert "not_in_reference" in set(result.dropped["code"])


def test_a_cell_type_that_is_rare_in_the_reference_stops_no_other(study):
    others = cp.simulate_study(seed=0, n_donors=20).cube.to_anndata()
    is_kept = (others.obs["cell_type"] != "B cells") | ~others.obs["cell_type"].duplicated()
    columns = {name: name for name in ("sample", "cell_type", "condition", "n_cells")}
    reference = cp.Cube.from_anndata(others[is_kept].copy(), **columns)
    result = cp.limma_voom(study.cube, cp.Design(study.cube, "~ condition"), reference=reference)
    assert "T cells" in result.cell_types
    assert "left out: B cells: the reference has too little" in repr(result)


def test_a_gene_that_only_the_studys_own_samples_have_takes_the_median_variance():
    values, others = changed(0), subjects(30, 100).assign(g0=np.nan)
    result = cp.limma(values, DESIGN, reference=pd.concat([others, values], ignore_index=True))
    assert result.table().equals(cp.limma(values, DESIGN, reference=others).table())


def test_the_studys_own_samples_are_no_reference():
    values, others = changed(0), subjects(30, 100)
    result = cp.limma(values, DESIGN, reference=pd.concat([others, values], ignore_index=True))
    assert result.dropped["name"].tolist() == [str(number) for number in range(30, 36)]
    assert result.table().equals(cp.limma(values, DESIGN, reference=others).table())
    with pytest.raises(ValueError, match="samples of the study itself"):
        cp.limma_voom(as_cube(values), DESIGN, reference=as_cube(values))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": subjects(3, 1)}, "at least 4"),
        ({"reference": subjects(30, 1).T}, "transposed"),
        ({"reference": subjects(30, 1).add_prefix("x")}, "same identifiers"),
        ({"reference": (2 ** subjects(30, 1)).round()}, "raw counts"),
        ({"reference": subjects(30, 1), "trend": True}, "either a reference or a trend"),
    ],
)
def test_bad_references(options, message):
    with pytest.raises(ValueError, match=message):
        cp.limma(changed(0), DESIGN, **options)
