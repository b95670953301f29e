"""How the comparisons of cell types hand their values to limma's steps."""

from dataclasses import dataclass

import pandas as pd

from cytepool.data.genes.matching import MatchedSets
from cytepool.inference.linear.fit import ContrastFit
from cytepool.inference.linear.moderation import ModeratedStatistics, moderated_statistics
from cytepool.inference.linear.prior_choice import size_prior


@dataclass(frozen=True, eq=False)
class LevelsOfSets:
    """Values to fit, with the sets by which repeated ones are known."""

    frame: pd.DataFrame
    sets: MatchedSets


def moderated_by_noise(
    estimates: ContrastFit, noise: pd.Series, min_effect: float
) -> ModeratedStatistics:
    """Tests with a prior that follows each set's expected noise, which its size alone misjudges."""
    prior = size_prior(len(estimates.fit.mean))
    return moderated_statistics(estimates, trend=1 / noise, prior=prior, min_effect=min_effect)
