import numpy as np
import pandas as pd
import pytest

import cytepool as cp


def effects(data, design):
    return cp.contrasts_fit(cp.fit_linear_model(data, design)).effect


def test_levels_stand_for_equally_weighted_cell_means(samples, data):
    m = data.groupby([samples["dose"], samples["sex"]], observed=True).mean().T
    wanted = {
        "dose[low] - dose[none]": m["low"].mean(axis=1) - m["none"].mean(axis=1),
        "(dose[low] + dose[high]) / 2 - dose[none]": m[["low", "high"]].mean(axis=1)
        - m["none"].mean(axis=1),
        "-2 * dose[low]:sex[f] + sex[f]:dose[high] * 2": 2 * (m["high", "f"] - m["low", "f"]),
        "(dose[high]:sex[m] - dose[none]:sex[m]) - (dose[high]:sex[f] - dose[none]:sex[f])": (
            m["high", "m"] - m["none", "m"] - m["high", "f"] + m["none", "f"]
        ),
        "dose[low] - 0": m["low"].mean(axis=1),
    }
    codings = [
        "dose * sex",
        "sex * dose",
        "0 + dose:sex",
        "sex / dose",
        "C(dose, contr.sum) * C(sex, contr.helmert)",
    ]
    for formula in codings:
        got = effects(data, cp.Design(samples, f"~ {formula}", contrasts=list(wanted)))
        np.testing.assert_allclose(got, pd.DataFrame(wanted), atol=1e-12)


def test_slopes_and_levels_under_an_interaction_with_a_covariate(samples, data):
    lines = {
        sex: np.polyfit(own["age"], data.loc[own.index], 1) for sex, own in samples.groupby("sex")
    }
    at_mean = {sex: slope * samples["age"].mean() + start for sex, (slope, start) in lines.items()}
    wanted = {
        "age": (lines["f"][0] + lines["m"][0]) / 2,
        "10 * age:sex[f]": 10 * lines["f"][0],
        "sex:age": lines["m"][0] - lines["f"][0],
        "sex[m] - sex[f]": at_mean["m"] - at_mean["f"],
    }
    got = effects(data, cp.Design(samples, "~ sex * age", contrasts=list(wanted)))
    np.testing.assert_allclose(got, pd.DataFrame(wanted), atol=1e-10)


@pytest.mark.parametrize(
    ("formula", "term", "without"),
    [
        ("~ age + dose", "dose", "~ age"),
        ("~ dose * sex", "dose:sex", "~ dose + sex"),
        ("~ sex + ns(age, df=3)", None, "~ sex"),
        ("~ sex + bs(age, df=4)", "bs(age, df=4)", "~ sex"),
        ("~ sex + age + I(age**2)", {"curve": ["age", "I(age ** 2)"]}, "~ sex"),
    ],
)
def test_an_f_test_compares_nested_models(samples, data, formula, term, without):
    design = cp.Design(samples, formula, contrasts=term, harmless="donor")
    full, reduced = (cp.fit_linear_model(data, d) for d in (design, cp.Design(samples, without)))
    lost = reduced.df_residual - full.df_residual
    gain = (
        reduced.residual_variance * reduced.df_residual - full.residual_variance * full.df_residual
    )
    table = cp.limma(data, design, prior=cp.NoPrior()).table().set_index("gene").loc[gain.index]
    np.testing.assert_allclose(table["f"], gain / lost / full.residual_variance)
    assert (table["df_numerator"] == lost).all()


def test_without_contrasts_the_last_term_is_spelled_out(samples):
    names = list(cp.Design(samples, "~ sex + dose").contrasts)
    assert names == ["dose[low] - dose[none]", "dose[high] - dose[none]"]
    for name, contrast in cp.Design(samples, "~ dose * sex").contrasts.items():
        again = cp.Design(samples, "~ dose * sex", contrasts=name).contrasts[name]
        assert np.abs(contrast.rows).sum() == 1
        np.testing.assert_array_equal(again.rows, contrast.rows)


@pytest.mark.parametrize(
    "levels",
    [
        ("non-responder", "responder"),
        ("day 7", "day 70"),
        ("0h", "24h"),
        ("CD4+ T", "a[1]:b"),
        (False, True),
        ("1", "1.5"),
    ],
)
def test_awkward_levels(samples, data, levels):
    samples["the group"] = [levels[sex == "m"] for sex in samples["sex"]]
    design = cp.Design(
        samples, "~ `the group`", contrasts="the group[{1}] - `the group`['{0}']".format(*levels)
    )
    np.testing.assert_allclose(effects(data, design), effects(data, cp.Design(samples, "~ sex")))


@pytest.mark.parametrize("dtype", ["string", object, "category"])
def test_text_in_any_dtype_is_a_factor(samples, dtype):
    samples["sex"] = samples["sex"].astype(dtype)
    assert "sex: factor with f (8), m (10)" in repr(cp.Design(samples, "~ sex"))


def test_unused_categories_make_no_columns(samples):
    assert cp.Design(samples.iloc[7:], "~ dose").matrix.shape == (11, 2)


def test_numbers_are_a_slope_unless_they_name_subjects(samples):
    assert "donor: factor with 1 (2)" in repr(cp.Design(samples, "~ donor + sex"))
    assert "visit: slope" in repr(cp.Design(samples.assign(visit=samples["donor"]), "~ visit"))
    assert "C(donor): factor with 1 (2)" in repr(cp.Design(samples, "~ C(donor) + sex"))
    assert "donor: 9 blocks of 2 samples" in repr(cp.Design(samples, "~ sex", block="donor"))


def test_the_summary_gives_each_contrast_in_words(samples):
    summary = repr(
        cp.Design(samples, "~ dose * sex", contrasts={"main": "dose[high] - dose[none]"})
    )
    assert "contrast main: dose high minus dose none, averaged over sex" in summary


def test_from_matrix(samples, data):
    matrix = pd.get_dummies(samples["dose"]).assign(age=samples["age"]).iloc[::-1]
    wanted = effects(data, cp.Design(samples, "~ dose + age", contrasts="dose[high] - dose[none]"))
    for contrast in ("high - none", [-1, 0, 1, 0], pd.Series({"high": 1, "none": -1})):
        np.testing.assert_allclose(
            effects(data, cp.Design.from_matrix(matrix, contrasts=contrast)), wanted
        )


def test_nested_donors_name_the_terms_and_suggest_block(samples):
    samples["group"] = samples["donor"] > 4
    with pytest.raises(
        ValueError, match=r"'C\(donor\)', 'group' cannot be told apart.*block='donor'"
    ):
        cp.Design(samples, "~ C(donor) + group")


def test_a_missing_covariate_names_the_samples(samples):
    samples.loc[["s3", "s9"], "age"] = np.nan
    assert cp.Design(samples, "~ dose").matrix.shape == (18, 3)
    for formula in ("~ age + dose", "~ np.log(age) + dose"):
        with pytest.raises(ValueError, match="no 'age': 's3', 's9'"):
            cp.Design(samples, formula)


@pytest.mark.parametrize(
    ("formula", "contrast", "message"),
    [
        ("~ Dose", None, "Did you mean 'dose'"),
        ("y ~ dose", None, "right of ~"),
        ("~ dose + (1 | donor)", None, "block="),
        ("~ np.log(donor - 1)", None, "no finite value for 's0', 's1'"),
        ("~ dose", "dose[hihg] - dose[low]", "Did you mean 'high'"),
        ("~ dose", "high - low", r"Write dose\[high\]"),
        ("~ dose", "dose[high]", "not a difference"),
        ("~ dose", "dose[high] - dose[low] - 1", "min_effect"),
        ("~ dose", "dose[high] * dose[low]", "by a number only"),
        ("~ dose", "(dose[high] - dose[low]", "not closed"),
        ("~ dose", "dose[high] dose[low]", "does not continue"),
        ("~ dose", "", "found 'nothing'"),
        ("~ dose", "sex[m] - sex[f]", "The design has 'dose'"),
        ("~ age", "age[2] - age[1]", r"C\(age\)"),
        ("~ dose + sex", "dose:sex", "needs the interaction"),
    ],
)
def test_errors_name_the_cause(samples, formula, contrast, message):
    with pytest.raises(ValueError, match=message):
        cp.Design(samples, formula, contrasts=contrast)


def test_numbered_samples_keep_their_rows_when_the_table_is_sorted():
    table = pd.DataFrame({"sample": [3, 1, 0, 2, 5, 4], "group": list("bbaaba")})
    designs = cp.Design(table, "~ group"), cp.Design(table.sort_values("sample"), "~ group")
    assert designs[0].matrix.sort_index().equals(designs[1].matrix)


def test_padded_levels_are_refused():
    with pytest.raises(ValueError, match=r"spaces around them: 'a '"):
        cp.Design(pd.DataFrame({"group": ["a", "a ", "b", "b"]}), "~ group")


def test_a_default_contrast_that_is_not_the_condition_is_pointed_out(study):
    with pytest.warns(UserWarning, match="last term is tested: sex"):
        cp.Design(study.cube, "~ condition + sex")


@pytest.mark.parametrize("formula", ["~ group", "~ 0 + C(group)"])
def test_a_level_that_starts_with_two_underscores(formula):
    sheet = pd.DataFrame({"group": ["__none", "drug"] * 2}, list("abcd"))
    with pytest.raises(ValueError, match=r"two underscores.*'__none'. Rename them"):
        cp.Design(sheet, formula)
