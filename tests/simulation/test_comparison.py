"""Null and planted studies drawn from a cohort, and the rates that methods get on them."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cytepool as cp
from cytepool.simulation import compare_methods

RNG = np.random.default_rng(0)
GENES, SAMPLES = pd.Index([f"g{n}" for n in range(400)]), [f"s{n}" for n in range(40)]
LOGS = pd.DataFrame(RNG.normal(8, 1, (40, 400)), SAMPLES, GENES)
COUNTS = pd.DataFrame(RNG.poisson(RNG.gamma(20, 10, (40, 400))), SAMPLES, GENES)
SETS = cp.GeneSets({f"set{n}": GENES[10 * n : 10 * n + 10] for n in range(40)})


def t_tests(data, sets, design):
    means = pd.DataFrame(data.to_numpy().reshape(len(data), -1, 10).mean(axis=2), columns=[*sets])
    in_b = (design.samples["group"] == "b").to_numpy()
    return pd.Series(stats.ttest_ind(means[in_b], means[~in_b]).pvalue, [*sets])


def seen_by(cohort, sets=SETS, **options):
    """The studies that a method is given."""
    studies = []

    def spy(*study):
        studies.append(study)
        return 0.5

    compare_methods(spy, cohort, sets, **{"sizes": 4, "studies": 1} | options)
    return studies


def test_an_exact_test_has_its_size_and_the_power_of_theory():
    rates = compare_methods(
        t_tests, LOGS, SETS, sizes=[(6, 10)], effect=0.7, studies=300, planted=1
    )
    (row,) = rates.to_dict("records")
    assert (row["method"], row["n_a"], row["n_b"], row["refused"]) == ("t_tests", 6, 10, 0)
    assert abs(row["size"] - 0.05) < 0.01
    assert abs(row["false_studies"] - 0.05) < 3 * row["false_studies_se"]
    # Beside 39 null sets, one is found about where p < 0.05 / 40.
    shift = 0.7 * np.sqrt(10 / (1 / 6 + 1 / 10))
    theory = stats.nct.sf(stats.t.isf(0.05 / 80, 14), 14, shift)
    assert abs(row["power"] - theory) < 3 * row["power_se"]
    assert abs(row["matched_power"] - theory) < 3 * row["matched_power_se"]


def test_matched_power_takes_away_what_a_liberal_test_gains():
    methods = {"honest": t_tests, "liberal": lambda *study: t_tests(*study) / 10}
    rates = compare_methods(methods, LOGS, SETS, sizes=5, studies=100)
    honest, liberal = rates.to_dict("records")
    assert liberal["power"] > honest["power"] + 0.2
    assert liberal["matched_power"] == honest["matched_power"]
    assert "liberal finds too much" in rates.summary()
    assert "honest finds too much" not in rates.summary()


def test_each_kind_of_method_is_the_users_call():
    methods = {
        "scorer": "gsva",
        "limma": cp.Limma(),
        "by hand": lambda data, sets, design: cp.limma(cp.gsva(data, sets), design),
        "camera": "camera",
        "its table": lambda *study: cp.gene_set_test(*study, "camera").table(),
        "voom": cp.LimmaVoom(),
    }
    rates = compare_methods(methods, COUNTS, SETS, sizes=4, effect=1, studies=4).set_index("method")
    assert len(rates.loc[["scorer", "limma", "by hand"]].drop_duplicates()) == 1
    assert rates.loc["camera"].equals(rates.loc["its table"])
    assert (rates["power"] > 0.1).all()
    default = compare_methods(
        cohort=COUNTS, gene_sets=SETS, sizes=4, effect=1, studies=4, threads=1
    )
    assert default["power"].item() == rates.loc["scorer", "power"]


def test_logarithms_are_shifted_and_counts_are_thinned():
    (null, _, design), (planted, *_) = seen_by(LOGS, effect=0.7, planted="set3")
    assert null.equals(LOGS.loc[design.samples.index].rename_axis("sample"))
    change = (planted - null).abs()
    np.testing.assert_allclose(change.iloc[4:, 30:40], 0.7)
    assert np.count_nonzero(change) == 40

    (null, *_), (planted, *_) = seen_by(COUNTS, effect=1, planted="set3")
    before, after = (cube.counts.to_numpy()[:, 0] for cube in (null, planted))
    assert after.dtype.kind == "i"
    assert (after != before).any(axis=0).tolist() == [30 <= n < 40 for n in range(400)]
    kept = after[:, 30:40].reshape(2, -1).sum(axis=1) / before[:, 30:40].reshape(2, -1).sum(axis=1)
    np.testing.assert_allclose(sorted(kept), [0.5, 1], atol=0.03)


def test_a_signed_set_moves_by_its_signs():
    signed = {"signed": {gene: (-1) ** n for n, gene in enumerate(GENES[:10])}}
    (null, *_), (planted, *_) = seen_by(LOGS, signed)
    change = (planted - null).iloc[-1, :10].to_numpy()
    np.testing.assert_allclose(change / change[0], [1, -1] * 5)


def test_sets_that_share_genes_do_not_cancel():
    twins = SETS | {"twin": GENES[2:12]}
    options = {"sizes": 8, "effect": 2, "studies": 6, "planted": ["set0", "twin"]}
    assert compare_methods("fry", LOGS, twins, threads=1, **options)["power"].item() == 1


def test_no_method_spoils_the_data_of_the_next():
    def vandal(data, *_):
        data[:] = 0
        return 1

    rates = compare_methods([vandal, t_tests], LOGS, SETS, sizes=8, effect=2, studies=2)
    assert rates["power"].tolist() == [0, 1]


def test_a_finding_in_the_wrong_direction_is_no_power():
    def backwards(*study):
        return cp.gene_set_test(*study, "fry").table().replace({"up": "down", "down": "up"})

    rates = compare_methods(["fry", backwards], LOGS, SETS, sizes=8, effect=2, studies=2)
    assert rates["power"].tolist() == [1, 0]


def test_pairs_are_two_samples_of_one_subject(study):
    cohort = study.cube.sel(cell_type="T cells")
    for cube, _, design in seen_by(cohort, study.gene_sets, paired="donor", studies=3):
        assert design.formula == "~ pair + group"
        assert list(cube.samples) == ["pair", "group"]
        donors = cohort.samples.loc[design.samples.index, "donor"]
        assert donors.groupby(design.samples["pair"]).nunique().tolist() == [1] * 4
    with pytest.raises(ValueError, match=r"need 9 subjects with two samples.*has 8"):
        seen_by(cohort, study.gene_sets, paired="donor", sizes=9)
    unrelated = compare_methods(t_tests, LOGS, SETS, sizes=3, studies=1, paired=True)
    assert "unrelated subjects" in repr(unrelated)


def test_refusals_and_nans_are_counted_apart():
    def fussy(data, sets, design):
        if "s0" in data.index:
            raise ValueError("I do not like s0.")
        return pd.Series([0.001] * 30 + [np.nan] * 10, [*sets])

    methods = {"fussy": fussy, "blank": lambda *study: t_tests(*study) * np.nan}
    rates = compare_methods(methods, LOGS, SETS, sizes=10, studies=30)
    first, blank = rates.to_dict("records")
    assert 0.2 < first["refused"] < 0.8
    assert [first[name] for name in ("size", "false_studies", "untested")] == [1, 1, 0.25]
    assert blank["refused"] == 1
    assert np.isnan([blank[name] for name in ("size", "false_studies", "power")]).all()
    assert "I do not like s0." in repr(rates)
    assert "blank refused 60 of 60 studies" in repr(rates)
    with pytest.raises(ZeroDivisionError):
        compare_methods(lambda *_: 1 / 0, LOGS, SETS)


def test_each_set_has_its_own_size():
    def unfair(*study):
        return t_tests(*study).mask(lambda p: p.index == "set7", 0.01)

    rates = compare_methods(unfair, LOGS, SETS, sizes=4, studies=40, by_set=True)
    sizes = rates.set_index("gene_set")["size"]
    assert (len(sizes), sizes["set7"]) == (40, 1)
    assert sizes.drop("set7").mean() == pytest.approx(0.05, abs=0.02)
    assert "most often about set7" in repr(rates)


def test_the_summary_says_how_many_samples_are_needed():
    rates = compare_methods(
        t_tests, LOGS, SETS, sizes=[4, 10, 20], effect=[0.1, 0.6, 3], studies=40
    )
    sentences = [line for line in rates.summary().splitlines() if "80% power" in line]
    assert "needs more than 20 samples a group" in sentences[0]
    assert "needs no more than 4 samples a group" in sentences[2]
    needed = int(sentences[1].partition("needs about ")[2].split()[0])
    there = compare_methods(t_tests, LOGS, SETS, sizes=needed, effect=0.6, studies=100)
    assert there["power"].item() == pytest.approx(0.83, abs=0.08)
    assert repr(pickle.loads(pickle.dumps(rates))) == repr(rates)
    assert "rough" not in rates.summary()
    assert "only 10 distinct ways" in repr(compare_methods(t_tests, LOGS[:6], SETS, studies=20))

    ax = cp.plot_power(rates)
    lines = [bars.lines[0].get_ydata().astype(float) for bars in ax.containers]
    np.testing.assert_allclose(lines[1], 100 * rates.query("effect == 0.6")["power"])
    assert len(cp.plot_power(rates, "false_studies").containers) == 1


def test_rates_depend_on_the_seed_alone():
    def rates(methods=None, sizes=3, **options):
        methods = methods or {"own": lambda *study: cp.gene_set_test(*study, "fry")}
        table = compare_methods(methods, LOGS, SETS, sizes=sizes, effect=1, studies=6, **options)
        return table.iloc[-1].drop("method")

    alone = rates()
    assert rates(["camera", "fry"], [4, 3], threads=1).equals(alone)
    assert not rates(seed=1).equals(alone)
    assert rates(threads=2).equals(alone)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert rates(executor=pool).equals(alone)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sizes": [3, 21]}, "need 42 samples, and the cohort has 40.*at most 20"),
        ({"sizes": [(3, 4, 5)]}, "sizes must be a list such as"),
        ({"sizes": 1}, "at least 2"),
        ({"sizes": (3, 9), "paired": True}, "groups of one size"),
        ({"effect": -1}, "effect must be"),
        ({"planted": "set99"}, "no usable gene set 'set99'"),
        ({"min_size": 11}, "min_size=11"),
        ({"methods": cp.GSVA}, "with the brackets"),
        ({"methods": lambda *_: "significant"}, "must return a result"),
        ({"methods": lambda *study: t_tests(*study).to_frame("p_value")}, "column gene_set or"),
        ({"methods": lambda *_: pd.Series([0.1, 0.2])}, "name the sets that it was given"),
        ({"methods": lambda *_: 7.0}, "p-values from 7"),
        ({"cohort": None}, "needs the methods, a cohort and gene sets"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        compare_methods(**{"methods": t_tests, "cohort": LOGS, "gene_sets": SETS} | options)
