"""Scores and tests the data as the options ask, for a whole run and for its steps alike."""

import inspect
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from cytepool._common.checks import check_choice
from cytepool.cli.genes import read_sets
from cytepool.cli.inputs import Inputs
from cytepool.cli.settings import (
    OF_DESIGN,
    OF_LIMMA,
    OF_OTHER_TESTS,
    OF_SETS,
    Settings,
)
from cytepool.cli.syntax import read_contrasts
from cytepool.data.cube import Cube
from cytepool.data.expression_filter import ExpressionFilter
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.design.design import Design
from cytepool.inference.cell_types.composition import composition_test
from cytepool.inference.cell_types.markers import marker_pathways
from cytepool.inference.cell_types.responses import compare_responses
from cytepool.inference.limma import Limma, limma
from cytepool.inference.results.result import Result
from cytepool.inference.voom import limma_voom
from cytepool.scoring.scorer import Scorer
from cytepool.scoring.scores import PathwayScores
from cytepool.set_tests.functions import BY_NAME, as_test, gene_set_test
from cytepool.set_tests.parts.resampling import Resampled, SamplePermutation

METHODS: dict[str, Callable[..., Result]] = {
    "limma": limma,
    "voom": limma_voom,
    "responses": compare_responses,
    "markers": marker_pathways,
    "composition": composition_test,
    **{name: partial(gene_set_test, method=name) for name in BY_NAME},
}
OF_TESTS = [*OF_LIMMA, *OF_OTHER_TESTS, *OF_SETS, *OF_DESIGN, "min_cells", "min_count", "threads"]
# The options that make up one argument of a test.
PARTS = {"design": OF_DESIGN, "gene_sets": ["sets_option"], "expression_filter": ["min_count"]}


def score_inputs(scorer: Scorer, inputs: Inputs, gene_sets: GeneSets) -> PathwayScores:
    assert not isinstance(inputs.data, PathwayScores)
    if inputs.matrix is None:
        return scorer.score(inputs.data, gene_sets)
    # What a table holds was settled when it was read.
    return scorer.score(inputs.data, gene_sets, values_are="log").with_samples(inputs.samples)


def build_design(settings: Settings, inputs: Inputs) -> Design:
    assert settings.formula is not None
    return Design(
        inputs.samples if inputs.matrix is not None else inputs.data,
        settings.formula,
        contrasts=read_contrasts(settings.contrast),
        block=settings.block,
        missing=settings.missing,
    )


def build_limma(settings: Settings) -> Limma:
    return Limma(**arguments_of(Limma, settings, OF_LIMMA))


def arguments_of(
    function: Callable[..., Any], settings: Settings, names: Collection[str]
) -> dict[str, Any]:
    """Those of the options `names` that were given, as arguments. It must take every one."""
    parameters = inspect.signature(function).parameters
    taken = {*parameters, *(name for own in parameters for name in PARTS.get(own, ()))}
    settings.refuse(set(names) - taken, f"--method {settings.method} has no use for that.")
    arguments = settings.given(parameters.keys() & names)
    if arguments.get("trend") == "none":
        arguments["trend"] = False
    if "min_size" in parameters:
        arguments["min_size"] = settings.min_size
    if "expression_filter" in parameters and settings.min_count is not None:
        arguments["expression_filter"] = ExpressionFilter(min_count=settings.min_count)
    if "gene_sets" in parameters:
        settings.require("gene_sets", f"--method {settings.method} tests gene sets.")
        arguments["gene_sets"] = read_sets(settings)
    return arguments


def choose_test(settings: Settings) -> Callable[[Inputs], tuple[Design | None, Result]]:
    """The test of --method. Its options are checked now, before the data are read."""
    check_choice("method", settings.method, METHODS)
    function = METHODS[settings.method]
    if settings.method in BY_NAME:
        null = as_test(settings.method).null
        if not isinstance(null, Resampled):
            settings.refuse(["permutations"], f"--method {settings.method} draws nothing.")
        if not isinstance(null, SamplePermutation):
            settings.refuse(["rotate"], f"--method {settings.method} permutes no samples.")
    arguments = arguments_of(function, settings, OF_TESTS)
    if takes_design := "design" in inspect.signature(function).parameters:
        settings.require("formula", "Give the design, such as '~ donor + condition'.")

    def test(inputs: Inputs) -> tuple[Design | None, Result]:
        _check_data(settings, inputs)
        if inputs.matrix is not None:
            arguments["values_are"] = "log"
        elif settings.cell_type:
            inputs = replace(inputs, data=inputs.data.sel(cell_type=sorted(settings.cell_type)))
        if not takes_design:
            return None, function(inputs.data, **arguments)
        design = build_design(settings, inputs)
        # A result that is adjusted for depth holds scores, and with them their sample columns.
        data = inputs.keep_columns(design.columns, None).data
        return design, function(data, design=design, **arguments)

    return test


def _check_data(settings: Settings, inputs: Inputs) -> None:
    method, is_cube = settings.method, isinstance(inputs.data, Cube)
    if method == "limma" and is_cube:
        raise ValueError(
            "--method limma tests scores, and these are counts. Make scores with cytepool score, "
            "or choose another --method, such as voom for genes or fry for gene sets."
        )
    if method != "limma" and isinstance(inputs.data, PathwayScores):
        raise ValueError(
            f"--method {method} does not take scores. Give it the data that were scored, or test "
            "the scores with --method limma."
        )
    n_types = len(settings.cell_type or inputs.data.cell_types) if is_cube else 0
    if method in ("responses", "markers", "composition") and n_types < 2:
        raise ValueError(f"--method {method} compares cell types, so it needs a cube with several.")
    if not is_cube and method not in ("limma", *BY_NAME):
        raise ValueError(
            f"--method {method} needs raw counts, and the table holds normalized values. Those can "
            "be tested with --method limma, or with a gene-set test such as fry."
        )
    if method != "limma" and inputs.matrix is not None and inputs.matrix.isna().any(axis=None):
        raise ValueError(
            f"--method {method} cannot take missing values, and the table has some. Score the sets "
            "with cytepool score, and test those scores with --method limma."
        )
    if not is_cube:
        settings.refuse(["min_count"], "only counts are filtered.")
