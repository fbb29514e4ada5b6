"""Where tasks run: in this process, in local ones, or on a Dask cluster.

A task is a function of batch/tasks.py, named rather than imported, so that a run with nothing to
do loads neither the model nor the maps.
"""

import gc
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from queue import Empty, SimpleQueue
from typing import Any, Protocol

from loky import ProcessPoolExecutor

from pipeline import __version__
from pipeline.batch.plan import Failure
from pipeline.errors import ConfigError, PipelineError, TryLater
from pipeline.progress import log

Task = Callable[[Any], object]
Results = Iterator[tuple[int, Any]]  # each item's position and result, as it finishes

WORKER_DIED = Failure("The worker process died, perhaps for lack of memory.", 1)
_TASKS = "pipeline.batch.tasks"
_ENVIRONMENT = {
    **dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"),
    "LOKY_MAX_MEMORY_LEAK_SIZE": "2e9",  # or loky takes a first report's memory for a leak
    # Or glibc hands each report's memory back, and the next must page it in again.
    "MALLOC_MMAP_THRESHOLD_": str(30 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(200 << 20),
}
_ONE_AT_A_TIME = threading.Lock()  # Dask workers may have threads; matplotlib may not
_CONNECT_S, _WITHOUT_WORKERS_S = 10, 300


class Workers(Protocol):
    def __call__(self, task: Task, items: Sequence[Any], /) -> Results: ...


def start_workers(
    count: int, scheduler: str | None, shared: Path
) -> AbstractContextManager[Workers]:
    """Nothing is started or contacted until there is a task. Workers must see `shared`."""
    if scheduler:
        return nullcontext(partial(_on_cluster, scheduler, shared))
    if count > 1:
        return closing(_Processes(count))
    return nullcontext(lambda task, items: enumerate(map(task, items)))


def attempt(task: str, *arguments: object) -> object:
    """The task's result, or a Failure: one period's trouble does not stop the rest."""
    try:
        with _ONE_AT_A_TIME:
            return resolve_name(f"{_TASKS}:{task}")(*arguments)
    except PipelineError as error:
        return Failure(str(error), error.exit_status)
    except OSError as error:
        return Failure(f"{error.strerror or error}.", 1)
    except Exception as error:
        log.debug("%s failed", task, exc_info=True)
        return Failure(f"{type(error).__name__}: {error}", 1)
    finally:
        gc.collect()  # figures hold their pixels in reference cycles


class _Processes:
    """A death breaks the whole pool, so the tasks then in hand are each tried again alone."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.pool: ProcessPoolExecutor | None = None

    def __call__(self, task: Task, items: Sequence[Any]) -> Results:
        left = dict(enumerate(items))
        while left:
            for position, result in self._until_broken(task, dict(left)):
                del left[position]
                yield position, result
            for position in list(left)[: self.count]:
                alone = dict(self._until_broken(task, {position: left.pop(position)}))
                yield position, alone.get(position, WORKER_DIED)

    def _until_broken(self, task: Task, items: Mapping[int, Any]) -> Results:
        self.pool = self.pool or ProcessPoolExecutor(
            self.count, initializer=_prepare_process, initargs=(os.getpid(),), env=_ENVIRONMENT
        )
        try:
            futures = {self.pool.submit(task, item): n for n, item in items.items()}
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        except BrokenExecutor:
            self.close()

    def close(self) -> None:
        if self.pool:
            self.pool.shutdown(kill_workers=True)
        self.pool = None


def _prepare_process(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Ctrl-C the run itself stops its workers
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()
    gc.disable()  # each task ends with a collection
    import_module(_TASKS)
    gc.freeze()  # so that it need not search the libraries


def _die_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.1)
    os._exit(1)


def _on_cluster(address: str, shared: Path, task: Task, items: Sequence[Any]) -> Results:
    """Dask itself reruns the tasks of a worker that dies."""
    if not items:
        return
    try:
        with _connect(address) as client:
            _await_workers(client)
            _check_cluster(client, shared)
            yield from _results(client, client.map(task, items, pure=False))
    except OSError:
        raise TryLater(f"The Dask scheduler at {address} does not answer.") from None


def _connect(address: str) -> Any:
    try:
        return import_module("distributed").Client(address, timeout=_CONNECT_S)
    except ImportError:
        raise ConfigError("--scheduler needs Dask. Install this package with [dask].") from None
    except ValueError as error:
        raise ConfigError(f"--scheduler {address}: {error}. Write tcp://HOST:PORT.") from None


def _await_workers(client: Any) -> None:
    try:
        client.wait_for_workers(1, timeout=_WITHOUT_WORKERS_S)
    except TimeoutError:
        raise TryLater(f"The Dask cluster has had no workers for {_WITHOUT_WORKERS_S} s.") from None


def _check_cluster(client: Any, shared: Path) -> None:
    """Asks only for the standard library's functions, since ours may be what is missing."""
    version = (resolve_name, "pipeline:__version__")
    versions = client.run(*version, on_error="return")
    versions = {f"worker {worker}": answer for worker, answer in versions.items()}
    try:
        versions["scheduler"] = client.run_on_scheduler(*version)  # it unpickles every task
    except (ImportError, AttributeError):
        versions["scheduler"] = None
    for machine, answer in versions.items():
        if answer != __version__ and not isinstance(answer, OSError):  # as from one just dead
            raise ConfigError(
                f"The Dask {machine} needs version {__version__} of this package. "
                "Install it there, and start it again."
            )
    for worker, sees in client.run(os.path.isdir, shared, on_error="ignore").items():
        if not sees:  # it would make reports that nobody ever gets
            raise ConfigError(f"The Dask worker {worker} must see {shared} at that same path.")


def _results(client: Any, futures: Sequence[Any]) -> Results:
    finished: SimpleQueue[int] = SimpleQueue()
    for position, future in enumerate(futures):
        future.add_done_callback(partial(lambda n, _: finished.put(n), position))
    for _ in futures:
        position = _next(finished, client)
        yield position, _outcome(futures[position])


def _next(finished: SimpleQueue[int], client: Any) -> int:
    while True:
        with suppress(Empty):
            return finished.get(timeout=_CONNECT_S)
        _await_workers(client)


def _outcome(future: Any) -> object:
    if future.cancelled():
        raise ConnectionError
    if future.status != "error":
        return future.result()
    if isinstance(error := future.exception(), import_module("distributed").KilledWorker):
        return WORKER_DIED
    return Failure(f"Dask could not run the task: {type(error).__name__}: {error}", 1)
