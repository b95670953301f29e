"""What a regression on all sets at once needs of their weights, whatever the samples."""

import numpy as np
from scipy import linalg

from cytepool._common.arrays import Flags, Floats, Integers
from cytepool._common.memory import require_memory
from cytepool._common.parallel import chunks, run_each
from cytepool.data.genes.matching import MatchedSets

# Relative to the largest, a sum of squares below this is rounding error.
NEGLIGIBLE = 1e-12
# A set whose variance the others inflate by less than this is plainly independent of them.
MOST_INFLATION = 1e6
# Sets in one step, between two of which Ctrl-C is heard.
BLOCK = 256


class Gram:
    """The products of the sets' weights, once those are scaled to length 1 and then centred."""

    def __init__(self, sets: MatchedSets) -> None:
        self.lengths = np.sqrt(sets.matrix_of(sets.weights**2).sum(axis=0))
        self.weights = sets.matrix_of(sets.weights / self.lengths.repeat(sets.sizes))
        # Centring takes the outer product of these from the matrix.
        self.sums = self.weights.sum(axis=0) / np.sqrt(len(sets.genes))

    def part(self, rows: Integers, columns: Integers) -> Floats:
        products = (self.weights[:, rows].T @ self.weights[:, columns]).toarray()
        products -= np.outer(self.sums[rows], self.sums[columns])
        return products

    def times(self, vectors: Floats) -> Floats:
        products = self.weights.T @ (self.weights @ vectors)
        return products - np.outer(self.sums, self.sums @ vectors)

    def largest_eigenvalue(self) -> float:
        """Roughly, by the power method, and at least 1."""
        vector: Floats = np.random.default_rng(0).standard_normal((len(self.sums), 1))
        for _ in range(30):
            vector = self.times(vector / max(float(np.linalg.norm(vector)), 1))
        return max(float(np.linalg.norm(vector)), 1)


class JointModel:
    """The sets' `Gram` matrix, inverted as R.T @ R.

    The rows of R are orthonormal combinations of the sets. Cholesky's method finds them for the
    plainly independent sets, a block at a time. Eigenvectors settle the rest, which are few.
    """

    def __init__(self, sets: MatchedSets) -> None:
        require_memory(
            40.0 * len(sets) ** 2, f"mlm on {len(sets):,} sets", "Use ulm, or fewer sets."
        )
        self.gram, self.n_genes = Gram(sets), len(sets.genes)
        self.taken = np.empty(0, dtype=np.intp)  # the set of each column of R
        self.panels: list[Floats] = []  # runs of R's rows, without the zeros that end them
        self.null_space = np.empty((len(sets), 0))  # orthonormal; not sought without a residual
        every = np.arange(len(sets))
        blocks = [every[block] for block in chunks(len(sets), BLOCK)]
        list(run_each(self._take_independent, blocks, label="sets"))
        if len(self.taken) < len(sets) and self.residual_df > 0:
            self._take_rest(np.setdiff1d(every, self.taken))

    @property
    def residual_df(self) -> int:
        return self.n_genes - 1 - sum(map(len, self.panels))

    @property
    def determined(self) -> Flags:
        """The sets whose coefficient can be estimated."""
        return (self.null_space**2).sum(axis=1) < 1e-10

    @property
    def unscaled_variances(self) -> Floats:
        diagonal = np.zeros(len(self.null_space))
        for panel in self.panels:
            diagonal[self.taken[: panel.shape[1]]] += (panel**2).sum(axis=0)
        return np.where(self.determined, diagonal / self.gram.lengths**2, np.nan)

    def coefficients(self, products: Floats) -> Floats:
        """From the centred values' products with the weights, as samples x sets."""
        slopes = np.zeros(products.shape)
        slopes[:, self.taken] = self._slopes((products / self.gram.lengths)[:, self.taken])
        return slopes / self.gram.lengths

    def _slopes(self, products: Floats) -> Floats:
        """A regression on the sets taken so far, for each row of products with them."""
        slopes = np.zeros(products.shape)
        for panel in self.panels:
            width = panel.shape[1]
            slopes[:, :width] += products[:, :width] @ panel.T @ panel
        return slopes

    def _take_independent(self, block: Integers) -> None:
        products = self.gram.part(block, self.taken)
        slopes = self._slopes(products)
        left = self.gram.part(block, block) - slopes @ products.T
        if left.diagonal().max() <= 1 / MOST_INFLATION:  # LAPACK does not test its first pivot.
            return
        factor, order, n, _ = linalg.lapack.dpstrf(left, tol=1 / MOST_INFLATION, lower=True)
        chosen, inverse_factor = (
            order[:n] - 1,
            np.tril(linalg.lapack.dtrtri(factor[:n, :n], lower=True)[0]),
        )
        panel = np.hstack([-inverse_factor @ slopes[chosen], inverse_factor])
        # A long chain of sets can be dependent although no pivot is small.
        n = np.logical_and.accumulate(np.einsum("ij,ij->i", panel, panel) < MOST_INFLATION).sum()
        self.taken = np.append(self.taken, block[chosen[:n]])
        self.panels.append(panel[:n, : len(self.taken)])

    def _take_rest(self, rest: Integers) -> None:
        # Each of these sets less its regression on those taken, as a combination of all sets.
        remainders = np.zeros((len(self.null_space), len(rest)))
        remainders[rest, np.arange(len(rest))] = 1
        left, overlaps = np.empty((2, len(rest), len(rest)))
        for block in chunks(len(rest), BLOCK):
            remainders[self.taken, block] = -self._slopes(self.gram.part(rest[block], self.taken)).T
        for block in chunks(len(rest), BLOCK):
            left[block] = self.gram.times(remainders[:, block]).T @ remainders
            overlaps[block] = remainders[:, block].T @ remainders
        sizes, mixtures = linalg.eigh(left, overlaps)
        vectors, kept = remainders @ mixtures, sizes > NEGLIGIBLE * self.gram.largest_eigenvalue()
        self.taken, self.null_space = np.append(self.taken, rest), vectors[:, ~kept]
        self.panels.append((vectors[self.taken][:, kept] / np.sqrt(sizes[kept])).T)
        # A dependency that is not quite exact must leave no trace in the other sets' variances.
        null = self.null_space[self.taken]
        for index, panel in enumerate(self.panels):
            whole = -(panel @ null[: panel.shape[1]]) @ null.T
            whole[:, : panel.shape[1]] += panel
            self.panels[index] = whole
