"""Threads of our own, in place of the linear algebra libraries'.

numpy and scipy each bring an OpenBLAS whose threads spin while they wait. They gain little at these
sizes, lose several times over on a busy machine, and make sums depend on the number of cores.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_MOST_THREADS = 4


class _OneBlasThread:
    """The limit is process-wide, so the first caller in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()

    def __enter__(self) -> int:
        """Gives the number of threads that BLAS had."""
        with self._lock:
            if not self._callers:
                threads = (library["num_threads"] for library in _blas().info())
                self._allowed: int = min(threads, default=_MOST_THREADS)
                self._limit.enter_context(_blas().limit(limits=1))
            self._callers += 1
            return self._allowed

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


@contextmanager
def own_threads() -> Iterator[Executor]:
    """As many as BLAS was allowed, by OMP_NUM_THREADS say. Meanwhile BLAS keeps to one."""
    with _ONE_BLAS_THREAD as allowed:
        pool = ThreadPoolExecutor(min(allowed, _MOST_THREADS))
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
