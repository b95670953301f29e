"""The contracts of priors, gene-set tests and safeguards: who keeps them, and who is caught."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

import cytepool as cp
from cytepool import set_tests as st
from cytepool.set_tests.functions import as_test
from cytepool.testing import (
    BrokenPromise,
    check_gene_set_test,
    check_prior,
    check_safeguard,
    gene_set_tests,
    priors,
    safeguards,
)

NOISE = np.random.default_rng(0)
GUIDE = Path(__file__).parents[1] / "docs/guide"


def classes_in(page):
    """The classes that a page of the manual defines, without running its analyses."""
    text = (GUIDE / page).read_text(encoding="utf-8")
    names = vars(st) | {"cp": cp, "np": np, "stats": stats, "dataclass": dataclass}
    names["__name__"] = __name__
    tree = ast.parse("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)))
    tree.body = [node for node in tree.body if isinstance(node, ast.ClassDef)]
    exec(compile(tree, page, "exec"), names)
    return [names[node.name] for node in tree.body]


def of_the_manual(base):
    examples = classes_in("extending.md") + classes_in("safeguards.md")
    found = [example for example in examples if issubclass(example, base)]
    assert found
    return found


def subclass(base, **members):
    return type("Broken", (base,), members)()


def holding(instance, **attributes):
    vars(instance).update(attributes)
    return instance


def remembered(instance, value):
    return vars(instance).setdefault("_first", value)


def assert_named(check, broken, promise):
    with pytest.raises(BrokenPromise, match=f"{promise}: ") as caught:
        check(broken)
    assert promise in caught.value.promises


# Priors


def prior_of(variance, df=4):
    return subclass(cp.Prior, fit=lambda self, v, d, c: cp.FittedPrior(variance(v), df))


@pytest.mark.parametrize(
    "prior",
    [
        *(cp.NoPrior, cp.ConstantPrior, cp.TrendPrior, cp.SizePrior, cp.RobustPrior),
        *(cp.UnequalDfPrior, cp.UnequalDfPrior(robust=True), cp.CappedPrior(cp.SizePrior())),
        *of_the_manual(cp.Prior),
        prior_of(np.nanmedian),
        prior_of(lambda v: 0.05),
    ],
)
def test_priors_that_keep_the_contract(prior):
    assert check_prior(prior) is None


def geometric_mean(variances):
    with np.errstate(divide="ignore"):
        return np.exp(np.nanmean(np.log(variances)))


BROKEN_PRIORS = {
    "read-only input": prior_of(lambda v: np.nanmedian(np.nan_to_num(v, copy=False, nan=1))),
    "valid answer": prior_of(lambda v: v[:10]),
    "repeated calls": subclass(
        cp.Prior, fit=lambda self, v, d, c: cp.FittedPrior(remembered(self, np.nanmedian(v)), 4)
    ),
    "pickling": holding(prior_of(np.nanmedian), centre=lambda v: v),
    "covariate": subclass(cp.Prior, fit=lambda self, v, d, c: cp.FittedPrior(1 / c, 4)),
    "feature order": prior_of(lambda v: np.nanmedian(v[:50])),
    "missing variances": prior_of(np.median),
    "zero variances": prior_of(geometric_mean),
    "unequal df": subclass(cp.Prior, fit=lambda self, v, d, c: cp.FittedPrior(1, d - 3)),
    "scale": prior_of(lambda v: np.nanmedian(v) + 1e-6),
    "limma": subclass(cp.NoPrior, methods_text=lambda self: None),
}


@pytest.mark.parametrize("promise", priors.PROMISES)
def test_a_prior_s_broken_promise_is_named(promise):
    assert_named(check_prior, BROKEN_PRIORS[promise], promise)


def test_a_reason_says_how_to_mend_the_fault():
    with pytest.raises(BrokenPromise, match=r"got nan; fit to the features with df > 0") as caught:
        check_prior(BROKEN_PRIORS["missing variances"])
    assert caught.value.promises == ("missing variances",)


@pytest.mark.parametrize("check", [check_prior, check_gene_set_test, check_safeguard])
@pytest.mark.parametrize("other", [cp.GSVA, cp.GSVA()])
def test_a_class_of_another_kind_is_refused(check, other):
    with pytest.raises(TypeError, match="or a subclass; got GSVA"):
        check(other)


# Gene-set tests


class DownWeighted(st.SetStatistic):
    """PADOG's statistic: genes of many sets count less, and each row is standardized over sets."""

    signed = False

    def compute(self, scores, sets):
        frequency = sets.matrix.sum(axis=1)
        used = frequency[frequency > 0]
        weights = 1 + np.sqrt((used.max() - frequency) / np.ptp(used))
        sums = (np.abs(scores) * weights) @ sets.matrix / np.sqrt(sets.sizes)
        return stats.zscore(sums, axis=1)


@pytest.mark.parametrize(
    "test",
    [
        *map(as_test, st.available_tests().index),
        *of_the_manual(cp.GeneSetTest),
        cp.GeneSetTest("moderated_t", DownWeighted(), st.SamplePermutation()),
        st.Q2(alternative="less"),
    ],
    ids=lambda test: getattr(test, "__name__", type(test).__name__),
)
def test_gene_set_tests_that_keep_the_contract(test):
    assert check_gene_set_test(test) is None


def z(scores, sets):
    return scores @ sets.matrix / np.sqrt(sets.sizes)


def with_statistic(compute, **traits):
    statistic = subclass(st.SetStatistic, compute=lambda self, x, s: compute(x, s), **traits)
    return cp.GeneSetTest("t", statistic, st.SamplePermutation())


def with_scores(compute, **traits):
    scores = subclass(st.GeneStatistic, compute=lambda self, fits: compute(fits), **traits)
    return cp.GeneSetTest(scores, st.Mean(), st.SamplePermutation())


def with_null(p_values, **members):
    null = subclass(st.NullDistribution, p_values=lambda self, t: p_values(t.observed), **members)
    return cp.GeneSetTest("z", st.ScaledMean(), null)


def two_sided(observed):
    return 2 * stats.norm.sf(np.abs(observed))


def keeping_the_first_sets(self, scores, sets):
    return z(scores, remembered(self, sets))


BROKEN_TESTS = {
    "read-only input": with_statistic(lambda x, s: z(np.clip(x, -1, 1, out=x), s)),
    "valid p-values": with_statistic(lambda x, s: np.where(s.sizes > 9, z(x, s), np.nan)),
    "repeated calls": cp.GeneSetTest(
        "t", subclass(st.SetStatistic, compute=keeping_the_first_sets), st.SamplePermutation()
    ),
    "pickling": holding(with_statistic(z), transform=lambda x: x),
    "labellings": with_statistic(lambda x, s: z(x, s) / x.std()),
    "sample order": with_scores(lambda fits: fits.t / fits.comparison.values[:8].std(axis=0)),
    "gene order": with_statistic(lambda x, s: np.column_stack([x[:, min(g)] for g in s])),
    "set order": with_statistic(lambda x, s: z(x, s).cumsum(axis=1)),
    "competitive": with_statistic(lambda x, s: z(stats.zscore(x, axis=1), s), competitive=False),
    "gene by gene": with_scores(lambda fits: stats.zscore(fits.t, axis=1), gene_by_gene=True),
    "signed": with_statistic(lambda x, s: z(np.abs(x), s)),
    "reversed contrast": with_null(stats.norm.sf),
    "planted sets": with_statistic(lambda x, s: -z(x, s)),
    "size": with_null(lambda observed: two_sided(observed) / 3),
    "correlated genes": with_null(two_sided, model=lambda self, statistic: st.Q2().model),
    "saving": holding(with_statistic(z), columns=lambda t: {"summary": [np.mean] * len(t.sets)}),
}


def only(promise, contract, monkeypatch):
    """Skips the other promises, for speed, but not those at which a check would have stopped."""
    kept = {name: check for name, check in contract.PROMISES.items() if name == promise}
    basic = {name: contract.PROMISES[name] for name in contract.BASIC}
    monkeypatch.setattr(contract, "PROMISES", basic | kept)


@pytest.mark.parametrize("promise", gene_set_tests.PROMISES)
def test_a_gene_set_test_s_broken_promise_is_named(promise, monkeypatch):
    only(promise, gene_set_tests, monkeypatch)
    assert_named(check_gene_set_test, BROKEN_TESTS[promise], promise)


# Safeguards


def guard_of(**hooks):
    """A safeguard from functions of a hook's arguments."""
    methods = {name: staticmethod(hook) for name, hook in hooks.items()}
    return subclass(cp.Safeguard, sentence="It acted, with {}.", **methods)


def refusing(condition):
    def check(contrast, case):
        if condition(case):
            raise cp.CannotAnalyse("there are too few samples")

    return guard_of(check=check)


@pytest.mark.parametrize(
    "guard",
    [
        *cp.default_safeguards(),
        *of_the_manual(cp.Safeguard),
        refusing(lambda case: len(case.values) < 10),
    ],
    ids=lambda guard: guard.name,
)
def test_safeguards_that_keep_the_contract(guard):
    assert check_safeguard(guard) is None


def doubling_in_place(error, case):
    error.variance[:] *= 2
    return error


def by_first_cell_type(self, contrast, case):
    return 1 if case.scores is None else 1 + remembered(self, case.values.std().mean())


BROKEN_GUARDS = {
    "read-only input": guard_of(widen=doubling_in_place),
    "scores": guard_of(inflate=lambda contrast, case: 0.5),
    "frame": guard_of(inflate=lambda contrast, case: 1 + 1 / case.depths["cells"].min()),
    "missing values": guard_of(inflate=lambda contrast, case: 1 + case.values.to_numpy().std()),
    "voom": guard_of(prepare=lambda case: case if not case.weights else None),
    "fry": guard_of(confirm=lambda tests, contrast, case: two_sided(tests["t"].fillna(0))),
    "camera": guard_of(check=lambda contrast, case: case.fit.mean.pipe(lambda mean: None)),
    "pairs": guard_of(inflate=lambda contrast, case: 2 if case.design.block else 1),
    "F-tests": guard_of(inflate=lambda contrast, case: 1 + abs(contrast.rows.sum(axis=1).item())),
    "refusals": refusing(lambda case: len(case.values) < 100),
    "repeated calls": guard_of(inflate=lambda contrast, case: 1 + NOISE.random()),
    "pickling": holding(guard_of(inflate=lambda contrast, case: 2), rule=lambda x: x),
    "sample order": guard_of(inflate=lambda contrast, case: 1 + case.values[:3].std().mean()),
    "feature order": guard_of(inflate=lambda contrast, case: 1 + case.values.iloc[:, 0].std()),
    "cell types": subclass(cp.Safeguard, inflate=by_first_cell_type),
    "wider errors": guard_of(widen=lambda error, case: error.times(0.5)),
    "recorded": guard_of(revise_prior=lambda prior: cp.NoPrior()),
    "worded": subclass(cp.Safeguard, inflate=lambda self, contrast, case: 2),
    "defaults": guard_of(revise_prior=lambda p: p if p.basis else cp.NoPrior()),
    "saving": subclass(cp.Safeguard, settings={"summary": np.mean}),
}


@pytest.mark.parametrize("promise", safeguards.PROMISES)
def test_a_safeguard_s_broken_promise_is_named(promise, monkeypatch):
    only(promise, safeguards, monkeypatch)
    assert_named(check_safeguard, BROKEN_GUARDS[promise], promise)
