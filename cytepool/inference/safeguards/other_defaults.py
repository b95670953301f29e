"""The safeguards that do no more than replace one of R's defaults."""

from dataclasses import replace

from cytepool._common.errors import Phrase, cite
from cytepool.inference.safeguards.base import Defaults, Safeguard


class SizeTrend(Safeguard):
    """Lets the prior variance of scores follow the sets' sizes, as a `SizePrior`.

    One prior for all sets is unfair to the small sets or to the large ones.
    """

    def change_defaults(self, defaults: Defaults) -> Defaults:
        return replace(defaults, size_trend=True)


class AdjustOverCellTypes(Safeguard):
    """Adjusts a contrast's p-values over all cell types, since readers look at the whole table."""

    def change_defaults(self, defaults: Defaults) -> Defaults:
        return replace(defaults, adjust_over_cell_types=True)


class ModeratedCorrelation(Safeguard):
    """Has camera estimate each set's correlation, where R takes it to be 0.01.

    Its value is the median correlation between a set's genes.
    """

    name = "correlation"
    sentence = Phrase(
        "The inter-gene correlation of each set was estimated rather than assumed",
        cite("Wu and Smyth (2012), Nucleic Acids Research 40:e133"),
        ", and its median over the sets was {}. The variance that it adds to a set's mean was "
        "measured in the residuals, and partly moderated by that of any other sets.",
    )
    number_format = "{:.3f}"

    def change_defaults(self, defaults: Defaults) -> Defaults:
        return replace(defaults, moderated_correlation=True)


class RotateFewSamples(Safeguard):
    """Has GSEA rotate the samples where they have too few labellings for a small p-value."""

    def change_defaults(self, defaults: Defaults) -> Defaults:
        return replace(defaults, rotate_few_samples=True)


class AnySampleOrder(Safeguard):
    """Gives fry the same result in any order of the samples, on which it depends in R."""

    def change_defaults(self, defaults: Defaults) -> Defaults:
        return replace(defaults, any_sample_order=True)
