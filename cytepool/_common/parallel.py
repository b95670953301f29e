"""Runs independent pieces of work, on threads or on a caller's executor, with a progress bar.

Pieces are kept short, so that Ctrl-C takes effect between two of them.
"""

import math
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import closing
from typing import Any, TypeVar

import proclimits
from tqdm import tqdm

Item = TypeVar("Item")
Output = TypeVar("Output")


def thread_count(threads: int | None) -> int:
    """`None` stands for every core that this process may use."""
    if threads is not None:
        return threads
    # Imported here, to keep `import cytepool` quick.
    from joblib import cpu_count

    # joblib knows which cores the process is bound to, but not the quota of a cluster job.
    cores = int(cpu_count())
    return min(cores, math.ceil(proclimits.get_cpu_limit() or cores))


def progress_bar(total: int, label: str) -> "tqdm[Any]":
    """A bar that appears after a second, on a terminal or in a notebook only."""
    in_notebook = "ipykernel" in sys.modules
    watched = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    bar = tqdm(total=total, desc=label, delay=1, leave=False, disable=not watched or total < 2)
    if in_notebook and bar.pos:
        # A notebook cannot move its cursor up, so only the outermost bar is shown.
        bar.close()
    return bar


def chunks(total: int, size: int) -> list[slice]:
    size = max(int(size), 1)
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def run_each(
    work: Callable[[Item], Output],
    items: Iterable[Item],
    *,
    label: str | None = None,
    executor: Executor | None = None,
    ahead: int | None = None,
) -> Iterator[Output]:
    """Yields `work(item)` in the order of `items`, whoever computed it.

    A `label` shows a bar. At most `ahead` results wait at a time. An error or Ctrl-C cancels
    what has not started.
    """
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor; got {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    waiting: deque[Future[Output]] = deque()
    total = len(items) if label and isinstance(items, Sized) else 0
    with closing(progress_bar(total, label or "")) as bar:
        try:
            for item in items:
                if executor is None:
                    yield work(item)
                    bar.update()
                    continue
                waiting.append(executor.submit(work, item))
                if len(waiting) == ahead:
                    yield waiting.popleft().result()
                    bar.update()
            while waiting:
                yield waiting.popleft().result()
                bar.update()
        finally:
            for future in waiting:
                future.cancel()


def run_on_threads(
    work: Callable[[Item], Output], items: Sequence[Item], *, threads: int | None, label: str
) -> list[Output]:
    """`work(item)` for each item, for work that releases the GIL."""
    workers = min(thread_count(threads), len(items))
    if workers <= 1:
        return list(run_each(work, items, label=label))
    with ThreadPoolExecutor(workers) as pool:
        return list(run_each(work, items, label=label, executor=pool))
