"""How many threads a piece of work may use, so that nested work and BLAS never crowd the cores."""

import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar

Output = TypeVar("Output")


class _Allowance(threading.local):
    cores: int | None = None
    side_by_side = 1  # how many threads do work like this one's
    stops: tuple[threading.Event, ...] = ()  # one for each pool that this thread works within


_allowance = _Allowance()


def thread_count(threads: int | None) -> int:
    """`None` stands for every core that this process, or this piece of work, may use."""
    if _allowance.cores is not None:
        return min(threads or _allowance.cores, _allowance.cores)
    return threads or _all_cores()


def are_built_in(*parts: object) -> bool:
    modules = (type(part).__module__ for part in parts if part is not None)
    return all(name.startswith("cytepool.") for name in modules)


def threads_for(threads: int | None, *parts: object) -> int | None:
    """One thread if any of the `parts` is of a user's class, which may keep state as it works."""
    return threads if are_built_in(*parts) else 1


def is_worker() -> bool:
    return bool(_allowance.stops)


def side_by_side() -> int:
    return _allowance.side_by_side


def stop_if_cancelled() -> None:
    """Only the main thread hears Ctrl-C, so a worker must ask."""
    if any(stop.is_set() for stop in _allowance.stops):
        raise CancelledError


@contextmanager
def at_most(threads: int | None) -> Iterator[None]:
    """Limits all work within, whatever it asks for."""
    earlier = _allowance.cores
    if threads is not None:
        _allowance.cores = thread_count(threads)
    try:
        yield
    finally:
        _allowance.cores = earlier


@contextmanager
def thread_pool(n_workers: int, n_cores: int) -> Iterator[ThreadPoolExecutor]:
    """A pool whose workers share out the cores, and stop early once it is left."""
    stops = (*_allowance.stops, threading.Event())
    n_alike = _allowance.side_by_side * n_workers

    def start() -> None:
        _allowance.cores = max(n_cores // n_workers, 1)
        _allowance.stops = stops
        _allowance.side_by_side = n_alike

    with _process.ready_for_threads(), ThreadPoolExecutor(n_workers, initializer=start) as pool:
        try:
            yield pool
        finally:
            stops[-1].set()


def blas_as_in_a_pool() -> AbstractContextManager[None]:
    """BLAS rounds differently on several threads, which a result must not show."""
    return _process.ready_for_threads()


@contextmanager
def meanwhile(work: Callable[[], Output]) -> Iterator[Future[Output]]:
    """Starts the work on another core. Without one, it is done at once."""
    if (n_cores := thread_count(None)) == 1:
        done: Future[Output] = Future()
        done.set_result(work())
        yield done
        return
    with thread_pool(1, n_cores - 1) as pool:
        yield pool.submit(work)


def _all_cores() -> int:
    # Imported here, since it takes a while and a call with `threads` does not need it.
    from joblib import cpu_count

    return int(cpu_count())


class _Process:
    """Settings of the whole process, which the last of our pools puts back."""

    def __init__(self) -> None:
        self.lock, self.n_pools, self.restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def ready_for_threads(self) -> Iterator[None]:
        with self.lock:
            if not self.n_pools:
                self.restore.enter_context(_blas_limiter()(limits=1, user_api="blas"))
                # pandas hides warnings in a way that threads can leave switched on.
                self.restore.enter_context(warnings.catch_warnings())
            self.n_pools += 1
        try:
            yield
        finally:
            with self.lock:
                self.n_pools -= 1
                if not self.n_pools:
                    self.restore.close()


@cache
def _blas_limiter() -> Callable[..., Any]:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own.
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().limit


_process = _Process()
