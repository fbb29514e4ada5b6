"""Stages say what they are doing here; only the command line prints it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

log = logging.getLogger("pipeline")

Timings = dict[str, float]  # seconds by stage


def advance(task: str, done: int = 0, total: int | None = None) -> None:
    """Report a step, or how far a long one has come. Repeat the same `task` to move its bar."""
    log.info("%s", task, extra={"done": done, "total": total})


@contextmanager
def stage(timings: Timings, name: str, task: str) -> Iterator[None]:
    advance(task)
    started = perf_counter()
    yield
    timings[name] = round(perf_counter() - started, 3)
