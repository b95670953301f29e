"""Joins the sentences that each step of an analysis supplied into a methods paragraph."""

from collections.abc import Iterator
from importlib.metadata import version

from cytepool._common.errors import Citation, Phrase, cite, for_reader, joined, sources_in
from cytepool._common.labels import count
from cytepool.data.genes.gene_maps import MERGING
from cytepool.inference.depth import depth_methods_text
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.results.tables import family_words
from cytepool.report.study import Study
from cytepool.set_tests.results import GeneSetTestResult

FDR = "Benjamini and Hochberg (1995), Journal of the Royal Statistical Society B 57:289"
RENAMING_KINDS = {
    "unmapped identifier": "had no new name and went unused",
    "ambiguous identifier": "had an ambiguous name",
    "merged identifier": "shared a name with another",
}


class Methods:
    """`paragraph` cites its `references` by number."""

    def __init__(self, study: Study) -> None:
        self.study, self.result, self.text = study, study.result, study.result.methods
        if isinstance(self.result, LimmaResult) and not self.text.scores and study.scores:
            self.text = study.scores.methods  # A result of format version 1 kept none of this.
        sentences = [
            f"The data were analysed with CytePool {version('cytepool')}.",
            *self._renaming(),
            *self._data(),
            *self._sets(),
            *self.text.scores,
            *self.result.describe_test(),
            *self._design(),
            *self._adjustments(),
        ]
        self.references = sources_in(sentences)
        parts = for_reader(joined(" ", sentences)).parts
        self.paragraph = "".join(
            self._numbers(part) if isinstance(part, Citation) else str(part) for part in parts
        )

    def _numbers(self, citation: Citation) -> str:
        numbers = [str(self.references.index(source) + 1) for source in citation.sources]
        return f" [{', '.join(numbers)}]" if numbers else ""

    def _renaming(self) -> Iterator[str]:
        dropped = self.result.dropped
        renamed = dropped[dropped["kind"].isin(RENAMING_KINDS)].drop_duplicates(["kind", "name"])
        if len(renamed):
            sizes = renamed["kind"].value_counts()
            fates = [
                f"{count(sizes[kind], 'identifier')} {words}"
                for kind, words in RENAMING_KINDS.items()
                if kind in sizes
            ]
            yield f"Genes were renamed by a map of identifiers: {', and '.join(fates)}."
            for code in renamed.loc[renamed["code"].isin(MERGING), "code"].unique():
                yield f"Where identifiers share a name, {MERGING[code]}."

    def _data(self) -> Iterator[str]:
        yield from self.text.data
        if self.result.values_are == "linear":
            yield "The values were on a linear scale, and were used as they were given."

    def _sets(self) -> Iterator[str]:
        if not self.result.genes:
            return
        for origin in self.result.origins:
            yield Phrase(f"Gene sets were from {origin.title}", cite(origin.citation), ".")
        least, most = self.text.set_sizes
        size = f"{least} to {most:,}" if most else f"at least {least}"
        sized = f", each with {size} analysed genes" if most or least > 1 else ""
        yield f"The analysis covered {count(len(self.study.titles), 'gene set')}{sized}."

    def _design(self) -> Iterator[str]:
        matrix, settings = self.study.matrix, self.result.settings
        if self.study.is_partial.any() or (matrix is not None and matrix.isna().any(axis=None)):
            yield (
                f"The data had missing values, and each {self.study.noun} was tested in the "
                "samples that had a value for it."
            )
        if settings["formula"] is not None:
            block = f", with {settings['block']} as a block" if settings["block"] else ""
            yield f"The model was {settings['formula']}{block}."
        if self.result.compared:
            asked = "; ".join(self.result.contrasts.values())
            were = "contrast was" if len(self.result.contrasts) == 1 else "contrasts were"
            yield f"The {were} {asked}."

    def _adjustments(self) -> Iterator[str]:
        result, has_cell_types = self.result, self.study.has_cell_types
        yield from result.unguarded_notes()
        if safeguards := result.safeguard_notes():
            yield "The following safeguards against false discoveries acted."
            yield from safeguards
        if isinstance(result, LimmaResult | GeneSetTestResult):
            yield from depth_methods_text(result.depth, has_cell_types)
        if "adjusted_p_value" in result.tests:
            family = " " + family_words(result.settings["adjust"], has_cell_types)
            if result.tests["contrast"].nunique() == 1 and len(result.cell_types) == 1:
                family = ""
            yield Phrase(
                f"P-values were adjusted{family} by the method of Benjamini and Hochberg",
                cite(FDR),
                f", and those of at most {self.study.max_adjusted_p:g} were called significant.",
            )
