"""Progress on standard error, results on standard output, and errors as exit statuses."""

import logging
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, NoReturn

import click

from pipeline.errors import PipelineError
from pipeline.progress import log


class Outcome(NamedTuple):
    lines: Iterable[str]
    exit_status: int = 0


def say(lines: Iterable[str], err: bool = False) -> None:
    """A character that the stream's code page lacks is shown as a question mark."""
    encoding = (sys.stderr if err else sys.stdout).encoding or "utf-8"
    for line in lines:
        click.echo(_printable(line).encode(encoding, "replace").decode(encoding), err=err)


def reporting(command: Callable[..., Outcome]) -> Callable[..., None]:
    """Show a command's progress, then its lines, or its failure as a message and an exit status."""

    @wraps(command)
    def reported(**arguments: Any) -> None:
        try:
            with _progress():
                outcome = command(**arguments)
        except PipelineError as error:
            _fail(str(error), error.exit_status)
        except OSError as error:
            _fail(f"{error.strerror or error}{f': {error.filename}' if error.filename else ''}.", 1)
        except MemoryError:
            _fail("Out of memory. Lower map.cells or map.dpi, or use a shorter window.", 1)
        say(outcome.lines)
        sys.exit(outcome.exit_status)

    return reported


def _fail(message: str, status: int) -> NoReturn:
    say(
        (f"Error: {line}" if not line.startswith(" ") else line for line in message.split("\n")),
        True,
    )
    sys.exit(status)


def _printable(text: str) -> str:
    """Names come from users' files, and must not drive the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "?", text)


@contextmanager
def _progress() -> Iterator[None]:
    handler = _Bar() if sys.stderr.isatty() else _Lines()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        handler.close()


class _Lines(logging.Handler):
    """Each task once, as a plain line."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if text not in self.seen:
            self.seen.add(text)
            say([f"Warning: {text}" if record.levelno >= logging.WARNING else text], err=True)


class _Bar(_Lines):
    """One line that shows the task in hand, and is gone before the summary."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        super().__init__()
        text = TextColumn("{task.description}", markup=False)
        columns = text, BarColumn(), TaskProgressColumn()
        self.bar = Progress(
            *columns,
            console=Console(stderr=True),
            auto_refresh=False,  # its thread would keep us from using a second process
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            self.bar.stop()
            return super().emit(record)
        text = _printable(record.getMessage())
        if [task.description for task in self.bar.tasks] != [text]:
            for task in self.bar.task_ids:
                self.bar.remove_task(task)
            self.bar.add_task(text, total=None)
        done, total = getattr(record, "done", 0), getattr(record, "total", None)
        self.bar.update(self.bar.task_ids[0], completed=done, total=total)
        self.bar.start()
        return self.bar.refresh()

    def close(self) -> None:
        self.bar.stop()
        super().close()
