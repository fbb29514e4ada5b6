"""Where tasks run: in this process, in local ones, or on a Dask cluster.

A task is a function of batch/tasks.py, named rather than imported, so that planning stays light.
"""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from importlib import import_module
from queue import SimpleQueue
from typing import Any

from pipeline.batch.cluster import on_cluster
from pipeline.batch.plan import WORKER_DIED, Failure
from pipeline.config.settings import Config
from pipeline.errors import PipelineError
from pipeline.progress import log

# Takes a task's name and its items. Yields each item's position and result as it finishes.
Workers = Callable[[str, Sequence[Any]], Iterator[tuple[int, Any]]]

_TASKS = "pipeline.batch.tasks"
_THREAD_SETTINGS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_ONE_AT_A_TIME = threading.Lock()  # Dask workers may have threads; matplotlib may not


def start_workers(
    config: Config, count: int, scheduler: str | None
) -> AbstractContextManager[Workers]:
    """Nothing is started or contacted until there is a task."""
    if scheduler:
        return nullcontext(
            lambda task, items: on_cluster(
                partial(attempt, task, config), items, scheduler, config.output
            )
        )
    if count > 1:
        return _processes(config, count)
    return nullcontext(lambda task, items: enumerate(map(partial(attempt, task, config), items)))


def attempt(task: str, config: Config, item: object) -> object:
    """The task's result, or a Failure: one period's trouble does not stop the rest."""
    try:
        with _ONE_AT_A_TIME:
            return getattr(import_module(_TASKS), task)(config, item)
    except PipelineError as error:
        return Failure(str(error), error.exit_status)
    except OSError as error:
        return Failure(f"{error.strerror or error}.", 1)
    except Exception as error:
        log.debug("%s failed", task, exc_info=True)
        return Failure(f"{type(error).__name__}: {error}", 1)


@contextmanager
def _processes(config: Config, count: int) -> Iterator[Workers]:
    """Each process is a pool of its own, since one death breaks a whole pool."""
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()

    def borrow(task: str, item: object) -> object:
        process = idle.get()
        try:
            return process.submit(attempt, task, config, item).result()
        except BrokenExecutor:
            process = _process()
            return WORKER_DIED
        finally:
            idle.put(process)

    def run(task: str, items: Sequence[Any]) -> Iterator[tuple[int, Any]]:
        for _ in range(count - idle.qsize() if items else 0):
            idle.put(_process())
        futures = {threads.submit(borrow, task, item): n for n, item in enumerate(items)}
        return ((futures[future], future.result()) for future in as_completed(futures))

    threads = ThreadPoolExecutor(count)
    try:
        yield run
    finally:
        threads.shutdown(cancel_futures=True)
        while not idle.empty():
            idle.get().shutdown()


def _process() -> ProcessPoolExecutor:
    process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _prepare_process)
    process.submit(int)  # starts it now, so that it loads its libraries while another reads trips
    return process


def _prepare_process() -> None:
    os.environ.update(dict.fromkeys(_THREAD_SETTINGS, "1"))
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C needs no traceback from each worker
    threading.Thread(target=_die_with_parent, daemon=True).start()
    import_module(_TASKS)


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
