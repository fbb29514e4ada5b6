"""How many people live in each of the user's areas, by the user's own figures."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import pandas as pd

from pipeline.errors import DataError
from pipeline.ingest.labels import id_key, name_key
from pipeline.ingest.tables import as_text, numbers, read_table, texts
from pipeline.progress import log

_HEADINGS = ("residents", "population", "total population", "pop", "people")
_IN_THOUSANDS = r"(?:[1-9]\d{0,2}(?:[,.'\s]\d{3})+|\d+)?"


def from_property(properties: pd.DataFrame, key: str, label: str) -> pd.Series:
    """Residents of each feature."""
    return _people(read_table(properties[[key]], {"residents": [key]}, name=label)).set_axis(
        properties.index
    )


def from_table(properties: pd.DataFrame, names: pd.Series, join: Mapping[str, Any]) -> pd.Series:
    """Residents of each feature, from `file`. An area counts each of the table's rows once."""
    wanted = {"residents": [join["column"]] if join.get("column") else _HEADINGS}
    table = read_table(join["file"], wanted | ({"key": [join["key"]]} if join.get("key") else {}))
    ours, theirs = _keys(properties, table)
    theirs = theirs[theirs.isin(ours.dropna())]
    for line in theirs.index[theirs.duplicated()]:
        raise DataError(
            f"{table.attrs['name']}, line {line}: {table.at[line, theirs.name]} is listed twice. "
            "Keep one row for each area, or set `areas.residents.key` to a column that has."
        )
    people = ours.map(_people(table.loc[theirs.index]).set_axis(theirs))
    if len(lacking := names[people.isna()].unique()):
        log.warning(
            "areas.residents: %s has no figure for %d of the areas, such as %s.",
            *(table.attrs["name"], len(lacking), lacking[0]),
        )
    return people.mask(pd.DataFrame({"area": names, "key": ours}).duplicated(), people * 0)


def _keys(properties: pd.DataFrame, table: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """The property and the table's column that have most values in common, spelling aside."""

    def plain(frame: pd.DataFrame) -> list[pd.Series]:
        columns = (as_text(column).replace("", None) for _, column in frame.items())
        return [own.map(lambda text: id_key(name_key(text)), na_action="ignore") for own in columns]

    def merit(pair: tuple[pd.Series, pd.Series]) -> tuple[bool, bool, int]:
        """Numbers can match by chance, so words come first, and then a heading that both have."""
        ours, theirs = pair
        common = {*ours.dropna()} & {*theirs}
        is_most = len(common) > min(len(ours), len(theirs)) / 2
        has_words = any(map(str.isalpha, "".join(common)))
        is_namesake = str(ours.name).lower() == theirs.name.lower()
        return is_most and has_words, is_most and is_namesake, len(common)

    name, fields = table.attrs["name"], table.attrs["fields"]
    offered = table[[fields["key"]]] if "key" in fields else table.drop(columns=fields["residents"])
    pairs = [(merit(pair), *pair) for pair in product(plain(properties), plain(offered))]
    top = max((pair[0] for pair in pairs), default=(False, False, 0))
    if not top[-1]:
        raise DataError(
            f"areas.residents: no column of {name} ({', '.join(offered)}) shares its values with "
            f"a property of the areas ({', '.join(map(str, properties))})."
        )
    best = [(ours, theirs) for own, ours, theirs in pairs if own == top]
    joins = (ours.map({key: line for line, key in theirs.items()}) for ours, theirs in best)
    if len(pd.DataFrame(joins).drop_duplicates()) > 1:
        ways = " or ".join(f"{theirs.name} to {ours.name}" for ours, theirs in best)
        raise DataError(
            f"areas.residents: {name} could be joined by {ways}. Set `areas.residents.key` to the "
            "column to use, and head that column with the property's name."
        )
    return best[0]


def _people(table: pd.DataFrame) -> pd.Series:
    """People come whole, so 12,345 and 12.345 are thousands unless other cells have decimals."""
    cells, heading = texts(table, "residents"), table.attrs["fields"]["residents"]
    is_text = not pd.api.types.is_numeric_dtype(table[heading])
    if is_text and cells[cells.str.contains(r"\d")].str.fullmatch(_IN_THOUSANDS).all():
        table = table.assign(**{heading: cells.str.replace(r"[,.'\s](\d)", r"\1", regex=True)})
    people = numbers(table, "residents")
    for line in people.index[people < 0]:
        raise DataError(
            f"{table.attrs['name']}, line {line}: {heading} is {cells[line]}. "
            "Residents cannot be negative; leave the cell empty if the figure is unknown."
        )
    return people
