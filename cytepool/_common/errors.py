"""Sentences, errors and warnings whose parts each audience gets in its own words.

An analyst in Python reads ``min_cells=10``, a user of the command ``--min-cells 10``, and a
report's reader neither arguments nor advice. So a message keeps its parts, and nobody parses it.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias


@dataclass(frozen=True)
class Argument:
    """An argument that a message mentions, as ``name=`` or ``name=value``, or else in `words`."""

    name: str
    value: object = ...
    words: str | None = None

    def __str__(self) -> str:
        if self.words is not None:
            return self.words
        return f"{self.name}={'' if self.value is ... else repr(self.value)}"


@dataclass(frozen=True)
class Aside:
    """Advice or detail for the analyst. The reader of a report gets `instead`."""

    text: str
    instead: str = ""

    def __str__(self) -> str:
        return str(self.text)


@dataclass(frozen=True)
class Citation:
    """Sources for the words before it, which only a methods paragraph shows."""

    sources: tuple[str, ...]

    def __str__(self) -> str:
        return ""


Part: TypeAlias = str | Argument | Aside | Citation
Message: TypeAlias = str | Sequence[Part]


class Phrase(str):
    """Text as Python's user reads it, which remembers the `parts` that it was joined from."""

    parts: tuple[Part, ...]

    def __new__(cls, *parts: Part) -> Self:
        phrase = super().__new__(cls, "".join(map(str, parts)))
        phrase.parts = tuple(inner for part in parts for inner in _flat(part))
        return phrase

    def __reduce__(self) -> tuple[Any, ...]:
        return Phrase, self.parts


def _flat(part: Part) -> tuple[Part, ...]:
    return part.parts if isinstance(part, Phrase) else (part,)


def advice(*parts: Part, instead: str = "") -> Aside:
    return Aside(Phrase(*parts), instead)


def cite(*sources: str) -> Citation:
    return Citation(tuple(filter(None, sources)))


def sources_in(texts: Iterable[str]) -> list[str]:
    """What the texts cite, in order and once each."""
    citations = (part for text in texts for part in _flat(text) if isinstance(part, Citation))
    return list(dict.fromkeys(source for citation in citations for source in citation.sources))


def joined(separator: str, texts: Iterable[str]) -> Phrase:
    """Like `str.join`, but the texts keep their parts."""
    return Phrase(*[part for text in texts for part in (separator, text)][1:])


def as_sentence(text: str) -> Phrase:
    """With a capital letter and a full stop."""
    first, *rest = _flat(text)
    return Phrase(first[:1].upper() + first[1:] if isinstance(first, str) else first, *rest, ".")


def ending_with(sentence: str, addition: Part) -> Phrase:
    """The sentence with an addition before its full stop, such as a citation."""
    parts = list(_flat(sentence))
    last = max(place for place, part in enumerate(parts) if isinstance(part, str))
    parts[last : last + 1] = [str(parts[last]).removesuffix("."), addition, "."]
    return Phrase(*parts)


def indented(lines: Iterable[str]) -> list[str]:
    return [Phrase("  ", line) for line in lines]


def spelled(text: str, spell: Callable[[Argument], Part]) -> Phrase:
    """The text with each argument as `spell` writes it."""

    def respelled(part: Part) -> Part:
        if isinstance(part, Aside):
            return replace(part, text=spelled(part.text, spell))
        return spell(part) if isinstance(part, Argument) else part

    return Phrase(*map(respelled, _flat(text)))


def for_reader(text: str) -> Phrase:
    """The text for someone who did not run the analysis, and so gives no arguments."""

    def in_words(argument: Argument) -> str:
        value = "" if argument.value is ... else f" {argument.value}"
        return argument.words or argument.name.replace("_", " ") + value

    parts = (part.instead if isinstance(part, Aside) else part for part in _flat(text))
    return spelled(Phrase(*parts), in_words)


class Worded(Exception):
    """An error or a warning whose message is a `Phrase`."""

    def __init__(self, *parts: Part) -> None:
        self.text = Phrase(*parts)
        super().__init__(str(self.text))


class ArgumentError(Worded, ValueError):
    """Bad input, with the arguments that caused it or that would mend it."""


class ArgumentWarning(Worded, UserWarning):
    """A doubt about the input, with the arguments that would settle it."""


def text_of(message: object) -> str:
    """A text, or an error's message, with its parts if it has any."""
    if isinstance(message, Worded):
        return message.text
    return message if isinstance(message, str) else str(message)


def parts_of(message: Message | Exception) -> list[Part]:
    return list(_flat(text_of(message)) if isinstance(message, str | Exception) else message)
