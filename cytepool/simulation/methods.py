"""Whatever is given as a method, as a function that analyses a study the way a user would."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd

from cytepool._common.checks import check_choice
from cytepool._common.labels import unique_labels
from cytepool._common.summary import Configured
from cytepool._common.threads import are_built_in
from cytepool.data.cell_types import ExpressionLike
from cytepool.data.genes.gene_sets import GeneSets
from cytepool.data.kinds import Kind
from cytepool.design.design import Design
from cytepool.inference.limma import Limma
from cytepool.inference.results.result import Result
from cytepool.inference.voom import LimmaVoom
from cytepool.scoring import functions as scorers
from cytepool.scoring.methods.gsva import GSVA
from cytepool.scoring.scorer import Scorer
from cytepool.set_tests import functions as set_tests
from cytepool.set_tests.base import GeneSetTest

Answer: TypeAlias = Result | pd.DataFrame | pd.Series | float
Method: TypeAlias = str | GeneSetTest | Scorer | Limma | Callable[..., Answer]
MethodsLike: TypeAlias = Method | Iterable[Method] | Mapping[str, Method]
BY_NAME: dict[str, Callable[[], Any]] = {**scorers.BY_NAME, "voom": LimmaVoom, **set_tests.BY_NAME}


@dataclass(frozen=True, eq=False)
class Route:
    """A method, with what it is told beside the study."""

    method: GeneSetTest | Scorer | Limma | Callable[..., Answer]
    permutations: int
    min_size: int = 1
    values_are: Kind | None = None

    def __call__(self, data: ExpressionLike, sets: GeneSets, design: Design, seed: int) -> Answer:
        method = self.method
        if isinstance(method, GeneSetTest):
            return method.test(
                data,
                sets,
                design,
                permutations=self.permutations,
                seed=seed,
                min_size=self.min_size,
                values_are=self.values_are,
            )
        if isinstance(method, LimmaVoom):
            return method.test(data, design)
        if isinstance(method, Limma):
            return method.test(self._scores(GSVA(), data, sets), design)
        if isinstance(method, Scorer):
            return Limma().test(self._scores(method, data, sets), design)
        return method(data, sets, design)

    def _scores(self, scorer: Scorer, data: ExpressionLike, sets: GeneSets) -> Any:
        return scorer.score(
            data, sets, min_size=max(scorer.min_size, self.min_size), values_are=self.values_are
        )

    @property
    def is_built_in(self) -> bool:
        parts = vars(self.method).values() if isinstance(self.method, GeneSetTest | Limma) else ()
        hooks = [part for part in parts if isinstance(part, Configured)]
        return are_built_in(self.method, *hooks)


def as_routes(
    methods: MethodsLike, permutations: int, min_size: int = 1, values_are: Kind | None = None
) -> dict[str, Route]:
    if not isinstance(methods, Mapping):
        several = isinstance(methods, Iterable) and not isinstance(methods, str)
        listed: list[Any] = list(methods) if several else [methods]  # type: ignore[arg-type]
        names = unique_labels(map(_name, listed), "method", "Give the methods in a dict of names.")
        methods = dict(zip(names, listed, strict=True))
    if not methods:
        raise ValueError("methods is empty. Give at least one, such as 'fry'.")
    return {
        name: Route(_ready(each), permutations, min_size, values_are)
        for name, each in methods.items()
    }


def _ready(method: object) -> Any:
    if isinstance(method, str):
        check_choice("method", method, BY_NAME)
        return BY_NAME[method]()
    is_function = callable(method) and not isinstance(method, type)
    if not (is_function or isinstance(method, GeneSetTest | Scorer | Limma)):
        raise TypeError(
            "A method must be a name, such as 'gsva' or 'fry'; an instance of a "
            "GeneSetTest, Scorer or Limma class, with the brackets after the class's name; or a "
            f"function of (data, gene_sets, design). Got {method!r}."
        )
    return method


def _name(method: object) -> str:
    own = type(method).__name__
    if isinstance(method, Scorer):
        return f"{own} + limma"
    if isinstance(method, Limma) and not isinstance(method, LimmaVoom):
        return f"GSVA + {own}"
    return method if isinstance(method, str) else getattr(method, "__name__", own)


def tests_of(answer: Answer) -> pd.DataFrame:
    """A method's answer as a table with the column `p_value`."""
    if isinstance(answer, Result):
        answer = answer.tests
    elif isinstance(answer, pd.Series):
        answer = pd.DataFrame({"gene_set": answer.index, "p_value": answer.to_numpy()})
    elif pd.api.types.is_number(answer):
        answer = pd.DataFrame({"p_value": [answer]})
    if isinstance(answer, pd.DataFrame) and "p_value" not in answer and "s" in answer:
        answer = answer.rename(columns={"s": "p_value"})  # which an EnhancementScore has instead
    if not isinstance(answer, pd.DataFrame) or "p_value" not in answer:
        raise TypeError(
            "A method must return a result, a table with the columns gene_set and p_value, a "
            f"Series of p-values by set, or one p-value; got {type(answer).__name__}."
        )
    return answer
