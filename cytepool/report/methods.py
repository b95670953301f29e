"""A methods paragraph, and its references, from the settings of what ran."""

import re
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any

from cytepool._common.labels import count, range_of
from cytepool._common.summary import Configured, citation_of
from cytepool.data.cube import BULK
from cytepool.data.expression_filter import DEFAULT_FILTER
from cytepool.inference.limma_result import LimmaResult
from cytepool.inference.linear.prior_choice import FEWEST_FOR_A_PRIOR
from cytepool.inference.results.tables import family_words
from cytepool.report.study import Study
from cytepool.set_tests.results import GeneSetTestResult

FILTER = "Chen, Lun and Smyth (2016), F1000Research 5:1438"
TMM = "Robinson and Oshlack (2010), Genome Biology 11:R25"
LIMMA = "Smyth (2004), Statistical Applications in Genetics and Molecular Biology 3:3"
ROBUST = "Phipson et al. (2016), Annals of Applied Statistics 10:946"
TREAT = "McCarthy and Smyth (2009), Bioinformatics 25:765"
VOOM = "Law et al. (2014), Genome Biology 15:R29"
COUNT_MODEL = "Lund et al. (2012), Statistical Applications in Genetics and Molecular Biology 11:8"
PROPELLER = "Phipson et al. (2022), Bioinformatics 38:4720"
ROTATION = "Langsrud (2005), Statistics and Computing 15:53"
FGSEA = "Korotkevich et al. (2021), bioRxiv 060012"
FDR = "Benjamini and Hochberg (1995), Journal of the Royal Statistical Society B 57:289"
SCORERS = {
    "SSGSEA": "ssGSEA",
    "CombinedZScores": "combined z-scores",
    "Singscore": "singscore",
    "ModuleScore": "module scores",
    "ULM": "a univariate linear model",
    "MLM": "a multivariate linear model",
}
RENAMING_KINDS = {
    "unmapped identifier": "had no new name and went unused",
    "ambiguous identifier": "had an ambiguous name",
    "merged identifier": "shared a name with another",
}
SAFEGUARDS = {
    "capped_prior": "the prior's degrees of freedom were capped",
    "unequal_variances": "samples of a more variable group were weighted down",
    "blocks": "variation between and within blocks was judged separately",
    "saturation": "standard errors were increased for scores that level off",
    "few_cells": "variances were increased for samples of few cells",
    "detected_genes": "effects had to exceed what the number of detected genes could explain",
    "correlation": "each set's correlation was estimated and moderated",
}


class Methods:
    """`paragraph` cites its `references` by number."""

    def __init__(self, study: Study) -> None:
        self.study, self.result, self.settings = study, study.result, study.result.settings
        self.references: list[str] = []
        scoring = getattr(self.result, "scoring", None)
        if scoring is None and isinstance(self.result, LimmaResult) and study.scores is not None:
            scoring = study.scores.scoring
        self.scoring: dict[str, Any] | None = scoring
        parts = [
            self._preparation(),
            self._data(),
            self._sets(),
            self._scores(),
            self._test(),
            self._adjustments(),
        ]
        sentences = [f"The data were analysed with CytePool {version('cytepool')}."]
        self.paragraph = " ".join(sentences + [own for part in parts for own in part])

    def _cite(self, *citations: str) -> str:
        self.references += [own for own in citations if own and own not in self.references]
        numbers = [str(self.references.index(own) + 1) for own in citations if own]
        return f" [{', '.join(numbers)}]" if numbers else ""

    def _preparation(self) -> Iterator[str]:
        # The command records in the settings what it did to a table.
        done = self.settings | ({} if self.scoring is None else self.scoring["settings"])
        if done.get("table_zeros") == "missing":
            yield "Zeros were taken as missing values."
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
            merged = renamed.loc[renamed["kind"] == "merged identifier", "reason"]
            for rule in merged.map(lambda reason: reason.rpartition(": ")[2]).unique():
                yield f"Where identifiers share a name, {rule}."
        if transform := done.get("table_values"):
            yield f"The values were transformed to {transform}."

    def _unmoderated(self) -> list[str]:
        """The places in which no prior was fitted."""
        places = self.study.tests["place"]
        if not isinstance(self.result, LimmaResult):
            sizes = self.study.tests.groupby(places, observed=True)[self.result.feature].nunique()
            return list(sizes.index[sizes < FEWEST_FOR_A_PRIOR])
        prior = self.result.prior[self.result.prior["df"] == 0]
        return list(prior["cell_type"]) if self.study.has_cell_types else [""] * len(prior)

    def _is_moderated(self) -> bool:
        return len(self._unmoderated()) < self.study.tests["place"].nunique()

    def _data(self) -> Iterator[str]:
        chosen = self.settings if self.scoring is None else self.scoring["settings"]
        if None in self.result.cell_types or "min_cells" not in chosen:
            if self.result.values_are == "linear":
                yield "The values were on a linear scale, and were used as they were given."
            return
        least = count(chosen["min_cells"], "cell")
        if chosen.get("mean_of_cells"):
            yield f"A sample needed at least {least} of a type to count for that cell type."
            return
        if self.result.cell_types != [BULK]:
            yield f"Counts were summed by sample and cell type, and sums of under {least} left out."
        if rule := chosen["expression_filter"]:
            own = "" if rule == repr(DEFAULT_FILTER) else f" ({_arguments(rule)})"
            yield f"Genes with low counts were removed by edgeR's rule{own}{self._cite(FILTER)}."
        if chosen.get("against_reference"):
            yield "The genes and the normalization were those of a reference cohort."
        if self.result.method not in ("compare_responses", "marker_pathways") and (
            chosen.get("values") != "counts"
        ):
            yield f"Counts were normalized by TMM{self._cite(TMM)}, as log2 counts per million."

    def _sets(self) -> Iterator[str]:
        if not self.result.genes:
            return
        for origin in self.result.origins:
            yield (
                f"Gene sets were from {origin.name}, version {origin.version}"
                f"{self._cite(origin.citation)}."
            )
        chosen = self.settings if self.scoring is None else self.scoring["settings"]
        least, most = chosen.get("min_size", 1), chosen.get("max_size")
        size = f"{least} to {most:,}" if most else f"at least {least}"
        sized = f", each with {size} analysed genes" if most or least > 1 else ""
        yield f"The analysis covered {count(len(self.study.titles), 'gene set')}{sized}."

    def _scores(self) -> Iterator[str]:
        if self.scoring is None:
            return
        method, settings = self.scoring["method"], self.scoring["settings"]
        name = SCORERS.get(method, method) + self._cite(self.scoring["citation"])
        if settings.get("mean_of_cells"):
            yield f"Each cell was scored by {name}, and scores were averaged within each sample."
        else:
            of = " from the raw counts" * (settings.get("values") == "counts")
            against = ", against a reference cohort" * bool(settings.get("against_reference"))
            yield f"Each sample was scored{of} by {name}{against}."

    def _test(self) -> Iterator[str]:
        method, settings = self.result.method, self.settings
        if method == "marker_pathways":
            unit = settings["block"] or "sample"
            sides = "one-sided " * (settings["direction"] == "up")
            test = f"moderated t-test{self._cite(LIMMA)}" if self._is_moderated() else "t-test"
            yield (
                "A set's expression in each cell type, as a weighted sum of its genes' counts, was "
                f"compared with the mean of the same samples' other types by a {sides}{test}, "
                f"with each {unit} as one replicate."
            )
        elif isinstance(self.result, GeneSetTestResult):
            yield from self._set_test(self.result)
        else:
            yield from self._linear_model()
        matrix = self.study.matrix
        if self.study.is_partial.any() or (matrix is not None and matrix.isna().any(axis=None)):
            yield (
                f"The data had missing values, and each {self.study.noun} was tested in the "
                "samples that had a value for it."
            )
        if settings["formula"] is not None:
            block = settings["block"] and f", with {settings['block']} as a block"
            yield f"The model was {settings['formula']}{block or ''}."
        if self.result.compared:
            asked = "; ".join(self.result.contrasts.values())
            were = "contrast was" if len(self.result.contrasts) == 1 else "contrasts were"
            yield f"The {were} {asked}."
        if least := settings.get("min_effect"):
            yield f"Effects were tested against a threshold of {least:g}{self._cite(TREAT)}."

    def _linear_model(self) -> Iterator[str]:
        method, settings, tested = self.result.method, self.settings, "The values"
        if method == "compare_responses":
            others = settings["against"] or "each of the other cell types"
            yield (
                "A set's level was the logarithm of a weighted sum of its genes' counts. Its level "
                f"in {others} was subtracted within each sample, over the genes that both express."
            )
            tested = "These differences"
        elif method == "composition_test":
            scale = "log odds" if settings["transform"] == "logit" else "arcsine square roots"
            yield (
                f"Each cell type's share of a sample's cells was transformed to {scale}, as in "
                f"propeller{self._cite(PROPELLER)}."
            )
            if not settings["as_in_r"]:
                yield "In a step of CytePool's own, these were taken at a common number of cells."
        elif "span" in settings:
            tested = f"Genes were weighted by voom{self._cite(VOOM)}, and"
        elif self.result.genes:
            tested = "The scores"
        verb = "tested" if "span" in settings else "were tested"
        if is_moderated := self._is_moderated():
            how = f"with moderated variances{self._cite(LIMMA)}"
            how += f" and a robust prior{self._cite(ROBUST)}" if settings.get("robust") else ""
            yield f"{tested} {verb} by linear models {how}."
            if places := self._unmoderated():
                yield f"In {', '.join(places)}, the variances were not moderated."
        else:
            yield f"{tested} {verb} by ordinary linear models."
        if isinstance(self.result, LimmaResult):
            trend = {"n_genes": "the sets' sizes", "mean": "the mean"}
            prior = self.result.prior
            for follows in prior.loc[
                (prior["df"] > 0) & (prior["trend"] != "none"), "trend"
            ].unique():
                yield f"The prior variance followed {trend.get(follows, follows)}."
            if settings["prior"] and is_moderated:
                yield f"The prior was {settings['prior']}."
            if settings["weights"] is not None:
                yield "The samples were given weights of the analyst's choice."
            if method not in ("Limma", "LimmaVoom"):
                yield f"The models were fitted by {method}, a variant of the analyst's own."

    def _set_test(self, result: GeneSetTestResult) -> Iterator[str]:
        method, settings = result.method, self.settings
        if "reference" in settings:
            n_genes = count(len(result.ranking), "gene")
            if method == "preranked_gsea":
                cited = self._cite(citation_of("GSEA", Configured), FGSEA)
                exponent = settings["exponent"]
                gsea = "unweighted GSEA" if exponent == 0 else "GSEA"
                yield (
                    f"A ranking of {n_genes} was tested by {gsea} with multilevel p-values{cited}."
                )
                if exponent not in (0, 1):
                    yield f"Genes were weighted by their statistics to the power of {exponent:g}."
                if end := {"greater": "top", "less": "bottom"}.get(settings["alternative"]):
                    yield f"The test was one-sided, for enrichment at the {end} of the ranking."
            elif method == "preranked_camera":
                cited = self._cite(citation_of("Camera", Configured))
                on_ranks = ", on the genes' ranks" * settings["ranks"]
                yield f"A ranking of {n_genes} was tested by camera{cited}{on_ranks}."
            else:
                yield (
                    f"A list of {result.ranking['score'].sum():,.0f} genes was tested against a "
                    f"universe of {n_genes} by the hypergeometric test."
                )
            if settings["reference"]:
                yield "The correlation of each set's genes was allowed for, from reference samples."
        else:
            yield f"The sets were tested by {method}{self._cite(citation_of(method, Configured))}."
        if "draws" in result.details:
            for null, draws in result.details.groupby("null")["draws"]:
                cited = self._cite(ROTATION) if "rotation" in str(null) else ""
                yield f"P-values came from {range_of(draws)} {null}{cited}."
        if result.model.number is not None:
            yield f"The null hypothesis was that {result.model.null_hypothesis}."

    def _adjustments(self) -> Iterator[str]:
        result = self.result
        acted = list(dict.fromkeys(result.safeguards["safeguard"]))
        if "count_model" in acted:
            cited = self._cite(COUNT_MODEL)
            yield f"A quasi-likelihood test of the counts had to confirm each gene{cited}."
        if steps := [SAFEGUARDS[name] for name in acted if name in SAFEGUARDS]:
            yield f"As safeguards against false discoveries, {', and '.join(steps)}."
        if result.is_depth_adjusted:
            depth = result.depth[result.depth["adjusted"]]  # type: ignore[attr-defined]
            done = ["counts were thinned to a common depth"] * int(
                depth["thinned_to"].notna().any()
            )
            done += ["samples were weighted by their size"] * ("weight_ratio" in depth)
            where = f" in {', '.join(depth['cell_type'].unique())}" * self.study.has_cell_types
            yield f"To adjust for sequencing depth{where}, {' and '.join(done)}."
        if "adjusted_p_value" in result.tests:
            family = " " + family_words(self.settings["adjust"], self.study.has_cell_types)
            if result.tests["contrast"].nunique() == 1 and len(result.cell_types) == 1:
                family = ""
            yield (
                f"P-values were adjusted{family} by the method of Benjamini and Hochberg"
                f"{self._cite(FDR)}, and those of at most {self.study.max_adjusted_p:g} were "
                "called significant."
            )


def _arguments(call: str) -> str:
    """Of "Name(a=1, b=None)", the arguments that were set."""
    return ", ".join(own for own in re.findall(r"\w+=[^,()]+", call) if not own.endswith("=None"))
