"""Work on a second core. Drawing and LAPACK hold the interpreter's lock, so it takes a process.

A forked one starts at once with everything loaded. Where forking is unsafe (off Linux, or beside
other threads, as in Jupyter) or only one core is ours, the work is done when its result is wanted.
"""

import gc
import logging
import mmap
import multiprocessing
import os
import pickle
import sys
import threading
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from logging.handlers import BufferingHandler
from tempfile import TemporaryFile
from traceback import format_exc
from typing import IO, Any, TypeVar

from pipeline.errors import PipelineError
from pipeline.progress import log

T = TypeVar("T")
MOST_CORES = 4
_ALIGNMENT = 64  # bytes


def spare_cores() -> int:
    """None in a batch's worker, or under OMP_NUM_THREADS=1."""
    is_worker = multiprocessing.parent_process() or os.environ.get("OMP_NUM_THREADS") == "1"
    if sys.platform != "linux" or is_worker or threading.active_count() > 1:
        return 0
    return min(len(os.sched_getaffinity(0)), MOST_CORES) - 1


@contextmanager
def in_background(task: Callable[[], T]) -> Iterator[Callable[[], T]]:
    """Yield a function that waits for the task, and returns or raises what it did."""
    if not spare_cores():
        yield cache(task)
        return
    with TemporaryFile() as file:
        process = multiprocessing.get_context("fork").Process(target=_do, args=(task, file))
        process.start()

        @cache
        def result() -> T:
            process.join()
            if process.exitcode:
                raise PipelineError("A process was stopped, perhaps for lack of memory or disk.")
            value: T
            value, error, records = _load(file)
            for record in records:
                log.handle(record)
            if error:
                raise error
            return value

        try:
            yield result
        finally:
            process.kill()
            process.join()


def side_by_side(tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Each process takes the next task when it is free, so the longest should come first."""
    if (helpers := min(spare_cores(), len(tasks) - 1)) < 1:
        return [task() for task in tasks]
    queue, filling = os.pipe()  # it needs no lock, which a stopped process would take with it
    with os.fdopen(filling, "wb") as file:
        file.writelines(number.to_bytes(2) for number in range(len(tasks)))

    def work() -> dict[int, T]:
        numbers = map(int.from_bytes, iter(partial(os.read, queue, 2), b""))
        return {number: tasks[number]() for number in numbers}

    with ExitStack() as stack:
        stack.callback(os.close, queue)
        others = [stack.enter_context(in_background(work)) for _ in range(helpers)]
        results = ChainMap(work(), *(result() for result in others))
    return [results[number] for number in range(len(tasks))]


def _do(task: Callable[[], Any], file: IO[bytes]) -> None:
    """Warnings travel back with the result, since only the parent may print."""
    gc.freeze()  # searching the parent's objects for cycles would copy every page that they are on
    log.handlers, log.propagate = [said := BufferingHandler(sys.maxsize)], False
    said.setLevel(logging.WARNING)
    value = failure = None
    try:
        value = task()
    except (Exception, KeyboardInterrupt) as error:
        error.add_note(format_exc())
        failure = error
    _dump((value, failure, said.buffer), file)


def _dump(value: object, file: IO[bytes]) -> None:
    """Arrays follow the pickle as they are, to be mapped: a model's matrices are large to copy."""
    import cloudpickle

    arrays: list[pickle.PickleBuffer] = []
    rest = cloudpickle.dumps(value, buffer_callback=arrays.append)
    pickle.dump((rest, [len(array.raw()) for array in arrays]), file)
    for array in arrays:
        file.write(bytes(-file.tell() % _ALIGNMENT))
        file.write(array.raw())
    file.flush()


def _load(file: IO[bytes]) -> Any:
    file.seek(0)
    rest, sizes = pickle.load(file)
    end, arrays = file.tell(), []
    content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    for size in sizes:
        end += -end % _ALIGNMENT + size
        arrays.append(content[end - size : end])
    return pickle.loads(rest, buffers=arrays)
