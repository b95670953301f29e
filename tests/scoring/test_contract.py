"""The scorer contract: the built-in scorers keep it, and `check_scorer` catches those that fail."""

from dataclasses import dataclass

import numpy as np
import pytest

import cytepool as cp
from cytepool.testing import BrokenPromise, check_scorer
from cytepool.testing.scorers import PROMISES


class MeanCentred(cp.Scorer):
    def learn(self, values, sets):
        return values.mean(axis=0)

    def compute(self, values, sets, learned):
        return (values - learned) @ sets.matrix / sets.sizes


class OwnConstructor(cp.Scorer):
    def __init__(self, quantile=0.5):
        self.quantile = quantile

    def compute(self, values, sets, learned):
        return np.column_stack(
            [np.quantile(values[:, genes], self.quantile, axis=1) for genes in sets]
        )


@dataclass(kw_only=True)
class OwnFields(MeanCentred):
    unit: str = "log2"


@pytest.mark.parametrize(
    "scorer",
    [
        *(
            getattr(cp, name)
            for name in cp.__all__
            if getattr(getattr(cp, name), "citation", "") and hasattr(getattr(cp, name), "compute")
        ),
        cp.GSVA(kernel="none", score_type="max_deviation"),
        cp.GSVA(kernel="poisson", values="counts", score_type="kuiper"),
        cp.SSGSEA(normalize=False),
        MeanCentred,
        OwnConstructor(0.9),
        OwnFields(min_size=5),
    ],
)
def test_scorers_that_keep_the_contract(scorer):
    assert check_scorer(scorer) is None


def mean(values, sets):
    return values @ sets.matrix / sets.sizes


def scorer_of(compute, **traits):
    hook = {"compute": lambda self, values, sets, learned: compute(values, sets)}
    return type("Broken", (cp.Scorer,), hook | traits)()


def with_attribute(scorer, **attributes):
    vars(scorer).update(attributes)
    return scorer


def standardized(values, sets):
    with np.errstate(invalid="ignore"):
        return mean((values - values.mean(axis=0)) / values.std(axis=0), sets)


NOISE = np.random.default_rng(0)
BROKEN = {
    "read-only input": scorer_of(lambda v, s: mean(np.log1p(v, out=v), s)),
    "finite scores": scorer_of(lambda v, s: mean(v, s).T),
    "repeated calls": scorer_of(lambda v, s: mean(v, s) + NOISE.normal()),
    "pickling": with_attribute(scorer_of(mean), transform=lambda x: x),
    "sample order": scorer_of(lambda v, s: mean(v - v[0], s)),
    "gene order": scorer_of(lambda v, s: np.column_stack([v[:, genes[0]] for genes in s])),
    "set order": scorer_of(lambda v, s: mean(v, s).cumsum(axis=1)),
    "other sets": scorer_of(lambda v, s: mean(v, s) - mean(v, s).mean(axis=1, keepdims=True)),
    "other genes": scorer_of(lambda v, s: mean(v - v.mean(axis=1)[:, None], s), competitive=False),
    "saturation": scorer_of(mean, saturates=True),
    "constant genes": scorer_of(standardized),
    "reference": scorer_of(standardized, needs_cohort=True),
    "saving": scorer_of(mean, learn=lambda self, values, sets: iter([1])),
    "needs cohort": scorer_of(lambda v, s: mean(v - v.mean(axis=0), s)),
    "missing values": scorer_of(lambda v, s: v @ s.matrix.toarray(), takes_missing_values=True),
    "weights": scorer_of(lambda v, s: v @ abs(s.matrix), uses_weights=True),
    "counts": scorer_of(standardized, takes_counts=True, needs_cohort=True),
    "cells": scorer_of(mean, compute_sparse=lambda self, cells, sets, _: cells @ sets.matrix),
    "shares": scorer_of(mean, shares=lambda self, values, sets, learned, i: values[:, sets[i]]),
}


@pytest.mark.parametrize("promise", PROMISES)
def test_each_broken_promise_is_named(promise):
    with pytest.raises(BrokenPromise, match=f"{promise}: ") as caught:
        check_scorer(BROKEN[promise])
    assert promise in caught.value.promises


@pytest.mark.parametrize("scorer", [cp.MLM, cp.ULM])
def test_the_wrong_word_on_other_sets(scorer):
    wrong = type("Wrong", (scorer,), {"scores_sets_together": not scorer.scores_sets_together})
    with pytest.raises(BrokenPromise, match="scores_sets_together") as caught:
        check_scorer(wrong)
    assert "other sets" in caught.value.promises


def test_a_subclass_gets_the_rest_for_nothing(study):
    scores = MeanCentred().score(study.cube, study.gene_sets, min_size=5)
    values = study.cube.log_cpm("T cells")[list(scores.genes["T cells"]["Cell cycle"])]
    np.testing.assert_allclose(
        scores.to_frame("T cells")["Cell cycle"], (values - values.mean()).mean(axis=1)
    )
    design = cp.Design(scores, "~ donor + condition")
    assert cp.limma(scores, design).table()["gene_set"][0] == "Antiviral response"
    assert (MeanCentred.needs_cohort, OwnConstructor.needs_cohort) == (True, False)
    assert OwnConstructor(0.9).score(study.cube, study.gene_sets).settings["quantile"] == 0.9
