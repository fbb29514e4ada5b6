"""Stages say what they are doing here; only the command line prints it."""

import logging

log = logging.getLogger("pipeline")


def advance(task: str, done: int = 0, total: int | None = None) -> None:
    """Report a step, or how far a long one has come. Repeat the same `task` to move its bar."""
    log.info("%s", task, extra={"done": done, "total": total})
