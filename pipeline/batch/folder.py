"""The output folder as a whole: its lock, and the files that span periods."""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pipeline import __version__
from pipeline.batch.last_run import is_batch_folder
from pipeline.batch.plan import Entry
from pipeline.batch.schedule import Schedule
from pipeline.batch.state import (
    COUNT_COLUMNS,
    COUNTS,
    INDEX,
    INDEX_FILES,
    LATEST,
    LOCK,
    NAVIGATION,
    STATE,
    SUMMARY,
    content_of,
    read_report,
)
from pipeline.batch.summary import BatchSummary
from pipeline.errors import ConfigError, TryLater
from pipeline.ingest.sources import digest
from pipeline.publish import MANIFEST, exclusive, published_files, publishing, tidy, write_whole


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Keep other runs out, and clear up after any that was killed."""
    _refuse_to_overwrite(output)
    (output / STATE).mkdir(parents=True, exist_ok=True)
    with exclusive(output / LOCK):
        for folder in (output, output / STATE, output / INDEX_FILES):
            for draft in folder.glob(".*.draft"):
                draft.unlink()
        for lock in (output / STATE).glob("*.lock"):
            with suppress(TryLater), exclusive(lock):  # a cluster's worker may outlive its run
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
        for lock in (*output.glob("*/.publishing.lock"), *output.glob("*/*/.publishing.lock")):
            with suppress(TryLater):
                tidy(lock.parent)
        yield


def write_overview(
    summary: BatchSummary,
    schedule: Schedule,
    measure: str,
    title: str,
    colour_range: tuple[float, float] | None,
) -> None:
    """The index, the table of all counts and the latest reports, where any is out of date."""
    output, entries = summary.output, [_as_shown(entry) for entry in summary.entries]
    published = [entry for entry in entries if entry.report]
    settings = (measure, title, colour_range, summary.simulated)
    edition = digest([__version__, *entries, *schedule.windows, *settings])
    if not _is_whole(output, edition):
        from pipeline.batch.index.page import write_index

        write_whole(output / COUNTS, _all_counts(published, output))
        write_index(output, entries, schedule, edition, *settings)
    latest = {entry.job.name: output / entry.job.folder for entry in published}
    for name in schedule.windows:
        if name in latest:
            _copy_report(latest[name], output / LATEST / name)
        else:
            _remove_copy(output / LATEST / name)


def _refuse_to_overwrite(output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise ConfigError(f"{output} is a file. Set --out to a folder.")
    taken = [name for name in (INDEX, COUNTS, SUMMARY, NAVIGATION) if (output / name).exists()]
    if taken and not is_batch_folder(output):
        raise ConfigError(
            f"{output} holds {', '.join(taken)}, which batch did not write and would overwrite. "
            "Move that away, or set --out to another folder."
        )


def _as_shown(entry: Entry) -> Entry:
    """The pages do not depend on which run made a report."""
    return replace(entry, state="current", detail="") if entry.state == "made" else entry


def _is_whole(output: Path, edition: str) -> bool:
    """Whether the index is of this edition, and has every file that goes with it."""
    page = content_of(output / INDEX).decode(errors="replace")
    names = [COUNTS, NAVIGATION, *re.findall(rf'"({INDEX_FILES}/[\w.-]+)"', page)]
    return edition in page and all((output / name).exists() for name in names)


def _all_counts(published: Sequence[Entry], output: Path) -> Iterator[bytes]:
    yield ",".join(COUNT_COLUMNS).encode() + b"\r\n"
    for entry in published:
        yield content_of(output / entry.job.folder / COUNTS).partition(b"\n")[2]


def _copy_report(source: Path, target: Path) -> None:
    """A copy, where a link would not survive Windows, a zip or a web host."""
    names = published_files(source)
    is_there = content_of(source / MANIFEST) == content_of(target / MANIFEST)
    if is_there and all((target / name).exists() for name in names):
        return
    if all((source / name).exists() for name in names):
        with publishing(target) as staging:
            for name in names:
                shutil.copyfile(source / name, staging / name)


def _remove_copy(folder: Path) -> None:
    """With no report to stand behind it, a copy would pass for the latest."""
    if read_report(folder):
        for name in reversed(published_files(folder)):  # the manifest last
            (folder / name).unlink(missing_ok=True)
