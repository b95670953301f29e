"""The safeguards that a test holds, and the calling of their hooks."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats
from cytepool._common.checks import check_choice
from cytepool._common.errors import cite, ending_with
from cytepool.design.contrasts import Contrast
from cytepool.design.design import Design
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
    as_in_r: bool = False  # whether none was chosen; `depth="adjust"` may still have added some
    switched_off: tuple[str, ...] = ()  # the default ones that a list of the user's lacks

    @property
    def settings(self) -> dict[str, object]:
        return {"as_in_r": self.as_in_r, "safeguards": [guard.name for guard in self.in_force]}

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

    def check_study(self, design: Design, samples: pd.Index) -> None:
        for guard in self.in_force:
            guard.check_study(design, samples)

    def prepare(self, case: Case) -> Case:
        case = case.with_diagnosis()
        for guard in self.in_force:
            samples, case = case.values.index, _checked(guard, "prepare", guard.prepare(case), Case)
            if not case.values.index.equals(samples):
                raise ValueError(
                    f"{type(guard).__name__}.prepare must keep the samples and their order. To "
                    "leave one out of a linear model, give it a weight of zero."
                )
            if case.weights is not None and not case.takes_weights:
                raise ValueError(
                    f"{type(guard).__name__}.prepare gave the samples weights, which a gene-set "
                    "test cannot use. Give them only if case.takes_weights."
                )
        return case

    def check(self, contrast: Contrast, case: Case) -> None:
        for guard in self.in_force:
            guard.check(contrast, case)

    def revise_prior(self, prior: Prior) -> Prior:
        for guard in self.in_force:
            prior = _checked(guard, "revise_prior", guard.revise_prior(prior), Prior)
        return prior

    def error(self, contrast: Contrast, variances: ErrorVariances, case: Case) -> ContrastError:
        """What a linear model tests the contrast against."""
        plan = ErrorPlan(variances.estimates.fit, contrast)
        for guard in self.in_force:
            plan = _checked(guard, "refit", guard.refit(plan, case), ErrorPlan)
        error = variances.of(plan)
        for guard in self.in_force:
            error = _checked(guard, "widen", guard.widen(error, case), ContrastError)
        return error.times(self._margin(contrast, case))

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
            factor = _checked(
                guard, "inflate", guard.inflate(contrast, case), int | float | np.number
            )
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
                second = _as_p_values(guard, answer, ~np.isnan(first))
                case.record(guard.name, contrast, np.count_nonzero(second > first))
                tests = tests.assign(p_value=np.maximum(first, second))
        return tests

    def table(self, case: Case, tested: Iterable[str]) -> pd.DataFrame:
        """What was recorded for the `tested` contrasts, as rows of a result's `safeguards`."""
        places = {guard.name: place for place, guard in enumerate(self.in_force)}
        if unknown := {name for _, name, _ in case.records} - places.keys():
            raise ValueError(
                f"{min(unknown)!r} is the name of no safeguard here. A safeguard records its work "
                "with case.record(self.name, contrast, value)."
            )
        records = sorted(case.records, key=lambda record: places[record[1]])
        return safeguard_table(row for name in tested for row in records if row[0] == name)

    def sentences(self, table: pd.DataFrame) -> dict[str, str]:
        """By name, what each safeguard says of its rows in a result's `safeguards`."""
        values = dict(list(table.groupby("safeguard")["value"]))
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
        wanted = getattr(kind, "__name__", "number")
        raise TypeError(
            f"{type(guard).__name__}.{hook} must return a {wanted}; got {type(answer).__name__}."
        )
    return answer


def _as_p_values(guard: Safeguard, answer: object, is_tested: Flags) -> Floats:
    p_values = np.asarray(answer, dtype=float)
    if (
        p_values.shape != is_tested.shape
        or not ((p_values >= 0) & (p_values <= 1))[is_tested].all()
    ):
        raise ValueError(
            f"{type(guard).__name__}.confirm must return a p-value in [0, 1] for each of the "
            f"{len(is_tested):,} rows of tests, or None."
        )
    return p_values
