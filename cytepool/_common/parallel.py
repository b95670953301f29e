"""Runs independent pieces of work, on threads or on a caller's executor, with a progress bar.

Pieces are kept short, so that Ctrl-C takes effect between two of them.
"""

import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence, Sized
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing
from functools import partial
from typing import Any, TypeVar

from tqdm import tqdm

from cytepool._common.threads import (
    at_most,
    blas_as_in_a_pool,
    is_worker,
    stop_if_cancelled,
    thread_count,
    thread_pool,
)

Item = TypeVar("Item")
Output = TypeVar("Output")


def progress_bar(total: int, label: str) -> "tqdm[Any]":
    """A bar that appears after a second, on a terminal or in a notebook only."""
    in_notebook = "ipykernel" in sys.modules
    watched = in_notebook or (sys.stderr is not None and sys.stderr.isatty())
    hidden = not watched or total < 2 or is_worker()
    bar = tqdm(total=total, desc=label, delay=1, leave=False, disable=hidden)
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
    threads: int | None = 1,
    ahead: int | None = None,
) -> Generator[Output, None, None]:
    """Yields `work(item)` in the order of `items`, whoever computed it.

    Without an `executor`, sized `items` are shared among `threads`; None is every core.
    A `label` shows a bar. At most `ahead` results wait at a time. An error or Ctrl-C cancels
    what has not started.
    """
    if executor is not None and not isinstance(executor, Executor):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor; got {type(executor).__name__}. "
            "For Dask, pass client.get_executor()."
        )
    waiting: deque[Future[Output]] = deque()
    total = len(items) if isinstance(items, Sized) else 0
    with ExitStack() as stack:
        if executor is None and total > 1 and (n_cores := thread_count(threads)) > 1:
            executor = stack.enter_context(thread_pool(min(n_cores, total), n_cores))
        # Even a hidden bar takes a lock that all threads share.
        bar = (
            stack.enter_context(closing(progress_bar(total, label)))
            if label and total > 1
            else None
        )
        advance = bar.update if bar is not None else lambda: None
        try:
            for item in items:
                stop_if_cancelled()
                if executor is None:
                    yield work(item)
                    advance()
                    continue
                waiting.append(executor.submit(work, item))
                if len(waiting) == ahead:
                    yield waiting.popleft().result()
                    advance()
            while waiting:
                yield waiting.popleft().result()
                advance()
        finally:
            for future in waiting:
                future.cancel()


def run_on_threads(
    work: Callable[[Item], Output], items: Sequence[Item], *, threads: int | None, label: str
) -> list[Output]:
    """`work(item)` for each item, for work that releases the GIL."""
    return list(run_each(work, items, label=label, threads=threads))


def run_in_processes(
    work: Callable[[Item], Output],
    items: Sequence[Item],
    *,
    label: str,
    executor: Executor | None,
    processes: int | None,
) -> list[Output]:
    """`work(item)` for each item, for work that holds the GIL. It may be a lambda or a closure."""
    import joblib

    n_processes = min(thread_count(processes), len(items))
    if executor is None and n_processes < 2:
        return list(run_each(partial(_on_one_thread, work), items, label=label))
    # Unlike pickle, joblib can send the functions and classes of a notebook.
    alone = joblib.wrap_non_picklable_objects(partial(_on_one_thread, work))
    if executor is not None:
        return list(run_each(alone, items, label=label, executor=executor))
    done = joblib.Parallel(n_processes, return_as="generator", batch_size=1)(
        joblib.delayed(alone)(item) for item in items
    )
    with closing(done):
        return list(run_each(lambda _: next(done), items, label=label))


def _on_one_thread(work: Callable[[Item], Output], item: Item) -> Output:
    with at_most(1), blas_as_in_a_pool():
        return work(item)
