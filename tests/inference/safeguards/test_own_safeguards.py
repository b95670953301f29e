"""Safeguards are objects: a user can add one, switch one off, and read what each did."""

import html
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import cytepool as cp
from cytepool.safeguards import ModeratedCorrelation, Saturation, UnequalDepth
from cytepool.set_tests import Camera

CELL_TYPES = ["T cells", "Monocytes"]


@pytest.fixture(scope="module")
def cube(study):
    return study.cube.sel(cell_type=CELL_TYPES)


@pytest.fixture(scope="module")
def scores(cube, study):
    return cp.gsva(cube, study.gene_sets)


@pytest.fixture(scope="module")
def design(cube):
    return cp.Design(cube, "~ donor + condition")


@pytest.fixture(scope="module", params=["limma", "voom", "fry", "camera", "gsea"])
def run(request, cube, scores, study, design):
    if request.param == "limma":
        return lambda **options: cp.limma(scores, design, **options)
    if request.param == "voom":
        return lambda **options: cp.limma_voom(cube, design, **options)
    given = cube, study.gene_sets, design, request.param
    return lambda **options: cp.gene_set_test(*given, permutations=99, **options)


def by_test(result, column="p_value"):
    return result.table().set_index(["cell_type", "contrast", result.feature])[column].sort_index()


def report_of(result, tmp_path):
    cp.write_report(result, path := tmp_path / "report.html")
    return html.unescape(path.read_text("utf-8"))


@dataclass(repr=False)
class FloorOnP(cp.Safeguard):
    floor: float = 0.2
    sentence = "The p-values of {} <tests> were raised to a floor."
    citation = "Doe (2020), Journal 1:1"

    def confirm(self, tests, contrast, case):
        return np.full(len(tests), self.floor)


class Idle(cp.Safeguard):
    pass


def test_the_empty_list_is_r_and_none_is_the_default_list(run):
    assert run(safeguards=[]) == run(as_in_r=True)
    assert run(safeguards=cp.default_safeguards()) == run()


def test_a_safeguard_that_does_nothing_changes_no_number(run):
    pd.testing.assert_frame_equal(run(safeguards=[Idle()]).table(), run(as_in_r=True).table())


def test_ones_own_acts_and_appears_everywhere(run, tmp_path):
    plain, guarded = run(), run(safeguards=[*cp.default_safeguards(), FloorOnP()])
    np.testing.assert_array_equal(by_test(guarded), by_test(plain).clip(lower=0.2))
    assert by_test(guarded, "adjusted_p_value").min() >= 0.2
    recorded = guarded.safeguards.query("safeguard == 'floor_on_p'")["value"]
    assert recorded.sum() == (by_test(plain) < 0.2).sum() > 0
    assert re.search(r"The p-values of [\d to.e+]+ <tests> were raised to a floor\.", repr(guarded))
    assert re.search(
        r"raised to a floor \[\d+\]\..*Doe \(2020\)", report_of(guarded, tmp_path), re.S
    )
    assert "switched off" not in repr(guarded)


def test_a_saved_result_needs_no_class_of_its_safeguards(scores, design, tmp_path):
    class Passing(cp.Safeguard):
        def inflate(self, contrast, case):
            return 2

    result = cp.limma(scores, design, safeguards=[Passing()])
    result.save(path := tmp_path / "result.nc")
    assert cp.load(path) == result
    assert "Passing acted, with 2." in repr(cp.load(path))


def test_inflating_widens_the_errors_of_subjects(scores, cube, study, design):
    class Doubled(cp.Safeguard):
        def inflate(self, contrast, case):
            return 4

    plain, wide = (cp.limma(scores, design, safeguards=chosen) for chosen in ([], [Doubled()]))
    np.testing.assert_allclose(by_test(wide, "t"), by_test(plain, "t") / 2)
    plain, wide = (
        cp.gene_set_test(cube, study.gene_sets, design, "fry", safeguards=chosen)
        for chosen in ([], [Doubled()])
    )
    np.testing.assert_allclose(
        by_test(wide, "statistic"), by_test(plain, "statistic") / 2, atol=0.3
    )
    assert wide.safeguards["value"].tolist() == [4, 4]


def test_a_refused_contrast_is_recorded_with_its_code(run):
    class NoMonocytes(cp.Safeguard):
        def check(self, contrast, case):
            if case.cell_type == "Monocytes":
                added, subtracted = case.sides(contrast)
                raise cp.CannotAnalyse(f"it has {len(added)} and {len(subtracted)}", code="mine")

    result = run(safeguards=[NoMonocytes()])
    assert result.cell_types == ["T cells"]
    lost = result.dropped.query("kind == 'cell_type' and name == 'Monocytes'")
    assert lost["code"].item() == "mine"
    assert lost["reason"].item().endswith("it has 8 and 8")


def test_prepared_weights_are_fitted_or_refused(scores, cube, study, design):
    weights = pd.Series(np.linspace(1, 3, 16), cube.samples.index)

    class Weighted(cp.Safeguard):
        def prepare(self, case):
            return case.weighted(weights)

    found = cp.limma(scores, design, safeguards=[Weighted()]).table()
    pd.testing.assert_frame_equal(
        found, cp.limma(scores, design, weights=weights, as_in_r=True).table()
    )
    with pytest.raises(ValueError, match="which a gene-set test cannot use"):
        cp.gene_set_test(cube, study.gene_sets, design, "fry", safeguards=[Weighted()])


def test_one_can_be_switched_off_and_the_result_says_so(scores, design, tmp_path):
    without = cp.limma(scores, design, safeguards=cp.default_safeguards(without="saturation"))
    assert set(without.safeguards["safeguard"]) == {"capped_prior"}
    assert "were switched off: saturation." in repr(without)
    assert "were switched off: saturation." in report_of(without, tmp_path)


def test_a_subclass_stands_in_for_its_base(scores, design):
    class Reworded(Saturation):
        sentence = "Stretched: {}."

    result = cp.limma(
        scores, design, safeguards=[*cp.default_safeguards(without="saturation"), Reworded()]
    )
    pd.testing.assert_frame_equal(result.table(), cp.limma(scores, design).table())
    assert "Stretched: " in repr(result)
    assert "switched off" not in repr(result)


def test_the_three_steps_and_an_executor_take_them_too(scores, design):
    chosen = [*cp.default_safeguards(), FloorOnP()]
    estimates = cp.contrasts_fit(cp.fit_linear_model(scores, design, cell_type="T cells"))
    statistics = cp.moderated_statistics(estimates, safeguards=chosen)
    assert statistics.table()["p_value"].min() == 0.2
    assert "raised to a floor" in repr(statistics)
    with ThreadPoolExecutor(2) as executor:
        side_by_side = cp.limma(scores, design, safeguards=chosen, executor=executor)
    assert side_by_side == cp.limma(scores, design, safeguards=chosen)


def returning(hook, answer):
    return [type("Broken", (cp.Safeguard,), {hook: lambda self, *_: answer})()]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"safeguards": Idle()}, "must be a list"),
        ({"safeguards": [Idle]}, "with the brackets"),
        ({"safeguards": returning("check", False)}, "raise CannotAnalyse"),
        ({"safeguards": returning("confirm", np.ones(100, bool))}, "of the type bool"),
        ({"safeguards": returning("confirm", pd.Series(0.5, range(1, 101)))}, "index of tests"),
        ({"safeguards": returning("confirm", np.full(100, np.nan))}, "got nan in the row 0"),
        ({"safeguards": [Idle(), Idle()]}, "more than once: 'idle'"),
        ({"safeguards": [Idle()], "as_in_r": True}, "not both"),
        ({"safeguards": returning("prepare", None)}, "Broken.prepare must return a Case"),
        ({"safeguards": returning("widen", 2)}, "Broken.widen must return a ContrastError"),
        ({"safeguards": returning("inflate", 0.5)}, "factor of at least 1"),
        ({"safeguards": returning("inflate", None)}, "Broken.inflate must return a number"),
        ({"safeguards": returning("confirm", [0.1])}, "Broken.confirm must return a p-value"),
    ],
)
def test_mistakes_are_named(scores, design, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        cp.limma(scores, design, **options)


def test_a_misspelt_hook_or_sentence_is_refused():
    with pytest.raises(TypeError, match=r"no test calls 'inflat'.*Did you mean 'inflate'"):
        returning("inflat", 2)
    with pytest.raises(TypeError, match="number_format"):
        type("Worded", (cp.Safeguard,), {"sentence": "{:.2f}"})


def test_a_series_is_matched_by_its_labels(scores, design):
    class Shuffled(cp.Safeguard):
        def widen(self, error, case):
            factors = pd.Series(np.arange(1.0, 101), error.features)
            return error.times(factors[::-1]).times(1 / factors.to_numpy())

        def confirm(self, tests, contrast, case):
            return tests["p_value"].sort_values()

    shuffled, plain = (cp.limma(scores, design, safeguards=chosen) for chosen in ([Shuffled()], []))
    np.testing.assert_allclose(by_test(shuffled), by_test(plain))


def test_nothing_is_changed_or_lost_without_a_word(scores, design):
    class Narrowing(cp.Safeguard):
        def widen(self, error, case):
            return error.times(0.1)

    class Dropping(cp.Safeguard):
        def prepare(self, case):
            return replace(case, values=case.values.iloc[:, 2:])

    class FitsFewer(cp.Limma):
        def fit(self, values, design, weights):
            return super().fit(values.iloc[:, 2:], design, weights)

    assert "Narrowing acted." in repr(cp.limma(scores, design, safeguards=[Narrowing()]))
    with pytest.raises(ValueError, match="must keep the features"):
        cp.limma(scores, design, safeguards=[Dropping()])
    assert (FitsFewer().test(scores, design).dropped["code"] == "not_fitted").sum() == 4
    assert cp.limma(scores, design, safeguards=[FloorOnP(0.3)]).settings["floor_on_p.floor"] == 0.3


def test_a_new_fit_of_the_same_values_changes_nothing(scores, design):
    class Again(cp.Safeguard):
        def refit(self, plan, case):
            return replace(plan, fit=cp.fit_linear_model(case.values, case.design))

    again = cp.limma(scores, design, safeguards=[*cp.default_safeguards(), Again()])
    np.testing.assert_allclose(by_test(again), by_test(cp.limma(scores, design)))


def test_a_result_s_settings_give_it_again(scores, design):
    for options in ({}, {"as_in_r": True, "depth": "adjust"}, {"safeguards": ["saturation"]}):
        result = cp.limma(scores, design, **options)
        settings = {k: v for k, v in result.settings.items() if k not in ("formula", "block")}
        assert cp.limma(scores, design, **settings) == result


def test_values_that_thinning_would_discard_are_refused(scores, design):
    class Clipped(cp.Safeguard):
        def prepare(self, case):
            return replace(case, values=case.values.clip(-0.3, 0.3))

    with pytest.raises(ValueError, match="after unequal_depth"):
        cp.limma(scores, design, safeguards=[Clipped(), UnequalDepth(always=True)])


def test_camera_s_parts_and_a_subclass_of_its_safeguard(cube, study, design):
    class Mine(ModeratedCorrelation):
        pass

    camera = Camera()
    parts = cp.GeneSetTest(camera.gene_statistic, camera.set_statistic, camera.null)
    assert parts.test(cube, study.gene_sets, design, as_in_r=True).safeguards.empty
    acted = camera.test(cube, study.gene_sets, design, safeguards=[Mine()]).safeguards
    assert set(acted["safeguard"]) == {"mine"}


def test_the_library_s_prior_is_known_by_its_value(scores, design):
    class Rebuilt(cp.Limma):
        def choose_prior(self, fit):
            return cp.CappedPrior(cp.SizePrior())

    rebuilt, plain = (kind(depth="adjust").test(scores, design) for kind in (Rebuilt, cp.Limma))
    pd.testing.assert_frame_equal(rebuilt.table(), plain.table())


def test_joined_frames_of_two_scorers_keep_their_facts(cube, study, design):
    frames = [
        cp.remove_batch_effect(scorer(cube, study.gene_sets), "donor").to_frame("T cells")
        for scorer in (cp.ssgsea, cp.combined_z_scores)
    ]
    with pytest.raises(ValueError, match="effect of donor was removed"):
        cp.limma(pd.concat([frames[0].iloc[:, :50], frames[1].iloc[:, 50:]], axis=1), design)


def test_an_unknown_name_is_refused():
    with pytest.raises(ValueError, match="saturation"):
        cp.default_safeguards(without="saturaton")


class Rebuilding(cp.Limma):
    def fit(self, values, design, weights):
        bare = pd.DataFrame(values.to_numpy(), list(values.index), list(values.columns))
        return super().fit(bare, design, weights)


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_fit_that_rebuilds_its_frame_changes_no_p_value(scores, design, as_frame):
    data = scores.to_frame("Monocytes") if as_frame else scores
    rebuilt, plain = Rebuilding().test(data, design), cp.limma(data, design)
    assert "saturation" in set(plain.safeguards["safeguard"])
    pd.testing.assert_frame_equal(rebuilt.table(), plain.table(), check_exact=True)


def test_a_fit_that_rebuilds_its_frame_cannot_test_a_removed_batch(scores, design):
    with pytest.raises(ValueError, match="effect of donor was removed"):
        Rebuilding().test(cp.remove_batch_effect(scores, "donor"), design)


def test_an_array_of_scores_is_tested_as_their_frame_is(scores, design):
    array = cp.limma(scores.scores.sel(cell_type="Monocytes"), design)
    pd.testing.assert_frame_equal(
        array.table(), cp.limma(scores.to_frame("Monocytes"), design).table()
    )


def test_a_prior_of_ones_own_leaves_the_other_safeguards_on(scores, design):
    acted = set(cp.limma(scores, design, prior=cp.ConstantPrior()).safeguards["safeguard"])
    assert acted == {"saturation"}
