"""The output folder as a whole: its lock, and the files that span periods."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from pipeline.batch.plan import Entry
from pipeline.batch.reports import COUNT_COLUMNS, COUNTS, STATE
from pipeline.batch.summary import BatchSummary
from pipeline.config.settings import Config
from pipeline.errors import ConfigError, TryLater
from pipeline.ingest.sources import digest
from pipeline.publish import MANIFEST, exclusive, published_files, publishing, tidy, write_whole

INDEX, SUMMARY, LATEST = "index.html", "summary.json", "latest"


@contextmanager
def claimed(output: Path) -> Iterator[None]:
    """Keep other runs out, and clear up after any that was killed."""
    _refuse_to_overwrite(output)
    (output / STATE).mkdir(parents=True, exist_ok=True)
    with exclusive(output / f"{STATE}.lock"):
        for draft in (*output.glob(".*.draft"), *(output / STATE).glob(".*.draft")):
            draft.unlink()
        for lock in (output / STATE).glob("*.lock"):
            with suppress(TryLater), exclusive(lock):  # a cluster's worker may outlive its run
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
        for lock in (*output.glob("*/.publishing.lock"), *output.glob("*/*/.publishing.lock")):
            with suppress(TryLater):
                tidy(lock.parent)
        yield


def write_site(summary: BatchSummary, config: Config, written: str) -> str:
    """Returns a digest of what the pages show. They are left alone if it equals `written`."""
    output, entries = summary.output, [_as_shown(entry) for entry in summary.entries]
    shown = digest([*entries, config.map.title, config.measure, summary.simulated])
    published = [entry for entry in entries if entry.report]
    is_whole = all((output / name).exists() for name in (INDEX, COUNTS))
    if shown != written or summary.counts["made"] or not is_whole:
        from pipeline.batch.index import index_page

        write_whole(output / COUNTS, _all_counts(published, output))
        write_whole(
            output / INDEX, index_page(entries, config, summary.every, summary.simulated).encode()
        )
    for name, entry in {entry.job.name: entry for entry in published}.items():
        _copy_report(output / entry.job.folder, output / LATEST / name)
    record = json.dumps(summary.record(), indent=1).encode()
    if _content(output / SUMMARY) != record:
        write_whole(output / SUMMARY, record)
    return shown


def _refuse_to_overwrite(output: Path) -> None:
    if output.exists() and not output.is_dir():
        raise ConfigError(f"{output} is a file. Set --out to a folder.")
    if (output / STATE).exists() or b'"periods"' in _content(output / SUMMARY):
        return
    if taken := [name for name in (INDEX, COUNTS, SUMMARY) if (output / name).exists()]:
        raise ConfigError(
            f"{output} holds {', '.join(taken)}, which batch did not write and would overwrite. "
            "Move that away, or set --out to another folder."
        )


def _as_shown(entry: Entry) -> Entry:
    """The pages do not depend on which run made a report."""
    return replace(entry, state="current", detail="") if entry.state == "made" else entry


def _all_counts(published: Sequence[Entry], output: Path) -> Iterator[bytes]:
    yield ",".join(COUNT_COLUMNS).encode() + b"\r\n"
    for entry in published:
        yield _content(output / entry.job.folder / COUNTS).partition(b"\n")[2]


def _copy_report(source: Path, target: Path) -> None:
    """A copy, where a link would not survive Windows, a zip or a web host."""
    names = published_files(source)
    is_there = _content(source / MANIFEST) == _content(target / MANIFEST)
    if is_there and all((target / name).exists() for name in names):
        return
    if all((source / name).exists() for name in names):
        with publishing(target) as staging:
            for name in names:
                shutil.copyfile(source / name, staging / name)


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""
