"""Times one call in a process of its own, and reads its peak memory from Linux."""

import multiprocessing
import os
import platform
import re
import statistics
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

# A call that is quicker than this is repeated, which also leaves a first call's set-up out.
SLOW_SECONDS = 5
MOST_REPEATS = 25
ONE_THREAD = [
    "OPENBLAS_NUM_THREADS",
    "OMP_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "RAYON_NUM_THREADS",
]
os.environ.update(dict.fromkeys(ONE_THREAD, "1"))


@dataclass(frozen=True)
class Measured:
    """The median time, the first call's peak memory beyond its input, and its answer."""

    seconds: float
    megabytes: float
    answer: Any = None


def measure(call: Callable[[], Any]) -> Measured:
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, start = _megabytes("VmRSS"), time.perf_counter()
    answer = call()
    seconds, megabytes = time.perf_counter() - start, _megabytes("VmHWM") - before
    if seconds < SLOW_SECONDS:
        (seconds,) = in_turns([call], min(max(int(SLOW_SECONDS / seconds), 3), MOST_REPEATS))
    return Measured(seconds, megabytes, answer)


def in_turns(calls: Sequence[Callable[[], Any]], n_rounds: int) -> list[float]:
    """Each call's median time. Taking turns spreads any change in the machine's speed over all."""
    rounds = [[_seconds(call) for call in calls] for _ in range(n_rounds)]
    return [statistics.median(own) for own in zip(*rounds, strict=True)]


def apart(work: Callable[..., Any], *arguments: Any) -> Any:
    """`work(*arguments)` in a new process, whose memory no earlier work has touched."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, warnings.simplefilter, ("ignore",)) as pool:
        return pool.submit(work, *arguments).result()


def print_machine(packages: Iterable[str]) -> None:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{model[0] if model else platform.machine()}, {os.cpu_count()} cores")
    versions = [f"{name} {version(name)}" for name in ["cytepool", "numpy", "pandas", *packages]]
    print(f"Python {platform.python_version()}, {', '.join(versions)}\n")


def print_header(*columns: str) -> None:
    print_row(columns)
    print_row(["---"] * len(columns))


def print_row(cells: Sequence[object]) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def _seconds(call: Callable[[], Any]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def _megabytes(field: str) -> float:
    kibibytes = re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]
    return int(kibibytes) * 1024 / 1e6
