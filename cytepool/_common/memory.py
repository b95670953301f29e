"""Refuses a job that cannot fit, before it starts."""

import re
from pathlib import Path

import proclimits
import psutil

from cytepool._common.threads import side_by_side

ALWAYS_FITS = 2**26


def available_memory() -> int:
    """Free bytes on this machine, or under a container's or cluster job's limit if fewer."""
    free = int(psutil.virtual_memory().available)
    budget = proclimits.get_memory_budget()
    if budget is None:
        return free
    return min(free, budget.limit, budget.available + _active_file_cache())


def _active_file_cache() -> int:
    """The cache of files read more than once. proclimits counts it as used, but Linux frees it."""
    statistics = Path(proclimits.describe().memory_limit_level or "", "memory.stat")
    text = statistics.read_text() if statistics.is_file() else ""
    return max(map(int, re.findall(r"\b(?:total_)?active_file (\d+)", text)), default=0)


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    if (n_alike := side_by_side()) > 1:
        n_bytes, job = n_bytes * n_alike, f"{job}, on {n_alike} threads at once,"
        advice += " Fewer threads need less."
    if n_bytes > ALWAYS_FITS and n_bytes > (free := available_memory()):
        raise MemoryError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"but {free / 1e9:,.1f} GB are free. {advice}"
        )
