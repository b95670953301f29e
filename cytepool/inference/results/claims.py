"""What a test really tests: the four statistical models of Maciejewski (2014)."""

from dataclasses import dataclass

from cytepool._common.errors import Phrase, advice, as_sentence
from cytepool._common.summary import Summarized
from cytepool._storage.classes import Stored, saved


@saved("StatisticalModel", "number", "samples", "null_hypothesis", "survives_correlation", "caveat")
@dataclass(frozen=True, repr=False)
class StatisticalModel(Summarized, Stored):
    """The claim that a p-value supports.

    Maciejewski (2014), Briefings in Bioinformatics 15:504.

    Attributes
    ----------
    number : int or None
        1 to 4 as in the paper; None for a score that is no test.
    samples : str
        What is taken to be drawn at random.
    null_hypothesis : str
        What a small p-value speaks against.
    survives_correlation : bool
        Whether the p-value holds when the set's genes are correlated, as real ones are.
    caveat : str
    """

    number: int | None
    samples: str
    null_hypothesis: str
    survives_correlation: bool
    caveat: str

    def summary_lines(self) -> list[str]:
        caveat = as_sentence(self.caveat)
        if self.number is None:
            return [
                f"This is no statistical test; it compares the set with {self.samples}.",
                caveat,
            ]
        verdict = (
            "allows for the fact" if self.survives_correlation else "does NOT allow for the fact"
        )
        return [
            f"The null hypothesis is that {self.null_hypothesis}.",
            f"The p-value describes a repeat of the study with new {self.samples}.",
            f"The test {verdict} that a set's genes are correlated.",
            caveat,
        ]


SELF_CONTAINED = StatisticalModel(
    1,
    "subjects",
    "no gene of the set is associated with the contrast",
    True,
    "it says nothing of how the set compares with other genes",
)
INDEPENDENT_GENES = StatisticalModel(
    2,
    "subjects, with the set's genes as independent copies of one test",
    "no gene of the set is associated with the contrast, and its genes are independent and alike",
    False,
    "correlation alone can make it small",
)
GENE_SAMPLING = StatisticalModel(
    3,
    "genes",
    "the genes inside and outside the set change alike",
    False,
    "it says nothing of new subjects",
)
NO_GENE_ASSOCIATED = StatisticalModel(
    4,
    "subjects",
    "no gene, inside or outside the set, is associated with the contrast",
    True,
    "genes outside the set can cause a rejection",
)


def model_of_scores(competitive: bool) -> StatisticalModel:
    """What limma tests, for scores that other genes enter (`competitive`) or do not."""
    outside = "genes outside the set can move its score, and " if competitive else ""
    caveat = Phrase(
        f"{outside}where most genes change, random sets are significant too",
        advice("; in Python, against_random_sets shows which sets stand out"),
    )
    null_hypothesis = "the set's mean score does not change with the contrast"
    return StatisticalModel(4 if competitive else 1, "subjects", null_hypothesis, True, caveat)
