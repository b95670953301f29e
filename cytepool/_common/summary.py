"""How objects print."""

import html
from typing import Any, ClassVar

import numpy as np

from cytepool._common.errors import Phrase, cite, ending_with, sources_in


class Summarized:
    """Prints the lines of `summary_lines`, in a terminal and in a notebook."""

    def summary_lines(self) -> list[str]:
        """The lines that are printed for this object."""
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n".join(self.summary_lines())

    def _repr_html_(self) -> str:
        # The classes keep a notebook from reading a label's dollar signs as mathematics.
        return f'<pre class="tex2jax_ignore mathjax_ignore">{html.escape(repr(self))}</pre>'


class Configured:
    """An object whose public attributes are its settings."""

    @property
    def settings(self) -> dict[str, Any]:
        """The settings as plain values, with a short description in place of any object."""
        return {name: plain(value) for name, value in vars(self).items() if name[0] != "_"}

    def __repr__(self) -> str:
        shown = {name: value for name, value in vars(self).items() if name[0] != "_"}
        return call(type(self).__name__, shown)


class Method(Configured):
    """A step of an analysis that says, for a methods paragraph, what it does and whose it is."""

    #: What a methods paragraph calls it; by default the class's name.
    display_name: ClassVar[str] = ""
    #: The paper to cite. Neither this nor `display_name` is inherited.
    citation: ClassVar[str] = ""

    def __init_subclass__(cls) -> None:
        # A subclass is another method, and its base's authors did not publish it.
        cls.display_name = vars(cls).get("display_name") or cls.__name__
        cls.citation = vars(cls).get("citation", "")

    @classmethod
    def cited_name(cls) -> Phrase:
        """`display_name`, after which a methods paragraph puts the number of the `citation`."""
        return Phrase(cls.display_name, cite(cls.citation))

    def methods_text(self) -> list[str]:
        """Its sentences in a methods paragraph."""
        return []


def methods_sentences(method: Method) -> tuple[str, ...]:
    """What a method's `methods_text` says. Its `citation` ends the first sentence by default."""
    text = method.methods_text()
    sentences = [text] if isinstance(text, str) else text
    if not isinstance(sentences, list | tuple) or not all(isinstance(s, str) for s in sentences):
        raise TypeError(
            f"{type(method).__name__}.methods_text must return a list of sentences; got {text!r}."
        )
    if sentences and method.citation and method.citation not in sources_in(sentences):
        return ending_with(sentences[0], cite(method.citation)), *sentences[1:]
    return tuple(sentences)


def plain(value: object) -> Any:
    """A value that JSON can hold: itself where possible, otherwise words for it."""
    if isinstance(value, np.generic):
        return value.item()
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    text = repr(value)
    return f"<{type(value).__name__}>" if hasattr(value, "shape") or "\n" in text else text


def call(name: str, arguments: dict[str, Any]) -> str:
    """For example "GSVA(kernel='auto')"."""
    shown = (
        f"{key}={value!r}" if isinstance(value, str) else f"{key}={plain(value)}"
        for key, value in arguments.items()
    )
    return f"{name}({', '.join(shown)})"
