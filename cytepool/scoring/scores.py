"""The result of scoring."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.labels import count
from cytepool._common.summary import Summarized, call
from cytepool.data.cell_types import CellType, Study, choose_cell_type, split_study
from cytepool.data.cohort import Cohort, Pseudobulks
from cytepool.data.cube import Cube
from cytepool.data.dropped import DropLog, join_dropped, summarize_dropped
from cytepool.data.export import beside_samples, rows_as_anndata
from cytepool.data.gene_sets import GeneSets
from cytepool.data.matching import MatchedSets, match_sets
from cytepool.scoring.problem import Problem, Scored, read_only
from cytepool.storage.saveable import Saveable

if TYPE_CHECKING:
    from cytepool.scoring.reference import FittedScorer
    from cytepool.scoring.scorer import Scorer

# Marks a frame of such scores, so that limma treats it as it treats the scores themselves.
SATURATES = "saturates"


@dataclass(frozen=True, eq=False, repr=False)
class PathwayScores(Summarized, Saveable):
    """One score for each sample and gene set, in each cell type.

    Each cell type has its own genes and scale, so scores compare samples within a cell type,
    and not cell types with each other.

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
        The cube that was scored. With `scorer`, it lets later steps go back to the genes.
    competitive, saturates : bool
        The scorer's traits of these names, which tests of the scores go by.
    """

    scores: xr.DataArray
    _samples: pd.DataFrame
    _matched: dict[CellType, GeneSets]  # with those that the scorer then left without a score
    method: str
    settings: dict[str, Any]
    learned: pd.DataFrame
    dropped: pd.DataFrame
    condition: str | None
    scorer: "Scorer | FittedScorer | None"
    cube: Cube | None
    competitive: bool
    saturates: bool

    @property
    def samples(self) -> pd.DataFrame:
        """The sample table."""
        return self._samples.copy()

    @property
    def cell_types(self) -> list[str]:
        """The cell types that have scores; none if the data were a matrix."""
        return [name for name in self._genes if name is not None]

    @property
    def genes(self) -> Any:
        """The genes that each set used, as a `GeneSets`; for a cube, a dict by cell type."""
        return self._genes[None] if None in self._genes else dict(self._genes)

    @property
    def n_genes(self) -> xr.DataArray:
        """How many genes each set used, by cell type for a cube; 0 where it was not scored."""
        template = self.scores.isel(sample=0, drop=True)
        sizes = xr.zeros_like(template, dtype=np.int64).rename("n_genes")
        for name, genes in self._genes.items():
            own = genes.sizes.reindex(self.scores.get_index("gene_set"), fill_value=0)
            sizes.loc[{} if name is None else {"cell_type": name}] = own.to_numpy()
        return sizes

    def to_frame(self, cell_type: str | None = None) -> pd.DataFrame:
        """One cell type's scores as samples x sets, holding only what was scored."""
        name = self._choose(cell_type)
        values = (self.scores if name is None else self.scores.sel(cell_type=name)).to_numpy()
        sets = self._genes[name]._names
        values = values.take(self.scores.get_index("gene_set").get_indexer(sets), axis=1)
        frame = pd.DataFrame(values, self._samples.index.copy(), sets.copy(), copy=False)
        frame.attrs = {SATURATES: True} if self.saturates else {}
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

    def to_anndata(self) -> Any:
        """The scores as an AnnData for scanpy: a row for each scored sample and cell type.

        The sets are its variables, and a set that a cell type lacks is NaN in those rows.
        """
        scored = self.scores.notnull().any("gene_set").to_numpy()
        return rows_as_anndata(self.scores, self._samples, scored)

    @cached_property
    def _genes(self) -> dict[CellType, GeneSets]:
        """By cell type, the matched sets that have a score."""
        genes = {}
        for name, sets in self._matched.items():
            own = self.scores if name is None else self.scores.sel(cell_type=name)
            scored = ~np.isnan(np.fmax.reduce(own.to_numpy(), axis=0))
            keep = sets._names.isin(own.get_index("gene_set")[scored])
            genes[name] = sets if keep.all() else sets._subset(sets=keep)
        return genes

    def _sets(self, cell_type: CellType) -> MatchedSets:
        """The sets of `to_frame`, in its order."""
        sets = self._genes[cell_type]
        return match_sets(sets, sets._genes, DropLog())

    def _scored_data(self, data: Any) -> Any:
        """The cube that was scored, or else `data` once it has given these scores again."""
        if data is None and self.cube is None:
            raise ValueError("Scores of a matrix do not keep it. Give that matrix as data=.")
        if data is None:
            return self.cube
        for name in self._genes:
            scorer, problem = self._pose(split_study(data, name).parts[name], name)
            again = problem.solve(scorer, DropLog())
            frame = pd.DataFrame(again.scores, again.samples, problem.sets.names)
            expected = self.to_frame(name)
            if not np.allclose(frame.reindex_like(expected), expected, atol=1e-8, equal_nan=True):
                raise ValueError("data does not give these scores. Pass the data that were scored.")
        return data

    def _choose(self, cell_type: str | None) -> CellType:
        return choose_cell_type(cell_type, list(self._genes), self.dropped)

    def _pose(self, part: Pseudobulks | Cohort, cell_type: CellType) -> tuple["Scorer", Problem]:
        """Sets up one cell type's scoring again, with the same method and sets, on `part`."""
        if self.scorer is None:
            raise ValueError(
                f"This step runs {self.method} again, and that class is not known here. "
                "Import it before loading the scores."
            )
        return self.scorer._pose(part, self._matched[cell_type], DropLog(cell_type))

    def _summary(self) -> list[str]:
        shown = {key: value for key, value in self.settings.items() if key not in QUIET_SETTINGS}
        lines = [f"PathwayScores: {call(self.method, shown)}"]
        for (name, genes), row in zip(self._genes.items(), self.learned.to_numpy(), strict=True):
            scores = self.scores if name is None else self.scores.sel(cell_type=name)
            n_samples = int(scores.notnull().any("gene_set").sum())
            facts = [f"{count(n_samples, 'sample')} x {count(len(genes), 'gene set')}"]
            if self.cube is not None:
                lost = (self.dropped["cell_type"] == name) & (self.dropped["kind"] == "gene")
                n_kept = np.count_nonzero(~self.cube.genes.isin(self.dropped["name"][lost]))
                facts.append(f"from {n_kept:,} of {count(len(self.cube.genes), 'gene')}")
            for key, value in zip(self.learned.columns, row, strict=True):
                facts.append(f"{key} {value:.4g}" if isinstance(value, float) else f"{key} {value}")
            lines.append(f"  {'' if name is None else f'{name}: '}{', '.join(facts)}")
        lines += summarize_dropped(self.dropped)
        if len(self._genes) > 1:
            lines.append(
                "  Scores compare samples within a cell type, not cell types with each other."
            )
        return lines


QUIET_SETTINGS = ("cell_type", "expression_filter", "threads", "values", "min_cells")


def assemble_scores(
    scored: dict[CellType, Scored],
    dropped: pd.DataFrame,
    study: Study,
    gene_sets: GeneSets,
    scorer: "Scorer | FittedScorer",
    cube: Cube | None,
) -> PathwayScores:
    """Lays the cell types' scores side by side, over every set that any of them scored."""
    names, samples = gene_sets._names, study.samples.index
    names = names[names.isin(np.concatenate([part.sets._names for part in scored.values()]))]
    coords = {"sample": samples, "cell_type": list(study.parts), "gene_set": names}
    if None in scored:
        values = scored[None].scores
        del coords["cell_type"]
    else:
        values = np.full((len(samples), len(study.parts), len(names)), np.nan)
        for name, part in scored.items():
            rows, columns = samples.get_indexer(part.samples), names.get_indexer(part.sets._names)
            values[rows[:, None], list(study.parts).index(name), columns] = part.scores
    labels = {dim: np.asarray(index, dtype=object) for dim, index in coords.items()}
    return PathwayScores(
        scores=xr.DataArray(read_only(values), coords=labels, dims=list(labels), name="score"),
        _samples=study.samples,
        _matched={name: part.sets for name, part in scored.items()},
        method=scorer._method,
        settings=scorer.settings,
        learned=pd.DataFrame(
            [part.learned for part in scored.values()],
            index=None if None in scored else pd.Index(list(scored), object, name="cell_type"),
        ),
        dropped=join_dropped([study.dropped, dropped]),
        condition=study.condition,
        scorer=scorer,
        cube=cube,
        competitive=scorer.competitive,
        saturates=scorer.saturates,
    )
