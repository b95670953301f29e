"""The functions that a formula may call, under R's names and with R's arguments.

A factor is a categorical Series. A `ValueError` from here says why a call cannot be computed.
"""

from collections.abc import Callable
from functools import partial, reduce
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.sentinels import UNSET

from cytepool._common.arrays import Flags, Floats
from cytepool._common.checks import check_whole
from cytepool._common.labels import as_label, listing, unique_labels
from cytepool.design.splines import ns


def promote(x: Any) -> Any:
    """Truth values and integers as floats: NumPy's True + True is True, and its powers overflow."""
    if _is_logical(x):
        return pd.Series(_texts(x) == "True", dtype=float)
    is_array = isinstance(x, pd.Series | np.ndarray | np.generic)
    return x.astype(float) if is_array and x.dtype.kind in "biu" else x


def as_numbers(x: Any) -> Floats:
    if _is_text(x := promote(x)):
        raise ValueError(f"it needs numbers, but got {listing(pd.unique(_texts(x)))}")
    return np.asarray(x, dtype=float)


def is_equal(a: Any, b: Any) -> Flags:
    """As in R, a number is compared with text as text."""
    if not isinstance(a, str) and not isinstance(b, str):
        a, b = (as_numbers(x) if _is_logical(x) else x for x in (a, b))
    return np.equal(*map(_texts if _is_text(a) or _is_text(b) else np.asarray, (a, b)))


def is_in(x: Any, choices: Any) -> Flags:
    return np.any([is_equal(x, choice) for choice in np.atleast_1d(choices)], axis=0)


def _is_factor(x: Any) -> bool:
    return isinstance(getattr(x, "dtype", None), pd.CategoricalDtype)


def _is_logical(x: Any) -> bool:
    """Whether a factor holds truth values, perhaps as the text that R or Excel wrote."""
    return _is_factor(x) and set(_texts(x)) <= {"True", "False"}


def _is_text(x: Any) -> bool:
    return _is_factor(x) or np.asarray(x).dtype.kind not in "biuf"


def _texts(x: Any) -> np.ndarray:
    labels = map(as_label, np.atleast_1d(np.asarray(x, dtype=object)))
    return np.array([{"TRUE": "True", "FALSE": "False"}.get(t, t) for t in labels], dtype=object)


def _of_numbers(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *more, **named: function(as_numbers(x), *more, **named)


def _pooled(function: Callable[..., Any]) -> Callable[..., Any]:
    """A summary of all its arguments together. Nothing is missing, so `na.rm` does nothing."""
    return lambda *parts, na_rm=False: function(np.hstack(list(map(as_numbers, parts))))


def _summary(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x, *, na_rm=False: function(as_numbers(x))


def _as_numeric(x: Any) -> Floats:
    if not _is_factor(x := promote(x)):
        return np.asarray(x, dtype=float)
    if x.cat.ordered:
        return x.cat.codes.to_numpy() + 1.0
    raise ValueError(
        "a factor could give its levels' ranks or the numbers that they spell. Write "
        "as.numeric(ordered(x, levels=c('low', 'high'))) or as.numeric(as.character(x))"
    )


def _factor(x: Any, levels: Any = None, labels: Any = None, ordered: bool = False) -> pd.Series:
    factor = pd.Series(x).astype("category")
    if levels is not None:
        present, wanted = _texts(factor), list(_texts(levels))
        if lost := sorted(set(present) - set(wanted)):
            raise ValueError(f"its levels leave out {listing(lost)}")
        codes = unique_labels(wanted, "level", "Give each once").get_indexer(present)
        factor = pd.Series(pd.Categorical.from_codes(codes, list(np.atleast_1d(levels))))
    if labels is not None:
        names = np.atleast_1d(labels)
        if len(names) != len(factor.cat.categories):
            raise ValueError(f"give one label for each of {listing(factor.cat.categories)}")
        factor = pd.Series(pd.Categorical(names[factor.cat.codes], pd.unique(names)))
    return factor.cat.as_ordered() if ordered else factor


def _relevel(x: Any, ref: Any) -> pd.Series:
    factor = _factor(x)
    levels = list(factor.cat.categories)
    if isinstance(ref, str):
        places = np.flatnonzero(is_equal(levels, ref))
    else:
        # In R a number is a level's place, which is a trap where the levels are numbers.
        places = np.flatnonzero((np.arange(len(levels)) + 1 == ref) & _is_text(levels))
    if not len(places):
        raise ValueError(f"ref must be one of {listing(list(map(as_label, levels)), limit=20)}")
    return factor.cat.reorder_categories([levels.pop(places[0]), *levels])


def _coded(x: Any, contrasts: Any = None, *, levels: Any = None, base: Any = None) -> Any:
    factor = _factor(x, levels).cat.remove_unused_categories()
    known, reference = list(factor.cat.categories), getattr(contrasts, "base", UNSET)
    if base is not None or reference == len(known):
        raise ValueError(
            "a number there could be a level or, as in R, a level's place or the number of levels. "
            "Name the reference as in relevel(x, ref='wt')"
        )
    if reference is not UNSET and reference not in known:
        raise ValueError(f"the reference must be one of {listing(known, limit=20)}")
    return TRANSFORMS["C"](factor, contrasts)


def _paste(*parts: Any, sep: str = " ") -> np.ndarray:
    return reduce(lambda left, right: left + sep + right, map(_texts, parts))


def _interaction(*parts: Any, drop: bool = False, sep: str = ".") -> pd.Series:
    """Every combination of levels; the first factor varies fastest."""
    each = [_texts(_factor(part).cat.categories) for part in reversed(parts)]
    levels = dict.fromkeys(sep.join(reversed(combination)) for combination in product(*each))
    factor = _factor(_paste(*parts, sep=sep), list(levels))
    return factor.cat.remove_unused_categories() if drop else factor


def _cut(
    x: Any, breaks: Any, labels: Any = None, include_lowest: bool = False, right: bool = True
) -> Any:
    x, breaks = as_numbers(x), np.sort(np.atleast_1d(as_numbers(breaks)))
    if len(breaks) == 1:
        breaks = np.linspace(x.min(), x.max(), int(breaks[0]) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * np.ptp(x) / 1000
    if include_lowest:
        x = np.where(
            x == breaks[0 if right else -1], np.nextafter(x, breaks[1 if right else -2]), x
        )
    codes = pd.cut(x, breaks, right=right, labels=False)
    if np.isnan(codes).any():
        raise ValueError(f"no interval holds {listing(np.unique(x[np.isnan(codes)]))}")
    if labels is False:
        return codes + 1
    if labels is None:
        spellings = (
            [f"{edge:.{digits}g}".replace("inf", "Inf") for edge in breaks]
            for digits in range(3, 18)
        )
        edges = next(spelling for spelling in spellings if len(set(spelling)) == len(spelling))
        labels = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(edges)]
        if include_lowest and right:
            labels[0] = "[" + labels[0][1:]
        elif include_lowest:
            labels[-1] = labels[-1][:-1] + "]"
    return _factor(codes, np.arange(len(breaks) - 1), labels)


def _poly(x: Floats, degree: int = 1, *, raw: bool = False) -> Any:
    if np.ndim(degree):
        raise ValueError("it takes one column; for two, write poly(a, 2) * poly(b, 2)")
    check_whole("degree", degree, minimum=1)
    if degree >= len(np.unique(x)):
        raise ValueError(f"the degree must be below the {len(np.unique(x))} distinct values")
    return TRANSFORMS["poly"](x, degree, raw)


def _bs(x: Floats, df: int | None = None, knots: Any = None, *more: Any, **named: Any) -> Any:
    knots = None if knots is None else np.sort(np.atleast_1d(knots))
    if knots is not None and not x.min() < knots[0] <= knots[-1] < x.max():
        raise ValueError(f"the knots must lie between {x.min():g} and {x.max():g}")
    return TRANSFORMS["bs"](x, df, knots, *more, **named)


FUNCTIONS: dict[str, Any] = {
    # formulaic's lag depends on the order of the samples, and its exp10 is the tenth power.
    **{
        name: transform
        for name, transform in TRANSFORMS.items()
        if name not in ("lag", "exp10", "Q")
    },
    **{"TRUE": True, "T": True, "FALSE": False, "F": False, "Inf": np.inf, "pi": np.pi},
    **{
        name: _of_numbers(getattr(np, name))
        for name in "abs sqrt exp expm1 log2 log10 log1p floor sin cos".split()  # noqa: SIM905
    },
    "ceiling": _of_numbers(np.ceil),
    "round": lambda x, digits=0: np.round(as_numbers(x), digits),
    "log": lambda x, base=np.e: np.log(as_numbers(x)) / np.log(base),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(partial(np.std, ddof=1)),
    "min": _pooled(np.min),
    "max": _pooled(np.max),
    "quantile": lambda x, probs=(0, 0.25, 0.5, 0.75, 1): np.quantile(as_numbers(x), probs),
    "pmin": lambda *parts: reduce(np.minimum, map(as_numbers, parts)),
    "pmax": lambda *parts: reduce(np.maximum, map(as_numbers, parts)),
    "ifelse": lambda test, yes, no: np.where(as_numbers(test), yes, no),
    "c": lambda *parts: np.hstack(parts),
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.character": _texts,
    "C": _coded,
    "factor": _factor,
    "as.factor": lambda x: _factor(x),
    "ordered": partial(_factor, ordered=True),
    "as.ordered": lambda x: _factor(x, ordered=True),
    "droplevels": lambda x: _factor(x).cat.remove_unused_categories(),
    "relevel": _relevel,
    "interaction": _interaction,
    "paste": _paste,
    "paste0": partial(_paste, sep=""),
    "cut": _cut,
    "scale": _of_numbers(TRANSFORMS["scale"]),
    "poly": _of_numbers(_poly),
    "ns": _of_numbers(ns),
    "bs": _of_numbers(_bs),
}
