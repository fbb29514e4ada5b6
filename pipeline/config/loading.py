"""A config file, a mapping or keywords, with any overrides, as validated settings."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date as Date
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict, TypeVar, Unpack, get_args

from platformdirs import user_cache_path
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pipeline.config.document import Document, Location, read_document
from pipeline.config.fields import Conflict, Section, is_frame, keyword
from pipeline.config.settings import NAMED_SOURCES, Config
from pipeline.errors import ConfigError

if TYPE_CHECKING:
    from pandas import DataFrame

ConfigSource: TypeAlias = "Config | Mapping[str, Any] | str | Path | DataFrame | None"
Settings = TypeVar("Settings", bound=Section)
_TRIP_SUFFIXES = (".csv", ".tsv", ".zip", ".gz", ".parquet", ".pq", ".xlsx")


class Overrides(TypedDict, total=False):
    """The command line's options."""

    trips: "str | Path | DataFrame | Sequence[str | Path | DataFrame] | None"
    stations: "str | Path | DataFrame | None"
    date: str | Date | None
    start: str | None
    end: str | None
    measure: str | None
    timezone: str | None
    plan: Mapping[str, Any] | None
    out: str | Path | None
    cache: str | Path | None


def default_cache() -> Path:
    return user_cache_path("bikeshare-demand-maps")


def load_config(source: ConfigSource, **overrides: Unpack[Overrides]) -> Config:
    """From a file, a mapping, or just trips and options.

    Paths in a file are relative to it; all others, to the working folder.
    """
    if unknown := overrides.keys() - Overrides.__annotations__.keys():
        raise TypeError(f"unknown override {min(unknown)}; the others belong in the config")
    given = {key: value for key, value in overrides.items() if is_frame(value) or value}
    if isinstance(source, Config) and not given:
        return source
    document, folder, name = _document(source)
    defaults = {"output": Path.cwd() / "outputs" / name, "cache": default_cache()}
    return _validated(Config, _overridden(defaults | document.values, given), document, folder)


def checked(section: type[Settings], function: str, keywords: Mapping[str, Any]) -> Settings:
    """A notebook function's keywords, as the part of a config that has the same keys."""
    return _validated(section, keywords, Document(function, {}, {}), Path())


def output_of(path: Path, out: Path | None) -> Path:
    """Where a config file's outputs go, as far as can be told if it does not load."""
    with suppress(ConfigError):
        if not out and isinstance(named := read_document(path).values.get("output"), str):
            return path.parent / Path(named).expanduser()
    return out or Path("outputs", path.stem)


def _document(source: ConfigSource) -> tuple[Document, Path, str]:
    """The values, the folder that their paths start from, and a name for the outputs."""
    if isinstance(source, Config):
        values = source.model_dump(by_alias=True, exclude_unset=True)
    elif source is None or isinstance(source, Mapping):
        values = dict(source or {})
    elif is_frame(source) or _names_trips(Path(source)):
        values = {"trips": source}
    else:
        return read_document(Path(source)), Path(source).parent, Path(source).stem
    return Document("config", values, {}), Path(), "run"


def _names_trips(path: Path) -> bool:
    return path.suffix.lower() in _TRIP_SUFFIXES or path.is_dir() or str(path) in NAMED_SOURCES


def _overridden(values: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    changes: dict[str, Any] = {key: given[key] for key in ("measure", "timezone") if key in given}
    if (trips := given.get("trips")) is not None:
        changes["trips"] = [*map(_from_here, trips if isinstance(trips, list | tuple) else [trips])]
    when = {key: given[key] for key in ("date", "start", "end") if key in given}
    if when and isinstance(window := values.get("window", {}), Mapping):
        replaced = ("dates", "from", "to", "days", "except") if "date" in when else ()
        changes["window"] = {key: window[key] for key in window if key not in replaced} | when
    if "plan" in given and isinstance(plan := values.get("plan", {}), Mapping):
        files = ("candidates", "include", "within")
        changes["plan"] = dict(plan) | {
            key: _from_here(value) if key in files else value
            for key, value in given["plan"].items()
            if value is not None
        }
    paths = {"output": "out", "cache": "cache", "stations": "stations"}
    return values | changes | {key: _from_here(given[o]) for key, o in paths.items() if o in given}


def _from_here(source: Any) -> Any:
    is_named = isinstance(source, str) and keyword(source) in NAMED_SOURCES
    is_path = isinstance(source, str | Path) and not is_named
    return Path(source).expanduser().absolute() if is_path else source


def _validated(
    section: type[Settings], values: Mapping[str, Any], document: Document, folder: Path
) -> Settings:
    try:
        return section.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        # A list that lost its only item to an error is also reported as too short.
        problems = [p for p in error.errors() if p["type"] != "too_short"] or error.errors()
        lines = (_explain(problem, document, section) for problem in problems[:10])
        raise ConfigError("\n".join(lines)) from None


def _explain(problem: ErrorDetails, document: Document, root: type[Section]) -> str:
    cause = problem.get("ctx", {}).get("error")
    location = tuple(part for part in problem["loc"] if part != "[key]")
    location += cause.location if isinstance(cause, Conflict) else ()
    if problem["type"] == "extra_forbidden":
        message = _unknown_key(location, root)
    elif problem["type"] == "missing":
        message = "is missing. Add it"
    elif problem["type"] == "model_type":
        message = f"is a section. Indent its keys below it: {', '.join(keys_at(location, root))}"
    elif cause:
        message = str(cause)
    else:
        rule = problem["msg"].replace("Input should", "it must").replace("tuple", "list")
        message = f"{str(problem['input'])[:60]!r} will not do: {rule.replace('Tuple', 'the list')}"
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return f"{document.place(location)}: {key.lstrip('.')}: {message}."


def _unknown_key(location: Location, root: type[Section]) -> str:
    key, known = str(location[-1]), keys_at(location[:-1], root)
    if close := get_close_matches(key, known, 1, 0.7):
        return f"unknown key. Rename it to {close[0]}, if that is meant, or remove it"
    if homes := [section for section in keys_at((), root) if key in keys_at((section,), root)]:
        return f"unknown key here. Indent it below {homes[0]}"
    return f"unknown key. Remove it, or use one of {', '.join(known)}"


def keys_at(location: Location, root: type[Section] = Config) -> list[str]:
    """The keys of the section at a location; none if it is not a section."""
    section: type[BaseModel] | None = root
    for part in location:
        if section and part in section.model_fields:
            section = _section_in(section.model_fields[str(part)].annotation)
    return [f.alias or name for name, f in section.model_fields.items()] if section else []


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
