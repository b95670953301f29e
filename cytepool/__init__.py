"""CytePool: which pathways change, in which cell type, between which samples."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cytepool.public import *  # noqa: F403


def __getattr__(name: str) -> Any:
    # Loading takes a second, which `cytepool --help` should not wait for.
    if name == "__version__":
        return import_module("importlib.metadata").version("cytepool")
    if "__all__" not in globals():
        public = import_module("cytepool.public")
        exported = {each: getattr(public, each) for each in public.__all__}
        globals().update(exported, __all__=public.__all__)
    if name not in globals():
        raise AttributeError(f"module 'cytepool' has no attribute {name!r}")
    return globals()[name]


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]
