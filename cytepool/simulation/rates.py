"""How often a test rejects: its size where nothing differs, and its power where something does."""

import zlib
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats, Integers
from cytepool._common.checks import check_number, check_whole
from cytepool._common.labels import unique_labels
from cytepool._common.parallel import chunks, run_each
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.genes.matching import match_sets
from cytepool.inference.comparison.fits import Comparison
from cytepool.inference.comparison.hypothesis import hypothesis_of
from cytepool.inference.linear.fit import Features, contrasts_fit, fit_features
from cytepool.inference.moderation import moderated_statistics
from cytepool.inference.results.result import Result
from cytepool.scoring.cell_type import score_cell_type
from cytepool.scoring.scorer import Scorer
from cytepool.set_tests.base import GeneSetTest, check_permutations
from cytepool.set_tests.functions import as_test
from cytepool.set_tests.parts.trial import Sampling
from cytepool.simulation.experiments import TESTED, Experiment

Method: TypeAlias = str | GeneSetTest | Scorer | Callable[..., Result | float]
REPLICATIONS_A_PIECE = 10
MAX_REPLICATIONS = 10**7


def rejection_rates(
    methods: Method | Iterable[Method] | Mapping[str, Method],
    experiments: Experiment | Iterable[Experiment],
    *,
    replications: int = 500,
    alpha: float = 0.05,
    permutations: int = 199,
    seed: int = 0,
    executor: Executor | None = None,
) -> pd.DataFrame:
    """The share of simulated data sets in which each method gives the tested set p ≤ `alpha`.

    All methods see the same data sets. A rate depends neither on the other methods and experiments
    nor on the executor.

    Parameters
    ----------
    methods
        One, a list, or a dict that names them. A method is a `GeneSetTest` or its name; a `Scorer`,
        whose scores of all the experiment's sets are tested by limma; or a function of
        ``(data, gene_sets, design)`` that returns a result or the p-value of the set "tested".
        For an `EnhancementScore`, s takes the place of p.
    experiments
        One `Experiment`, or several.
    permutations
        The draws of a test that makes any. With 199, p ≤ 0.05 is exactly a 5% test.
    executor
        A ``concurrent.futures`` executor that shares out the replications.

    Returns
    -------
    pandas.DataFrame
        For each experiment and method: the `experiment`'s class and its fields, `method`,
        `replications`, `rate`, its Monte Carlo `standard_error`, and `ci_low` and `ci_high`
        (95%, Clopper-Pearson).

    Examples
    --------
    >>> from cytepool.simulation import size_experiment
    >>> rates = rejection_rates(["fry", "page"], size_experiment(0.4), replications=100)
    >>> (rates.set_index("method")["rate"] > 0.15).to_dict()
    {'fry': False, 'page': True}
    """
    check_whole("replications", replications, minimum=1)
    check_number("replications", replications, maximum=MAX_REPLICATIONS)
    check_number("alpha", alpha, minimum=0, maximum=1)
    check_permutations(permutations)
    check_whole("seed", seed, minimum=0)
    named = _named(methods)
    grid = list(experiments) if isinstance(experiments, Iterable) else [experiments]
    if not grid or not all(isinstance(experiment, Experiment) for experiment in grid):
        raise TypeError(f"experiments must be an Experiment or a list of them; got {grid!r}.")
    for experiment in grid:
        if len(experiment.design.contrasts) != 1 or not experiment.gene_sets.get(TESTED):
            raise ValueError(f"{experiment!r} must have one contrast, and a set named {TESTED!r}.")

    pieces = chunks(replications, REPLICATIONS_A_PIECE)
    work = Rejections(named, alpha, int(permutations), int(seed))
    items = [(experiment, piece) for experiment in grid for piece in pieces]
    counts = np.array(list(run_each(work, items, label="simulations", executor=executor)))
    rejected = counts.reshape(len(grid), len(pieces), len(named)).sum(axis=1).ravel()
    rows = [
        {"experiment": type(experiment).__name__}
        | {field.name: getattr(experiment, field.name) for field in fields(experiment)}
        for experiment in grid
        for _ in named
    ]
    rate, kept = rejected / replications, replications - rejected
    return pd.DataFrame(rows).assign(
        method=list(named) * len(grid),
        replications=replications,
        rate=rate,
        standard_error=np.sqrt(rate * (1 - rate) / replications),
        ci_low=np.where(rejected, special.betaincinv(rejected, kept + 1, 0.025), 0.0),
        ci_high=np.where(kept, special.betaincinv(rejected + 1, kept, 0.975), 1.0),
    )


@dataclass(frozen=True, eq=False)
class Rejections:
    """Counts each method's rejections in some replications of an experiment."""

    methods: dict[str, Any]
    alpha: float
    permutations: int
    seed: int

    def __call__(self, item: tuple[Experiment, slice]) -> Integers:
        experiment, piece = item
        design = experiment.design
        # Tests and scorers go straight to their arithmetic, which costs less than their tables.
        hypothesis = hypothesis_of(design.model(design.samples.index), *design.contrasts.values())
        sets = match_sets(experiment.gene_sets, experiment.genes, DropLog())
        tested = sets.subset(np.asarray(sets.names == TESTED))
        counts = np.zeros(len(self.methods), dtype=int)
        for number in range(piece.start, piece.stop):
            random = np.random.default_rng([self.seed, _fingerprint(experiment), number])
            values = _drawn(experiment, random)
            comparison = Comparison.of(values, hypothesis)
            sampling = Sampling(self.permutations, int(random.integers(2**63)))
            for index, (name, method) in enumerate(self.methods.items()):
                if isinstance(method, GeneSetTest):
                    columns = method.run_trial(comparison, tested, sampling)[1].columns
                    p_value = columns["p_value" if "p_value" in columns else "s"][0]
                    if np.isnan(columns["statistic"][0]):  # Comparing it with draws says nothing.
                        p_value = np.nan
                else:
                    p_value = _p_value(method, experiment, values)
                if not (isinstance(p_value, float | int | np.number) and 0 <= p_value <= 1):
                    raise ValueError(
                        f"The method {name!r} must give the set {TESTED!r} a p-value, from a "
                        f"statistic that is not NaN; got {p_value!r} in {experiment!r}."
                    )
                counts[index] += p_value <= self.alpha
        return counts


def _drawn(experiment: Experiment, random: np.random.Generator) -> Floats:
    values = np.asarray(experiment.values(random), dtype=float)
    shape = (len(experiment.design.samples), len(experiment.genes))
    if values.shape != shape or not np.isfinite(values).all():
        raise ValueError(
            f"{type(experiment).__name__}.values must return finite samples x genes values, "
            f"{shape}; got the shape {values.shape}."
        )
    return values


def _p_value(method: Any, experiment: Experiment, values: Floats) -> Any:
    design = experiment.design
    if isinstance(method, Scorer):
        matrix = Expression(values, design.samples.index, experiment.genes)
        scores = score_cell_type(method, experiment.gene_sets, matrix, DropLog())
        table = moderated_statistics(
            contrasts_fit(fit_features(Features.of_scores(scores), design))
        ).tests
    elif isinstance(answer := method(*experiment.labelled(values)), Result):
        table = answer.tests
    else:
        return answer
    return next(iter(table["p_value"].to_numpy()[table["gene_set"].to_numpy() == TESTED]), None)


def _fingerprint(experiment: Experiment) -> int:
    """Gives each experiment random numbers of its own, wherever it stands in a list."""
    settings = (getattr(experiment, field.name) for field in fields(Experiment))
    alike = [value if isinstance(value, str) else float(value) for value in settings]
    return zlib.crc32(repr(alike).encode())


def _named(methods: Any) -> dict[str, Any]:
    if not isinstance(methods, Mapping):
        several = isinstance(methods, Iterable) and not isinstance(methods, str)
        listed = list(methods) if several else [methods]
        names = unique_labels(map(_name, listed), "method", "Give the methods in a dict of names.")
        methods = dict(zip(names, listed, strict=True))
    if not methods:
        raise ValueError("methods is empty. Give at least one, such as 'fry'.")
    return {name: _ready(method) for name, method in methods.items()}


def _ready(method: Any) -> Any:
    if isinstance(method, Scorer):
        return method.with_options({"threads": 1})
    return method if callable(method) and not isinstance(method, type) else as_test(method)


def _name(method: Any) -> str:
    if isinstance(method, Scorer):
        return f"{type(method).__name__} + limma"
    return method if isinstance(method, str) else getattr(method, "__name__", type(method).__name__)
