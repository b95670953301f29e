"""Refuses a job that cannot fit, before it starts."""

from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from cytepool._common.threads import side_by_side

ALWAYS_FITS = 2**26


class NotEnoughMemory(MemoryError):
    """A refusal that names the job, and how to make it smaller."""


def available_memory() -> int:
    """Free bytes on this machine. A container or a cluster job may be allowed fewer."""
    return int(psutil.virtual_memory().available)


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    if (n_alike := side_by_side()) > 1:
        n_bytes, job = n_bytes * n_alike, f"{job}, on {n_alike} threads at once,"
        advice += " Fewer threads need less."
    if n_bytes > ALWAYS_FITS and n_bytes > (free := available_memory()):
        raise NotEnoughMemory(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"but {free / 1e9:,.1f} GB are free. {advice}"
        )


@contextmanager
def explaining_memory(job: str, advice: str) -> Iterator[None]:
    """For a job that passed `require_memory`, and then met a limit that only the system knows."""
    try:
        yield
    except NotEnoughMemory:
        raise
    except MemoryError as error:
        raise NotEnoughMemory(
            f"{job} needs more memory than the system gives this process. {advice}"
        ) from error
