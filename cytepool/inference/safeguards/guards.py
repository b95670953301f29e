"""The safeguards that a test holds, and the calling of their hooks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from numbers import Real
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.checks import check_choice
from cytepool._common.errors import cite, ending_with
from cytepool._common.labels import listing
from cytepool._common.threads import are_built_in
from cytepool.design.contrasts import Contrast
from cytepool.inference.comparison.fits import Comparison
from cytepool.inference.linear.errors import ContrastError, ErrorPlan, ErrorVariances
from cytepool.inference.linear.priors import Prior
from cytepool.inference.results.safeguards import safeguard_table
from cytepool.inference.results.tables import FAMILIES, Adjust
from cytepool.inference.safeguards.base import Defaults, Safeguard
from cytepool.inference.safeguards.case import Case

Output = TypeVar("Output")


@dataclass(frozen=True, eq=False)
class Guards:
    """The safeguards `in_force`. Each method here calls one hook of them all, in their order."""

    in_force: tuple[Safeguard, ...] = ()
    chosen: tuple[str, ...] | None = None  # their names, before `depth` added or removed any
    switched_off: tuple[str, ...] = ()  # the default ones that a list of the user's lacks

    @property
    def settings(self) -> dict[str, object]:
        names = [guard.name for guard in self.in_force] if self.chosen is None else [*self.chosen]
        of_users = {
            f"{guard.name}.{name}": value
            for guard in self.in_force
            if not are_built_in(guard)
            for name, value in guard.settings.items()
        }
        return {"as_in_r": self.chosen == (), "safeguards": names} | of_users

    @cached_property
    def defaults(self) -> Defaults:
        return reduce(
            lambda so_far, guard: guard.change_defaults(so_far), self.in_force, Defaults()
        )

    def family(self, adjust: Adjust) -> Adjust:
        """Over which tests p-values are adjusted, for the setting `adjust`."""
        check_choice("adjust", adjust, FAMILIES)
        is_default = adjust == "contrast"
        return "cell_type" if is_default and not self.defaults.adjust_over_cell_types else adjust

    def prepare(self, case: Case) -> Case:
        case = case.with_diagnosis()
        for guard in self.in_force:
            prepared = _changed(guard, "prepare", case, None, case)
            if prepared is not case:
                _check_prepared(guard, case.values, prepared)
            case = prepared
        return case

    def check(self, contrast: Contrast, case: Case) -> None:
        for guard in self.in_force:
            if guard.check(contrast, case) is not None:  # type: ignore[func-returns-value]
                raise TypeError(
                    f"{type(guard).__name__}.check must return nothing. To leave the contrast out, "
                    "raise CannotAnalyse."
                )

    def revise_prior(self, prior: Prior) -> Prior:
        for guard in self.in_force:
            prior = _checked(guard, "revise_prior", guard.revise_prior(prior), Prior)
        return prior

    def plan(self, contrast: Contrast, variances: ErrorVariances, case: Case) -> ErrorPlan:
        fit = variances.estimates.fit
        plan = ErrorPlan(fit, contrast)
        for guard in self.in_force:
            plan = _changed(guard, "refit", plan, contrast, case)
        if plan.fit.sets is not fit.sets:  # A new fit of the bare values lacks the sets' sizes.
            plan = replace(plan, fit=replace(plan.fit, sets=fit.sets))
        return plan

    def error(self, contrast: Contrast, variances: ErrorVariances, case: Case) -> ContrastError:
        """What a linear model tests the contrast against."""
        error = variances.of(self.plan(contrast, variances, case))
        for guard in self.in_force:
            error = _changed(guard, "widen", error, contrast, case)
        case.errors[contrast.name] = error.times(self._margin(contrast, case))
        return case.errors[contrast.name]

    def evened_out(self, comparison: Comparison, contrast: Contrast, case: Case) -> Comparison:
        """What a gene-set test of subjects tests."""
        variances = np.ones(len(comparison.values))
        for guard in self.in_force:
            variances *= guard.unit_variances(comparison, contrast, case)
        margin = self._margin(contrast, case)
        is_even = margin == 1 and (variances == 1).all()
        return comparison if is_even else comparison._at_equal_variance(variances, margin)

    def _margin(self, contrast: Contrast, case: Case) -> float:
        margin = 1.0
        for guard in self.in_force:
            factor = _checked(guard, "inflate", guard.inflate(contrast, case), Real)
            if not 1 <= factor < np.inf:
                raise ValueError(
                    f"{type(guard).__name__}.inflate must return a factor of at least 1; "
                    f"got {factor}."
                )
            if factor > 1:
                case.record(guard.name, contrast, factor)
                margin *= factor
        case.margins[contrast.name] = margin
        return margin

    def confirmed(self, tests: pd.DataFrame, contrast: Contrast, case: Case) -> pd.DataFrame:
        """One contrast's tests, each with the largest of its p-values."""
        for guard in self.in_force if "p_value" in tests else ():
            if (answer := guard.confirm(tests.copy(deep=False), contrast, case)) is not None:
                first = tests["p_value"].to_numpy()
                second = _as_p_values(guard, answer, tests["p_value"])
                case.record(guard.name, contrast, np.count_nonzero(second > first))
                tests = tests.assign(p_value=np.maximum(first, second))
        return tests

    def table(self, case: Case, tested: Iterable[str]) -> pd.DataFrame:
        """What was recorded for the `tested` contrasts, as rows of a result's `safeguards`."""
        places = {guard.name: place for place, guard in enumerate(self.in_force)}
        if unknown := {name for _, name, *_ in case.records} - places.keys():
            raise ValueError(
                f"{min(unknown)!r} is the name of no safeguard here. A safeguard records its work "
                "with case.record(self.name, contrast, value)."
            )
        records = sorted(case.records, key=lambda record: places[record[1]])
        return safeguard_table(row for name in tested for row in records if row[0] == name)

    def sentences(self, table: pd.DataFrame) -> dict[str, str]:
        """By name, what each safeguard says of its rows in a result's `safeguards`."""
        values = dict(list(table.set_index("about").groupby("safeguard")["value"]))
        return {
            guard.name: ending_with(
                _checked(guard, "describe", guard.describe(values[guard.name]), str),
                cite(guard.citation),
            )
            for guard in self.in_force
            if guard.name in values
        }


def _checked(guard: Safeguard, hook: str, answer: Output, kind: Any) -> Output:
    if not isinstance(answer, kind):
        wanted = "number" if kind is Real else kind.__name__
        raise TypeError(
            f"{type(guard).__name__}.{hook} must return a {wanted}; got {type(answer).__name__}."
        )
    return answer


def _changed(
    guard: Safeguard, hook: str, given: Output, contrast: Contrast | None, case: Case
) -> Output:
    """What a hook makes of `given`. A user's safeguard never changes a test without a record."""
    n_records, arguments = len(case.records), (given,) if given is case else (given, case)
    answer = _checked(guard, hook, getattr(guard, hook)(*arguments), type(given))
    if answer is not given and len(case.records) == n_records and not are_built_in(guard):
        case.record(guard.name, contrast, np.nan)
    return answer


def _check_prepared(guard: Safeguard, before: pd.DataFrame, case: Case) -> None:
    hook, after = f"{type(guard).__name__}.prepare", case.values
    if not isinstance(after, pd.DataFrame) or not after.index.equals(before.index):
        raise ValueError(
            f"{hook} must give a frame with the same samples, in their order. To leave one out of "
            "a linear model, give it a weight of zero."
        )
    if not after.columns.equals(before.columns):
        kept = before.columns[~before.columns.isin(case.log.frame()["name"])]
        if not after.columns.equals(kept):
            raise ValueError(
                f"{hook} must keep the features and their order. To leave one out of a linear "
                "model, make its values NaN, which is recorded in .dropped."
            )
    if case.weights is not None and not case.takes_weights:
        raise ValueError(
            f"{hook} gave the samples weights, which a gene-set test cannot use. Give them only if "
            "case.takes_weights."
        )


def _as_p_values(guard: Safeguard, answer: object, first: pd.Series) -> Floats:
    problem = f"{type(guard).__name__}.confirm must return a p-value for each row of tests, or None"
    if isinstance(answer, pd.Series):
        if not answer.index.sort_values().equals(first.index):
            raise ValueError(
                f"{problem}. A Series needs the index of tests; got {listing(answer.index)}."
            )
        answer = answer[first.index]
    p_values = np.asarray(answer)
    if p_values.shape != first.shape or p_values.dtype.kind not in "fiu":
        raise ValueError(
            f"{problem}: {len(first):,} numbers; got {p_values.shape} of the type {p_values.dtype}."
        )
    if (wrong := ~((p_values >= 0) & (p_values <= 1)) & first.notna()).any():
        raise ValueError(f"{problem}; got {p_values[wrong][0]} in the row {first.index[wrong][0]}.")
    return p_values
