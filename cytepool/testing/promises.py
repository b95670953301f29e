"""Runs the promises of a contract, and holds what the contracts share."""

import io
import pickle
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cytepool._storage.saveable import Saveable
from cytepool._upgrades import load

Checked = TypeVar("Checked")
Trial = TypeVar("Trial")

# Wide enough for the stopping rule of a numerical search.
RELATIVE_ERROR = 1e-5


class BrokenPromise(AssertionError):
    """A class broke its contract. `promises` holds the names of the promises that it broke."""

    def __init__(self, message: str, promises: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.promises = promises


def instance_of(kind: type[Checked], given: Checked | type[Checked], argument: str) -> Checked:
    if isinstance(given, type) and issubclass(given, kind):
        return given()
    if not isinstance(given, kind):
        name = given.__name__ if isinstance(given, type) else type(given).__name__
        raise TypeError(f"{argument} must be a {kind.__name__} or a subclass; got {name}.")
    return given


def run_promises(
    checked: object,
    promises: Mapping[str, Callable[[Trial], None]],
    new_trial: Callable[[], Trial],
    basic: Collection[str],
) -> None:
    """Tries each promise in turn, and raises one error for all that are broken.

    It stops at a broken `basic` promise, since every later one would fail for the same cause.
    """
    broken: dict[str, str] = {}
    first_error = None
    for promise, check in promises.items():
        try:
            check(new_trial())
        except Exception as error:
            first_error = first_error or error
            broken[promise] = str(error) if isinstance(error, BrokenPromise) else repr(error)
            if promise in basic:
                break
    if broken:
        lines = "".join(f"\n  {promise}: {reason}" for promise, reason in broken.items())
        raise BrokenPromise(
            f"{type(checked).__name__} broke the contract:{lines}", tuple(broken)
        ) from first_error


def expect(holds: object, otherwise: str) -> None:
    if not holds:
        raise BrokenPromise(otherwise)


def are_close(got: Any, wanted: Any) -> bool:
    return np.allclose(got, wanted, rtol=RELATIVE_ERROR, atol=1e-12, equal_nan=True)


@contextmanager
def advising(advice: str) -> Iterator[None]:
    """Adds to any failure within how it can be mended."""
    try:
        yield
    except Exception as error:
        reason = str(error) if isinstance(error, BrokenPromise) else f"it raised {error!r}"
        raise BrokenPromise(f"{reason}; {advice}") from error


@contextmanager
def catching_writes() -> Iterator[None]:
    """Reports a write to a read-only array. Any other failure is left to the next promise."""
    try:
        yield
    except BrokenPromise:
        raise
    except Exception as error:
        expect("read-only" not in str(error), f"it writes to its input ({error}); work on a copy")


def pickled_copy(original: Checked) -> Checked:
    """A copy whose settings went through pickle, as they do on the way to a worker process."""

    # Pickle cannot name a class that was defined inside a function, so classes go by reference.
    class ByReference(pickle.Pickler):
        def persistent_id(self, value: object) -> int | None:
            if not isinstance(value, type):
                return None
            classes.append(value)
            return len(classes) - 1

    class FromReference(pickle.Unpickler):
        def persistent_load(self, place: int) -> type:
            return classes[place]

    classes: list[type] = []
    with advising("keep no lambda or open file on self"), io.BytesIO() as stream:
        ByReference(stream).dump(original)
        return FromReference(io.BytesIO(stream.getvalue())).load()


def saved_and_loaded(original: Saveable) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        original.save(path := Path(folder, "saved.nc"))
        return load(path)
