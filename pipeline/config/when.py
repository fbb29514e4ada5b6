"""The sections of a config that choose rides: window, groups to compare, baseline and schedule."""

from collections.abc import Iterable
from datetime import date as Date
from datetime import timedelta
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from pipeline.config.fields import Clock, Day, OneOrMore, Section, Whole, Word

Rider = Literal["member", "casual"]
Bike = Literal["classic", "electric", "docked"]

MOST_DAYS = 400
Days = Annotated[OneOrMore[Day], Field(max_length=MOST_DAYS)]
_WEEK = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_GROUPS = {"weekdays": _WEEK[:5], "weekends": _WEEK[5:], "all": _WEEK}


def _weekdays(value: Any) -> tuple[str, ...]:
    table = {day: (day,) for day in _WEEK} | _DAY_GROUPS
    chosen: set[str] = set()
    for word in value if isinstance(value, list | tuple) else str(value).split(","):
        text = str(word).strip().lower()
        matches = [days for name, days in table.items() if name.startswith(text)]
        if len(matches) != 1:
            raise ValueError(f"{word!r} is not a day. Write weekdays, weekends or [mon, fri]")
        chosen.update(matches[0])
    return tuple(day[:3] for day in _WEEK if day in chosen)


Weekdays = Annotated[tuple[str, ...], BeforeValidator(_weekdays)]


class Hours(Section):
    """A window without its dates."""

    start: Clock = timedelta(0)
    end: Clock = timedelta(days=1)
    days: Weekdays = _weekdays("all")
    riders: OneOrMore[Word[Rider]] = ()
    bikes: OneOrMore[Word[Bike]] = ()

    @model_validator(mode="after")
    def _has_length(self) -> Self:
        if self.start in (self.end, timedelta(days=1)):
            raise ValueError("start must differ from end, and be before 24:00")
        return self

    def among(self, dates: Iterable[Date]) -> tuple[Date, ...]:
        """Those of `dates` that fall on a chosen weekday."""
        return tuple(day for day in dates if _WEEK[day.weekday()][:3] in self.days)


class WindowSettings(Hours):
    date: Day | None = None
    dates: Days = ()
    first: Day | None = Field(None, alias="from")
    last: Day | None = Field(None, alias="to")
    left_out: Days = Field((), alias="except")
    allow_missing_days: Whole = 0

    @model_validator(mode="after")
    def _names_days(self) -> Self:
        ways = sum(map(bool, (self.date, self.dates, self.first)))
        if ways > 1 or bool(self.first) != bool(self.last):
            raise ValueError("give either date, or dates, or both from and to")
        if self.first and self.last and not 0 <= (self.last - self.first).days < MOST_DAYS:
            raise ValueError(f"to must be on or after from, and within {MOST_DAYS} days of it")
        if ways and not self.chosen:
            raise ValueError("days and except leave none of the dates. Change them or the dates")
        return self

    @property
    def chosen(self) -> tuple[Date, ...]:
        named = {self.date} if self.date else {*self.dates}
        if self.first and self.last:
            named = {self.first + timedelta(n) for n in range((self.last - self.first).days + 1)}
        return self.among(sorted(named.difference(self.left_out)))


class CompareSettings(Section):
    """Two groups of one kind. A group is a word or a list of words."""

    riders: tuple[OneOrMore[Word[Rider]], ...] = ()
    bikes: tuple[OneOrMore[Word[Bike]], ...] = ()
    days: tuple[Weekdays, ...] = ()

    @model_validator(mode="after")
    def _has_two_groups(self) -> Self:
        given = [groups for _, groups in self if groups]
        if len(given) != 1 or len(given[0]) != 2 or not all(given[0]):
            raise ValueError("give two groups of riders, bikes or days: riders: [casual, member]")
        if both := set.intersection(*map(set, given[0])):
            raise ValueError(f"{min(both)} is in both groups. Take it out of one")
        return self

    @property
    def by(self) -> Literal["riders", "bikes", "days"]:
        return "riders" if self.riders else "bikes" if self.bikes else "days"


class BaselineSettings(Section):
    dates: Days = ()
    like_days: Annotated[Whole, Field(ge=1, le=60)] | None = None

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if bool(self.dates) == bool(self.like_days):
            raise ValueError("give either dates or like_days")
        return self


class ScheduleSettings(Section):
    every: Word[Literal["day", "week", "month"]]
    first: Day = Field(alias="from")
    last: Day | None = Field(None, alias="to")
    overdue_days: Whole = 35
    allow_missing_days: Whole = 0

    @model_validator(mode="after")
    def _runs_forward(self) -> Self:
        if self.last and self.last < self.first:
            raise ValueError("to must be on or after from")
        return self
