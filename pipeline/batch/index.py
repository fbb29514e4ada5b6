"""index.html: the latest reports, trends, flagged stations and every period. It has no script."""

from collections.abc import Sequence
from datetime import date
from itertools import groupby

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.batch.periods import days_of
from pipeline.batch.plan import Entry
from pipeline.batch.summary import troubles
from pipeline.batch.trend import Trend, trend
from pipeline.config.settings import Config
from pipeline.counts.window import span_label

_FLAGGED_PERIODS = 12  # the latest that have any; each report lists its own


def index_page(entries: Sequence[Entry], config: Config, every: str, simulated: bool) -> str:
    published = [entry for entry in entries if entry.report]
    names = dict.fromkeys([*config.windows, *(entry.job.name for entry in entries)])
    windows = [own for name in names if (own := [e for e in entries if e.job.name == name])]
    noun = "net returns" if config.measure == "net" else config.measure
    templates = Environment(
        loader=PackageLoader("pipeline.batch"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["weekday"] = date.weekday
    return templates.get_template("index.html").render(
        title=config.map.title or f"Bike {noun}, {every} by {every}",
        noun=noun,
        every=every,
        simulated=simulated or any(entry.report and entry.report.simulated for entry in entries),
        published=published,
        windows=windows,
        troubles=troubles(entries),
        trends=_trends(windows, noun) if published else [],
        flagged=[e for e in reversed(published) if e.report and e.report.flagged][
            :_FLAGGED_PERIODS
        ],
        shelves=lambda own: _shelves(own, every),
        label=lambda period: _label(period, every),
    )


def _trends(windows: Sequence[Sequence[Entry]], noun: str) -> list[Trend]:
    return [
        trend(
            f"{noun.capitalize()} per day",
            "All stations, within the window’s hours.",
            windows,
            lambda r: r.rides / r.days,
            ",.0f",
        ),
        trend(
            "Model error",
            "Rides by which a station left out of the model is missed, on average.",
            windows,
            lambda r: r.scores["mae"],
            ".2f",
        ),
        trend(
            "Stations within their 90% interval",
            "Near 90% means that the stated uncertainty is right.",
            windows,
            lambda r: r.scores["coverage_90"],
            ".0%",
            (0.8, 1),
        ),
    ]


def _shelves(entries: Sequence[Entry], every: str) -> list[tuple[str, list[Entry]]]:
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
