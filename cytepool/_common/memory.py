"""Refuses a job that cannot fit, before it starts."""

import psutil

from cytepool._common.threads import side_by_side

ALWAYS_FITS = 2**26


def available_memory() -> int:
    """Free bytes on this machine. A container or a cluster job may be allowed fewer."""
    return int(psutil.virtual_memory().available)


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    if (n_alike := side_by_side()) > 1:
        n_bytes, job = n_bytes * n_alike, f"{job}, on {n_alike} threads at once,"
        advice += " Fewer threads need less."
    if n_bytes > ALWAYS_FITS and n_bytes > (free := available_memory()):
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"but {free / 1e9:,.1f} GB are free. {advice}"
        )
