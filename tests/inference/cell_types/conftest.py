import anndata
import numpy as np
import pandas as pd
import pytest

import cytepool as cp

GENES = [f"g{number}" for number in range(600)]


@pytest.fixture(scope="session")
def twenties():
    """30 sets of 20 genes, which do not overlap."""
    return {f"set{number}": GENES[20 * number : 20 * number + 20] for number in range(30)}


@pytest.fixture(scope="session")
def planted():
    """Makes a cube of paired donors. `changes` gives each type's log2 changes by gene, in group b.

    `depths` scale a type's reads, by one number or one for each group.
    """

    def make(changes, depths=None, absent=(), n_donors=8, seed=0, baselines=None):
        random, rows, counts = np.random.default_rng(seed), [], []
        means = random.lognormal(4, 1, len(GENES))
        for name, change in changes.items():
            own = means * (random.lognormal(0, 0.5, len(GENES)) if baselines is None else 1)
            own = own * np.exp2((baselines or {}).get(name, 0))
            for donor in range(n_donors):
                personal = own * random.lognormal(0, 0.15, len(GENES))
                for place, group in enumerate("ab"):
                    depth = np.broadcast_to((depths or {}).get(name, 1), 2)[place]
                    drawn = random.poisson(depth * personal * np.exp2(change * place))
                    if (name, f"d{donor}{group}") not in absent:
                        rows.append((f"d{donor}{group}", f"d{donor}", group, name, 100))
                        counts.append(drawn)
        obs = pd.DataFrame(rows, columns=["sample", "donor", "group", "type", "n"])
        pooled = anndata.AnnData(np.array(counts), obs.rename(index=str), pd.DataFrame(index=GENES))
        return cp.Cube.from_anndata(
            pooled, sample="sample", cell_type="type", condition="group", n_cells="n"
        )

    return make
