"""What a user of R writes means what it does in R, or is refused with our spelling."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

INPUTS = Path(__file__).parent / "inputs"
SAME_COLUMNS, SAME_SPACE = (
    [line for line in part.splitlines() if line.startswith("~")]
    for part in (INPUTS / "formulas.txt").read_text().split("#")
)


@pytest.fixture(scope="module")
def table():
    return pd.read_csv(INPUTS / "samples.csv", index_col=0)


@pytest.fixture(scope="module")
def from_r():
    """Each formula's model matrix, as R 4.2.2 makes it."""
    columns = pd.read_csv(
        INPUTS / "matrices.tsv", sep="\t", header=None, index_col=[0, 1], quoting=csv.QUOTE_NONE
    )
    return {text: columns.loc[n].T for n, text in enumerate(SAME_COLUMNS + SAME_SPACE, 1)}


@pytest.mark.parametrize("formula", SAME_COLUMNS)
def test_the_model_matrix_is_that_of_r(table, from_r, formula):
    got = cp.Design(table, formula).matrix
    np.testing.assert_allclose(got, from_r[formula], rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("formula", SAME_SPACE)
def test_the_model_is_that_of_r(table, from_r, formula):
    got = cp.Design(table, formula, contrasts="Intercept").matrix.to_numpy()
    wanted = from_r[formula].to_numpy()
    np.testing.assert_allclose(
        got @ np.linalg.pinv(got), wanted @ np.linalg.pinv(wanted, 1e-10), atol=1e-9
    )


@pytest.mark.parametrize(
    "formula", [own for own in SAME_COLUMNS if "cut" in own and "labels" not in own]
)
def test_intervals_are_named_as_in_r(table, from_r, formula):
    ours = [name.partition("[T.")[2][:-1] for name in cp.Design(table, formula).matrix.columns[1:]]
    assert all(ours)
    assert all(map(str.endswith, from_r[formula].columns[1:], ours))


def test_a_quadratic_confounder_makes_no_discoveries():
    random = np.random.default_rng(0)
    age = np.arange(20, 80)
    table = pd.DataFrame({"age": age, "g": np.where(np.abs(age - 50) > 15, "b", "a")})
    data = pd.DataFrame(random.normal(size=(60, 500)) + ((age - 50) ** 2 / 200)[:, None])
    result = cp.limma(data, cp.Design(table, "~ age + I(age^2) + g")).table()
    assert (result["adjusted_p_value"] < 0.05).sum() == 0


@pytest.mark.parametrize(
    "term",
    [
        "C(g, contr.treatment('wt'))",
        "C(g, contr.treatment(base='wt'))",
        "C(g, Treatment('wt'))",
        "C(g, contr.SAS)",
        "C(g, levels=['wt', 'het', 'ko'])",
        "relevel(g, ref='wt')",
        'relevel(factor(g), ref = "wt")',
        "factor(g, levels=c('wt', 'het', 'ko', 'absent'))",
    ],
)
def test_the_default_contrasts_are_against_the_named_reference(table, term):
    design = cp.Design(table, f"~ sex + {term}")
    assert design.directions == {
        "g[het] - g[wt]": "in het than in wt",
        "g[ko] - g[wt]": "in ko than in wt",
    }
    data = pd.DataFrame({"gene": table["g"].map({"wt": 1, "het": 3, "ko": 8}) + 0.5})
    effects = cp.contrasts_fit(cp.fit_linear_model(data, design)).effect
    np.testing.assert_allclose(effects, [[2, 7]])


@pytest.mark.parametrize("written", ["I(age^2)", "I(age ^ 2)", "I(age**2)"])
@pytest.mark.parametrize("asked", ["I(age^2)", "I( age ** 2 )"])
def test_a_contrast_may_spell_a_call_either_way(table, written, asked):
    design = cp.Design(table, f"~ age + {written} + sex", contrasts={"curve": asked})
    assert design.contrasts["curve"].rows.tolist() == [[0, 0, 1, 0]]
    assert design.directions["curve"].startswith("as measured by the change for one unit of I(")


def test_two_spellings_of_a_call_are_one_term(table):
    design = cp.Design(table, "~ I(age^2) + sex - I(age ** 2)")
    assert list(design.matrix) == ["Intercept", "sex[T.m]"]


@pytest.mark.parametrize("formula", [own for own in SAME_COLUMNS if "flag" in own])
def test_truth_values_may_be_the_text_of_a_sample_sheet(from_r, formula):
    got = cp.Design(cp.read_samples(INPUTS / "samples.csv"), formula).matrix
    np.testing.assert_allclose(got, from_r[formula], rtol=1e-10, atol=1e-12)


def test_truth_values(table):
    assert list(cp.Design(table, "~ I(age>50)").contrasts) == ["I(age > 50)"]
    design = cp.Design(table, "~ flag", contrasts="flag[TRUE] - flag[FALSE]")
    assert [own.rows.tolist() for own in design.contrasts.values()] == [[[0, 1]]]
    turned = table.assign(flag=pd.Categorical(table["flag"], [True, False]))
    assert list(cp.Design(turned, "~ C(flag)").contrasts) == ["flag[False] - flag[True]"]


@pytest.mark.parametrize(
    ("in_python", "in_r"),
    [
        ("np.log(age) + I(x ** 2)", "log(age) + I(x^2)"),
        ("{age + x}", "I(age + x)"),
        ("age.clip(0, 50)", "pmin(age, 50)"),
        ("I((age > 30) & ~(x > 0))", "I(age > 30 & !x > 0)"),
        ("np.log(`rin.score`) + Q('cell.line')", "log(rin.score) + cell.line"),
        ("center(age)", "I(age - mean(age))"),
    ],
)
def test_python_spellings(table, in_python, in_r):
    got, wanted = (cp.Design(table, f"~ {terms}").matrix for terms in (in_python, in_r))
    np.testing.assert_allclose(got, wanted)


def test_columns_may_be_named_like_functions(table):
    named = table.rename(columns={"age": "log", "g": "c", "x": "T", "dose": "df"})
    got = cp.Design(named, "~ log(log) + I(c %in% c('wt')) + I(T^2) + ns(log + df, df=2)")
    wanted = cp.Design(table, "~ log(age) + I(g == 'wt') + I(x^2) + ns(age + dose, df=2)")
    np.testing.assert_array_equal(got.matrix, wanted.matrix)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("~ g + (1 | donor)", "block='donor'"),
        ("~ `cell.line` + (age || donor)", "block='donor'"),
        ("~ g + Error(donor)", "block='donor'"),
        ("~ flag | sex", r"I\(a \| b\)"),
        ("log(x) ~ g", "right of ~"),
        ("~ .", "Write out the columns"),
        ("~ . - age", "Write out the columns"),
        ("~ g + offset(log(age))", "without offset"),
        ("~ age + age^2", r"write I\(age\^2\)"),
        ("~ age > 50", r"inside I\(\)"),
        ("~ !flag", r"inside I\(\)"),
        ("~ flag & sex", r"inside I\(\)"),
        ("~ age %% 2", r"inside I\(\)"),
        ("~ age / 10", r"I\(age / 10\)"),
        ("~ cell line", "`cell line`"),
        ("~ splines::ns(age, df=3)", "without its package"),
        ("~ (g - g) / sex", "nested in nothing"),
        ("~ factor(sex, c('f', 'm', 'f'))", "more than once"),
        ("~ relevel(g)", "the call missing.*'ref'"),
        ("~ 2:age", r"I\(age / 10\)"),
        ("~ (0 + g) * sex", "outside any brackets"),
        ("~ g + sex + -g", "one sign before g"),
        ("~ table$g", "without its table"),
        ("~ I(2 * age %% 7)", "put brackets"),
        ("~ I(age * 2 %in% c(2))", "put brackets"),
        ("~ as.numeric(g)", r"as.numeric\(ordered\("),
        ("~ as.numeric(factor(dose))", r"as.numeric\(as.character\("),
        ("~ log(g)", "needs numbers, but got 'wt'"),
        ("~ I(!sex)", "needs numbers"),
        ("~ factor(g, levels=c('wt', 'ko'))", "leave out 'het'"),
        ("~ C(g, levels=['wt', 'ko'])", "leave out 'het'"),
        ("~ factor(g, labels=c('a', 'b'))", "one label for each"),
        ("~ factor(donor, levels=1:6)", r"c\(1, 2, 3\)"),
        ("~ relevel(g, 'WT')", "one of 'het', 'ko', 'wt'"),
        ("~ relevel(factor(dose), ref=1)", "one of '0', '1', '10'"),
        ("~ C(g, contr.treatment('WT'))", "one of 'het', 'ko', 'wt'"),
        ("~ C(donor, contr.treatment(6))", "number of levels.*relevel"),
        ("~ C(g, contr.treatment, base=2)", "relevel"),
        ("~ C(g, contr.sum(3))", "contr.sum"),
        ("~ cut(age, c(30, 50, 100))", "no interval holds 2"),
        ("~ poly(dose, 3)", "below the 3 distinct values"),
        ("~ poly(age, x)", "takes one column"),
        ("~ ns(age)", "df=3"),
        ("~ ns(dose, df=4)", "Lower df"),
        ("~ bs(age, knots=100)", "must lie between"),
        ("~ bs(age, df=4, intercept=TRUE)", "intercept"),
        ("~ s(age)", "no function 's'"),
        ("~ lag(age)", "no function 'lag'"),
        ("~ log(rin.scor)", "Did you mean 'rin.score'"),
        ("~ I(mean(age))", "one value for each sample"),
        ("~ log(age", "cannot be used"),
    ],
)
def test_what_would_mean_something_else_is_refused(table, formula, message):
    with pytest.raises(ValueError, match=message):
        cp.Design(table, formula)


@pytest.mark.parametrize("contrast", ["age^2", "age ** 2", "(sex[m] - sex[f])^2", "2^2 * age"])
def test_a_contrast_has_no_powers(table, contrast):
    with pytest.raises(ValueError, match="there is a power"):
        cp.Design(table, "~ age + sex", contrasts=contrast)


@pytest.fixture
def over_89(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text(
        "sample,age,condition\ns1,34,a\ns2,>89,a\ns3,51,b\ns4,>89,b\ns5,34,a\ns6,51,b\n"
    )
    return cp.read_samples(path)


@pytest.mark.parametrize("term", ["age", "I(age^2)", "log(age)", "I(age > 50)", "as.numeric(age)"])
@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_text_among_numbers_is_named(over_89, term, dtype):
    with pytest.raises(ValueError, match=r"also '>89', in the samples 's2', 's4'.*write C\(age\)"):
        cp.Design(over_89.astype(dtype), f"~ {term} + condition")


def test_text_among_numbers_may_be_a_factor_or_a_block_or_go_unused(over_89):
    for term in ("C(age)", "factor(age)"):
        assert "factor with 34 (2), 51 (2), >89 (2)" in repr(cp.Design(over_89, f"~ {term}"))
    assert "3 blocks" in repr(cp.Design(over_89, "~ condition", block="age"))


@pytest.mark.parametrize(
    ("values", "text"),
    [
        ([34, 51, "unknown"], "unknown"),
        (["1.5", "<0.5", ">9"], "<0.5"),
        (["34", "51", "90+"], "90+"),
    ],
)
def test_other_texts_among_numbers(values, text):
    with pytest.raises(ValueError, match="holds numbers, but also") as caught:
        cp.Design(pd.DataFrame({"age": values * 2}), "~ age")
    assert repr(text) in str(caught.value)


@pytest.mark.parametrize("levels", [["0", "low", "high"], ["<40", "40-60", ">60"], ["1", "2", "3"]])
def test_levels_that_only_resemble_numbers_are_a_factor(levels):
    assert "dose: factor" in repr(cp.Design(pd.DataFrame({"dose": levels * 2}), "~ dose"))


def test_the_formula_of_a_saved_result_is_never_evaluated(study, tmp_path, monkeypatch):
    scores = cp.gsva(study.cube, study.gene_sets, cell_type="T cells")
    result = cp.limma(scores, cp.Design(scores, "~ factor(donor) + condition"))
    result.save(tmp_path / "result.nc")
    monkeypatch.delattr("cytepool.design.formulas.structure_of_formula")
    loaded = cp.load(tmp_path / "result.nc")
    assert "factor(donor)" in repr(loaded)
    rebuilt = loaded.numeric_design.design()
    np.testing.assert_array_equal(rebuilt.matrix, result.numeric_design.matrix)
