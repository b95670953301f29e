import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.design.wording import groups_in


@pytest.mark.parametrize(
    ("levels", "higher", "lower"),
    [
        (["control", "Treated"], "control", "Treated"),
        (["Pre", "Post"], "Pre", "Post"),
        (["untreated", "treated"], "untreated", "treated"),
    ],
)
def test_default_contrasts_keep_their_order_and_say_which_way_they_point(levels, higher, lower):
    table = pd.DataFrame({"g": levels * 3})
    design, name = cp.Design(table, "~ g"), f"g[{higher}] - g[{lower}]"
    assert design.directions == {name: f"in {higher} than in {lower}"}
    assert f"A positive effect means higher in {higher} than in {lower}." in repr(design)
    values = pd.DataFrame({"gene": 5 + 0.5 * (table["g"] == higher) + np.arange(6) / 100})
    assert cp.contrasts_fit(cp.fit_linear_model(values, design)).effect[name].item() > 0


@pytest.mark.parametrize(
    ("contrast", "phrase"),
    [
        ("-dose[low] + dose[none]", "in none than in low"),
        ("dose[high] - (dose[low] + dose[none]) / 2", "in high than in the mean of low and none"),
        ("2 * dose[high] - dose[low] - dose[none]", "in high than in the mean of low and none"),
        (
            "3 * dose[high] - 2 * dose[low] - dose[none]",
            "in high than in a weighted mean of low and none",
        ),
        ("dose[low]:sex[f] - sex[f]:dose[none]", "in low than in none, within sex f"),
        ("dose[low]:sex[f] - dose[none]:sex[m]", "in low:f than in none:m"),
        (
            "(dose[low]:sex[f] - dose[none]:sex[f]) - (dose[low]:sex[m] - sex[m]:dose[none])",
            "in low, relative to none, for f than for m",
        ),
        ("age", "with higher age"),
        ("-10 * age:sex[f]", "with lower age, within sex f"),
        ("sex:age", "in m, relative to f, with higher age"),
        ("dose[low] - 0", "as measured by dose low, averaged over sex"),
        ("dose", None),
        (["age", "sex"], None),
    ],
)
def test_directions_of_named_contrasts(samples, contrast, phrase):
    design = cp.Design(samples, "~ (dose + age) * sex", contrasts={"mine": contrast})
    assert design.directions == {"mine": phrase}


def test_levels_that_say_nothing_alone_come_with_their_factor(samples):
    samples["case"] = samples["sex"] == "m"
    assert [*cp.Design(samples, "~ case").directions.values()] == [
        "in case True than in case False"
    ]
    assert next(iter(cp.Design(samples, "~ C(donor)").directions.values())) == (
        "in donor 2 than in donor 1"
    )


def test_directions_in_a_model_matrix(samples):
    matrix = pd.get_dummies(samples["dose"]).assign(age=samples["age"])
    contrasts = {"groups": "high - none", "slope": "age", "mixed": [0, 1, 0, -1]}
    assert cp.Design.from_matrix(matrix, contrasts=contrasts).directions == {
        "groups": "in high than in none",
        "slope": "with higher age",
        "mixed": "as measured by low minus age",
    }


def test_a_saved_result_knows_the_groups_of_its_direction_whatever_their_names(tmp_path):
    sheet = pd.DataFrame({"site": ["liver", "more than in gut"] * 3}, list("abcdef"))
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(6, 30)), sheet.index)
    cp.limma(data, cp.Design(sheet, "~ site")).save(tmp_path / "result.nc")
    (higher,) = cp.load(tmp_path / "result.nc").directions.values()
    assert higher == "in more than in gut than in liver"
    assert groups_in(higher) == {"plus": "more than in gut", "minus": "liver"}
    assert groups_in(cp.Design(sheet.assign(age=range(6)), "~ age").directions["age"]) == {}
