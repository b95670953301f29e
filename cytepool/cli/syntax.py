"""Translates between the command's options and the library's arguments."""

import ast
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from cytepool._common.errors import Argument, ArgumentError, Part, spelled, text_of
from cytepool._common.labels import listing, suggestion, unique_labels
from cytepool.io.tables.delimiters import Delimiter

DELIMITERS: dict[str | None, Delimiter] = {
    "tab": "\t",
    "semicolon": ";",
    "comma": ",",
    "bar": "|",
    "space": " ",
}


def read_contrasts(texts: list[str] | None) -> dict[str, str] | list[str] | None:
    """Contrasts, each optionally after NAME=. An equals sign within a level names nothing."""
    matches = [re.fullmatch(r"([^=\[]+)=(.*)", text, re.DOTALL) for text in texts or ()]
    if not texts or not any(matches):
        return texts
    pairs = [m.groups() if m else (text, text) for m, text in zip(matches, texts, strict=True)]
    unique_labels([name.strip() for name, _ in pairs], "contrast", "Give each its own name.")
    return {name.strip(): contrast for name, contrast in pairs}


def read_keywords(option: str, texts: list[str] | None, function: Callable[..., Any]) -> Any:
    """NAME=VALUE texts as arguments of `function`. A value is a Python literal, or else text."""
    parameters = inspect.signature(function).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    keywords = {}
    for text in texts or ():
        name, sign, value = text.partition("=")
        if not sign:
            raise ValueError(f"{option} takes NAME=VALUE; got {text!r}.")
        if name not in parameters and not takes_any:
            raise ValueError(
                f"{option}: {function.__name__} has no setting {name!r}."
                f"{suggestion(name, parameters)} It has {listing(parameters, 20)}."
            )
        try:
            keywords[name] = ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
        except (ValueError, SyntaxError):
            keywords[name] = value
    return keywords


@contextmanager
def naming_options(options: Mapping[str, str]) -> Iterator[None]:
    """Has the library's errors name the command's `options`, which are given by argument."""
    try:
        yield
    except ArgumentError as error:
        # The other arguments stay, for an enclosing block to spell.
        raise ArgumentError(spelled(error.text, partial(_spell, options))) from error


def in_options(message: object, options: Mapping[str, str]) -> str:
    """A text, an error or a warning, with the option for each argument that it carries."""
    return str(spelled(text_of(message), partial(_spell, options)))


def _spell(options: Mapping[str, str], part: Argument) -> Part:
    if (option := options.get(part.name)) is None:
        return part
    if part.value is ...:
        return option
    values = part.value if isinstance(part.value, list) else [part.value]
    gap = "" if option.endswith("=") else " "
    return " ".join(f"{option}{gap}{value!r}" for value in values)
