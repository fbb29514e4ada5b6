"""Threads of our own, in place of the linear algebra libraries'.

numpy and scipy each bring an OpenBLAS whose threads spin while they wait. They gain little at these
sizes, lose several times over on a busy machine, and make sums depend on the number of cores.
"""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController

_MOST_THREADS = 4
_LARGE_BLOCK = 30 << 20


@contextmanager
def own_threads() -> Iterator[Executor]:
    """As many as BLAS was allowed, by OMP_NUM_THREADS say. Meanwhile BLAS keeps to one."""
    allowed = min((library["num_threads"] for library in _blas().info()), default=_MOST_THREADS)
    np.empty(_LARGE_BLOCK, np.uint8)  # having freed this, glibc reuses smaller blocks' pages
    pool = ThreadPoolExecutor(min(allowed, _MOST_THREADS))
    with _blas().limit(limits=1):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


@cache
def _blas() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401 (only libraries that are loaded can be found)

    return ThreadpoolController().select(user_api="blas")
