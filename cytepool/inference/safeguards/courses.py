"""Judges a contrast within subjects by how much it varies between them."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from cytepool._common.arrays import Floats, Integers
from cytepool._common.errors import Phrase, advice, cite
from cytepool.data.dropped import CannotAnalyse
from cytepool.design.columns import level_codes, names_subjects
from cytepool.design.contrasts import Contrast
from cytepool.inference.linear.errors import ErrorPlan, ErrorVariances
from cytepool.inference.linear.fit import Features, LinearFit, estimate_contrasts, fit_features
from cytepool.inference.linear.prior_choice import PriorChoice
from cytepool.inference.linear.strata import ErrorPart
from cytepool.inference.linear.subject_parts import SubjectParts, between_subjects
from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.capped_prior import PriorCap
from cytepool.inference.safeguards.case import Case
from cytepool.inference.safeguards.evidence import excess_along

# From this many degrees of freedom between the blocks on, judging by them costs little power.
ENOUGH_DF = 4.5
# With fewer, the residuals must show that the subjects' courses differ, by this factor and chance.
HARMFUL, CHANCE = 1.1, 0.05
# Marks a record of a linear model, whose own error was replaced.
AS_THE_ERROR = "error"


class Courses(Safeguard):
    """Judges a contrast within subjects of three or more samples by how it varies between them.

    One correlation for all of a subject's samples ignores that each subject has a course of its
    own, such as a steeper rise over time. So each subject's part in the estimate is taken for one
    observation: this is the cluster-robust variance CR2, which is then moderated like any other.
    In a gene-set test with a direction, such a test of the set's mean must confirm each finding.
    One without a direction refuses the contrast.

    It always acts on a slope through more than three visits, and on blocks that give at least 4.5
    degrees of freedom. Otherwise it acts if the residuals show that the courses differ. Pairs, and
    contrasts of the blocks' means, are not affected.

    Its value is the degrees of freedom that the subjects give. For a gene-set test it is the number
    of p-values that it raised.
    """

    def describe(self, values: pd.Series) -> str:
        use = (
            "contrasts were tested"
            if AS_THE_ERROR in values
            else "each set's p-value was raised to at least that of a test of its mean expression"
        )
        return Phrase(
            f"Because subjects may differ in their trajectories or responses, {use} with the "
            "cluster-robust CR2 variance",
            cite("Bell and McCaffrey (2002), Survey Methodology 28:169"),
            ", with subjects as clusters.",
        )

    def refit(self, plan: ErrorPlan, case: Case) -> ErrorPlan:
        if set(plan.shares) == {"between"}:
            return plan
        if (parts := _parts_to_judge_by(plan.fit, plan.contrast, case)) is None:
            return plan
        case.record(self.name, plan.contrast, parts.df, about=AS_THE_ERROR)
        return _judged_by(parts, plan.fit, plan.contrast, case)

    def check(self, contrast: Contrast, case: Case) -> None:
        if not _is_set_test_within_subjects(contrast, case) or case.sums_genes:
            return
        fit = case.once(_fit_of_set_means, case)
        parts = _parts_to_judge_by(fit, contrast, case)
        if parts is not None and (_is_slope(parts, contrast, case) or _courses_differ(parts, fit)):
            raise CannotAnalyse(
                "its subjects may follow courses of their own, which a gene-set test without a "
                "direction cannot allow for",
                advice("; use fry, or score the sets and use limma"),
                code="courses_differ",
            )

    def confirm(self, tests: pd.DataFrame, contrast: Contrast, case: Case) -> Floats | None:
        if not (_is_set_test_within_subjects(contrast, case) and case.sums_genes):
            return None
        fit = case.once(_fit_of_set_means, case)
        if (parts := _parts_to_judge_by(fit, contrast, case)) is None:
            return None
        choice = PriorChoice("auto", False, None, True, PriorCap().revise_prior)
        errors = ErrorVariances(estimate_contrasts(fit, [contrast]), choice, choice.choose, np.inf)
        error = errors.of(_judged_by(parts, fit, contrast, case))
        with np.errstate(divide="ignore", invalid="ignore"):
            f = error.estimates.explained(contrast.name) / error.variance
        p_values = pd.Series(special.fdtrc(1, error.df, f), error.features)
        return p_values.reindex(tests["gene_set"]).fillna(1).to_numpy()


def _is_set_test_within_subjects(contrast: Contrast, case: Case) -> bool:
    if case.fit is not None or not case.claims_subjects or _subjects(case) is None:
        return False
    return case.model.blocks is None or case.model.with_fixed_blocks.can_test(contrast)


def _fit_of_set_means(case: Case) -> LinearFit:
    assert case.sets is not None
    genes = case.values[case.sets.genes]
    scaled = (genes / genes.std()).fillna(0).to_numpy()
    means = scaled @ case.sets.matrix / case.sets.sizes
    if case.samples_genes:
        means -= scaled.mean(axis=1, keepdims=True)
    return fit_features(
        Features(pd.DataFrame(means, genes.index, case.sets.names), case.sets), case.design
    )


def _parts_to_judge_by(fit: LinearFit, contrast: Contrast, case: Case) -> SubjectParts | None:
    """None where the usual error holds with more power, as for few donors in some conditions."""
    if (subjects := _subjects(case)) is None:
        return None
    parts = SubjectParts.of(fit.solver, fit.model.in_basis(contrast.rows), subjects)
    if parts is None:
        return None
    costs_little = fit.model.blocks is not None and parts.df >= ENOUGH_DF
    is_needed = costs_little or _is_slope(parts, contrast, case) or _courses_differ(parts, fit)
    return parts if is_needed else None


def _is_slope(parts: SubjectParts, contrast: Contrast, case: Case) -> bool:
    """Whether the contrast is a slope through a series, whose neighbours are seldom independent."""
    compared = case.design.compared.get(contrast.name, ())
    is_slope = any(name in case.design.covariates for name in compared)
    return is_slope and (parts.subjects.sizes.max() > 3 or parts.df >= ENOUGH_DF)


def _courses_differ(parts: SubjectParts, fit: LinearFit) -> bool:
    """Whether the features' residuals lie in the subjects' parts more than in any others."""
    solver, values = fit._some_features
    residuals = ErrorPart(solver, "all").residuals(values)
    excess = excess_along(parts.of_residuals, parts.strengths(), residuals, fit.model.df_residual)
    return excess.share >= HARMFUL * excess.expected and excess.p_value <= CHANCE


def _judged_by(parts: SubjectParts, fit: LinearFit, contrast: Contrast, case: Case) -> ErrorPlan:
    residuals = partial(case.once, between_subjects, parts)
    return ErrorPlan(fit, contrast, residuals=residuals, is_robust=True)


def _subjects(case: Case) -> Integers | None:
    """Each sample's block, or else its subject in the sample table, if any has three samples."""
    codes, table = case.model.blocks, case.design.samples
    if codes is None:
        columns = (table[name] for name in table if name not in case.design.harmless)
        if (column := next(filter(names_subjects, columns), None)) is None:
            return None
        codes = level_codes(column.iloc[case.model.rows])
    return codes if np.bincount(codes).max() > 2 else None
