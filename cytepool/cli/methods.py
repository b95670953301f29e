"""Scores and tests the data as the options ask, for a whole run and for its steps alike."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from cytepool.cli.classes import find_class, read_settings
from cytepool.cli.genes import read_sets
from cytepool.cli.inputs import Inputs
from cytepool.cli.options.by_command import RunOptions, TestOptions
from cytepool.cli.options.declaration import refuse
from cytepool.cli.options.shared import DesignOptions, LimmaOptions, SetOptions
from cytepool.cli.references import read_reference
from cytepool.cli.survival import survival_arguments, survival_columns
from cytepool.cli.syntax import read_contrasts
from cytepool.data.cube import Cube
from cytepool.data.expression_filter import ExpressionFilter
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.design.design import Design
from cytepool.inference.cell_types.composition import composition_test
from cytepool.inference.cell_types.markers import marker_pathways
from cytepool.inference.cell_types.responses import compare_responses
from cytepool.inference.limma import Limma, limma
from cytepool.inference.linear.priors import ConstantPrior, NoPrior, Prior, SizePrior, TrendPrior
from cytepool.inference.linear.robust_priors import RobustPrior, UnequalDfPrior
from cytepool.inference.results.result import Result
from cytepool.inference.scores_result import ScoresResult
from cytepool.inference.survival.survival import survival_test
from cytepool.inference.voom import limma_voom
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.scores import PathwayScores
from cytepool.set_tests.base import GeneSetTest
from cytepool.set_tests.functions import BY_NAME, gene_set_test
from cytepool.set_tests.parts.resampling import Resampled, SamplePermutation


@dataclass(frozen=True)
class Method:
    """A choice of --method: the library's function, and what that takes."""

    function: Callable[..., Result]
    takes_scores: bool = False  # in place of a cube
    takes_matrix: bool = False
    takes_sets: bool = False
    takes_design: bool = True
    filters_genes: bool = True
    compares_cell_types: bool = False


METHODS = {
    "limma": Method(limma, takes_scores=True, takes_matrix=True, filters_genes=False),
    "voom": Method(limma_voom),
    "responses": Method(compare_responses, takes_sets=True, compares_cell_types=True),
    "markers": Method(
        marker_pathways, takes_sets=True, takes_design=False, compares_cell_types=True
    ),
    "composition": Method(composition_test, filters_genes=False, compares_cell_types=True),
}
NO_FORMULA = (
    "Give the design, such as '~ donor + condition'; or for survival, --time-column and "
    "--event-column."
)
PRIORS = {
    "constant": ConstantPrior,
    "trend": TrendPrior,
    "size": SizePrior,
    "robust": RobustPrior,
    "unequal_df": UnequalDfPrior,
    "none": NoPrior,
}


def score_inputs(scorer: Scorer, inputs: Inputs, gene_sets: GeneSets) -> PathwayScores:
    assert not isinstance(inputs.data, PathwayScores)
    if inputs.matrix is None:
        return scorer.score(inputs.data, gene_sets)
    # What a table holds was settled when it was read.
    return scorer.score(inputs.data, gene_sets, values_are="log").with_samples(inputs.samples)


def build_design(options: DesignOptions, inputs: Inputs) -> Design:
    assert options.formula is not None
    return Design(
        inputs.samples if inputs.matrix is not None else inputs.data,
        options.formula,
        contrasts=read_contrasts(options.contrast),
        block=options.block,
        harmless=options.harmless,
        missing=options.missing,
    )


@dataclass(frozen=True)
class Question:
    """What a run asks of its scores, and the sample columns that this uses."""

    test: Callable[[PathwayScores], ScoresResult]
    columns: list[str]
    design: Design | None = None


def choose_question(options: RunOptions) -> Callable[[Inputs], Question]:
    """Its options are checked now, before the data are read, and its columns before the scoring."""
    threads = options.scoring.threads
    if options.survival.given():
        cox = partial(survival_test, threads=threads, **survival_arguments(options))
        # Only the whole sheet can show that several samples are of one patient.
        return lambda inputs: Question(
            partial(cox, samples=inputs.samples), survival_columns(options, inputs)
        )
    options.design.require("formula", NO_FORMULA)
    read_contrasts(options.design.contrast)
    method = Limma(**options.limma.given() | _trend_and_prior(options.limma))

    def question(inputs: Inputs) -> Question:
        design = build_design(options.design, inputs)
        return Question(
            partial(method.test, design=design, threads=threads), design.columns, design
        )

    return question


def _trend_and_prior(options: LimmaOptions) -> dict[str, Any]:
    """The arguments of limma that cannot be typed as they are."""
    arguments: dict[str, Any] = {"trend": False} if options.trend == "none" else {}
    asked = options.priors
    if asked.prior is None:
        refuse(asked.given(), "there is no --prior.")
        return arguments
    refuse(options.changed("robust"), "it chooses a prior, and so does --prior.")
    cls = find_class("--prior", asked.prior, PRIORS, Prior)
    if cls in (TrendPrior, SizePrior) and options.trend in ("auto", "none"):
        raise ValueError(f"--prior {asked.prior} needs a trend to follow, such as --trend n_genes.")
    return arguments | {"prior": cls(**read_settings("--prior", asked.prior_option, cls))}


def refuse_untaken(given: dict[str, Any], function: Callable[..., Any], method: str) -> None:
    """Options are passed on under their own names, so the function must have each."""
    parameters = inspect.signature(function).parameters
    untaken = {name: value for name, value in given.items() if name not in parameters}
    refuse(untaken, f"--method {method} has no use for that.")


def set_arguments(options: SetOptions) -> dict[str, Any]:
    return {
        "gene_sets": read_sets(options),
        "min_size": options.min_size,
        "max_size": options.max_size,
    }


def choose_test(options: TestOptions) -> Callable[[Inputs], tuple[Design | None, Result]]:
    """The test of --method. Its options are checked now, before the data are read."""
    cell_types = sorted(options.selection.cell_type)
    if is_survival := bool(options.survival.given()):
        others = options.given("method", "method_option") | options.others.given()
        others |= options.like_samples.given("reference")
        others |= options.sets.given() | options.selection.given("min_cells", "min_count")
        method = Method(survival_test, takes_scores=True, takes_matrix=True, takes_design=False)
        arguments = survival_arguments(options, **others)
    else:
        method = _find_method(options)
        arguments = _arguments(method, options)

    def test(inputs: Inputs) -> tuple[Design | None, Result]:
        _check_data(method, options, inputs)
        reference = read_reference(options.like_samples, inputs.gene_map, options.reading.renaming)
        arguments.update({} if reference is None else {"reference": reference})
        if inputs.matrix is not None:
            arguments["values_are"] = "log"
        elif cell_types:
            inputs = replace(inputs, data=inputs.data.sel(cell_type=cell_types))
        if is_survival:
            survival_columns(options, inputs)
            arguments["samples"] = inputs.samples
        if not method.takes_design:
            return None, method.function(inputs.data, **arguments)
        design = build_design(options.design, inputs)
        # A result that is adjusted for depth holds scores, and with them their sample columns.
        data = inputs.keep_columns(design.columns, None).data
        return design, method.function(data, design=design, **arguments)

    return test


def _find_method(options: TestOptions) -> Method:
    name, functions = options.method, {key: each.function for key, each in METHODS.items()}
    cls = find_class("--method", name, {**functions, **BY_NAME}, GeneSetTest)
    if name.lower() in METHODS:
        for_set_tests = options.given("method_option") | options.others.given("missing_values")
        refuse(for_set_tests, f"--method {name} is not a gene-set test.")
        return METHODS[name.lower()]
    test = cls(**read_settings("--method", options.method_option, cls))
    if not isinstance(test.null, Resampled):
        refuse(options.others.given("permutations"), f"--method {name} draws nothing.")
    if not isinstance(test.null, SamplePermutation):
        refuse(options.others.given("rotate"), f"--method {name} permutes no samples.")
    function = partial(gene_set_test, method=test, missing=options.others.missing_values)
    return Method(function, takes_matrix=True, takes_sets=True)


def _arguments(method: Method, options: TestOptions) -> dict[str, Any]:
    """All but the data and the design."""
    name, selection = options.method, options.selection
    arguments = options.limma.given() | options.others.given() | selection.given("min_cells")
    arguments |= options.limma.priors.given("prior") | options.like_samples.given("reference")
    arguments.pop("missing_values", None)  # The function has it as `missing`, which is taken here.
    # Options that make up no design, sets or filter must be arguments, as the block of markers is.
    if not method.takes_design:
        arguments |= options.design.given()
    if not method.takes_sets:
        arguments |= options.sets.given()
    if not method.filters_genes:
        arguments |= selection.given("min_count")
    refuse_untaken(arguments, method.function, name)

    if selection.min_count is not None:
        arguments["expression_filter"] = ExpressionFilter(min_count=selection.min_count)
    if method.takes_sets:
        options.sets.require("gene_sets", f"--method {name} tests gene sets.")
        arguments |= set_arguments(options.sets)
    if method.takes_design:
        options.design.require("formula", NO_FORMULA)
    return arguments | _trend_and_prior(options.limma)


def _check_data(method: Method, options: TestOptions, inputs: Inputs) -> None:
    """The library would refuse these data too, but cannot say which step or --method takes them."""
    name, matrix, is_cube = options.method, inputs.matrix, isinstance(inputs.data, Cube)
    if options.survival.given() and is_cube:
        raise ValueError("Survival is tested on scores, and these are counts. Run cytepool score.")
    if method.takes_scores and is_cube:
        raise ValueError(
            f"--method {name} tests scores, and these are counts. Make scores with cytepool score, "
            "or choose another --method, such as voom for genes or fry for gene sets."
        )
    if not method.takes_scores and isinstance(inputs.data, PathwayScores):
        raise ValueError(
            f"--method {name} does not take scores. Give it the data that were scored, or test "
            "the scores with --method limma."
        )
    n_types = len(options.selection.cell_type or inputs.data.cell_types) if is_cube else 0
    if method.compares_cell_types and n_types < 2:
        raise ValueError(f"--method {name} compares cell types, so it needs a cube with several.")
    if matrix is not None and not method.takes_matrix:
        raise ValueError(
            f"--method {name} needs raw counts, and the table holds normalized values. Those can "
            "be tested with --method limma, or with a gene-set test such as fry."
        )
    if not is_cube:
        refuse(options.selection.given("min_count"), "only counts are filtered.")
