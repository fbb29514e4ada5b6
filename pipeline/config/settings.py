"""Every key of a config, with its default. docs/config.md describes them."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    ValidationInfo,
    model_validator,
)

from pipeline.config.fields import (
    Conflict,
    File,
    Folder,
    Number,
    OneOrMore,
    OrFrame,
    Positive,
    Section,
    Whole,
    Word,
    as_file_section,
    existing,
    keyword,
    located,
)
from pipeline.config.model import ModelSettings
from pipeline.config.when import (
    BaselineSettings,
    Bike,
    CompareSettings,
    Hours,
    Rider,
    ScheduleSettings,
    WindowSettings,
)
from pipeline.connection import Download

NAMED_SOURCES = ("simulated", "citibike", "citibike-jc")
MOST_CELLS = 4_000_000
MOST_DPI = 600
_FILE_NAME = re.compile(
    r"\.(csv|tsv|txt|xlsx|(geo)?json|gpkg|shp|zip|kml|fgb|(geo)?parquet)$", re.I
)


def _source(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | Path) or not value:
        raise ValueError(f"give {', '.join(NAMED_SOURCES)}, or a file, folder or glob")
    return keyword(value) if keyword(value) in NAMED_SOURCES else str(located(value, info))


def _tiles(value: str, info: ValidationInfo) -> str:
    is_file = "://" not in value and Path(value).suffix.lower() in (".tif", ".tiff", ".vrt")
    return str(located(value, info)) if is_file else value


def _name_or_file(value: Any, info: ValidationInfo) -> Any:
    is_file = isinstance(value, Path) or _FILE_NAME.search(str(value))
    return existing(located(value, info)) if is_file else str(value)


def _timezone(name: str) -> str:
    zones = {keyword(zone): zone for zone in available_timezones()}
    if keyword(name) not in zones:
        raise ValueError(f"{name!r} is not a time zone. Write a name such as Europe/London")
    return ZoneInfo(zones[keyword(name)]).key


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError(f"{name!r} is not an encoding. Write a name such as cp949") from None
    return codecs.lookup(name).name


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
Source = OrFrame[Annotated[str, BeforeValidator(_source)]]
Line = Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)]


class DownloadSettings(Section):
    url: Annotated[str, AfterValidator(_http)] = Download.url
    timeout_s: Annotated[Positive, Field(le=3600)] = Download.timeout_s
    retries: Annotated[Whole, Field(le=20)] = Download.retries

    @property
    def connection(self) -> Download:
        return Download(**dict(self))


class TripSettings(Section):
    trips: Annotated[OneOrMore[Source], Field(min_length=1)]
    timezone: Annotated[str, AfterValidator(_timezone)] | None = None
    date_order: Word[Literal["day-first", "month-first"]] | None = None
    encoding: Annotated[str, AfterValidator(_encoding)] | None = None
    columns: dict[str, str | tuple[str, str]] = Field({})
    stations: OrFrame[Folder] | None = None
    download: DownloadSettings = Field(default_factory=DownloadSettings)

    @model_validator(mode="after")
    def _has_its_stations(self) -> Self:
        if isinstance(self.stations, Path) and not (self.stations.is_file() or self.is_simulated):
            message = f"{self.stations} does not exist. Save a station table or GBFS feed there"
            raise Conflict(("stations",), message)
        return self

    @property
    def is_simulated(self) -> bool:
        return any(isinstance(source, str) and source == "simulated" for source in self.trips)


class CountSettings(Section):
    measure: Word[Literal["returns", "departures", "net"]] = "returns"
    keep_stations: OneOrMore[Line] = ()
    exclude_stations: OneOrMore[Line] = ()
    ride_types: dict[str, Word[Literal[Rider, Bike, "other"]]] = Field({})


class GridSettings(Section):
    extent: tuple[Longitude, Latitude, Longitude, Latitude] | None = None
    cells: Annotated[Whole, Field(ge=100, le=MOST_CELLS)] = 100_000
    reach_m: Annotated[Positive, Field(le=50_000)] | None = None
    mask: bool = True
    land: OrFrame[File] | None = None
    quantiles: Annotated[OneOrMore[Level], Field(max_length=9)] = ()

    @model_validator(mode="after")
    def _is_a_city_at_most(self) -> Self:
        if self.extent:
            west, south, east, north = self.extent
            if not (0.001 < east - west < 5 and 0.001 < north - south < 5):
                message = "write [west, south, east, north], 0.001 to 5 degrees across"
                raise Conflict(("extent",), message)
        return self

    @property
    def grid(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in GridSettings.model_fields}


class SurfaceOptions(GridSettings):
    """The keywords of `model.surface`."""

    seed: Whole = 0
    threshold: Number | None = None


class OverlaySettings(Section):
    file: OrFrame[File]
    label: str | None = None
    name: Line | None = None
    colour: str | None = Field(None, validation_alias=AliasChoices("colour", "color"))
    width: Annotated[Positive, Field(le=20)] | None = None


class MapSettings(GridSettings):
    title: Line | None = None
    source: Line | None = None
    range: tuple[Number, Number] | None = None
    tiles: Annotated[str, AfterValidator(_tiles)] | None = None
    tile_cache: bool = True
    overlays: Annotated[
        OneOrMore[Annotated[OverlaySettings, BeforeValidator(as_file_section)]],
        Field(max_length=12),
    ] = ()
    page: Word[Literal["a4", "letter"]] | None = None
    formats: OneOrMore[Word[Literal["png", "svg", "pdf"]]] = ("png",)
    dpi: Annotated[Whole, Field(ge=30, le=MOST_DPI)] = 150
    hourly: bool = False

    @model_validator(mode="after")
    def _runs_upward(self) -> Self:
        if self.range and self.range[0] >= self.range[1]:
            raise Conflict(("range",), "write [lowest, highest], in rides")
        return self


class ResidentTable(Section):
    file: OrFrame[File]
    key: str | None = None
    column: str | None = None


def _property_or_table(value: Any, info: ValidationInfo) -> ResidentTable | str:
    if isinstance(value, str) and not _FILE_NAME.search(value):
        return value
    return ResidentTable.model_validate(as_file_section(value), context=info.context)


class AreaSettings(Section):
    file: OrFrame[File]
    name: str | None = None
    walk_m: Annotated[Positive, Field(le=10_000)] = 400
    residents: Annotated[ResidentTable | str, BeforeValidator(_property_or_table)] | None = None


class ResidentSettings(Section):
    file: OrFrame[File]
    property: str | None = None


class PlanSettings(Section):
    add: Annotated[Whole, Field(ge=1, le=1000)] | None = None
    goal: Word[Literal["rides", "residents"]] = "rides"
    candidates: OrFrame[File] | None = None
    include: OrFrame[File] | None = None
    within: OrFrame[File] | None = None
    spacing_m: Annotated[Number, Field(ge=0, le=10_000)] = 0
    walk_m: Annotated[Positive, Field(le=2000)] = 400


class Config(CountSettings, TripSettings):
    window: WindowSettings = Field(default_factory=lambda: WindowSettings.model_validate({}))
    windows: dict[Annotated[str, AfterValidator(_window_name)], Hours] = Field({})
    model: ModelSettings = Field(default_factory=ModelSettings)
    seed: Whole = 0
    threshold: Number | None = None
    map: MapSettings = Field(default_factory=MapSettings)
    baseline: BaselineSettings | None = None
    areas: Annotated[AreaSettings, BeforeValidator(as_file_section)] | None = None
    focus: OrFrame[Annotated[str | Path, BeforeValidator(_name_or_file)]] | None = None
    compare: CompareSettings | None = None
    residents: Annotated[ResidentSettings, BeforeValidator(as_file_section)] | None = None
    plan: PlanSettings = Field(default_factory=PlanSettings)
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
        has_docks = self.stations is not None or self.is_simulated
        if not has_docks and "capacity" in (one.name for one in self.model.covariates):
            message = "capacity needs dock counts. Set stations to a GBFS station_information file"
            raise Conflict(("model", "covariates"), message)
        if self.compare and self.measure == "net":
            raise Conflict(("compare",), "net flow has no shares. Set measure to returns")
        if self.windows and not self.schedule:
            raise Conflict(("windows",), "several windows need a schedule. Add one, or use window")
        if not (self.window.chosen or self.schedule):
            raise Conflict(("window", "date"), "is missing. Add it, or from and to, or give --date")
        return self

    @property
    def input_files(self) -> list[Path]:
        """Every file that the config names, but for the trips."""
        return [*_paths_in(self.model_dump(exclude={"output", "cache"}))]


def _paths_in(value: Any) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(item)
