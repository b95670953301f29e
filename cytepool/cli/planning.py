"""Reads a cohort, and has the library measure the methods' error rates and power on it."""

import multiprocessing
import re
from collections import defaultdict
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from inspect import signature
from typing import Any

import pandas as pd
import xarray as xr

from cytepool._common.checks import check_whole
from cytepool._common.labels import listing, locate, unique_labels
from cytepool._common.threads import thread_count
from cytepool.cli.classes import Maker, find_class, read_settings
from cytepool.cli.figures import save_plot
from cytepool.cli.inputs import Inputs, read_data
from cytepool.cli.methods import set_arguments
from cytepool.cli.options.by_command import UNRELATED, PlanOptions, StudyOptions
from cytepool.cli.options.declaration import refuse
from cytepool.cli.options.shared import is_address
from cytepool.cli.outputs import with_folder
from cytepool.cli.syntax import naming_options, read_pairs
from cytepool.data.choosing import choose_labels
from cytepool.data.cube import Cube
from cytepool.inference.limma import Limma
from cytepool.inference.voom import LimmaVoom
from cytepool.io.writing.spreadsheets import write_table
from cytepool.plots.power import DASHES, Rate, plot_power
from cytepool.plots.style import GROUP_COLOURS
from cytepool.scoring import functions as scorers
from cytepool.scoring.scorer import Scorer
from cytepool.set_tests import functions as set_tests
from cytepool.set_tests.base import GeneSetTest
from cytepool.simulation.comparison import compare_methods

BUILT_IN: dict[str, Maker] = {**scorers.BY_NAME, "voom": LimmaVoom, **set_tests.BY_NAME}


def plan(options: PlanOptions) -> list[Any]:
    _check_plot(options)
    methods, notes = _build_methods(options)
    arguments = _study_arguments(options.studies_drawn) | set_arguments(options.sets)
    inputs = read_data(options.data, options.reading, selection=options.selection, has_groups=False)
    if inputs.matrix is not None:
        arguments["values_are"] = "log"  # What a table holds was settled when it was read.
        if any(isinstance(method, LimmaVoom) for method in methods):
            raise ValueError(
                "--method voom needs raw counts, and the table holds normalized values."
            )
    cohort, arguments["paired"] = _cohort(options, inputs)
    with naming_options(StudyOptions.spellings(), _show), _workers(options) as executor:
        rates = compare_methods(
            methods, cohort, threads=options.threads, executor=executor, **arguments
        )
    if options.plot is not None:
        usual: Rate = "power" if rates["effect"].any() else "false_studies"
        draw = partial(plot_power, rates, options.plot_rate or usual)
        notes += filter(None, [save_plot(draw, with_folder(options.plot))])
    write_table(rates, with_folder(options.out))
    return [*inputs.notes, repr(rates), *notes]


def _check_plot(options: PlanOptions) -> None:
    """The library would refuse these plots too, but only after all the studies."""
    n_methods, n_effects = len(options.method), len({*options.studies_drawn.effect})
    if options.plot is None:
        refuse(options.given("plot_rate"), "there is no --plot.")
    elif options.studies_drawn.by_set:
        refuse(options.given("plot"), "the table of --by-set has no plot.")
    elif n_methods > len(GROUP_COLOURS) or n_effects > len(DASHES):
        refuse(
            options.given("plot"),
            f"it shows up to {len(GROUP_COLOURS)} methods and {len(DASHES)} effects.",
        )


def _find_classes(names: list[str]) -> list[Maker]:
    return [find_class("--method", name, BUILT_IN, GeneSetTest, Scorer, Limma) for name in names]


def _build_methods(options: PlanOptions) -> tuple[list[Any], list[str]]:
    """The methods, each with the --method-option settings that it has, and a note on those."""
    methods, notes, unused = list[Any](), [], dict.fromkeys(options.method_option)
    for name, cls in zip(options.method, _find_classes(options.method), strict=True):
        texts = options.method_option
        if len(options.method) > 1:
            texts = [text for text in texts if text.partition("=")[0] in signature(cls).parameters]
        method = cls(**read_settings("--method", texts, cls))
        # The table calls a gene-set test by the name under which the library was given it.
        methods.append(name.lower() if name.lower() in set_tests.BY_NAME and not texts else method)
        if texts:
            notes.append(f"--method {name} was given {', '.join(texts)}.")
        unused = {text: None for text in unused if text not in texts}
    if unused:
        raise ValueError(f"--method-option {listing(unused)} is no setting of any --method.")
    labels = [each if isinstance(each, str) else type(each).__name__ for each in methods]
    unique_labels(labels, "method", "Give each --method once, and each class a name of its own.")
    return methods, notes


def _workers(options: PlanOptions) -> AbstractContextManager[Executor | None]:
    """Processes that have imported the user's classes, which the library's own could not find."""
    if (options.threads or 1) < 2 or not any(map(is_address, options.method)):
        return nullcontext()
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(
        thread_count(options.threads), context, _find_classes, (options.method,)
    )


def _study_arguments(asked: StudyOptions) -> dict[str, Any]:
    """Those that were given, so that the defaults are the library's."""
    arguments = asked.given(
        "effect", "studies", "planted", "by_set", "alpha", "permutations", "seed"
    )
    if asked.planted_set:
        refuse(asked.given("planted"), "--planted-set names the sets, and so their number.")
        arguments["planted"] = asked.planted_set
    return arguments | {"sizes": list(map(_read_size, asked.size)) or None}


def _read_size(text: str) -> tuple[int, int]:
    if (match := re.fullmatch(r"(\d+)(?:v(\d+))?", text)) is None:
        raise ValueError(
            f"--size takes the samples of a group, as in 8, or of both, as in 3v9; got {text!r}."
        )
    sizes = int(match[1]), int(match[2] or match[1])
    check_whole("Each group of --size", min(sizes), minimum=2)
    return sizes


def _show(value: object) -> str:
    return UNRELATED if value is True else repr(value)


def _cohort(options: PlanOptions, inputs: Inputs) -> tuple[Cube | pd.DataFrame, bool | pd.Series]:
    """The samples and cell types that were asked for, and how they are paired."""
    paired, wanted = options.studies_drawn.paired, defaultdict[str, list[str]](list)
    for column, value in read_pairs("--where", options.where, "COLUMN"):
        wanted[column].append(value)
    samples, cohort = inputs.samples, inputs.data
    if samples.columns.empty and (wanted or paired not in (None, UNRELATED)):
        options.reading.sheet.require("samples", "--where and --paired name a column of a sheet.")
    rows = choose_labels(xr.Dataset(), samples, {}, wanted)["sample"]
    if isinstance(cohort, Cube):
        cell_types = sorted(options.selection.cell_type) or None
        cohort = cohort.sel(sample=samples.index[rows], cell_type=cell_types)
    else:
        assert isinstance(cohort, pd.DataFrame)
        cohort = cohort.iloc[rows]
    if paired in (None, UNRELATED):
        return cohort, paired is not None
    return cohort, samples.iloc[rows, locate(paired, samples.columns, "sample column")[0]]
