"""index.html: the latest reports, trends, stations' histories, a comparison and every period."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from itertools import cycle, groupby
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.batch.index.files import IndexFiles
from pipeline.batch.index.trends import (
    COLOURS,
    LIKE_PERIOD,
    draw_trends,
    like_period,
    time_span,
    trend_table,
)
from pipeline.batch.plan import Entry
from pipeline.batch.schedule import Job, Schedule, days_of, month_of
from pipeline.batch.state import INDEX, NAVIGATION, RESULTS_VERSION, THUMBNAIL, StoredReport
from pipeline.batch.summary import troubles
from pipeline.batch.thumbnail import LAND, WATER, legend_of, thumbnail_scale
from pipeline.counts.window import span_label, weekdays_label
from pipeline.publish import write_whole
from pipeline.render.colours import ColourScale, number

_SCRIPTS = ("page.js", "trends.js", "history.js", "compare.js", "main.js")
_CHART_WIDTHS_PT = {"wide": 720, "narrow": 320}
_MOST_FLAGS, _MOST_FLAGS_EACH = (
    5000,
    31,
)  # beyond these, a station's older flags are left to its history


@dataclass(frozen=True)
class WindowSeries:
    """One window through all periods."""

    name: str
    title: str
    days: str  # of the week, if a longer period has only some
    note: str  # its hours, days, riders and bikes
    colour: str
    scale: ColourScale
    legend: dict[str, Any]
    entries: Sequence[Entry]


class FlaggedStation(NamedTuple):
    station_id: str
    name: str
    flags: list[tuple[Job, str]]  # with its kind, newest first


def write_index(
    output: Path,
    entries: Sequence[Entry],
    schedule: Schedule,
    edition: str,
    measure: str,
    title: str,
    colour_range: tuple[float, float] | None,
    simulated: bool,
) -> None:
    """`edition` goes into the page, for later runs to tell whether it is up to date."""
    every, noun = schedule.every, "net returns" if measure == "net" else measure
    reports = {entry.job: entry.report for entry in entries if entry.report}
    windows = _windows(entries, schedule, measure, colour_range)
    files, templates = IndexFiles(output), _templates()
    rows, data, charts = [], {}, {}
    if reports:
        table, signed = trend_table(entries, schedule, measure == "net"), measure == "net"
        rows = _report_rows(reports, table, windows, files, every, signed)
        data = _script_data(reports, table, windows, files, every) | {"signed": signed}
        charts = {
            name: draw_trends(table, schedule, noun, signed, width)
            for name, width in _CHART_WIDTHS_PT.items()
        }
    script = "\n".join((Path(__file__).parent / "static" / s).read_text("utf-8") for s in _SCRIPTS)
    flagged = _flagged(reports)
    page = templates.get_template("index.html").render(
        title=title,
        noun=noun,
        every=every,
        edition=edition,
        results_version=RESULTS_VERSION,
        simulated=simulated or any(report.simulated for report in reports.values()),
        published=[entry for entry in entries if entry.report],
        windows=windows,
        rows={row["folder"]: row for row in rows},
        thumbnails=_thumbnails(windows, files),
        troubles=troubles(entries),
        charts=charts,
        like=LIKE_PERIOD[every],
        flagged=flagged,
        flags_each=min(max(5, _MOST_FLAGS // max(len(flagged), 1)), _MOST_FLAGS_EACH),
        is_range_fixed=bool(colour_range),
        groups=lambda own: _groups(own, every),
        data=data | {"noun": noun, "reports": rows},
        script=files.script(script),
    )
    links = [
        {key: row[key] for key in ("folder", "period", "series", "label")}
        | {"title": windows[row["series"]].title}
        for row in rows
    ]
    navigation = templates.get_template(NAVIGATION).render(reports=links)
    write_whole(output / NAVIGATION, navigation.encode())
    write_whole(output / INDEX, page.encode())
    files.remove_others()


def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("pipeline.batch.index"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    templates.filters |= {"weekday": date.weekday, "thousands": "{:,}".format}
    return templates


def _windows(
    entries: Sequence[Entry],
    schedule: Schedule,
    measure: str,
    colour_range: tuple[float, float] | None,
) -> list[WindowSeries]:
    found = []
    for (name, window_on), colour in zip(schedule.windows.items(), cycle(COLOURS)):
        week = window_on(days_of(date.min, "week"))  # any week shows which days it takes
        days = weekdays_label([day.weekday() for day in week.dates]) if len(week.dates) < 7 else ""
        kinds = [
            f"{' and '.join(own)} {noun}"
            for own, noun in ((week.riders, "riders"), (week.bikes, "bikes"))
            if own
        ]
        note = " · ".join(filter(None, [days, week.hours_label, *kinds]))
        title = name.replace("_", " ").replace("-", " ").capitalize()
        scale = thumbnail_scale(week, measure, colour_range)
        own = [entry for entry in entries if entry.job.name == name]
        found.append(
            WindowSeries(
                name,
                title,
                days * (schedule.every != "day"),
                note,
                colour,
                scale,
                legend_of(scale),
                own,
            )
        )
    return found


def _report_rows(
    reports: dict[Job, StoredReport],
    table: pd.DataFrame,
    windows: Sequence[WindowSeries],
    files: IndexFiles,
    every: str,
    signed: bool,
) -> list[dict[str, Any]]:
    """What the page and its scripts say of each report."""
    figures = table.set_index("folder").to_dict("index")
    return [
        {
            "folder": job.folder,
            "period": str(job.period),
            "series": series,
            "label": ", ".join(filter(None, [own.days, _period_label(job.period, every)])),
            "like": str(like_period(job.period, every)),
            "days": report.days,
            **{key: round(figures[job.folder][key], 4) for key in ("per_day", "mae", "coverage")},
            "change": _change(figures[job.folder]["change"], signed),
            "map": files.map(job.folder, report),
        }
        for job, report in reports.items()
        for series, own in enumerate(windows)
        if own.name == job.name
    ]


def _change(change: float, signed: bool) -> str:
    if pd.isna(change):
        return ""
    return number(round(change, 1), True) if signed else f"{number(round(100 * change), True)}%"


def _script_data(
    reports: dict[Job, StoredReport],
    table: pd.DataFrame,
    windows: Sequence[WindowSeries],
    files: IndexFiles,
    every: str,
) -> dict[str, Any]:
    months = groupby(reports, lambda job: month_of(job.period))
    history = (files.history({job.folder: reports[job] for job in jobs}) for _, jobs in months)
    return {
        "periods": [(str(day), _period_label(day, every)) for day in table["period"].unique()],
        "span": [1000 * end.timestamp() for end in time_span(table, every)],
        "windows": [{"title": w.title, "colour": w.colour} for w in windows],
        "history": list(filter(None, history)),
        "palette": windows[0].scale.colours.tolist(),
        "ground": [LAND, WATER],
    }


def _thumbnails(windows: Sequence[WindowSeries], files: IndexFiles) -> dict[str, str | None]:
    """By folder, each on the scale of its window's legend."""
    return {
        entry.job.folder: f"{quote(entry.job.folder)}/{THUMBNAIL}"
        if _scale_of(entry.report.legend) == _scale_of(window.legend)
        else files.thumbnail(entry.job.folder, entry.report, window.scale)
        for window in windows
        for entry in window.entries
        if entry.report
    }


def _scale_of(legend: Mapping[str, Any]) -> list[Any]:
    return [legend["colours"], legend["ticks"][0], legend["ticks"][-1]]


def _flagged(reports: dict[Job, StoredReport]) -> list[FlaggedStation]:
    """The most often flagged first, and then the most recently."""
    names: dict[str, str] = {}
    flags = defaultdict(list)
    for job, report in reversed(reports.items()):
        for flag in report.flagged:
            names.setdefault(flag["station_id"], flag["name"])
            flags[flag["station_id"]].append((job, flag["kind"]))
    stations = (FlaggedStation(key, name, flags[key]) for key, name in names.items())
    return sorted(stations, key=lambda station: -len(station.flags))


def _groups(entries: Sequence[Entry], every: str) -> list[tuple[str, list[Entry]]]:
    """Newest first: days by month, longer periods by year. Those still to come are left out."""
    heading = "%B %Y" if every == "day" else "%Y"
    groups = [
        (name, list(own)) for name, own in groupby(entries, lambda e: f"{e.job.period:{heading}}")
    ]
    awaited = {"waiting", "overdue"}
    return [group for group in reversed(groups) if {e.state for e in group[1]} - awaited]


def _period_label(period: date, every: str) -> str:
    if every == "week":
        return span_label(period, days_of(period, every)[-1])
    return f"{period:%B %Y}" if every == "month" else f"{period:%A} {span_label(period, period)}"
