"""A small seeded part of benchmarks/error_rates.py, on simulated genes with shared factors.

Each case is one in which R's numbers fail, and the bare defaults must not. With so few studies, the
limits are the benchmark's targets plus one standard error.
"""

import numpy as np
import pandas as pd
import pytest

import cytepool as cp

N_STUDIES, N_SETS = 150, 60
GENES = np.array([f"g{number}" for number in range(1500)])
SIZES = np.geomspace(8, 40, N_SETS).astype(int)
MEMBERS = np.split(np.arange(SIZES.sum()), SIZES.cumsum()[:-1])
SETS = cp.GeneSets({f"set{number}": GENES[own] for number, own in enumerate(MEMBERS)})


def expression(random, n_samples, *, shared=0.5, correlation=0.02):
    """A set's genes follow a factor of their own, and two that act on the whole sample."""
    values = random.normal(size=(n_samples, len(GENES)))
    factors = shared * random.normal(size=(n_samples, 2))
    for own, rho in zip(MEMBERS, np.broadcast_to(correlation, N_SETS), strict=True):
        of_set = factors @ random.normal(size=2) + (rho / (1 - rho)) ** 0.5 * random.normal(
            size=n_samples
        )
        values[:, own] += of_set[:, None]
    return values


def few_samples(random):
    return expression(random, 4)


def tight_modules(random):
    return expression(random, 6, shared=0, correlation=np.where(np.arange(N_SETS) % 3, 0.02, 0.8))


def noisy_small_group(random):
    return expression(random, 12, shared=0.1) * np.repeat([2, 1], [3, 9])[:, None]


def donors(random):
    of_donor = expression(random, 8, shared=0, correlation=np.tile([0, 0, 0.3], N_SETS // 3))
    return 0.5 * of_donor.repeat(3, axis=0) + expression(random, 24, shared=0)


def design(sizes, block=None, contrasts=None):
    table = pd.DataFrame({"group": np.repeat(list("abc")[: len(sizes)], sizes)})
    table = table.assign(donor=table.index // 3) if block else table
    return cp.Design(table, "~ group", block=block, contrasts=contrasts)


CASES = {
    "shared factors": (few_samples, design([2, 2]), cp.combined_z_scores),
    "an F-test": (
        lambda random: expression(random, 5),
        design([2, 2, 1], contrasts="group"),
        cp.combined_z_scores,
    ),
    "tight modules": (tight_modules, design([3, 3]), cp.gsva),
    "a noisy small group": (noisy_small_group, design([3, 9]), cp.combined_z_scores),
    "between donors": (donors, design([12, 12], block="donor"), cp.combined_z_scores),
    "camera": (few_samples, design([2, 2]), "camera"),
    "camera with tight modules": (tight_modules, design([3, 3]), "camera"),
    "camera with a noisy small group": (noisy_small_group, design([3, 9]), "camera"),
    "fry with a noisy small group": (noisy_small_group, design([3, 9]), "fry"),
}


def tables(case, seed, effect=0.0):
    """A study's table by default and as in R."""
    simulate, design, method = CASES[case]
    values = simulate(np.random.default_rng(seed))
    values[np.ix_(design.samples["group"] == "b", MEMBERS[-2])] += effect
    data = pd.DataFrame(values, columns=GENES)
    if isinstance(method, str):
        return [
            cp.gene_set_test(data, SETS, design, method, as_in_r=r).table() for r in (False, True)
        ]
    scores = method(data, SETS, threads=1)
    return [cp.limma(scores, design, as_in_r=r).table() for r in (False, True)]


@pytest.mark.parametrize("case", CASES)
def test_the_defaults_hold_where_r_does_not(case):
    studies = [tables(case, seed) for seed in range(N_STUDIES)]
    tests = np.mean([[(own["p_value"] < 0.05).mean() for own in both] for both in studies], axis=0)
    found = np.mean(
        [[own["adjusted_p_value"].min() <= 0.05 for own in both] for both in studies], 0
    )
    assert tests[0] <= 0.07
    assert found[0] <= 0.095 < found[1]


@pytest.mark.parametrize("case", CASES)
def test_a_strong_effect_is_still_found_first(case):
    best = [tables(case, seed, effect=5)[0].loc[0, "gene_set"] for seed in range(10)]
    assert best.count(f"set{N_SETS - 2}") >= 7
