"""Tests each set's mean change over the cell types, from the fits that limma made of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from cytepool._common.arrays import Floats
from cytepool.data.dropped import CannotAnalyse, DropLog
from cytepool.data.facts import Facts
from cytepool.data.genes.matching import MatchedSets
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
from cytepool.inference.cell_types.mean_of_fits import MeanOfFits
from cytepool.inference.cell_types.parts import Completion, Part
from cytepool.inference.linear.alignment import TrendLike
from cytepool.inference.linear.errors import ContrastError, ErrorVariances
from cytepool.inference.linear.fit import LinearFit, estimate_contrasts, fit_features
from cytepool.inference.linear.prior_choice import SIZE, PriorChoice
from cytepool.inference.linear.priors import Prior
from cytepool.inference.moderation import moderate
from cytepool.inference.results.groups import group_columns
from cytepool.inference.results.shared import SHARED_TEST
from cytepool.inference.results.tables import Adjust, adjust_and_sort
from cytepool.inference.safeguards.case import Case
from cytepool.inference.safeguards.guards import Guards


@dataclass(eq=False)
class Contribution:
    """A cell type's parts by contrast, which its `collector` takes while it is tested."""

    sets: MatchedSets
    saturates: bool
    max_prior_df: float
    seed: int
    parts: dict[str, Part] = field(default_factory=dict)
    failures: dict[str, CannotAnalyse] = field(default_factory=dict)

    @classmethod
    def of(cls, case: Case) -> Self | None:
        """None where the features are not sets."""
        if case.sets is None:
            return None
        return cls(case.sets, case.facts.saturates, case.max_prior_df, case.seed)

    def collector(self) -> Callable[[ContrastError], None]:
        residuals: dict[LinearFit, Floats] = {}  # Most contrasts share one fit.

        def keep(error: ContrastError) -> None:
            with _recorded(self.failures, error.contrast.name):
                if (fit := error.plan.fit) not in residuals:
                    raw = fit.solver.fitted(fit.in_basis)
                    residuals[fit] = np.subtract(fit.values, raw, out=raw).T.astype(np.float32, "C")
                    residuals[fit] *= np.sqrt(fit.solver.weights.T, dtype=np.float32)
                self.parts[error.contrast.name] = Part.of(error, residuals[fit])

        return keep


@dataclass(frozen=True, eq=False)
class GuardsOfMean(Guards):
    """A mean has no counts or scale to judge by, so its errors are widened as its parts' were."""

    caution: pd.DataFrame = field(default_factory=pd.DataFrame)

    def error(self, contrast: Contrast, variances: ErrorVariances, case: Case) -> ContrastError:
        error = variances.of(self.plan(contrast, variances, case))
        widening, share_of_df, bias = self.caution.loc[error.features].to_numpy().T
        error = replace(error.times(widening), df=error.df * share_of_df, bias=bias)
        case.errors[contrast.name] = error
        return error


@dataclass(frozen=True, eq=False)
class SharedTest:
    """Averages the cell types' effects, and their residuals within each sample.

    The mean of the residuals holds whatever a sample's cell types have in common. It is tested as
    one more cell type would be, with the same prior and safeguards.
    """

    design: Design
    guards: Guards
    prior_choice: Callable[[TrendLike], PriorChoice]
    choose_prior: Callable[[LinearFit], Prior]
    min_effect: float

    def table(
        self, cell_types: Sequence[Contribution], adjust: Adjust, log: DropLog
    ) -> pd.DataFrame | None:
        """None if no contrast could be tested. The reasons go to the `log`."""
        tables, sets, failures = [], None, dict[str, CannotAnalyse]()
        for name, contrast in self.design.contrasts.items():
            with _recorded(failures, name):
                for own in cell_types:
                    if name in own.failures:
                        raise own.failures[name]
                able = [own for own in cell_types if _has_all_of(contrast, own.parts.get(name))]
                if len(able) < 2:
                    reason = "fewer than two cell types could test the whole comparison"
                    raise CannotAnalyse(reason, code="no_other_cell_type")
                sets = sets or _united([own.sets for own in cell_types])
                tables.append(self._test(contrast, able, sets, log))
        log.add_refused(SHARED_TEST, failures)
        if not tables:
            return None
        # An F-test has the most columns, which the others then take in its order.
        columns = max((table.columns for table in tables), key=len)
        return adjust_and_sort(pd.concat(tables)[columns], adjust, self.design.families)

    def _test(
        self,
        contrast: Contrast,
        cell_types: Sequence[Contribution],
        sets: MatchedSets,
        log: DropLog,
    ) -> pd.DataFrame:
        parts = [own.parts[contrast.name] for own in cell_types]
        rows = np.unique(np.concatenate([part.model.rows for part in parts]))
        complete = (part.model for part in parts if len(part.model.rows) == len(rows))
        model = next((own for own in complete if own.fixed is None), None)
        model = model or self.design.model(self.design.samples.index[rows])
        mean = MeanOfFits(model, contrast, model.rows, (1, len(sets)))
        completion, caution = Completion.of(model, contrast, parts), np.zeros((3, len(sets)))
        for own, part in zip(cell_types, parts, strict=True):
            values, share_of_df = completion.values(part)
            first, place = own.sets.distinct()
            source = part.features.get_indexer(own.sets.names[first])[place]
            is_known = np.isfinite(values[:, 0] + part.caution.sum(axis=0))[source] & (source >= 0)
            places, source = sets.names.get_indexer(own.sets.names)[is_known], source[is_known]
            share = 1 / mean.inflation(part.model)
            covariate = 0.0 if part.covariate is None else part.covariate.to_numpy()[source]
            covered = np.zeros((len(part.observed), len(rows)), bool)
            covered[:, part.places_in(model)] = part.observed
            covered = covered[source] if len(covered) > 1 else covered
            mean.add_completed(
                covered, values[source], np.full(len(places), share), covariate, places
            )
            widening, kept_df, bias = part.caution
            caution[:, places] += (
                share * np.array([widening, kept_df * share_of_df, bias])[:, source]
            )

        has_parts, trend = mean.n_parts > 1, _trend(parts[0], mean, sets.names)
        if not has_parts.any():
            raise CannotAnalyse("no set was tested in two cell types", code="no_other_cell_type")
        reason = f"only one cell type tested this set for {contrast.name}, so it has no mean"
        log.add("shared effect", sets.names[mean.n_parts == 1], reason, code="no_other_cell_type")
        tested, values = sets.subset(has_parts), mean.complete[0, has_parts].T.astype(float)
        case = Case(
            design=self.design,
            values=pd.DataFrame(values, model.samples, tested.names, copy=False),
            weights=pd.Series(completion.solver.weights[:, 0], model.samples),
            facts=Facts(saturates=cell_types[0].saturates),
            seed=cell_types[0].seed,
            sets=tested,
            max_prior_df=min(own.max_prior_df for own in cell_types),
        )
        caution = caution[:, has_parts] / mean.weights[has_parts]
        guards = GuardsOfMean(self.guards.in_force, caution=pd.DataFrame(caution.T, tested.names))
        # With another correlation, the effect would no longer be the mean of the parts'.
        correlation = None if model.blocks is None else completion.solver.correlation
        fit = fit_features(case.features, self.design, case.weights, correlation)
        estimates, choice = estimate_contrasts(fit, [contrast]), self.prior_choice(trend)
        tests = moderate(estimates, case, guards, choice, self.choose_prior, self.min_effect).tests
        places = sets.names.get_indexer(tests["gene_set"])
        if not (is_covered := mean.is_covered[places].T).all():
            groups = group_columns(model, contrast, np.zeros(is_covered.shape), is_covered)
            tests = tests.assign(**groups)
        return mean.counted(tests, places, "n_cell_types")


@contextmanager
def _recorded(failures: dict[str, CannotAnalyse], contrast: str) -> Iterator[None]:
    """The cell types' own tests stand whatever goes wrong here, even in a user's hook."""
    try:
        yield
    except CannotAnalyse as reason:
        failures[contrast] = reason
    except Exception as error:
        words = f"it failed with {type(error).__name__}: {str(error).rstrip('.')}"
        failures[contrast] = CannotAnalyse(words, code="failed")


def _has_all_of(contrast: Contrast, part: Part | None) -> bool:
    return part is not None and part.effects.shape[1] == len(contrast.rows)


def _trend(part: Part, mean: MeanOfFits, names: pd.Index) -> TrendLike:
    """The mean of what the parts' priors followed. Sizes add up, since each part adds precision."""
    if part.covariate is None:
        return False
    name = part.covariate.name
    return pd.Series(mean.noise * (mean.n_parts if name == SIZE else 1), names, name=name)


def _united(by_type: Sequence[MatchedSets]) -> MatchedSets:
    """Each set with its genes in any cell type. Two are the same only if they are so in each."""
    names, genes = (
        pd.Index(pd.unique(np.concatenate(labels)), dtype=object)
        for labels in ([sets.names for sets in by_type], [sets.genes for sets in by_type])
    )
    members, given = sparse.csr_array((len(names), len(genes))), np.full(len(names), np.nan)
    for sets in by_type:
        places = names.get_indexer(sets.names)
        entries = np.repeat(places, sets.sizes), genes.get_indexer(sets.genes)[sets.indices]
        members += sparse.csr_array((sets.weights / len(by_type), entries), members.shape)
        given[places] = sets.sizes if sets.given_sizes is None else sets.given_sizes
    names = names.rename("gene_set")
    return MatchedSets(names, genes, members.indices, members.indptr, members.data, None, (), given)
