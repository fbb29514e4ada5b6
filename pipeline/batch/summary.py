"""How a batch run went, for people and for programs."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

from pipeline.batch.last_run import FORMAT_VERSION
from pipeline.batch.plan import Entry, State
from pipeline.batch.state import INDEX
from pipeline.errors import PipelineError

_MOST_CAUTIONED = 3
_WORDS = {"planned": "to make", "current": "up to date", "gap": "in gaps"}


@dataclass(frozen=True)
class BatchSummary:
    as_of: date
    output: Path
    entries: Sequence[Entry]  # in order of period
    simulated: bool
    dry_run: bool
    outage: PipelineError | None

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(entry.state for entry in self.entries)
        return {state: counts[state] for state in get_args(State)}

    @property
    def exit_status(self) -> int:
        """The lowest is the gravest: "try later" never hides a failure that needs a person."""
        statuses = [entry.exit_status for entry in self.entries if entry.exit_status]
        return min(statuses + ([cause.exit_status] if (cause := self._cut_off) else []), default=0)

    def lines(self) -> Iterator[str]:
        for entry in self.entries:
            if entry.state == "planned":
                yield f"Would make {entry.job.folder}: {entry.detail}"
        yield from self._cautions()
        for state, span, detail in troubles(self.entries):
            yield f"{state.capitalize()}: {span}: {detail}"
        if self._cut_off:
            yield str(self.outage)
        yield self.tally
        yield "A dry run: nothing was made." if self.dry_run else f"See {self.output / INDEX}"

    @property
    def tally(self) -> str:
        tally = [f"{n:,} {_WORDS.get(state, state)}" for state, n in self.counts.items() if n]
        of = " of simulated trips" * self.simulated
        return f"Reports{of} as of {self.as_of}: {', '.join(tally) or 'none is due yet'}."

    @property
    def remarks(self) -> list[str]:
        """For the index, which names an outage even if no period had to wait for it."""
        return [self.tally, *[f"The bucket was not checked. {self.outage}"] * bool(self.outage)]

    def record(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "format_version": FORMAT_VERSION,
            "as_of": str(self.as_of),
            "exit_status": self.exit_status,
            "error": str(self.outage) if self._cut_off else None,
            "simulated": self.simulated,
            "offline": self.outage is not None,
            "counts": self.counts,
            "periods": [
                {
                    "period": str(entry.job.period),
                    "window": entry.job.name,
                    "state": entry.state,
                    "detail": entry.detail,
                    "folder": entry.report and entry.job.folder,
                    "rides": entry.report and entry.report.rides,
                    "missing_days": entry.report and entry.report.missing_days,
                }
                for entry in self.entries
            ],
        }

    def _cautions(self) -> Iterator[str]:
        """Those of the newest reports just made. A backfill would have thousands."""
        made = [(e.job.folder, e.report) for e in self.entries if e.state == "made" and e.report]
        cautioned = [(folder, report.cautions) for folder, report in made if report.cautions]
        if more := len(cautioned[:-_MOST_CAUTIONED]):
            yield f"Caution: {more:,} earlier reports have cautions too, each at its top."
        for folder, cautions in cautioned[-_MOST_CAUTIONED:]:
            yield from (f"Caution: {folder}: {caution}" for caution in cautions)

    @property
    def _cut_off(self) -> PipelineError | None:
        """The trips waited for may well be there, for all that this run could see."""
        return self.outage if self.counts["waiting"] or self.counts["overdue"] else None


def troubles(entries: Sequence[Entry]) -> list[tuple[str, str, str]]:
    """State, periods and cause, once for each run of periods that share them."""
    found: dict[tuple[str, date, date, str], list[str]] = {}
    for name in dict.fromkeys(entry.job.name for entry in entries):
        own = (entry for entry in entries if entry.job.name == name)
        for (state, detail), run in groupby(own, lambda entry: (entry.state, entry.detail)):
            if state in ("waiting", "overdue", "gap", "failed"):
                periods = [entry.job.period for entry in run]
                found.setdefault((state, periods[0], periods[-1], detail), []).append(name)
    return [
        (state, _span(first, last, names), detail)
        for (state, first, last, detail), names in sorted(found.items(), key=lambda f: f[0][1])
    ]


def _span(first: date, last: date, names: list[str]) -> str:
    periods = f"{first}" if first == last else f"{first} to {last}"
    return f"{periods} ({', '.join(names)})" if any(names) else periods
