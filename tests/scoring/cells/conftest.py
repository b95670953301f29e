import anndata
import numpy as np
import pytest
from scipy import sparse


@pytest.fixture(scope="session")
def as_cells():
    """A cells x genes frame as a sparse AnnData."""

    def as_cells(frame):
        cells = anndata.AnnData(frame)
        cells.X = sparse.csr_matrix(cells.X)
        return cells

    return as_cells


@pytest.fixture(scope="session")
def counts(study):
    return study.cells[::40].copy()


@pytest.fixture(scope="session")
def logs(counts):
    logs = counts.copy()
    logs.layers["counts"] = counts.X.copy()
    logs.X = sparse.csr_matrix(
        counts.X.multiply(1e3 / counts.X.sum(axis=1)), dtype=np.float32
    ).log1p()
    return logs
