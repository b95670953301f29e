"""Small analyses, one of each kind in which a safeguard may be called."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from cytepool.data.cube import Cube
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.design.design import Design
from cytepool.inference.limma import limma
from cytepool.inference.results.result import Result
from cytepool.inference.safeguards.base import Safeguard
from cytepool.inference.safeguards.other_defaults import AnySampleOrder
from cytepool.inference.voom import limma_voom
from cytepool.scoring.functions import gsva
from cytepool.scoring.scores import PathwayScores
from cytepool.set_tests.functions import gene_set_test
from cytepool.simulation.study import simulate_study

CELL_TYPES = UNEQUAL_DEPTH, EQUAL_DEPTH = "T cells", "Monocytes"
SAMPLES = pd.Index(["a0", "a1", "a2", "b0", "b1", "b2", "b3", "b4"])


@dataclass(frozen=True, eq=False)
class Study:
    """A cube of six pairs, and a frame of 3 noisy samples against 5."""

    cube: Cube
    sets: GeneSets
    frame: pd.DataFrame
    genes: list[str]  # of the cube, in the order for tests of genes
    designs: dict[str, Design]

    @cached_property
    def scores(self) -> PathwayScores:
        return gsva(self.cube, self.sets)

    def with_samples_reordered(self) -> Self:
        cube = self.cube.sel(sample=_reordered(self.cube.samples.index))
        return replace(self, cube=cube, frame=self.frame.loc[_reordered(self.frame.index)])

    def with_features_reordered(self) -> Self:
        sets = GeneSets({name: self.sets[name] for name in _reordered(self.sets)})
        frame = self.frame[_reordered(self.frame.columns)]
        return replace(self, sets=sets, frame=frame, genes=_reordered(self.genes))

    def on_scores(
        self, guards: list[Safeguard], design: str = "groups", cell_type: Any = EQUAL_DEPTH
    ) -> Result:
        scores = self.scores.sel(cell_type=cell_type)
        return limma(scores, self.designs[design], safeguards=guards, threads=1)

    def on_frame(self, guards: list[Safeguard], gaps: bool = False) -> Result:
        frame = _with_gaps(self.frame) if gaps else self.frame.copy()
        return limma(frame, self.designs["frame"], safeguards=guards, values_are="log")

    def on_counts(self, guards: list[Safeguard], test: str | None = None) -> Result:
        cube, design = (
            self.cube.sel(cell_type=UNEQUAL_DEPTH, gene=self.genes),
            self.designs["groups"],
        )
        if test is None:
            return limma_voom(cube, design, safeguards=guards, threads=1)
        # Without this one, fry itself depends on the order of the samples.
        if not any(isinstance(guard, AnySampleOrder) for guard in guards):
            guards = [*guards, AnySampleOrder()]
        return gene_set_test(cube, self.sets, design, test, safeguards=guards, threads=1)


def small_study(seed: int) -> Study:
    """A copy of its own for each check, since a safeguard may write to what it is given."""
    study = _simulated(seed)  # whose cube is read-only
    return replace(study, designs=copy.deepcopy(study.designs))


@cache
def _simulated(seed: int) -> Study:
    study = simulate_study(seed=seed, n_donors=6, n_genes=400, n_sets=20)
    labels = study.cells.obs
    is_thinned = (labels["cell_type"] == UNEQUAL_DEPTH) & (labels["condition"] == "stim")
    cells = study.cells[(~is_thinned | (np.arange(len(labels)) % 2 == 0)).to_numpy()].copy()
    cube = replace(study, cells=cells).cube.sel(cell_type=CELL_TYPES)

    random = np.random.default_rng(seed)
    noise = random.standard_t(3, (len(SAMPLES), 100)) * random.lognormal(-1.5, 0.5, 100)
    noise[:3] *= 3
    frame = pd.DataFrame(noise + random.uniform(5, 10, 100), SAMPLES).add_prefix("G")

    contrasts = {"stim": "condition[stim] - condition[ctrl]", "donors": "donor"}
    designs = {
        "groups": Design(cube, "~ condition"),
        "blocks": Design(cube, "~ condition", block="donor"),
        "F-test": Design(cube, "~ donor + condition", contrasts=contrasts),
        "frame": Design(pd.DataFrame({"group": SAMPLES.str[0]}, SAMPLES), "~ group"),
    }
    return Study(cube, study.gene_sets, frame, cube.genes.tolist(), designs)


def _with_gaps(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.mask(frame < np.quantile(frame, 0.05)).assign(
        no_df=pd.Series({"a0": 6.0, "b0": 7.0}),
        no_estimate=pd.Series({"b0": 7.0, "b1": 7.5, "b2": 7.2}),
        no_variance=8.0,
    )


def _reordered(names: Any) -> list[str]:
    # Neither a reversal nor a rotation, under which some uses of position are symmetric.
    return np.random.default_rng(0).permutation(list(names)).tolist()


ANALYSES: dict[str, Callable[[Study, list[Safeguard]], Result]] = {
    "scores": lambda study, guards: study.on_scores(guards, cell_type=CELL_TYPES),
    "frame": Study.on_frame,
    "missing values": lambda study, guards: study.on_frame(guards, gaps=True),
    "voom": Study.on_counts,
    "fry": lambda study, guards: study.on_counts(guards, "fry"),
    "camera": lambda study, guards: study.on_counts(guards, "camera"),
    "pairs": lambda study, guards: study.on_scores(guards, "blocks"),
    "F-tests": lambda study, guards: study.on_scores(guards, "F-test"),
}
