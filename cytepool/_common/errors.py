"""Errors and warnings that carry the arguments they concern, for the command to spell."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias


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


Part: TypeAlias = str | Argument
Message: TypeAlias = str | Sequence[Part]


class Worded(Exception):
    """A message that is put together from text and arguments."""

    def __init__(self, *parts: Part) -> None:
        super().__init__("".join(map(str, parts)))
        self.parts = parts

    @property
    def arguments(self) -> list[str]:
        """The names of the arguments that it concerns."""
        return [part.name for part in self.parts if isinstance(part, Argument)]

    def spelled(self, spell: Callable[[Argument], str]) -> str:
        """The message, with each argument written by `spell`."""
        return "".join(spell(part) if isinstance(part, Argument) else part for part in self.parts)


class ArgumentError(Worded, ValueError):
    """Bad input, with the arguments that caused it or that would mend it."""


class ArgumentWarning(Worded, UserWarning):
    """A doubt about the input, with the arguments that would settle it."""


def parts_of(message: Message | Exception) -> list[Part]:
    if isinstance(message, Worded):
        return list(message.parts)
    return [str(message)] if isinstance(message, str | Exception) else list(message)
