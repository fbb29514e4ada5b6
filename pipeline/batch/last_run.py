"""When the last run was and how it ended, in summary.json and at the top of index.html.

A run that fails early cannot rebuild either file, so it amends them as they stand.
"""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from html import escape
from pathlib import Path
from typing import Any

from pipeline.batch.state import INDEX, LOCK, STATE, SUMMARY, content_of
from pipeline.errors import PipelineError, TryLater
from pipeline.publish import exclusive, write_whole

FORMAT_VERSION = 1
NOTICE = re.compile(rb'(?<=</header>)(<section id="last-run".*?</section>)?', re.DOTALL)
NO_INDEX = b'<!doctype html><meta charset="utf-8"><header><h1>No reports yet</h1></header>'
_NO_SUMMARY = {"format_version": FORMAT_VERSION, "counts": {}, "periods": []}
_ENDINGS = {0: "finished", 2: "stopped at a bad command or config", 75: "must be tried again"}


def is_batch_folder(output: Path) -> bool:
    return (output / STATE).is_dir() or b'"periods"' in content_of(output / SUMMARY)


def record_start(output: Path) -> None:
    """This notice stays if the run is killed."""
    _show(output, "started", datetime.now().astimezone(), ["It has not finished."], is_well=False)


def record_end(output: Path, summary: Mapping[str, Any], remarks: Sequence[str]) -> None:
    now, status = datetime.now().astimezone(), summary["exit_status"]
    record = {**summary, "finished_at": now.isoformat(timespec="seconds")}
    write_whole(output / SUMMARY, json.dumps(record, indent=1).encode())
    ending = _ENDINGS.get(status, "failed") + f" (exit {status})" * bool(status)
    _show(output, ending, now, remarks, is_well=not (status or summary.get("offline")))


def record_failure(output: Path, error: BaseException) -> None:
    """For a run that never got to hold the folder. If another run holds it, that one reports."""
    with suppress(OSError, TryLater):
        if is_batch_folder(output):
            with exclusive(output / LOCK):
                _record_error(output, error)


@contextmanager
def recording_failure(output: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        record_failure(output, error)
        raise


def _record_error(output: Path, error: BaseException) -> None:
    summary = _NO_SUMMARY
    with suppress(ValueError, TypeError):
        summary = summary | json.loads(content_of(output / SUMMARY))
    status = error.exit_status if isinstance(error, PipelineError) else 1
    cause = "It was interrupted." if isinstance(error, KeyboardInterrupt) else str(error)
    cause = cause or type(error).__name__
    remarks = [*cause.splitlines(), "What follows is from earlier runs."]
    record_end(output, summary | {"exit_status": status, "error": cause}, remarks)


def _show(output: Path, what: str, when: datetime, remarks: Sequence[str], is_well: bool) -> None:
    """The notice brings its own colours, since the page may be an earlier release's."""
    style = "" if is_well else "border-color:#b3261e;background:#fcefee"
    notice = (
        f'<section id="last-run" class="notices" style="{style}"><p><b>Last run {what}:</b> '
        f'<time datetime="{when.isoformat(timespec="seconds")}">{when.day} {when:%B %Y, %H:%M %Z}'
        f"</time></p>{''.join(f'<p>{escape(remark)}</p>' for remark in remarks)}</section>"
    ).encode(errors="replace")
    page = content_of(output / INDEX) or NO_INDEX
    write_whole(output / INDEX, NOTICE.sub(lambda _: notice, page, count=1))
