"""A config file or mapping, with the command line's overrides, as validated settings."""

from collections.abc import Mapping, Sequence
from datetime import date as Date
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypedDict, Unpack, get_args

from platformdirs import user_cache_path
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from pipeline.config.document import Document, Location, read_document
from pipeline.config.settings import NAMED_SOURCES, Config, Conflict
from pipeline.errors import ConfigError
from pipeline.fields import keyword

ConfigSource = Config | Mapping[str, Any] | str | Path


class Overrides(TypedDict, total=False):
    """The command line's options."""

    trips: str | Path | Sequence[str | Path]
    date: str | Date | None
    out: str | Path | None
    cache: str | Path | None


def default_cache() -> Path:
    return user_cache_path("bikeshare-demand-maps")


def load_config(source: ConfigSource, **overrides: Unpack[Overrides]) -> Config:
    """Paths in a file are relative to it; all others, to the working folder."""
    if unknown := overrides.keys() - Overrides.__annotations__.keys():
        raise TypeError(f"unknown override {min(unknown)}; the others belong in the config")
    if isinstance(source, Config) and not any(overrides.values()):
        return source
    if isinstance(source, Config):
        source = source.model_dump(mode="json", by_alias=True, exclude_unset=True)
    if isinstance(source, Mapping):
        document, folder, name = Document("config", dict(source), {}), Path(), "run"
    else:
        document, folder, name = read_document(Path(source)), Path(source).parent, Path(source).stem
    defaults = {"output": Path.cwd() / "outputs" / name, "cache": default_cache()}
    values = _overridden(defaults | document.values, overrides)
    try:
        return Config.model_validate(values, context={"folder": folder})
    except ValidationError as error:
        # A list that lost its only item to an error is also reported as too short.
        problems = [p for p in error.errors() if p["type"] != "too_short"] or error.errors()
        raise ConfigError("\n".join(_explain(p, document) for p in problems[:10])) from None


def _overridden(values: dict[str, Any], overrides: Overrides) -> dict[str, Any]:
    changes: dict[str, Any] = {}
    if trips := overrides.get("trips"):
        changes["trips"] = list(
            map(_from_here, [trips] if isinstance(trips, str | Path) else trips)
        )
    if (date := overrides.get("date")) and isinstance(window := values.get("window", {}), Mapping):
        hours = {key: window[key] for key in window if key not in ("from", "to", "days")}
        changes["window"] = hours | {"date": date}
    folders = {"output": overrides.get("out"), "cache": overrides.get("cache")}
    return (
        values | changes | {key: Path(p).expanduser().absolute() for key, p in folders.items() if p}
    )


def _from_here(source: str | Path) -> str:
    is_named = keyword(source) in NAMED_SOURCES
    return str(source if is_named else Path(source).expanduser().absolute())


def _explain(problem: ErrorDetails, document: Document) -> str:
    cause = problem.get("ctx", {}).get("error")
    location = tuple(part for part in problem["loc"] if part != "[key]")
    location += cause.location if isinstance(cause, Conflict) else ()
    if problem["type"] == "extra_forbidden":
        message = _unknown_key(location)
    elif problem["type"] == "missing":
        message = "is missing. Add it"
    elif problem["type"] == "model_type":
        message = f"is a section. Indent its keys below it: {', '.join(keys_at(location))}"
    elif cause:
        message = str(cause)
    else:
        rule = problem["msg"].replace("Input should", "it must").replace("tuple", "list")
        message = f"{str(problem['input'])[:60]!r} will not do: {rule.replace('Tuple', 'the list')}"
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
    return f"{document.place(location)}: {key.lstrip('.')}: {message}."


def _unknown_key(location: Location) -> str:
    key, known = str(location[-1]), keys_at(location[:-1])
    if close := get_close_matches(key, known, 1, 0.7):
        return f"unknown key. Rename it to {close[0]}, if that is meant, or remove it"
    if homes := [section for section in keys_at(()) if key in keys_at((section,))]:
        return f"unknown key here. Indent it below {homes[0]}"
    return f"unknown key. Remove it, or use one of {', '.join(known)}"


def keys_at(location: Location) -> list[str]:
    """The keys of the section at a location; none if it is not a section."""
    section: type[BaseModel] | None = Config
    for part in location:
        if section and part in section.model_fields:
            section = _section_in(section.model_fields[str(part)].annotation)
    return [f.alias or name for name, f in section.model_fields.items()] if section else []


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, get_args(annotation))), None)
