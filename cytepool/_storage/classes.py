"""What a class stores and under which names, and finding it again among those already defined."""

import gc
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, dataclass, fields, is_dataclass
from functools import cached_property
from typing import Any, TypeVar


class Stored:
    """An object that may be part of a saved file.

    The package's own classes declare what is kept of them, with `saved`. Of a user's subclass,
    every other attribute is kept too, under its own name.
    """


class UnknownClass(ValueError):
    """A file names a class that this process has not defined, or has defined otherwise."""


@dataclass(frozen=True)
class Layout:
    """A class's `name` in a file, and the attribute that each of the file's keys holds."""

    name: str
    attributes: dict[str, str]
    shown: str | None  # the attribute that a netCDF reader sees
    dispensable: str | None  # the attribute that may be None if its class is unknown


Class = TypeVar("Class", bound=type[Stored])
LAYOUTS: dict[type, Layout] = {}


def saved(
    name: str, /, *same: str, shown: str | None = None, dispensable: str | None = None, **keys: str
) -> Callable[[Class], Class]:
    """Declares a class's name in a file, and what it stores beyond what its bases do.

    `same` are attributes whose key is their own name, and `keys` maps other keys to attributes.
    The name and the keys are the file format, so renaming an attribute edits only its side here.
    """

    def declare(cls: Class) -> Class:
        base = layout_of(cls)
        attributes = base.attributes | dict(zip(same, same, strict=True)) | keys
        LAYOUTS[cls] = Layout(
            name, attributes, shown or base.shown, dispensable or base.dispensable
        )
        return cls

    return declare


def layout_of(cls: type) -> Layout:
    """A class's own declaration, or that of its nearest base."""
    return next(
        (LAYOUTS[base] for base in cls.__mro__ if base in LAYOUTS),
        Layout("", {}, shown=None, dispensable=None),
    )


def class_name(cls: type) -> tuple[str, str | None]:
    """A class's name and module in a file. A declared class has no module, so that it may move."""
    return (LAYOUTS[cls].name, None) if cls in LAYOUTS else (cls.__qualname__, cls.__module__)


def find_class(name: str, module: str | None) -> type[Stored]:
    """The class that `class_name` described. Nothing is imported."""
    found = _namesakes(name, module)
    if len(found) > 1 and "<locals>" in name:
        del found
        gc.collect()
        found = _namesakes(name, module)
    if not found and module is None:
        raise UnknownClass(f"it holds a {name}, which this CytePool lacks. Upgrade CytePool.")
    if not found:
        raise UnknownClass(
            f"it holds a {name}, a class that is not defined here. Import it first: "
            f"it came from the module {module!r}."
        )
    if len({cls.__module__ for cls in found}) > 1 or (len(found) > 1 and "<locals>" in name):
        raise UnknownClass(
            f"it holds a {name}, and several classes have that name. Define only one of them."
        )
    # A notebook cell that ran twice leaves an older class of the same name behind.
    current = getattr(sys.modules.get(found[0].__module__), "__dict__", {}).get(name)
    return next((cls for cls in found if cls is current), found[-1])


def _namesakes(name: str, module: str | None) -> list[type[Stored]]:
    named = [cls for cls in dict.fromkeys(descendants(Stored)) if class_name(cls)[0] == name]
    exact = [cls for cls in named if class_name(cls)[1] == module]
    if exact or module is None:
        return exact
    # A script's classes live in __main__ when it is run, and under its name when it is imported.
    return [cls for cls in named if class_name(cls)[1] and "__main__" in (module, cls.__module__)]


def descendants(cls: type[Stored]) -> Iterator[type[Stored]]:
    for child in cls.__subclasses__():
        yield child
        yield from descendants(child)


def state_of(part: Stored) -> dict[str, Any]:
    """An object's attributes by their keys in a file, without those that only cache a property."""
    state: Any = object.__getstate__(part)
    attributes, slots = state if isinstance(state, tuple) else (state, None)
    stored = {
        name: value
        for name, value in ((attributes or {}) | (slots or {})).items()
        if not isinstance(getattr(type(part), name, None), cached_property)
    }
    # A user's constructor may leave a setting at its class's default.
    declared = layout_of(type(part)).attributes.items()
    return {key: stored.pop(name) for key, name in declared if name in stored} | stored


def settings_among(cls: type, names: Iterable[str]) -> list[str]:
    """The attributes that a user's class takes in its constructor, or has a default for."""
    taken, declared = inspect.signature(cls).parameters, layout_of(cls).attributes
    return [
        name for name in names if name not in declared and (name in taken or hasattr(cls, name))
    ]


def restore(cls: type[Stored], state: dict[str, Any], settings: list[str]) -> Stored:
    """An object with this state, of which `settings` were settings then. No constructor runs."""
    part, declared = object.__new__(cls), layout_of(cls).attributes
    attributes = {declared.get(key, key): value for key, value in state.items()}
    for name, value in attributes.items():
        object.__setattr__(part, name, value)
    if not is_dataclass(cls):
        return part
    known = {field.name for field in fields(cls)}
    unknown = [name for name in attributes if name not in known and name[0] != "_"]
    for field in fields(cls):
        if not field.init or field.name in attributes:
            continue
        has_default = hasattr(cls, field.name) or field.default_factory is not MISSING
        # Beside a setting that the class lacks, a missing one has probably been renamed.
        if not has_default or (unknown and field.name not in declared.values()):
            instead = f", but has {unknown[0]!r}" if unknown else ""
            raise UnknownClass(
                f"its {cls.__qualname__} has no {field.name!r}{instead}, so that class has changed "
                "since. Load the file with the code that saved it."
            )
        if field.default_factory is not MISSING:
            object.__setattr__(part, field.name, field.default_factory())
    if settings and (gone := set(settings) - {*declared, *settings_among(cls, settings)}):
        raise UnknownClass(
            f"its {cls.__qualname__} has the setting {min(gone)!r}, which that class no longer "
            "has. Load the file with the code that saved it."
        )
    return part
