"""The base class of safeguards, with a hook for each stage of a test."""

import re
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from cytepool._common.arrays import Floats
from cytepool._common.errors import Phrase, parts_of
from cytepool._common.labels import listing, range_of, suggestion
from cytepool._common.summary import Method
from cytepool.design.contrasts import Contrast
from cytepool.inference.comparison.fits import Comparison
from cytepool.inference.linear.errors import ContrastError, ErrorPlan
from cytepool.inference.linear.priors import Prior
from cytepool.inference.safeguards.case import Case


@dataclass(frozen=True, kw_only=True)
class Defaults:
    """What the tests do where the user has not chosen. All are false in R.

    Attributes
    ----------
    adjust_over_cell_types : bool
        Whether p-values are adjusted over all cell types of a contrast, or within each.
    size_trend : bool
        Whether the prior variance of scores follows the sets' sizes.
    moderated_correlation : bool
        Whether camera estimates each set's correlation, or takes it to be 0.01.
    rotate_few_samples : bool
        Whether GSEA rotates samples that have few labellings.
    any_sample_order : bool
        Whether fry gives the same result in any order of the samples.
    """

    adjust_over_cell_types: bool = False
    size_trend: bool = False
    moderated_correlation: bool = False
    rotate_few_samples: bool = False
    any_sample_order: bool = False


class Safeguard(Method):
    """One departure from R that keeps false discoveries rare. It acts, records and words itself.

    A test holds a list of safeguards, and at each of its stages calls that stage's hook on each of
    them in turn. A subclass overrides only the hooks that it needs. Most hooks get a `Case`, which
    is one cell type on its way through the test.

    A safeguard that has acted has a row in the result's `safeguards`, and its `sentence` in the
    summary and the report, with its `citation` if it has one. The row's value is the factor from
    `inflate`, the number of p-values that `confirm` raised, or what another hook gave
    `Case.record` (NaN if it gave nothing). Its settings are added to the result's `settings`.
    A saved result keeps the sentence, and so loads without the class.

    Examples
    --------
    >>> import cytepool as cp
    >>> class FewSamples(Safeguard):
    ...     sentence = "With under 20 samples, variances were multiplied by {}."
    ...
    ...     def inflate(self, contrast, case):
    ...         return 1.5 if len(case.values) < 20 else 1.0
    >>> study = cp.simulate_study(seed=0)
    >>> scores = cp.gsva(study.cube, study.gene_sets, cell_type="T cells")
    >>> result = cp.limma(scores, cp.Design(scores, "~ condition"), safeguards=[FewSamples()])
    >>> result.safeguards[["safeguard", "value"]].to_numpy().tolist()
    [['few_samples', 1.5]]
    """

    #: Its name in a result's `safeguards`. By default, ``FewSamples`` is "few_samples".
    name: ClassVar[str]
    #: What it did, in the past tense, for the summary and the methods paragraph alike. The range of
    #: its recorded values takes the place of ``{}``.
    sentence: ClassVar[str] = ""
    #: How each of those values is written.
    number_format: ClassVar[str] = "{:.3g}"

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        from_class = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__).lower()
        cls.name = vars(cls).get("name") or from_class
        if re.search(r"\{[^}]+\}", cls.sentence):
            raise TypeError(
                f"The sentence of {cls.__name__} may hold only a plain {{}}, for its values. Say "
                "how to write them in number_format, or override describe."
            )
        methods = {name for name in dir(cls) if name[0] != "_" and callable(getattr(cls, name))}
        hooks = {name for name in methods if name in vars(Safeguard)}
        unknown = sorted(methods - set(dir(Safeguard)))
        if unknown and all(getattr(cls, name) is getattr(Safeguard, name) for name in hooks):
            raise TypeError(
                f"{cls.__name__} overrides no hook, and no test calls {unknown[0]!r}."
                f"{suggestion(unknown[0], hooks)} The hooks are {listing(sorted(hooks), limit=20)}."
            )

    def describe(self, values: pd.Series) -> str:
        """The sentence for the summary and the report, from all the values that it recorded."""
        known = values.dropna()
        span = range_of(known, self.number_format) if len(known) else "some"
        if not self.sentence:
            return f"{self.display_name} acted" + (f", with {span}." if len(known) else ".")
        parts = parts_of(self.sentence)  # Citations keep their places.
        return Phrase(*(p.replace("{}", span) if isinstance(p, str) else p for p in parts))

    # For every test, in the order in which they are called

    def change_defaults(self, defaults: Defaults) -> Defaults:
        """What the tests do where the user has not chosen."""
        return defaults

    def prepare(self, case: Case) -> Case:
        """The case to test, from ``case.weighted(...)`` or ``replace(case, values=...)``.

        It keeps its samples and features. Raising `CannotAnalyse` leaves the cell type out.
        """
        return case

    def check(self, contrast: Contrast, case: Case) -> None:
        """Raises `CannotAnalyse` to leave a contrast out here, or a ValueError to stop the test."""

    def inflate(self, contrast: Contrast, case: Case) -> float:
        """A factor of at least 1 on the variance of each feature's error.

        A gene-set test calls this hook only if its model survives correlation, as those of fry,
        camera and GSEA do. In camera it raises only the noise that a set's genes share.
        """
        return 1.0

    def confirm(self, tests: pd.DataFrame, contrast: Contrast, case: Case) -> Floats | None:
        """A second p-value for each row of `tests`, or None. The larger of the two is kept.

        `tests` has the contrast's rows of the table, before they are sorted and adjusted. The
        features' names are in its column `gene_set` or `gene`. A Series must have its index.
        """
        return None

    # For linear models, between `check` and `inflate`

    def revise_prior(self, prior: Prior) -> Prior:
        """The prior to fit in place of the library's choice. A user's own is never revised."""
        return prior

    def refit(self, plan: ErrorPlan, case: Case) -> ErrorPlan:
        """Changes the fit, or the part of its residuals, from which a contrast's error is taken."""
        return plan

    def widen(self, error: ContrastError, case: Case) -> ContrastError:
        """Raises the features' `error.variance`, each by a factor, as ``error.times(factors)``."""
        return error

    # For the gene-set tests that call `inflate`, likewise

    def unit_variances(
        self, comparison: Comparison, contrast: Contrast, case: Case
    ) -> Floats | float:
        """Each unit's variance over that of the quietest. The test then evens them out."""
        return 1.0
