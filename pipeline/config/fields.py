"""Value types for settings, each accepting the ways in which people type it."""

import re
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    SerializationInfo,
    ValidationInfo,
    WrapSerializer,
    WrapValidator,
)

T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def parse_date(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if re.fullmatch(r"\d{4}-\d\d-\d\d", value):
        readings = {_iso_date(value)}
    else:
        # A part that is left out comes from the default, so two defaults expose it.
        orders = [False] if re.match(r"\d{4}", value) else [False, True]
        readings = {_spelled_date(value, order, year) for order in orders for year in (4, 8)}
    found = sorted(day for day in readings if day and 1990 <= day.year <= 2200)
    if len(readings) == 2 == len(found):
        raise ValueError(f"{value!r} could be {found[0]} or {found[1]}. Write it as YYYY-MM-DD")
    if len(found) != 1 or len(readings) != 1:
        raise ValueError(f"{value!r} is not a whole date from 1990 on. Write it as YYYY-MM-DD")
    return found[0]


def _iso_date(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def _spelled_date(text: str, day_first: bool, filler: int) -> date | None:
    from dateutil import parser

    try:
        default = datetime(filler, filler - 1, filler)
        moment = parser.parse(text[:80], default=default, dayfirst=day_first, ignoretz=True)
    except (ValueError, ArithmeticError):
        return None
    # A filled-in day or month would otherwise pass for a second reading.
    return (
        moment.date() if len(re.findall(r"\d+|[A-Za-z]{3,}", text)) > 2 or text.isdigit() else None
    )


def _parse_clock(value: Any) -> timedelta:
    pattern = r"(\d{1,2})(?:[:.h](\d\d))?(?::(\d\d))?\s*(?:([ap])\.?m\.?)?"
    if match := re.fullmatch(pattern, str(value).strip().lower()):
        hours, minutes, seconds = (int(part or 0) for part in match.groups()[:3])
        on_the_dial = not match[4] or 1 <= hours <= 12
        if match[4]:
            hours = hours % 12 + 12 * (match[4] == "p")
        clock = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if on_the_dial and max(minutes, seconds) < 60 and clock <= timedelta(days=1):
            return clock
    raise ValueError(f"{value!r} is not a time of day. Write it as HH:MM, from 00:00 to 24:00")


def _clock_text(clock: timedelta) -> str:
    minutes, seconds = divmod(int(clock.total_seconds()), 60)
    return f"{minutes // 60:02}:{minutes % 60:02}" + (f":{seconds:02}" if seconds else "")


def _decimal_point(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", value):
        whole, fraction = value.replace(",", ""), value.replace(",", ".")
        raise ValueError(f"{value!r} is ambiguous. Write {whole} or {fraction}")
    return value.replace(",", ".") if isinstance(value, str) else value


def _ungrouped(value: Any) -> Any:
    is_grouped = isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}([,. '’]\d{3})+", value)
    return re.sub(r"\D", "", value) if is_grouped else value


class Conflict(ValueError):
    """Keys that are each fine but cannot go together; `location` is the one to change."""

    def __init__(self, location: tuple[str, ...], message: str) -> None:
        super().__init__(message)
        self.location = location


def located(path: Path | str, info: ValidationInfo) -> Path:
    """A path in a config is relative to the config."""
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / Path(str(path).replace("\\", "/")).expanduser()).resolve()


def existing(path: Path) -> Path:
    if not path.exists():
        raise ValueError(f"{path} does not exist. Paths in a config are relative to the config")
    return path


def keyword(value: Any) -> Any:
    return re.sub(r"[ _]", "-", value.strip().lower()) if isinstance(value, str) else value


def is_frame(value: Any) -> bool:
    """Whether it is a DataFrame, without loading pandas to ask."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def as_file_section(value: Any) -> Any:
    """`areas: x.geojson` is short for `areas: {file: x.geojson}`."""
    return {"file": value} if isinstance(value, str | Path) or is_frame(value) else value


def _listed(value: Any) -> Any:
    is_one = isinstance(value, str | Mapping | BaseModel) or is_frame(value)
    return list(value) if isinstance(value, Iterable) and not is_one else [value]


def _frame_or(value: Any, validate: Callable[[Any], Any]) -> Any:
    return value if is_frame(value) else validate(value)


def _dumped(value: Any, dump: Callable[[Any], Any], info: SerializationInfo) -> Any:
    if not is_frame(value):
        return dump(value)
    return f"a DataFrame of {len(value):,} rows" if info.mode == "json" else value


Day = Annotated[date, BeforeValidator(parse_date)]
Clock = Annotated[timedelta, BeforeValidator(_parse_clock), PlainSerializer(_clock_text)]
Number = Annotated[float, BeforeValidator(_decimal_point)]
Positive = Annotated[Number, Field(gt=0)]
Whole = Annotated[int, BeforeValidator(_ungrouped), Field(ge=0)]
Folder = Annotated[Path, AfterValidator(located)]
File = Annotated[Folder, AfterValidator(existing)]
Word = Annotated[T, BeforeValidator(keyword)]  # in any letter case
OrFrame = Annotated[T, WrapValidator(_frame_or), WrapSerializer(_dumped)]  # from Python
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_listed)]
