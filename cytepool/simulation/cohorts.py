"""Studies drawn from real subjects. Labels are random, so only what is planted differs."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Self

import numpy as np
import pandas as pd

from cytepool._common.arrays import Flags, Floats, Integers, Numbers
from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import as_labels, count, locate, match_samples
from cytepool.data.cell_types import ExpressionLike, split_study
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog
from cytepool.data.expression import Expression
from cytepool.data.expression_filter import DEFAULT_FILTER
from cytepool.data.genes.gene_sets import GeneSets, GeneSetsLike
from cytepool.data.genes.identifiers import spelled_as
from cytepool.data.genes.matching import match_sets
from cytepool.data.kinds import Kind
from cytepool.design.design import Design

GROUP, PAIR = "group", "pair"
# Smaller sets are mostly one gene's noise, and larger ones would move much of the collection.
PLANTED_SIZES = (10, 100)


@dataclass(frozen=True, eq=False)
class Study:
    """What a method is given, and the truth.

    `planted` has the sign of each change by name, for a column such as "gene_set" or "gene".
    """

    data: ExpressionLike
    gene_sets: GeneSets
    design: Design
    planted: dict[str, dict[str, int]] = field(default_factory=dict)
    seed: int = 0  # for a method's own draws


def plant(
    values: Numbers,
    genes: pd.Index,
    in_b: Flags,
    signs_by_gene: Mapping[str, int],
    effect: float | Floats,
    random: np.random.Generator,
    kind: Kind,
) -> None:
    """Moves some genes up or down in the rows `in_b`, in place.

    `effect` is in log2. For logarithms it may be an array, by row of the group and by gene.
    """
    columns = genes.get_indexer(list(signs_by_gene))
    signs, columns = np.array([*signs_by_gene.values()])[columns >= 0], columns[columns >= 0]
    if kind == "counts":
        # Counts go up in one group by losing reads in the other, which keeps their noise real.
        for sign in np.unique(signs):
            lowered = np.ix_(in_b == (sign < 0), columns[signs == sign])
            values[lowered] = _thinned(values[lowered], 2.0**-effect, random)
        return
    change = signs * np.broadcast_to(effect, (in_b.sum(), len(genes)))[:, columns]
    moved = np.ix_(in_b, columns)
    values[moved] = values[moved] * 2**change if kind == "linear" else values[moved] + change


def _signs(
    sets: GeneSets, names: Iterable[str], random: np.random.Generator
) -> dict[str, dict[str, int]]:
    """Which way each set and gene moves. Sets that share genes go one way, and do not cancel."""
    of_sets, of_genes = dict[str, int](), dict[str, int]()
    for name in names:
        own = {gene: int(np.sign(weight)) for gene, weight in sets.weights(name).items() if weight}
        leaning = sum(sign * of_genes.get(gene, 0) for gene, sign in own.items())
        of_sets[name] = int(np.sign(leaning) or random.choice([-1, 1]))
        of_genes = {gene: of_sets[name] * sign for gene, sign in own.items()} | of_genes
    return {"gene_set": of_sets, "gene": of_genes}


def _thinned(counts: Numbers, share: float | Floats, random: np.random.Generator) -> Numbers:
    whole = counts.astype(np.int64)
    return random.binomial(whole, share) + share * (counts - whole)


@dataclass(frozen=True, eq=False)
class Cohort:
    """Like subjects, with the gene sets that they can test."""

    data: Cube | pd.DataFrame
    kind: Kind
    gene_sets: GeneSets
    spelled: GeneSets  # the same sets, with the data's names for their genes
    n_expressed: pd.Series  # of each set's genes
    subjects: list[Integers]  # the rows of each
    is_paired: bool

    @classmethod
    def of(
        cls,
        data: ExpressionLike,
        gene_sets: GeneSetsLike,
        paired: bool | str | pd.Series,
        min_size: int,
        max_size: int | None,
        values_are: Kind | None,
    ) -> Self:
        study = split_study(data, None, values_are)
        kind: Kind = "counts"
        if isinstance(matrix := study.get(None), Expression):
            assert matrix.judgement is not None
            matrix.judgement.require(["counts"], "A comparison of methods")
            frame, kind = matrix.to_frame(), matrix.judgement.kind
            if kind == "counts" and not matrix.judgement.binding:  # too small to be judged
                kind = "log"
            frame.attrs = getattr(data, "attrs", {})
            data = frame
            if kind == "counts":
                data = Cube.from_counts(frame, study.samples, condition=None, values_are="counts")
        assert isinstance(data, Cube | pd.DataFrame)
        genes, expressed, log = as_labels(_genes(data), "gene"), None, DropLog()
        if isinstance(data, Cube):
            data = data.keep_columns([])  # The cohort may be sent to other machines.
            pooled = data.counts.to_numpy().sum(axis=1)
            expressed = DEFAULT_FILTER.keeps(pooled, data.samples, None)
        sets = spelled_as(given := GeneSets(gene_sets), genes, study.samples.index, log)
        matched = match_sets(
            sets, genes, log, min_size=min_size, max_size=max_size, usable=expressed
        )
        subjects = _subjects(study.samples, paired)
        kept, n_expressed = given.filter(matched.names), pd.Series(matched.sizes, matched.names)
        return cls(data, kind, kept, sets, n_expressed, subjects, paired is not False)

    @property
    def has_true_pairs(self) -> bool:
        return len(self.subjects[0]) > 1

    def n_subjects_for(self, sizes: tuple[int, int]) -> int:
        return sizes[0] if self.has_true_pairs else sum(sizes)

    def check_sizes(self, sizes: tuple[int, int]) -> None:
        if self.is_paired and sizes[0] != sizes[1]:
            raise ValueError(
                f"Pairs make groups of one size, and not of {sizes[0]} and {sizes[1]}."
            )
        if (needed := self.n_subjects_for(sizes)) > len(self.subjects):
            nouns = "subjects with two samples or more" if self.has_true_pairs else "samples"
            most = len(self.subjects) // (1 if self.has_true_pairs else 2)
            if most < 2:
                raise ValueError(
                    f"The cohort has {len(self.subjects)} {nouns}, too few for a study."
                )
            raise ArgumentError(
                f"Groups of {sizes[0]} and {sizes[1]} need {needed} {nouns}, and the cohort has "
                f"{len(self.subjects)}. None is used twice in a study, since that would understate "
                f"the noise. Give ",
                Argument("sizes", words="sizes"),
                f" of at most {most} a group, or a larger cohort.",
            )

    def n_splits(self, sizes: tuple[int, int]) -> float:
        """How many different null studies there are, of which mirror images count as one."""
        n, (n_a, n_b) = len(self.subjects), sizes
        if self.has_true_pairs:
            ways = math.comb(n, n_a) * math.perm(min(map(len, self.subjects)), 2) ** n_a
        else:
            ways = math.comb(n, n_a) * math.comb(n - n_a, n_b)
        return float(min(ways // (2 if n_a == n_b else 1), 10**300))

    def plantable(self, planted: int | str | Iterable[str]) -> tuple[pd.Index, int]:
        """The sets among which each study chooses, and how many it plants."""
        names = self.n_expressed.index
        if not isinstance(planted, int | np.integer):
            chosen = names[locate(planted, names, "usable gene set")].unique()
            if not len(chosen):
                raise ValueError("planted is empty. Name at least one set, or give their number.")
            return chosen, len(chosen)
        usual = names[self.n_expressed.between(*PLANTED_SIZES)]
        if not 1 <= planted <= len(names):
            raise ArgumentError(
                Argument("planted", words="planted"),
                f" must be from 1 to the {count(len(names), 'set')}; got {planted}.",
            )
        return (usual if len(usual) >= planted else names), int(planted)

    def draw(
        self,
        sizes: tuple[int, int],
        seed: int,
        plantable: tuple[pd.Index, int],
        number: int,
        effect: float,
    ) -> Study:
        """Study `number`. It has the same subjects, and the same planted sets, for every effect."""
        random = np.random.default_rng([seed, *sizes, number])
        subjects = random.permutation(len(self.subjects))[: self.n_subjects_for(sizes)]
        rows = np.array([random.permutation(self.subjects[own])[:2] for own in subjects]).T.ravel()
        in_b, method_seed = np.repeat([False, True], sizes), int(random.integers(2**32))
        data = self.data
        values = (data.counts if isinstance(data, Cube) else data).to_numpy()[rows]
        names = (data.dataset.get_index("sample") if isinstance(data, Cube) else data.index)[rows]
        design = _design(sizes, self.is_paired).for_samples(names)

        planted = {}
        if effect:
            values = np.ascontiguousarray(values, values.dtype if self.kind == "counts" else float)
            flat = values.reshape(-1, values.shape[-1])  # A cube's cell types all change.
            in_b = in_b.repeat(len(flat) // len(in_b))
            chosen = random.choice(plantable[0], plantable[1], replace=False)
            planted = _signs(self.spelled, chosen, random)
            plant(flat, _genes(data), in_b, planted["gene"], effect, random, self.kind)
        return Study(
            _with_values(data, rows, values, design.samples),
            self.gene_sets,
            design,
            planted,
            method_seed,
        )


@cache
def _design(sizes: tuple[int, int], is_paired: bool) -> Design:
    columns = {PAIR: [f"pair {n + 1}" for n in range(sizes[0])] * 2} if is_paired else {}
    columns[GROUP] = ["a"] * sizes[0] + ["b"] * sizes[1]
    return Design(pd.DataFrame(columns), "~ " + " + ".join(columns))


def _genes(data: Cube | pd.DataFrame) -> pd.Index:
    return data.dataset.get_index("gene") if isinstance(data, Cube) else data.columns


def _with_values(
    data: Cube | pd.DataFrame, rows: Integers, values: Numbers, table: pd.DataFrame
) -> Cube | pd.DataFrame:
    if isinstance(data, Cube):
        chosen = data.dataset.drop_vars("counts").isel(sample=rows)
        return Cube(
            chosen.assign(counts=(data.counts.dims, values)), table, GROUP, data.dropped[:0]
        )
    frame = pd.DataFrame(values, table.index, data.columns, copy=False)
    frame.attrs = data.attrs
    return frame


def _subjects(samples: pd.DataFrame, paired: bool | str | pd.Series) -> list[Integers]:
    if isinstance(paired, bool):
        return list(np.arange(len(samples))[:, None])
    if isinstance(paired, pd.Series):
        known = as_labels(paired.index, "sample")
        column = paired.iloc[
            match_samples(samples.index, known, wanted_in="the cohort", known_in="paired")
        ]
    elif isinstance(paired, str):
        if samples.columns.empty:
            raise ValueError(
                "A matrix has no sample columns. Give paired a Series of subjects by sample."
            )
        column = samples.iloc[:, locate(paired, samples.columns, "sample column")[0]]
    else:
        raise TypeError(
            "paired must be True, False, a sample column's name, or a Series of subjects by "
            f"sample; got {paired!r}."
        )
    rows = column.groupby(column.to_numpy(), sort=False).indices.values()
    if not (subjects := [own for own in rows if len(own) > 1]):
        raise ArgumentError(
            f"No two samples share a value of {column.name!r}, so they form no pairs. To pair "
            "unrelated subjects, give ",
            Argument("paired", True),
            ".",
        )
    return subjects
