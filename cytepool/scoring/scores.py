"""The result of scoring."""

import zlib
from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.arrays import read_only
from cytepool._common.errors import Argument, ArgumentError, Phrase, sources_in
from cytepool._common.labels import count, locate
from cytepool._common.summary import Summarized, call
from cytepool._common.threads import are_built_in, blas_as_in_a_pool, threads_for
from cytepool._storage.classes import saved
from cytepool._storage.saveable import Saveable
from cytepool.data.cell_types import (
    ByCellType,
    CellType,
    ExpressionLike,
    choose_cell_type,
    judgement_of,
    layer_of,
    rows_of,
    split_study,
)
from cytepool.data.choosing import choose_labels, of_samples
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog, summarize_dropped
from cytepool.data.export import beside_samples, rows_as_anndata
from cytepool.data.expression import Expression
from cytepool.data.facts import CellDepth, Facts
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.origins import Origin, describe_origins, join_origins
from cytepool.data.kinds import Judgement, Kind, describe_kind
from cytepool.data.methods_text import MethodsText
from cytepool.data.sample_tables import Sampled, joined, only_columns
from cytepool.data.selection import Unselected
from cytepool.scoring.cell_type import (
    CellTypeScores,
    compute_scores,
    score_cell_type,
)
from cytepool.scoring.hooks import Scoring, ScoringMethod
from cytepool.scoring.learned import Learned

if TYPE_CHECKING:
    from anndata import AnnData


@saved(
    "PathwayScores",
    "scores",
    "_samples",
    "_matched",
    "method",
    "settings",
    "learned",
    "dropped",
    "condition",
    "scorer",
    "cube",
    "facts",
    "methods",
    "_given",
    shown="scores",
    dispensable="scorer",
)
@dataclass(frozen=True, eq=False, repr=False)
class PathwayScores(Sampled, Summarized, Saveable):
    """One score for each sample and gene set, in each cell type.

    Each cell type has its own genes and scale, so scores compare samples within a cell type.
    `compare_responses` and `marker_pathways` compare the cell types.

    Attributes
    ----------
    scores : xarray.DataArray
        Over (`sample`, `gene_set`), with `cell_type` between them whenever the data were a cube.
        NaN where nothing was scored.
    method : str
        The scorer's class name.
    settings : dict
        Its settings.
    learned : pandas.DataFrame
        What it chose from the data, by cell type: GSVA's `kernel`, ssGSEA's `divisor`.
    dropped : pandas.DataFrame
        Each cell type, sample, gene and set that was left out, and why.
    condition : str or None
        The cube's condition.
    scorer : Scorer or FittedScorer or None
        The object that made the scores.
    cube : Cube or None
        The cube's scored cell types. With `scorer`, it lets later steps go back to the genes.
    facts : Facts
        What a test must know of the scores. A frame or array of them has it in its ``attrs``.
    methods : MethodsText
        The sentences on the data and the scoring, for a methods paragraph.
    """

    scores: xr.DataArray
    _samples: pd.DataFrame
    _matched: dict[CellType, GeneSets]  # with those that the scorer then left without a score
    method: str
    settings: dict[str, Any]
    learned: pd.DataFrame
    dropped: pd.DataFrame
    condition: str | None
    scorer: Scoring | None
    cube: Cube | None
    facts: Facts
    methods: MethodsText
    _given: GeneSets | None = None  # before matching, if the scorer counts absent genes

    def __post_init__(self) -> None:
        object.__setattr__(self, "scores", self.scores.assign_attrs(self.facts.as_attrs()))

    @property
    def competitive(self) -> bool:
        """Whether a score compares its set with the other genes, which decides what is tested."""
        return self.facts.competitive

    @property
    def saturates(self) -> bool:
        """Whether the scores level off at the ends of their range, which limma then allows for."""
        return self.facts.saturates

    @property
    def values_are(self) -> Kind | None:
        """What a matrix held: "counts", "linear", "log" or "cells". None for a cube."""
        return self.facts.values_are

    @property
    def cell_types(self) -> list[str]:
        """The cell types that have scores; none if the data were a matrix."""
        return [name for name in self.scored_sets if name is not None]

    @property
    def genes(self) -> GeneSets | dict[CellType, GeneSets]:
        """The genes that each set used, as a `GeneSets`; for a cube, a dict by cell type."""
        return self.scored_sets[None] if None in self.scored_sets else dict(self.scored_sets)

    @property
    def n_genes(self) -> xr.DataArray:
        """How many genes each set used, by cell type for a cube; 0 where it was not scored."""
        template = self.scores.isel(sample=0, drop=True)
        sizes = xr.zeros_like(template, dtype=np.int64).rename("n_genes")
        for name, genes in self.scored_sets.items():
            used = genes.sizes.reindex(self.scores.get_index("gene_set"), fill_value=0)
            sizes.loc[{} if name is None else {"cell_type": name}] = used.to_numpy()
        return sizes

    @property
    def origins(self) -> tuple[Origin, ...]:
        """The version, licence and citation of the published gene sets that were used."""
        return join_origins(sets.origins for sets in self._matched.values())

    def to_frame(self, cell_type: str | None = None) -> pd.DataFrame:
        """One cell type's scores as samples x sets, holding only what was scored."""
        frame = self._frame(name := self.choose_cell_type(cell_type))
        frame.attrs = self.facts.of_cell_type(name).as_attrs()
        return frame

    @property
    def _are_means_of_cells(self) -> bool:
        return any(part.cell_depth for part in (self.facts.by_cell_type or {}).values())

    def _frame(self, name: CellType) -> pd.DataFrame:
        values, sets = layer_of(self.scores, name).to_numpy(), self.scored_sets[name].names
        values = values.take(self.scores.get_index("gene_set").get_indexer(sets), axis=1)
        frame = pd.DataFrame(values, self._samples.index.copy(), sets.copy(), copy=False)
        frame.index.name = "cell" if self.values_are == "cells" else "sample"
        unscored = np.isnan(values).all(axis=1)
        return frame[~unscored] if unscored.any() else frame

    def table(self) -> pd.DataFrame:
        """One score a row, beside the columns of the sample table."""
        values = self.scores.to_numpy()
        places = np.nonzero(~np.isnan(values))
        labels = zip(self.scores.dims, places, strict=True)
        table = pd.DataFrame({dim: self.scores.get_index(dim)[at] for dim, at in labels})
        table["score"] = values[places]
        return beside_samples(table, self._samples, places[0])

    def to_anndata(self) -> "AnnData":
        """The scores as an AnnData for scanpy: a row for each scored sample and cell type.

        The sets are its variables, and a set that a cell type lacks is NaN in those rows.
        """
        scored = self.scores.notnull().any("gene_set").to_numpy()
        return rows_as_anndata(self.scores, self._samples, scored)

    def sel(
        self,
        *,
        sample: str | Iterable[str] | None = None,
        cell_type: str | Iterable[str] | None = None,
        gene_set: str | Iterable[str] | None = None,
        **columns: object,
    ) -> Self:
        """Some of the scores, unchanged, chosen as by `Cube.sel`.

        Scores such as GSVA's still rest on all the samples that were scored. A saved file holds
        nothing of the others, so after loading, `driver_genes` needs the whole cube as `data`,
        and an adjustment for depth scores the chosen samples alone.

        Examples
        --------
        >>> import cytepool as cp
        >>> study = cp.simulate_study(seed=0)
        >>> scores = cp.gsva(study.cube, study.gene_sets)
        >>> scores.sel(condition="stim", cell_type="Monocytes", gene_set="Cell cycle").scores.shape
        (8, 1, 1)
        """
        if cell_type is not None:
            for name in [cell_type] if isinstance(cell_type, str) else (cell_type := [*cell_type]):
                self.choose_cell_type(name)
        wanted = {"sample": sample, "cell_type": cell_type, "gene_set": gene_set}
        positions = choose_labels(self.scores, self._samples, wanted, columns)
        values = self.scores.isel(positions)
        samples, lost = of_samples(self._samples, self.dropped, positions["sample"])
        values = values.copy(data=read_only(values.to_numpy()))
        names = [None] if None in self._matched else values.get_index("cell_type")
        names = [n for n in names if n in self._matched and layer_of(values, n).notnull().any()]
        if not names:
            raise ValueError(
                "Nothing is left, since none of the chosen samples and sets is scored."
            )
        if cell_type is not None:
            lost = lost[lost["cell_type"].isna() | lost["cell_type"].isin(values.cell_type.values)]

        def of_chosen(name: str, depth: CellDepth) -> CellDepth:
            if name not in names or (means := depth.thinned_means) is None:
                return replace(depth, thinned_means=None, thinned_log_detected=None)
            return replace(depth, thinned_means=means[values.get_index("gene_set")])

        chosen = replace(
            self,
            scores=values,
            facts=self.facts.of_samples(samples.index).with_cell_depths(of_chosen),
            _samples=samples,
            _matched={name: self._matched[name] for name in names},
            learned=self.learned.iloc[[list(self._matched).index(name) for name in names]],
            dropped=lost.reset_index(drop=True),
            cube=self.cube and self.cube.sel(sample=samples.index, cell_type=map(str, names)),
        )
        return self._descendant(chosen)

    def with_samples(
        self, sheet: pd.DataFrame | pd.Series, *, on: str | None = None, overwrite: bool = False
    ) -> Self:
        """The scores with further sample columns; see `Cube.with_samples`."""
        samples = joined(self._samples, sheet, on, overwrite)
        cube = self.cube and self.cube.with_samples(samples, overwrite=True)
        return self._descendant(replace(self, _samples=samples, cube=cube))

    def keep_columns(self, columns: str | Iterable[str]) -> Self:
        """The scores with only these sample columns and the condition, as for a file to share."""
        samples = only_columns(self._samples, columns, self.condition)
        cube = self.cube and self.cube.keep_columns(samples.columns)
        narrower = replace(self, _samples=samples, cube=cube)
        return narrower if self._source is None else self._descendant(narrower)

    def _descendant(self, other: Self) -> Self:
        vars(other)["_source"] = self._source or self
        return other

    @cached_property
    def scored_sets(self) -> dict[CellType, GeneSets]:
        """By cell type, the matched sets that have a score."""
        genes = {}
        for name, sets in self._matched.items():
            scored = ~np.isnan(np.fmax.reduce(layer_of(self.scores, name).to_numpy(), axis=0))
            keep = sets.names.isin(self.scores.get_index("gene_set")[scored])
            genes[name] = sets if keep.all() else sets.subset(sets=keep)
        return genes

    @cached_property
    def _source(self) -> Self | None:
        # The scores that `sel` chose these from. As a cached property, it is never saved.
        return None

    @property
    def cohort(self) -> Cube | None:
        """The cube that was scored, with any samples that `sel` left out."""
        return (self._source or self).cube

    @property
    def scoring(self) -> dict[str, Any]:
        """How the scores were made: their `method`, `citation`, `settings` and `checksum`."""
        citation = "; ".join(sources_in(self.methods.scores))
        made = {"method": self.method, "citation": citation, "settings": dict(self.settings)}
        return made | {"checksum": zlib.crc32(np.ascontiguousarray(self.scores).data)}

    @property
    def score_name(self) -> str:
        """What an axis calls the values, such as "GSVA score"."""
        removed = self.facts.batch_removed
        return f"{self.method} score" + (f", less the effect of {removed}" if removed else "")

    @property
    def are_of_counts(self) -> bool:
        """Whether a cube supplied its raw counts, and not log-CPM."""
        return bool(self.settings["values"] == "counts")

    @property
    def kind_to_mention(self) -> Kind | None:
        """`values_are`, but None for linear values if the scores are the same on any scale."""
        by_ranks = self.scorer is not None and self.scorer.scoring_hooks._ranks_within_samples
        return None if by_ranks and self.values_are == "linear" else self.values_are

    def require_testable(self) -> None:
        """Refuses scores of single cells, which are not replicates."""
        if self.values_are == "cells":
            evidence = f"{len(self._samples):,} of them were scored"
            Judgement("cells", evidence).require([], "limma")

    def choose_cell_type(self, cell_type: str | None) -> CellType:
        """The cell type that is meant. It needs no name where there is only one."""
        return choose_cell_type(cell_type, self._matched, self.dropped)

    def choose_set(self, gene_set: str, cell_type: CellType) -> str:
        """The name of a set that has scores in the cell type. Any other is refused."""
        scored = self.scored_sets[cell_type].names
        if isinstance(gene_set, str) and gene_set in scored:
            return gene_set
        lost = rows_of(self.dropped, cell_type)
        lost = lost[(lost["kind"] == "gene_set") & (lost["name"] == gene_set)]
        if len(lost):
            raise ValueError(f"The set {gene_set!r} has no scores here: {lost['reason'].iloc[0]}.")
        return str(scored[locate([gene_set], scored, "scored gene set")[0]])

    def of_cell_type(self, cell_type: str | None) -> CellTypeScores:
        """One cell type's scores, with the sets, counts and facts that a test needs."""
        name = self.choose_cell_type(cell_type)
        learned = self.learned.iloc[list(self._matched).index(name)].to_dict()
        counts = None if self.cohort is None else self.cohort.pseudobulks(str(name))
        frame, facts = self._frame(name), self.facts.of_cell_type(name)
        return CellTypeScores(
            name,
            frame,
            self._matched[name],
            learned,
            scorer=self.scorer,
            pseudobulks=counts,
            facts=facts,
            given_sets=self._given,
        )

    def by_cell_type(self) -> ByCellType[CellTypeScores]:
        """`of_cell_type` for each cell type that has scores."""
        parts = {name: self.of_cell_type(name) for name in self._matched}
        return ByCellType(parts, self._samples, self.dropped)

    def with_thinned(self, thinned: dict[CellType, pd.DataFrame]) -> Self:
        """These scores with those of thinned counts in their place. They keep no cube."""
        values = self.scores.copy()
        for name, frame in thinned.items():
            place = {
                "cell_type": name,
                "sample": list(frame.index),
                "gene_set": list(frame.columns),
            }
            values.loc[place] = frame.to_numpy()
        settings = self.settings | {"thinned": list(thinned)}
        values = values.copy(data=read_only(values.to_numpy()))
        facts = self.facts.with_cell_depths(
            lambda name, depth: depth.after_thinning if name in thinned else depth
        )
        return replace(self, scores=values, settings=settings, scorer=None, cube=None, facts=facts)

    def retrace(
        self, cell_type: CellType, data: ExpressionLike | None
    ) -> tuple[Expression, Learned]:
        """What the hooks were given, from the cube or else from the `data` that were scored."""
        if self.facts.batch_removed:
            raise ValueError("This step needs the scores from before the batch effect was removed.")
        if self._source is not None:
            return self._source.retrace(cell_type, data)
        if self._are_means_of_cells:
            raise ValueError(
                "These are means of cells' scores, which cannot be traced back to genes. Score a "
                "Cube of the cells for that."
            )
        if data is None and self.cube is None:
            raise ArgumentError(
                "These scores carry no cube. If they are of a matrix, give it as ",
                Argument("data"),
                ". If they were adjusted for depth, use the scores that limma was given.",
            )
        if self.scorer is None:
            raise ArgumentError(
                f"This step runs {self.method} again, and that class is not known here. ",
                Argument("own_scorer", words="Import it before loading the scores"),
                ".",
            )
        part = split_study(self.cube if data is None else data, cell_type, self.values_are)[
            cell_type
        ]
        log, expected = DropLog(cell_type), self.to_frame(cell_type)
        selected = self.scorer._select_from(part, log)
        expression, learned = self.scorer._prepare_for(
            selected, self._given or self._matched[cell_type], log
        )
        again = compute_scores(self.scorer.scoring_hooks, expression, learned, log).frame
        if not np.allclose(again.reindex_like(expected), expected, atol=1e-8, equal_nan=True):
            raise ArgumentError(
                "These data do not give these scores. As ",
                Argument("data"),
                ", pass the very data that were "
                "scored, with any samples that were left out afterwards.",
            )
        return expression, learned

    def _describe_learned(self, name: str, value: Any) -> str:
        if self.scorer is None:
            return ""  # Only the scorer knows what its choices mean.
        wording = self.scorer.scoring_hooks._learned_in_words
        shown = f"{value:.4g}" if isinstance(value, float) else value
        return wording.get((name, value), f"its {name} is {shown}")

    def summary_lines(self) -> list[str]:
        shown = {key: value for key, value in self.settings.items() if key not in QUIET_SETTINGS}
        lines = [f"PathwayScores: {call(self.method, shown)}"]
        lost_genes = dict(list(self.dropped.query("kind == 'gene'").groupby("cell_type")["name"]))
        for (name, genes), row in zip(
            self.scored_sets.items(), self.learned.to_numpy(), strict=True
        ):
            scores = layer_of(self.scores, name)
            n_samples = int(scores.notnull().any("gene_set").sum())
            facts = [f"{count(n_samples, 'sample')} x {count(len(genes), 'gene set')}"]
            if self.cube is not None:
                n_kept = np.count_nonzero(~self.cube.genes.isin(lost_genes.get(name, ())))
                facts.append(f"from {n_kept:,} of {count(len(self.cube.genes), 'gene')}")
            facts += filter(None, map(self._describe_learned, self.learned.columns, row))
            lines.append(f"  {'' if name is None else f'{name}: '}{', '.join(facts)}")
        lines += [f"  {sentence}" for sentence in describe_kind(self.kind_to_mention)]
        if removed := self.facts.batch_removed:
            lines.append(f"  The effect of {removed} was removed, so these are for plots only.")
        lines += describe_origins(self.origins) + summarize_dropped(self.dropped)
        if len(self.scored_sets) > 1 and not self._are_means_of_cells:
            comparing = Argument("compare_responses", words="compare_responses")
            lines.append(
                Phrase(
                    "  Each cell type has its own scale; ", comparing, " compares the cell types."
                )
            )
        return lines


QUIET_SETTINGS = ("cell_type", "expression_filter", "threads", "values", "min_cells")


def require_scorable(study: ByCellType[Unselected], hooks: ScoringMethod) -> None:
    if (judgement := judgement_of(study)) is not None:
        taken: list[Kind] = ["cells", "counts"] if hooks.takes_counts else ["cells"]
        judgement.require(taken, type(hooks).__name__)


def score_study(
    scorer: Scoring,
    data: ExpressionLike,
    study: ByCellType[Unselected],
    gene_sets: GeneSets,
    executor: Executor | None,
) -> PathwayScores:
    """Scores each cell type of the `study`, which was split from `data`."""
    work = partial(score_cell_type, scorer, gene_sets)
    threads = threads_for(scorer.scoring_hooks.threads, scorer.scoring_hooks)
    may_share = len(study) > 1 and are_built_in(scorer.scoring_hooks)
    with blas_as_in_a_pool() if may_share else nullcontext():
        scored = study.analyse(work, verb="scored", executor=executor, threads=threads)
    cube, judgement = data if isinstance(data, Cube) else None, judgement_of(study)
    if cube is not None and len(scored) < len(cube.cell_types):
        cube = cube.sel(cell_type=list(map(str, scored)))
    scores = _side_by_side(scored, list(study), gene_sets.names)
    kind = None if judgement is None else judgement.mentioned
    facts = replace(
        next(iter(scored.values())).facts,
        values_are=kind,
        n_cells=len(scores) if kind == "cells" else None,
    )
    if cube is not None:
        by_cell_type = {
            str(name): Facts(raw_depths=part.facts.raw_depths, depths=part.facts.depths)
            for name, part in scored.items()
        }
        facts = replace(facts, raw_depths=None, depths=None, by_cell_type=by_cell_type)
    return PathwayScores(
        scores=scores,
        _samples=study.samples,
        _matched={name: part.gene_sets for name, part in scored.items()},
        method=type(scorer.scoring_hooks).__name__,
        settings=scorer.settings,
        learned=pd.DataFrame(
            [part.learned for part in scored.values()],
            index=None if cube is None else pd.Index(list(scored), object, name="cell_type"),
        ),
        dropped=scored.dropped,
        condition=None if cube is None else cube.condition,
        scorer=scorer,
        cube=cube,
        facts=facts,
        methods=scorer._describe_scoring(study),
        _given=gene_sets if scorer.scoring_hooks.counts_absent_genes else None,
    )


def _side_by_side(
    scored: ByCellType[CellTypeScores], cell_types: list[CellType], names: pd.Index
) -> xr.DataArray:
    """The cell types' scores in one array, over each of the sets `names` that any of them has."""
    names = names[names.isin(np.concatenate([part.frame.columns for part in scored.values()]))]
    samples = scored.samples.index
    coords = {"sample": samples, "cell_type": cell_types, "gene_set": names}
    if None in scored:
        values = scored[None].frame.to_numpy()
        del coords["cell_type"]
    else:
        values = np.full((len(samples), len(cell_types), len(names)), np.nan)
        for name, part in scored.items():
            rows, columns = (
                samples.get_indexer(part.frame.index),
                names.get_indexer(part.frame.columns),
            )
            values[rows[:, None], cell_types.index(name), columns] = part.frame.to_numpy()
    labels = {dim: np.asarray(index, dtype=object) for dim, index in coords.items()}
    return xr.DataArray(read_only(values), coords=labels, dims=list(labels), name="score")
