"""The result of scoring single cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from cytepool._common.arrays import Integers
from cytepool._common.checks import check_whole
from cytepool._common.errors import Argument, ArgumentError, Phrase, indented
from cytepool._common.labels import as_labels, count, listing, locate
from cytepool._common.summary import Summarized, call
from cytepool._storage.classes import saved
from cytepool._storage.saveable import Saveable
from cytepool.data.cells.labels import Columns
from cytepool.data.dropped import summarize_dropped
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.genes.origins import Origin, describe_origins
from cytepool.data.kinds import Kind, describe_kind
from cytepool.data.methods_text import MethodsText
from cytepool.scoring.cells.means import mean_by_sample, moments_by_group
from cytepool.scoring.scores import QUIET_SETTINGS, PathwayScores

if TYPE_CHECKING:
    from anndata import AnnData

# Where an AnnData remembers the columns that `add_to` wrote, each with its method.
ADDED = "cytepool_scores"


@saved(
    "CellScores",
    "scores",
    "n_detected",
    "genes",
    "method",
    "settings",
    "learned",
    "dropped",
    "values_are",
    "competitive",
    "by_ranks",
    "labels",
    "methods",
    shown="scores",
)
@dataclass(frozen=True, eq=False, repr=False)
class CellScores(Summarized, Saveable):
    """One score for each cell and gene set; `score_cells` returns one.

    Attributes
    ----------
    scores : xarray.DataArray
        Over (`cell`, `gene_set`), in the order of the sources. NaN for an empty cell.
    n_detected : numpy.ndarray
        Each cell's number of genes above zero.
    genes : GeneSets
        The genes that each set used.
    method : str
        The scorer's class name.
    settings : dict
        Its settings.
    learned : dict
        What it chose from the data, and the `n_cells` that it learned from.
    dropped : pandas.DataFrame
        Each cell, gene and set that was left out, and why.
    values_are : str
        What was scored: "counts", "linear" or "log".
    """

    scores: xr.DataArray
    n_detected: Integers
    genes: GeneSets
    method: str
    settings: dict[str, Any]
    learned: dict[str, Any]
    dropped: pd.DataFrame
    values_are: Kind
    competitive: bool
    by_ranks: bool  # so that the scale of the values does not matter
    methods: MethodsText
    labels: list[pd.DataFrame]  # each source's columns of `obs` that could describe samples

    @property
    def origins(self) -> tuple[Origin, ...]:
        """The version, licence and citation of the published gene sets that were used."""
        return self.genes.origins

    def to_frame(self) -> pd.DataFrame:
        """The scores as cells x sets."""
        return self.scores.to_pandas().copy()

    @cached_property
    def depth_correlation(self) -> pd.Series:
        """For each set, Pearson's correlation of its score with the number of detected genes.

        Where it is high, a picture of the score may show how deeply the cells were sequenced.
        """
        group = np.where(self.n_detected > 0, 0, -1)
        moments = moments_by_group(self.scores.to_numpy(), 1.0 * self.n_detected, group, 1)
        names = self.scores.get_index("gene_set")
        return pd.Series(moments.correlation(slice(None)), names, name="depth_correlation")

    def add_to(
        self, adata: "AnnData", gene_sets: str | Iterable[str] | None = None, *, prefix: str = ""
    ) -> None:
        """Stores the scores as columns of ``adata.obs``, by which scanpy's plots can colour.

        Cells are matched by name, and those without a score get NaN. A "/" in a set's name becomes
        "_", since an .h5ad file cannot hold it. Only this method's earlier scores are replaced.

        Parameters
        ----------
        gene_sets
            The sets to store; by default all.
        prefix
            Goes before each name, as to keep two methods' scores apart.
        """
        if not hasattr(adata, "obs_names"):
            raise TypeError(f"adata must be an AnnData; got {type(adata).__name__}.")
        names = self.scores.get_index("gene_set")
        chosen = (
            np.arange(len(names)) if gene_sets is None else locate(gene_sets, names, "gene set")
        )
        columns = pd.Index(
            [f"{prefix}{name}".replace("/", "_") for name in names[np.unique(chosen)]]
        )
        written = dict(map(tuple, adata.uns.get(ADDED, [])))
        ours = pd.Index([name for name in written if written[name] == self.method], dtype=object)
        taken = adata.obs.columns.difference(ours).union(adata.var_names.unique())
        if len(clash := columns[columns.isin(taken) | columns.duplicated()]):
            raise ArgumentError(
                f"The AnnData has a column or a gene called {listing(clash)} already. Rename the "
                "sets, or give a ",
                Argument("prefix"),
                ".",
            )
        rows = self._rows_of(as_labels(adata.obs_names, "cell"))
        values = self.scores.to_numpy()[np.ix_(rows, np.unique(chosen))]
        values[rows < 0] = np.nan
        added = pd.DataFrame(values, adata.obs.index, columns, copy=False)
        adata.obs = pd.concat([adata.obs.drop(columns=columns, errors="ignore"), added], axis=1)
        written |= dict.fromkeys(columns, self.method)
        adata.uns[ADDED] = np.array(list(written.items()), dtype=object)

    def by_sample(
        self,
        *,
        sample: str | Sequence[str],
        cell_type: str | None,
        condition: str | None,
        min_cells: int = 10,
    ) -> PathwayScores:
        """Each sample's mean score in each cell type, which `limma` can test.

        A cell's score follows its depth. So where the groups differ in detected genes, limma asks
        each set for a larger effect than that difference could explain.

        Parameters
        ----------
        sample, cell_type, condition
            Columns of the cells' `obs`, as for `Cube.from_anndata`.
        min_cells
            A sample gets a mean in a cell type only if it has this many cells there.

        Examples
        --------
        >>> import cytepool as cp
        >>> study = cp.simulate_study(seed=0)
        >>> cells = cp.score_cells(study.cells, study.gene_sets)
        >>> means = cells.by_sample(sample="sample", cell_type="cell_type", condition="condition")
        >>> means.scores.dims
        ('sample', 'cell_type', 'gene_set')
        """
        check_whole("min_cells", min_cells, minimum=0)
        names = [sample] if isinstance(sample, str) else list(sample)
        columns = Columns(names, cell_type, condition)
        return mean_by_sample(self, columns, min_cells)

    def keep_columns(self, columns: str | Iterable[str]) -> Self:
        """The scores with only these columns of `obs`, as for a file to share."""
        known = pd.concat([own[:0] for own in self.labels]).columns
        wanted = known[locate(columns, known, "column of the cells")]
        return replace(self, labels=[own.loc[:, own.columns.isin(wanted)] for own in self.labels])

    def _rows_of(self, wanted: pd.Index) -> Integers:
        cells = self.scores.get_index("cell")
        if cells.equals(wanted):
            return np.arange(len(cells))
        if not (cells.is_unique and wanted.is_unique):
            raise ValueError(
                "Some cells share a name, so they cannot be matched. Give the very cells that were "
                "scored, in their order, or make the names unique before scoring."
            )
        if ((rows := cells.get_indexer(wanted)) < 0).all():
            raise ValueError(
                f"None of the AnnData's cells was scored. It has {listing(wanted, 3)}, and the "
                f"scores have {listing(cells, 3)}."
            )
        return rows

    def summary_lines(self) -> list[str]:
        shown = {key: value for key, value in self.settings.items() if key not in QUIET_SETTINGS}
        n_cells, n_sets = self.scores.shape
        detected = int(np.median(self.n_detected))
        notes: list[str] = [
            f"{count(n_cells, 'cell')} x {count(n_sets, 'gene set')}; the median cell has "
            f"{count(detected, 'detected gene')}"
        ]
        if (max_rank := self.learned.get("max_rank", 0)) > detected:
            notes.append(
                f"{np.mean(self.n_detected < max_rank):.0%} of the cells detect fewer genes than "
                f"the max_rank of {max_rank:,}, which ties their scores to their depth. A lower "
                "max_rank weakens that."
            )
        if len(following := self.depth_correlation.dropna()):
            most = following.abs().idxmax()
            notes.append(
                Phrase(
                    "The scores' correlation with the number of detected genes is "
                    f"{following.median():.2f} for the median set, and {following[most]:.2f} for "
                    f"{most}",
                    Argument("depth_correlation", words=" (see .depth_correlation)"),
                    ".",
                )
            )
        if self.learned["n_cells"] < n_cells:
            notes.append(
                f"{self.method} learned from {self.learned['n_cells']:,} evenly spaced cells."
            )
        notes += describe_kind(self.values_are) if not self.by_ranks else []
        averaging = Argument("averaging", words="give limma .by_sample(...)")
        notes.append(Phrase("Cells are not replicates. To compare conditions, ", averaging, "."))
        lines = [f"CellScores: {call(self.method, shown)}", *indented(notes)]
        return lines + describe_origins(self.origins) + summarize_dropped(self.dropped)
