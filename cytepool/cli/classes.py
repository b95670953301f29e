"""Finds the class that an option names, whether it is built in or the user's, and its settings."""

import importlib
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from cytepool._common.labels import listing, suggestion
from cytepool.cli.options.shared import class_file, is_address
from cytepool.cli.syntax import read_keywords

Maker = Callable[..., Any]


def find_class(option: str, name: str, built_in: Mapping[str, Maker], *bases: type) -> Maker:
    """One of the `built_in` by its name, or the user's subclass of one of the `bases`."""
    if is_address(name):
        return import_class(option, name, *bases)
    if name.lower() not in built_in:
        raise ValueError(
            f"{option} {name!r} is not one of {listing(built_in, 40)}.{suggestion(name, built_in)} "
            "Name your own as file.py:Class or module:Class."
        )
    return built_in[name.lower()]


def read_settings(option: str, texts: list[str], cls: Maker) -> dict[str, Any]:
    """The constructor's arguments, from the NAME=VALUE `texts` that go with `option`."""
    settings = read_keywords(f"{option}-option", texts, cls)
    for name, each in inspect.signature(cls).parameters.items():
        gathers = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        if each.default is each.empty and not gathers and name not in settings:
            raise ValueError(
                f"{cls.__name__} needs its setting {name!r}. Give {option}-option {name}=VALUE."
            )
    return dict(settings)


def import_class(option: str, address: str, *bases: type) -> type:
    """The user's class. A file is imported under its name, which saved scores then remember."""
    file, given = class_file(address), f"{option} {address!r}"
    module_name, _, name = address.rpartition(":")
    if file is not None:
        module_name = file.stem
    elif not all(map(str.isidentifier, module_name.split("."))):
        raise ValueError(
            f"{given} must be file.py:Class or module:Class. For the class Mine in the file "
            "lab.py, write lab.py:Mine."
        )
    # An installed command does not look in the current folder, as `python -m` does.
    folder = str(Path.cwd() if file is None else file.parent.resolve())
    sys.path.insert(len(sys.path) if file is None else 0, folder)
    try:
        module = importlib.import_module(module_name)
    except (ImportError, SyntaxError) as error:
        advice = " Its module must be installed or in the current folder." if file is None else ""
        raise ValueError(f"{given} cannot be imported: {error}.{advice}") from error
    finally:
        sys.path.remove(folder)
    if file is not None and Path(getattr(module, "__file__", "") or "").resolve() != file.resolve():
        raise ValueError(
            f"{given} cannot be imported, since Python has another module called "
            f"{module_name!r}. Give the file another name."
        )
    suitable = {
        key: value
        for key, value in vars(module).items()
        if isinstance(value, type) and issubclass(value, bases) and value not in bases
    }
    if name not in suitable:
        wanted = " or ".join(f"cytepool.{base.__name__}" for base in bases)
        there = f"these: {listing(suitable)}" if suitable else "none"
        raise ValueError(
            f"{given} is not a subclass of {wanted}. {file or module_name} has {there}."
        )
    return suitable[name]
