"""Studies of real subjects under random labels, in which nothing differs unless it is planted."""

import warnings
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import anndata
import numpy as np
import pandas as pd

import cytepool as cp
from cytepool.simulation.cohorts import Cohort, Study, plant

ARRAYS = ("p53", "ALL", "AML")
HEARTS = ("heart CM", "heart Endo", "heart Fib")
BLOOD = ("CD14+ Monocytes", "CD4 T cells", "B cells", "NK cells")
COHORTS = ("pickrell", "cheung")
INFLUENZA = ("influenza sx", "influenza asx")  # with symptoms, and without
COLLECTIONS = {"Hallmark": "h.all.v7.0.symbols.gmt", "Reactome": "ReactomePathways.gmt"}
# Seeds from here on, and the one split of the subjects in four that they draw, are for tuning.
FIRST_TUNING_SEED = 1_000_000
N_PLANTED_SETS = 4
N_MODULES, MODULE_SIZE, MODULE_CORRELATION = 15, 30, 0.6


@dataclass(frozen=True)
class Layout:
    """How subjects become samples, and what is asked of them."""

    groups: tuple[int, ...]  # the number of subjects in each
    sources: tuple[str, ...] = ARRAYS + HEARTS + BLOOD  # the studies take these in turn
    sets: str | None = "Hallmark"  # None for tests of single genes or proteins
    formula: str = "~ group"
    contrast: str = "group[b] - group[a]"
    block: str | None = None
    # For blood: each group's cells a sample, and the range of a donor's number of samples.
    cells: tuple[int, ...] | None = None
    repeats: tuple[int, int] = (1, 1)
    in_both: int = 0  # further donors, whose cells are dealt into a sample of each of two groups
    mixed: bool = False  # deals all donors' cells into the samples, so that no subjects differ
    all_cell_types: bool = False
    reads: float = 1.0  # the share of the first group's reads that is kept
    spread: float = 1.0  # see `widened` in error_rates.py
    ischemic: bool = False  # the first group is of ischemic hearts, centred on the others' mean
    modules: bool = False  # adds sets of tightly co-expressed genes
    missing: float = 0.0  # the share of values that are deleted
    undetected: float = 0.0  # the share of lowest values that the first group's samples lose
    # For influenza: how many of a subject's visits are kept, and the column of the subjects.
    visits: int = 15
    subject: str = "donor"
    weighted: bool = False  # gives the samples random weights
    log_cpm: bool = False  # normalizes counts, and gives them as a matrix
    planted_in: str = "b"
    effect: float = 1.0  # planted: in a gene's SDs, or for counts as a log2 fold change


class Sources:
    """The public data under `folder`, read when first needed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        for name in ("subjects", "gene_sets", "cells", "hearts", "visits"):
            setattr(self, name, cache(getattr(self, name)))

    def subjects(self, source: str) -> pd.DataFrame:
        """Subjects x genes of one class: logarithms, or for a heart's cell type its counts."""
        if source in HEARTS:
            return self.hearts(source, "myogenic")
        if source in COHORTS:
            counts = cp.read_expression(self.folder / f"cohorts/{source}.tsv.gz")
            return counts.loc[:, counts.mean() >= 1]
        if source in INFLUENZA:
            values = cp.read_expression(self.folder / "time_course/influenza.csv.gz")
            return values.loc[self.visits(source).index]
        if source == "proteins":
            return cp.read_expression(self.folder / "proteomics/costa_log2.tsv")
        study, label = ("P53", "MUT") if source == "p53" else ("Leukemia", source)
        with warnings.catch_warnings(action="ignore"):
            data = cp.read_expression(self.folder / f"gsea/{study}_collapsed_symbols.gct.gz")
        classes = cp.read_samples(self.folder / f"gsea/{study}.cls", names=data.index)
        data = data[classes["condition"] == label]
        return np.log2(data) if source == "p53" else np.arcsinh(data)

    def visits(self, source: str) -> pd.DataFrame:
        sheet = pd.read_csv(self.folder / "time_course/influenza_samples.csv", index_col=0)
        return sheet[sheet["Condition"] == source.removeprefix("influenza ")]

    def hearts(self, source: str, patients: str) -> pd.DataFrame:
        pooled = anndata.read_h5ad(self.folder / "single_cell/heart_pseudobulk.h5ad")
        pooled = pooled[pooled.obs["cell_type"] == source.removeprefix("heart ")]
        counts = pooled.to_df().astype(int)
        return counts.loc[(pooled.obs["patient_group"] == patients).to_numpy(), counts.sum() >= 15]

    def cells(self) -> tuple[np.ndarray, pd.Index, dict[tuple[str, str], np.ndarray]]:
        """The blood cells' counts and genes, and their rows by cell type and donor."""
        cells = anndata.read_h5ad(self.folder / "single_cell/kang_controls.h5ad")
        rows = cells.obs.groupby(["cell_type", "donor"], observed=True).indices
        return cells.X.toarray().astype(np.int32), cells.var_names, rows

    def gene_sets(self, collection: str, source: str) -> cp.GeneSets:
        """The sets with 5 to 500 of the source's genes."""
        genes = set(self.cells()[1] if source in BLOOD else self.subjects(source).columns)
        published = cp.read_gene_sets(self.folder / "gene_sets" / COLLECTIONS[collection])
        measured = {name: [g for g in own if g in genes] for name, own in published.items()}
        return cp.GeneSets({name: own for name, own in measured.items() if 5 <= len(own) <= 500})


@cache
def sources_in(folder: Path) -> Sources:
    return Sources(folder)


@cache
def heart_cohort(folder: Path) -> Cohort:
    """The myogenic hearts, with all three cell types."""
    pooled = anndata.read_h5ad(folder / "single_cell/heart_pseudobulk.h5ad")
    pooled = pooled[pooled.obs["patient_group"] == "myogenic", pooled.to_df().sum() >= 200]
    labels = {"sample": "donor_id", "cell_type": "cell_type", "condition": "patient_group"}
    cube = cp.Cube.from_anndata(pooled.copy(), n_cells="cell_counts", **labels)
    return Cohort.of(cube, sources_in(folder).gene_sets("Hallmark", HEARTS[0]), False, 5, 500, None)


def draw_study(folder: Path, layout: Layout, is_planted: bool, seed: int) -> Study:
    sources, random = sources_in(folder), np.random.default_rng([seed, is_planted])
    source = layout.sources[seed % len(layout.sources)]
    draw = _mixed_cells if layout.mixed else _blood_samples if source in BLOOD else _whole_subjects
    draw = _visits if source in INFLUENZA else draw
    values, rows = draw(sources, layout, source, random, seed >= FIRST_TUNING_SEED)
    if _is_counts(values) and (layout.missing or layout.log_cpm):
        values = values.set_axis(rows["sample"])
        values = _normalized(values, rows, "group")
    if layout.sets is None:
        sets = cp.GeneSets({gene: [gene] for gene in random.choice(values.columns, 24, False)})
    else:
        sets = sources.gene_sets(layout.sets, source)
    if layout.modules:
        values, sets = _with_modules(values, sets, random)
    planted = _plant(values, rows, sets, layout, random) if is_planted else {}
    if layout.missing:
        values = values.mask(random.random(values.shape) < layout.missing)
    if layout.undetected:
        is_low = values.lt(values.quantile(layout.undetected, axis=1), axis=0)
        values = values.mask(is_low & (rows["group"] == "a").to_numpy()[:, None])

    samples = rows.drop_duplicates("sample").set_index("sample")
    samples["age"] = random.normal(size=len(samples))
    if "pair" in layout.formula:
        samples["pair"] = samples.groupby("group").cumcount().astype(str)
    if layout.weighted:
        samples["weight"] = random.uniform(0.5, 2, len(samples))
    samples["dose"] = samples["group"].map("abcdef".index).astype(float)
    if source in BLOOD and _is_counts(values):
        pooled = anndata.AnnData(values, obs=rows.set_axis(values.index))
        values = cp.Cube.from_anndata(
            pooled, sample="sample", cell_type="type", condition="group", n_cells="cells"
        )
    elif _is_counts(values):
        values = cp.Cube.from_counts(values, samples, condition="group")
    design = cp.Design(samples, layout.formula, contrasts=layout.contrast, block=layout.block)
    return Study(values, sets, design, planted)


def _split(
    n_subjects: int, sizes: tuple[int, ...], source: str, random: np.random.Generator, tuning: bool
) -> list[np.ndarray]:
    """Random groups of subjects. No split of a source serves both tuning and measuring."""
    for _ in range(1000):
        groups = np.split(random.permutation(n_subjects), np.cumsum(sizes))[:-1]
        members = sorted(sorted(group.tolist()) for group in groups)
        if (
            sum(map(bool, sizes)) < 2
            or (zlib.crc32(f"{source}{members}".encode()) % 4 == 0) == tuning
        ):
            return groups
    raise ValueError(f"{source} has too few ways to form groups of {sizes}.")


def _whole_subjects(
    sources: Sources, layout: Layout, source: str, random: np.random.Generator, tuning: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    subjects, sizes = sources.subjects(source), layout.groups
    if layout.ischemic:
        ischemic, myogenic = _centred_hearts(sources, source)
        subjects = pd.concat([ischemic, myogenic])
        first = _split(len(ischemic), (sizes[0], len(ischemic) - sizes[0]), source, random, tuning)
        groups = [first[0], len(ischemic) + random.permutation(len(myogenic))[: sizes[1]]]
    else:
        groups = _split(len(subjects), sizes, source, random, tuning)
    values = subjects.iloc[np.concatenate(groups)].copy()
    if layout.reads != 1:
        values.iloc[: sizes[0]] = random.binomial(values.iloc[: sizes[0]], layout.reads)
    group = np.repeat(list("abcdef")[: len(sizes)], sizes)
    return values, pd.DataFrame({"sample": values.index, "group": group})


def _normalized(counts: pd.DataFrame, table: pd.DataFrame, condition: str) -> pd.DataFrame:
    """A plain matrix, as if from a file, which does not know its samples' depths."""
    values = cp.Cube.from_counts(counts, table, condition=condition).log_cpm()
    values.attrs = {}
    return values


def _visits(
    sources: Sources, layout: Layout, source: str, random: np.random.Generator, tuning: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Some visits of each subject of the influenza challenge."""
    sheet = sources.visits(source)
    subjects = sheet["Subject"].unique()
    groups = _split(len(subjects), layout.groups, source, random, tuning)
    group = {subjects[at]: label for label, some in zip("ab", groups, strict=True) for at in some}
    sheet = sheet[sheet["Subject"].isin(group)].sample(frac=1, random_state=random)
    sheet = sheet.groupby("Subject").head(layout.visits)
    columns = {"sample": sheet.index, "group": sheet["Subject"].map(group).to_numpy()}
    columns |= {
        layout.subject: sheet["Subject"].to_numpy(),
        "hours": sheet["Hours.Numeric"].to_numpy(),
    }
    return sources.subjects(source).loc[sheet.index].copy(), pd.DataFrame(columns)


@cache
def _centred_hearts(sources: Sources, source: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Log-CPM of both classes, with the ischemic hearts moved to the mean of the myogenic."""
    classes = {name: sources.hearts(source, name) for name in ("ischemic", "myogenic")}
    counts = pd.concat(classes.values())
    table = pd.DataFrame({"class": counts.index.isin(classes["ischemic"].index)}, counts.index)
    values = _normalized(counts, table, "class")
    ischemic, myogenic = (values.loc[own.index] for own in classes.values())
    return ischemic - ischemic.mean() + myogenic.mean(), myogenic


def _blood_samples(
    sources: Sources, layout: Layout, source: str, random: np.random.Generator, tuning: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Pseudobulks of a random two thirds of each donor's cells, or of the layout's number."""
    counts, genes, rows_of = sources.cells()
    donors = sorted({donor for _, donor in rows_of})
    *groups, both = _split(len(donors), (*layout.groups, layout.in_both), source, random, tuning)
    labels = {donors[index]: "ab" for index in both}
    for label, members in zip("abcdef", groups, strict=False):
        for index in members:
            labels[donors[index]] = label * random.integers(*layout.repeats, endpoint=True)
    types = sorted({name for name, _ in rows_of}) if layout.all_cell_types else [source]
    sums, rows = [], []
    for donor, own in labels.items():
        for cell_type in types:
            cells = random.permutation(rows_of[cell_type, donor])
            if layout.cells is None:
                dealt = np.array_split(
                    cells[: len(cells) * 2 // 3 if len(own) == 1 else None], len(own)
                )
            else:
                # A donor with too few cells gives what its first samples leave.
                ends = np.cumsum([layout.cells["abcdef".index(label)] for label in own])
                dealt = np.split(cells, ends)[:-1]
            for number, (label, chosen) in enumerate(zip(own, dealt, strict=True)):
                sums.append(counts[chosen].sum(axis=0))
                rows.append((f"{donor} {number}", donor, label, cell_type, len(chosen)))
    table = pd.DataFrame(rows, columns=["sample", "donor", "group", "type", "cells"])
    return pd.DataFrame(np.array(sums), table.index.astype(str), genes), table


def _mixed_cells(
    sources: Sources, layout: Layout, source: str, random: np.random.Generator, tuning: bool
) -> tuple[pd.DataFrame, pd.DataFrame]:
    counts, genes, rows_of = sources.cells()
    cells = np.concatenate([rows for (name, _), rows in rows_of.items() if name == source])
    group, sizes = (np.repeat(each, layout.groups) for each in (["a", "b"], layout.cells))
    dealt = np.split(random.permutation(cells), sizes.cumsum())[:-1]
    names = pd.RangeIndex(len(group)).astype(str)
    table = pd.DataFrame({"sample": names, "group": group, "type": source, "cells": sizes})
    return pd.DataFrame(np.array([counts[own].sum(axis=0) for own in dealt]), names, genes), table


def _with_modules(
    values: pd.DataFrame, sets: cp.GeneSets, random: np.random.Generator
) -> tuple[pd.DataFrame, cp.GeneSets]:
    """Makes random genes follow a factor of their module's, which knows nothing of the groups."""
    modules = random.choice(values.shape[1], (N_MODULES, MODULE_SIZE), replace=False)
    matrix = values.to_numpy(copy=True)
    loading = np.sqrt(MODULE_CORRELATION / (1 - MODULE_CORRELATION))
    for genes in modules:
        sd = matrix[:, genes].std(axis=0, ddof=1)
        matrix[:, genes] += loading * np.outer(random.normal(size=len(matrix)), sd)
    named = {f"module {number}": values.columns[genes] for number, genes in enumerate(modules)}
    return pd.DataFrame(matrix, values.index, values.columns), sets | named


def _plant(
    values: pd.DataFrame,
    rows: pd.DataFrame,
    sets: cp.GeneSets,
    layout: Layout,
    random: np.random.Generator,
) -> dict[str, dict[str, int]]:
    """Chooses the sets and the size of their change, and plants them in place."""
    names = sets.sizes.index
    if layout.sets is not None:
        eligible = names[sets.sizes.between(10, 100) & ~names.str.startswith("module ")]
        names = random.choice(eligible, N_PLANTED_SETS, replace=False)
    moved, matrix = (rows["group"] == layout.planted_in).to_numpy(), values.to_numpy(copy=True)
    kind, effect = "counts", layout.effect
    if not _is_counts(values):
        # Over a course, the change grows with time.
        course = (rows["hours"] / rows["hours"].max())[moved] if "hours" in layout.formula else [1]
        kind, effect = "log", layout.effect * np.outer(course, values.std())
    signs = {}
    for name in names:
        signs[name] = int(random.choice([-1, 1]))
        genes = dict.fromkeys(sets[name], signs[name])
        plant(matrix, values.columns, moved, genes, effect, random, kind)
    values[:] = matrix
    return {"gene" if layout.sets is None else "gene_set": signs}


def _is_counts(values: pd.DataFrame) -> bool:
    return values.dtypes.iloc[0].kind == "i"
