"""index.html: the latest reports, trends, flagged stations and every period. It has no script."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.batch.index.trends import COLOURS, draw_trends, trend_table
from pipeline.batch.plan import Entry
from pipeline.batch.schedule import Schedule, days_of
from pipeline.batch.state import INDEX
from pipeline.batch.summary import troubles
from pipeline.counts.window import span_label
from pipeline.publish import write_whole

_FLAGGED_PERIODS = 12  # the latest that have any; each report lists its own


def write_index(
    output: Path,
    entries: Sequence[Entry],
    schedule: Schedule,
    edition: str,
    measure: str,
    title: str | None,
    simulated: bool,
) -> None:
    """`edition` goes into the page, for later runs to tell whether it is up to date."""
    published, every = [entry for entry in entries if entry.report], schedule.every
    windows = [own for n in schedule.windows if (own := [e for e in entries if e.job.name == n])]
    noun, charts = "net returns" if measure == "net" else measure, []
    if published:
        table = trend_table(entries, schedule, measure == "net")
        charts = [draw_trends(table, schedule, noun, measure == "net", w) for w in (1040, 320)]
    templates = Environment(
        loader=PackageLoader("pipeline.batch.index"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["weekday"] = date.weekday
    page = templates.get_template("index.html").render(
        title=title or f"Bike {noun}, {every} by {every}",
        noun=noun,
        every=every,
        simulated=simulated or any(entry.report and entry.report.simulated for entry in entries),
        published=published,
        windows=windows,
        troubles=troubles(entries),
        charts=charts,
        colours=dict(zip(schedule.windows, COLOURS * len(schedule.windows), strict=False)),
        edition=edition,
        flagged=[e for e in reversed(published) if e.report and e.report.flagged][
            :_FLAGGED_PERIODS
        ],
        groups=lambda own: _groups(own, every),
        label=lambda period: _label(period, every),
    )
    write_whole(output / INDEX, page.encode())


def _groups(entries: Sequence[Entry], every: str) -> list[tuple[str, list[Entry]]]:
    """Newest first: days by month, longer periods by year. Those still to come are left out."""
    heading = "%B %Y" if every == "day" else "%Y"
    groups = [
        (name, list(own)) for name, own in groupby(entries, lambda e: f"{e.job.period:{heading}}")
    ]
    awaited = {"waiting", "overdue"}
    return [group for group in reversed(groups) if {e.state for e in group[1]} - awaited]


def _label(period: date, every: str) -> str:
    if every == "week":
        return span_label(period, days_of(period, every)[-1])
    return f"{period:%B %Y}" if every == "month" else f"{period:%A} {span_label(period, period)}"
