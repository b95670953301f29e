"""Sums cells into pseudobulks, from one source or several."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cytepool._common.arrays import Integers, Numbers
from cytepool._common.checks import check_choice
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_labels, listing
from cytepool._common.memory import require_memory
from cytepool._common.parallel import run_each
from cytepool.data.cells.labels import CellLabels, Columns, condition_varies, read_labels
from cytepool.data.cells.repeated import find_suspects, refuse_repeats
from cytepool.data.cells.sums import Job, Totals, sum_apart
from cytepool.data.dropped import DropLog, join_dropped

# Finished sums from an executor that may wait in memory for their turn.
SOURCES_AHEAD = 32


class Sums(NamedTuple):
    counts: Numbers
    n_cells: Integers
    samples: pd.DataFrame
    cell_types: pd.Index
    genes: pd.Index
    dropped: pd.DataFrame


class Arrangement(NamedTuple):
    """The samples and cell types of all sources, and each source's cells' places among them."""

    samples: pd.DataFrame
    cell_types: pd.Index
    rows: list[Integers]  # sample * len(cell_types) + cell type, or -1
    n_cells: Integers
    dropped: pd.DataFrame

    @classmethod
    def of(cls, labels: list[CellLabels], columns: Columns) -> "Arrangement":
        log = DropLog()
        samples = _join_samples([labelled.samples for labelled in labels], columns, log)
        names = np.concatenate([labelled.cell_types for labelled in labels])
        cell_types = as_labels(names, "cell_type").unique()
        n_cells, rows = np.zeros(len(samples) * len(cell_types), dtype=np.int64), []
        for labelled in labels:
            places = samples.index.get_indexer(labelled.samples.index)[:, None] * len(cell_types)
            places = (places + cell_types.get_indexer(labelled.cell_types)).ravel()
            n_cells[places] += labelled.n_cells.ravel()
            rows.append(np.where(labelled.group < 0, -1, places[labelled.group]))
        dropped = join_dropped([*(labelled.dropped for labelled in labels), log.frame()])
        return cls(samples, cell_types, rows, n_cells.reshape(len(samples), -1), dropped)


def pool_cells(
    source: Any,
    *,
    genes: str,
    executor: Executor | None,
    threads: int | None = None,
    **choices: Any,
) -> Sums:
    """The work of `Cube.from_anndata`: first every source's labels, then its counts."""
    columns = Columns(**choices)
    check_choice("genes", genes, ["shared", "all"])
    sources = as_sources(source)
    executor = executor if len(sources) > 1 else None
    labels = list(
        run_each(partial(read_labels, columns), sources, label="labels", executor=executor)
    )

    samples, cell_types, places, n_cells, dropped = Arrangement.of(labels, columns)
    log = DropLog()
    gene_names = join_genes([(one.name, one.genes) for one in labels], genes, log)
    shape = (len(samples), len(cell_types), len(gene_names))
    require_memory(
        8.0 * shape[0] * shape[1] * shape[2],
        "A cube of {:,} samples x {:,} cell types x {:,} genes".format(*shape),
        "Check that sample and cell_type name the right columns.",
    )
    totals = Totals(shape[0] * shape[1], shape[2])
    suspects = find_suspects(sources, labels, columns.layer, executor)

    # An executor's workers have the cores already.
    threads = threads if executor is None else 1
    jobs = [
        Job(one, columns, labelled, rows, gene_names.get_indexer(labelled.genes), doubted, threads)
        for one, labelled, rows, doubted in zip(sources, labels, places, suspects, strict=True)
    ]
    if executor is None:
        prints = list(run_each(lambda job: job.add_to(totals), jobs, label="sources"))
    else:
        prints, summing = [], partial(sum_apart, shape[2])
        for rows, sums, fingerprints in run_each(
            summing, jobs, label="sources", executor=executor, ahead=SOURCES_AHEAD
        ):
            totals.add(rows, sums)
            prints.append(fingerprints)
    refuse_repeats(suspects, prints, labels)
    dropped = join_dropped([dropped, log.frame()])
    counts = totals.counts().reshape(shape)
    return Sums(counts, n_cells, samples, cell_types, gene_names, dropped)


def as_sources(source: Any) -> list[Any]:
    sources = list(source) if isinstance(source, list | tuple | Iterator) else [source]
    if not sources:
        raise ValueError("source is an empty list: there are no cells.")
    identities = pd.Index(
        [
            os.path.realpath(one) if isinstance(one, str | os.PathLike) else id(one)
            for one in sources
        ]
    )
    if not identities.is_unique:
        place = int(identities.duplicated().argmax()) + 1
        raise ValueError(f"Source {place} repeats an earlier one, so its cells would count twice.")
    return sources


def _join_samples(tables: list[pd.DataFrame], columns: Columns, log: DropLog) -> pd.DataFrame:
    """One table, of the columns that every source has and on which the sources agree."""
    if len(tables) == 1:
        return tables[0]
    stacked = pd.concat(tables, join="inner")
    partly_known = pd.concat([table[:0] for table in tables]).columns.difference(stacked.columns)
    log.add(
        "column", partly_known, "not a sample column of every source", code="not_in_every_source"
    )
    first = ~stacked.index.duplicated()
    samples = {}
    for name in stacked:
        column, parts = stacked[name], [table[name] for table in tables]
        if all(isinstance(part.dtype, pd.CategoricalDtype) for part in parts):
            levels = pd.Index(np.concatenate([part.cat.categories for part in parts])).unique()
            column = column.astype(pd.CategoricalDtype(levels, parts[0].cat.ordered))
        agreed = column.groupby(level=0).nunique(dropna=False) == 1
        if agreed.all():
            samples[name] = column[first]
        elif name == columns.condition:
            raise condition_varies(columns, [agreed.idxmin()])
        elif (
            any(part.nunique() > 1 for part in parts)
            and (clash := column.groupby(level=0).nunique() > 1).any()
        ):
            raise ArgumentError(
                f"Several sources have a sample {clash.idxmax()!r}, but differ on its {name!r}. If "
                f"these are different samples, add {name!r} to ",
                Argument("sample"),
                ". If they are one, delete that column from obs, "
                "as after anndata.read_h5ad(path, backed='r').",
            )
        else:  # A fact about each source as a whole, such as its lane.
            log.add(
                "column",
                [name],
                "it differs between the sources of a sample",
                code="ambiguous_column",
            )
    return pd.DataFrame(samples, index=as_labels(stacked.index[first], "sample"))


def join_genes(sources: Sequence[tuple[str, pd.Index]], genes: str, log: DropLog) -> pd.Index:
    """The "shared" genes, or "all", of sources that are each given as a name and its genes."""
    every = np.concatenate([present.dropna().unique() for _, present in sources])
    names = as_labels(every, "gene").unique()
    if genes == "shared" and len(sources) > 1:
        for source, present in sources:
            shared = names.isin(present)
            if not shared.any():
                raise ValueError(
                    f"The sources share no gene: {source} has {listing(present)}, "
                    f"and those before it have {listing(names)}."
                )
            log.add("gene", names[~shared], f"not in {source}", code="not_in_every_source")
            names = names[shared]
    return names
