"""Every key of a config, with its default. docs/config.md describes them."""

import re
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, model_validator

from pipeline.analysis.like_days import candidate_days
from pipeline.config.when import BaselineSettings, Hours, ScheduleSettings, WindowSettings
from pipeline.counts.window import Measure, Window, days_needed
from pipeline.demand.settings import ModelSettings
from pipeline.errors import ConfigError
from pipeline.fields import (
    File,
    Folder,
    Number,
    OneOrMore,
    Positive,
    Section,
    Whole,
    Word,
    keyword,
    located,
)
from pipeline.ingest.bucket.settings import Download
from pipeline.ingest.options import DateOrder, Reading
from pipeline.ingest.simulator.files import simulated_stations_file

NAMED_SOURCES = ("simulated", "citibike", "citibike-jc")
MOST_CELLS = 4_000_000
MOST_DPI = 600


class Conflict(ValueError):
    """Keys that are each fine but cannot go together; `location` is the one to change."""

    def __init__(self, location: tuple[str, ...], message: str) -> None:
        super().__init__(message)
        self.location = location


def _source(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path) or not value:
        raise ValueError(f"give {', '.join(NAMED_SOURCES)}, or a file, folder or glob")
    return keyword(value) if keyword(value) in NAMED_SOURCES else str(located(value, info))


def _tiles(value: str, info: ValidationInfo) -> str:
    is_file = "://" not in value and Path(value).suffix.lower() in (".tif", ".tiff", ".vrt")
    return str(located(value, info)) if is_file else value


def _timezone(name: str) -> str:
    zones = {keyword(zone): zone for zone in available_timezones()}
    if keyword(name) not in zones:
        raise ValueError(f"{name!r} is not a time zone. Write a name such as Europe/London")
    return ZoneInfo(zones[keyword(name)]).key


def _window_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w -]{0,59}", name):
        raise ValueError("a window's name becomes a folder. Use letters, digits, - and _")
    return name


def _whole_percent(level: float) -> float:
    if round(level, 2) != level:
        raise ValueError("a quantile's map is named by its percent. Use two decimals, such as 0.95")
    return level


def _http(url: str) -> str:
    if not re.match(r"https?://[^/\s]", url):
        raise ValueError("write a URL that starts with http:// or https://")
    return url


Longitude = Annotated[Number, Field(ge=-180, le=180)]
Latitude = Annotated[Number, Field(ge=-85, le=85)]
Level = Annotated[Number, Field(ge=0.01, le=0.99), AfterValidator(_whole_percent)]
Line = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]


class DownloadSettings(Section):
    url: Annotated[str, AfterValidator(_http)] = Download.url
    timeout_s: Annotated[Positive, Field(le=3600)] = Download.timeout_s
    retries: Annotated[Whole, Field(le=20)] = Download.retries


class MapSettings(Section):
    title: Line | None = None
    source: Line | None = None
    extent: tuple[Longitude, Latitude, Longitude, Latitude] | None = None
    range: tuple[Number, Number] | None = None
    cells: Annotated[Whole, Field(ge=100, le=MOST_CELLS)] = 100_000
    reach_m: Annotated[Positive, Field(le=50_000)] | None = None
    mask: bool = True
    land: File | None = None
    tiles: Annotated[str, AfterValidator(_tiles)] | None = None
    formats: OneOrMore[Word[Literal["png", "svg", "pdf"]]] = ("png",)
    dpi: Annotated[Whole, Field(ge=30, le=MOST_DPI)] = 150
    quantiles: Annotated[OneOrMore[Level], Field(max_length=9)] = ()
    hourly: bool = False

    @model_validator(mode="after")
    def _runs_upward(self) -> Self:
        if self.extent:
            west, south, east, north = self.extent
            if not (0.001 < east - west < 5 and 0.001 < north - south < 5):
                message = "write [west, south, east, north], 0.001 to 5 degrees across"
                raise Conflict(("extent",), message)
        if self.range and self.range[0] >= self.range[1]:
            raise Conflict(("range",), "write [lowest, highest], in rides")
        return self


class AreaSettings(Section):
    file: File
    name: str | None = None
    walk_m: Annotated[Positive, Field(le=10_000)] = 400

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        return {"file": value} if isinstance(value, str | Path) else value


class Config(Section):
    trips: Annotated[OneOrMore[Annotated[str, BeforeValidator(_source)]], Field(min_length=1)]
    window: WindowSettings = Field(default_factory=lambda: WindowSettings.model_validate({}))
    windows: dict[Annotated[str, AfterValidator(_window_name)], Hours] = Field({})
    measure: Word[Measure] = "returns"
    timezone: Annotated[str, AfterValidator(_timezone)] | None = None
    date_order: Word[DateOrder] | None = None
    columns: dict[str, str] = Field({})
    stations: Folder | None = None
    download: DownloadSettings = Field(default_factory=DownloadSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    seed: Whole = 0
    threshold: Number | None = None
    map: MapSettings = Field(default_factory=MapSettings)
    baseline: BaselineSettings | None = None
    areas: AreaSettings | None = None
    schedule: ScheduleSettings | None = None
    output: Folder
    cache: Folder

    @model_validator(mode="after")
    def _agrees(self) -> Self:
        if self.measure == "net" and self.model.likelihood == "counts":
            message = "counts cannot be negative, but measure: net can. Use log-normal"
            raise Conflict(("model", "likelihood"), message)
        if self.measure != "net" and self.map.range and self.map.range[0] < 0:
            raise Conflict(("map", "range"), f"{self.measure} cannot be negative. Start at 0")
        if not self.stations and "capacity" in (one.name for one in self.model.covariates):
            message = "capacity needs dock counts. Set stations to a GBFS station_information file"
            raise Conflict(("model", "covariates"), message)
        if self.stations and not self.stations.is_file() and "simulated" not in self.trips:
            message = f"{self.stations} does not exist. Save a station table or GBFS feed there"
            raise Conflict(("stations",), message)
        if self.windows and not self.schedule:
            raise Conflict(("windows",), "several windows need a schedule. Add one, or use window")
        if not (self.window.dates or self.schedule):
            raise Conflict(("window", "date"), "is missing. Add it, or from and to, or give --date")
        return self

    def only_window(self) -> Window:
        if not self.window.dates:
            raise ConfigError("This config has a schedule, not a date. Use batch, or give --date.")
        return self.window.on(self.window.dates)

    def days_needed(self, window: Window) -> tuple[date, ...]:
        """Every day that a run of this window reads, the baseline's included."""
        others = set(self.baseline.dates if self.baseline else ())
        if self.baseline and self.baseline.like_days:
            others = candidate_days(window.dates, self.baseline.like_days)
        return days_needed(replace(window, dates=(*window.dates, *others)))

    @property
    def reading(self) -> Reading:
        """Simulated trips have a layout and a station feed of their own."""
        if "simulated" in self.trips:
            return Reading(stations=simulated_stations_file(self.cache))
        return Reading(self.timezone, self.date_order, self.columns, self.stations)

    @property
    def bucket(self) -> Download:
        return Download(**self.download.model_dump())
