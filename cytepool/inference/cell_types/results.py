"""What the comparisons of cell types return."""

from dataclasses import dataclass

import pandas as pd

from cytepool._common.errors import Argument, Phrase, advice, cite
from cytepool._storage.classes import saved
from cytepool.inference.results.linear_models import (
    LIMMA,
    describe_models,
    describe_threshold,
    moderated_places,
)
from cytepool.inference.results.result import SIGNIFICANT, Result
from cytepool.inference.results.shared import SHARED_MEANINGS, describe_shared


@saved("ResponseResult", "responses", "shared")
@dataclass(frozen=True, eq=False, repr=False)
class ResponseResult(Result):
    """One test for each cell type, contrast and set; `compare_responses` returns one.

    `table` has the columns of `LimmaResult.table`. Its `effect` is the cell type's `response` minus
    `others_response`, which are log2 fold changes over the genes that the cell types share.

    Attributes
    ----------
    responses : pandas.DataFrame
        By cell type, contrast and set: the response, as `effect`, with its interval.
    shared : pandas.DataFrame
        By contrast and set: a test of the mean response of its `n_cell_types` cell types.
    """

    responses: pd.DataFrame
    shared: pd.DataFrame

    compares_cell_types = True

    def _further_sheets(self) -> dict[str, tuple[pd.DataFrame, str, dict[str, str]]]:
        meanings = {"effect": "The log₂ fold change."}
        of_means = SHARED_MEANINGS | meanings
        return {
            "Responses": (self.responses, "Each cell type's own response.", meanings),
            "Shared responses": (self.shared, "Tests of the cell types' mean response.", of_means),
        }

    def describe_test(self) -> list[str]:
        others = self.settings["against"] or "each of the other cell types"
        return [
            "A set's level was the logarithm of a weighted sum of its genes' counts. Its level in "
            f"{others} was subtracted within each sample, over the genes that both express.",
            *describe_models("These differences", moderated_places(self)),
            *describe_threshold(self.settings["min_effect"]),
        ]

    def particular_meanings(self) -> dict[str, str]:
        others = self.settings["against"] or "the other cell types"
        return {
            "n_genes": f"How many of the set's genes have enough counts both here and in {others}.",
            "n_others": "How many other cell types it was compared with, for this set.",
            "response": "The log₂ fold change here of the set's genes that the others express too.",
            "others_response": f"The log₂ fold change of the same genes in {others}.",
            "effect": "response minus others_response. A negative effect may be a weaker rise.",
        }

    def note_lines(self) -> list[str]:
        against = self.settings["against"]
        lines = [
            "The null hypothesis is that a set's log fold change in a cell type is the same as in "
            f"{against or 'the others'}. A negative effect may be a weaker rise; the columns "
            "response and others_response show which.",
            "Only the genes that both cell types express are compared; the column coverage gives "
            "their share of each set.",
            *describe_shared(self.shared, self.dropped, SIGNIFICANT),
        ]
        if against is None and len(self.cell_types) > 2:
            lines.append(
                Phrase(
                    "A strong response in one cell type makes each of the others differ from the "
                    "rest.",
                    advice(
                        " To compare with one cell type, name it ",
                        Argument("as_against", words="as against"),
                        ".",
                    ),
                )
            )
        return lines


@saved("MarkerResult")
@dataclass(frozen=True, eq=False, repr=False)
class MarkerResult(Result):
    """One test for each cell type and set; `marker_pathways` returns one.

    `table` has the columns of `LimmaResult.table`. Its `effect` is the log2 ratio of the set's
    expression to the mean of the other cell types. `rival` is the other type that comes closest,
    or goes furthest beyond it, and `lead` is the log2 ratio to that one.
    """

    compares_cell_types = True

    def describe_test(self) -> list[str]:
        sides = "one-sided " if self.settings["direction"] == "up" else ""
        is_moderated = any(moderated_places(self).values())
        sentence = Phrase(
            "A set's expression in each cell type, as a weighted sum of its genes' counts, was "
            f"compared with the mean of the same samples' other types by a {sides}",
            Phrase("moderated t-test", cite(LIMMA)) if is_moderated else "t-test",
            f", with each {self.settings['block'] or 'sample'} as one replicate.",
        )
        return [sentence, *describe_threshold(self.settings["min_effect"])]

    def particular_meanings(self) -> dict[str, str]:
        return {
            "effect": "The log₂ ratio of the set's expression to its mean in the other cell types.",
            "n_replicates": "The subjects, or samples, that have this cell type and another.",
            "rival": "The other cell type in which the set is highest.",
            "lead": "The log₂ ratio to the rival. It is positive only for the highest cell type.",
        }

    def note_lines(self) -> list[str]:
        block = self.settings["block"]
        unit = "sample" if block is None else f"{block}, whose samples were averaged,"
        sides = "the same as" if self.settings["direction"] == "both" else "no higher than"
        return [
            f"The null hypothesis is that a set's expression in a cell type is {sides} the mean "
            f"of the sample's other cell types. Each {unit} is one replicate.",
            "Cell types differ in most sets, so judge a marker by its effect and its lead.",
        ]
