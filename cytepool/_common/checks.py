"""Checks of settings. Each error names the argument, what arrived and what would work."""

import math
import secrets
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np

from cytepool._common.errors import Argument, ArgumentError
from cytepool._common.labels import listing, suggestion


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if not any(isinstance(value, type(choice)) and value == choice for choice in choices):
        raise ArgumentError(
            Argument(name, value),
            f" is not one of {listing(choices, limit=30)}.{suggestion(value, choices)}",
        )


def check_whole(name: str, value: object, *, minimum: int, optional: bool = False) -> None:
    if value is None and optional:
        return
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        wanted = f"a whole number of at least {minimum}{', or None' if optional else ''}"
        raise _must_be(name, wanted, value)


def check_number(
    name: str, value: object, *, minimum: float = -math.inf, maximum: float = math.inf
) -> None:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_number and math.isfinite(value) and minimum <= value <= maximum):  # type: ignore[arg-type, operator]
        bounds = [
            f"{word} {bound:g}"
            for word, bound in (("at least", minimum), ("at most", maximum))
            if math.isfinite(bound)
        ]
        wanted = f"a number of {' and '.join(bounds)}" if bounds else "a finite number"
        raise _must_be(name, wanted, value)


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise _must_be(name, "True or False", value)


def chosen_seed(seed: int | None) -> int:
    """The seed that was given, or for None a fresh one, which the result then records."""
    check_whole("seed", seed, minimum=0, optional=True)
    return secrets.randbits(32) if seed is None else int(seed)


def _must_be(name: str, wanted: str, value: object) -> ArgumentError:
    return ArgumentError(Argument(name, words=name), f" must be {wanted}; got {value!r}.")
