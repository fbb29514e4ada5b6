"""A YAML file as plain text values, with the line of each.

Scalars stay text, so the settings decide what `12:00`, `08` and `no` mean, and YAML never does.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from pipeline.errors import ConfigError, DataError
from pipeline.text import read_text

MOST_BYTES = 100_000
MOST_VALUES = 10_000  # with aliases expanded
MOST_DEPTH = 12
MOST_BRACKETS = 200  # the parser is slow on deep nests

Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Document:
    name: str
    values: dict[str, Any]
    lines: dict[Location, int]

    def place(self, location: Location) -> str:
        """The file and line of a key, or of the nearest section that is there."""
        known = (location[:depth] for depth in range(len(location), 0, -1))
        line = next((self.lines[part] for part in known if part in self.lines), None)
        return f"{self.name}, line {line}" if line else self.name


def read_document(path: Path) -> Document:
    root = _parse(path)
    if not isinstance(root, MappingNode):
        raise ConfigError(f"{path} holds no `key: value` lines. `init` writes example configs.")
    lines: dict[Location, int] = {}
    seen = 0

    def convert(node: Node, location: Location) -> Any:
        nonlocal seen
        seen += 1
        if seen > MOST_VALUES or len(location) > MOST_DEPTH:
            raise ConfigError(
                f"{path} expands to over {MOST_VALUES:,} values or {MOST_DEPTH} levels. "
                "Use fewer aliases."
            )
        lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, SequenceNode):
            return [convert(item, (*location, i)) for i, item in enumerate(node.value)]
        if isinstance(node, MappingNode):
            return convert_mapping(node, location)
        return None if str(node.tag).endswith(":null") else node.value.strip()

    def convert_mapping(node: MappingNode, location: Location) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = _key(key_node, location), key_node.start_mark.line + 1
            if key in values:
                raise ConfigError(f"{path}, line {line}: {key} is given twice. Remove one.")
            lines[*location, key] = line
            values[key] = convert(value_node, (*location, key))
        inherited = values.pop("<<") if isinstance(values.get("<<"), dict) else {}
        return inherited | {key: value for key, value in values.items() if value is not None}

    return Document(str(path), convert(root, ()), lines)


def _key(node: Node, location: Location) -> str:
    """Keys match in any case and with spaces or hyphens, but for the user's own words."""
    text = node.value.strip() if isinstance(node.value, str) else "?"
    return (
        text if location in (("windows",), ("ride_types",)) else re.sub(r"[ -]", "_", text.lower())
    )


def _parse(path: Path) -> Node | None:
    if not path.is_file():
        raise ConfigError(f"There is no config at {path}. `init` writes example configs.")
    if path.stat().st_size > MOST_BYTES:
        raise ConfigError(f"{path} is over {MOST_BYTES:,} bytes. Is it a config?")
    try:
        text = read_text(path).expandtabs(2).replace("\N{NO-BREAK SPACE}", " ")
        if text.count("[") + text.count("{") > MOST_BRACKETS:
            raise ConfigError(f"{path} opens over {MOST_BRACKETS} brackets. Is it a config?")
        root: Node | None = YAML(typ="safe", pure=True).compose(text)
    except DataError as error:
        raise ConfigError(str(error)) from None
    except MarkedYAMLError as error:
        raise ConfigError(
            f"{path}, line {error.problem_mark.line + 1}: not valid YAML ({error.problem}). "
            "Check the indentation, and quote text that holds a colon or starts with a symbol."
        ) from None
    except (YAMLError, RecursionError, AssertionError):
        raise ConfigError(f"{path} is not YAML text. `init` writes example configs.") from None
    return root
