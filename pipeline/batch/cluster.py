"""Tasks on a Dask cluster, which itself reruns those of a worker that dies."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from pipeline import __version__
from pipeline.batch.plan import WORKER_DIED
from pipeline.batch.reports import STATE
from pipeline.errors import ConfigError, TryLater

_CONNECT_S, _WITHOUT_WORKERS_S = 10, 300


def on_cluster(
    task: Callable[[Any], object], items: Sequence[Any], address: str, output: Path
) -> Iterator[tuple[int, Any]]:
    if not items:
        return
    try:
        with _connect(address) as client:
            _await_workers(client)
            _check_workers(client, output)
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


def _check_workers(client: Any, output: Path) -> None:
    """A worker with a disk of its own would make reports that nobody ever sees."""
    for worker, answer in client.run(_describe_worker, output, on_error="return").items():
        if answer != (__version__, True) and not isinstance(answer, OSError):
            raise ConfigError(
                f"The Dask worker {worker} needs version {__version__} of this package, and must "
                f"see {output} at that same path."
            )


def _describe_worker(output: Path) -> tuple[str, bool]:
    return __version__, (output / STATE).is_dir()


def _results(client: Any, futures: Sequence[Any]) -> Iterator[tuple[int, Any]]:
    finished: SimpleQueue[int] = SimpleQueue()
    for position, future in enumerate(futures):
        future.add_done_callback(partial(lambda n, _: finished.put(n), position))
    for _ in futures:
        position = _next(finished, client)
        future = futures[position]
        if future.cancelled():
            raise ConnectionError
        yield position, WORKER_DIED if future.status == "error" else future.result()


def _next(finished: SimpleQueue[int], client: Any) -> int:
    while True:
        with suppress(Empty):
            return finished.get(timeout=_CONNECT_S)
        _await_workers(client)
