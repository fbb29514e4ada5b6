"""Find the rides' docks in the station table, by whichever column holds their ids, or by name."""

import re

import numpy as np
import pandas as pd

from pipeline.arrays import Floats
from pipeline.counts.labels import SECOND_BANK, key_of
from pipeline.ingest import positions

_SAME_ENTRY_M = 300
_NUMBERS = ["longitude", "latitude", "capacity"]
_ROW_NUMBER = re.compile(r"_id|fid|object_?id.*|index|row.*|unnamed.*|", re.IGNORECASE)
_LIKELY_IDS = ("id", "stationid")  # the likeliest last


def distance_m(here: pd.DataFrame, there: pd.DataFrame) -> Floats:
    """Row by row."""
    return positions.distance_m(
        *(t[c].to_numpy(float) for t in (here, there) for c in _NUMBERS[:2])
    )


def flat_m(places: pd.DataFrame) -> Floats:
    """Rows of metres east and north, true near the middle of the places."""
    east = np.cos(np.radians(places["latitude"].median()))
    return np.asarray(places[_NUMBERS[:2]] * [east, 1] * positions.METRES_PER_DEGREE, float)


def join_table(docks: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """For each dock: its entry's name, position and capacity, and whether it is `ambiguous`."""
    if table.empty:
        nothing = {"name": "", **dict.fromkeys(_NUMBERS, np.nan), "ambiguous": False}
        return pd.DataFrame(nothing, docks.index)
    table = table.reset_index(drop=True)
    cells = _cells(table)
    by_id = _matches(docks, "key", cells, table)
    by_name = _matches(docks[~docks["name_key"].str.isdigit()], "name_key", cells, table)
    named = pd.MultiIndex.from_frame(by_name[["dock", "entry"]])
    by_id["named"] = pd.MultiIndex.from_frame(by_id[["dock", "entry"]]).isin(named)
    by_id["denied"] = by_id["far"] | by_id["dock"].isin(by_name["dock"]) & ~by_id["named"]
    column = _id_column(by_id, table)
    # Another column serves where it is borne out, or in a second table that lacks the best one.
    has_id = by_id["entry"].isin(cells.loc[cells["column"] == column, "entry"])
    in_second_table = ~has_id & ~by_id["denied"] & (column is not None)
    borne_out = by_id["named"] | by_id["near"]
    by_id["best"] = by_id["column"] == column
    # Rides that start under a second listed name share the id with the station that has it.
    is_taken = by_id.groupby(["column", "key"])["named"].transform("any")
    is_shared = is_taken & by_id["denied"] & (by_id["departures"] > 0)
    by_id = by_id[(by_id["best"] & ~is_shared) | borne_out | in_second_table]
    found = _choose(pd.concat([by_id, by_name.assign(named=True, best=False, exact=False)]), table)
    table["capacity"] = _with_second_banks(table, cells[cells["column"] == column])
    listed = table.loc[found["entry"], ["name", *_NUMBERS]].set_axis(found.index)
    listed = listed.mask(found["ambiguous"], axis=0).reindex(docks.index).fillna({"name": ""})
    return listed.assign(ambiguous=found["ambiguous"].reindex(docks.index, fill_value=False))


def _cells(table: pd.DataFrame) -> pd.DataFrame:
    """`entry, column, text, cell_key` for every cell of the columns that tell places apart."""
    texts = table.drop(columns=_NUMBERS).rename_axis(index="entry", columns="column")
    places = texts[~table[_NUMBERS[:2]].round(3).duplicated()]
    texts = texts.loc[:, places.nunique() >= (places.fillna("") != "").sum() / 2]
    cells = texts.melt(value_name="text", ignore_index=False).reset_index().dropna()
    cells = cells[cells["text"] != ""]
    return cells.assign(cell_key=cells["text"].map(key_of).astype(str))


def _matches(
    docks: pd.DataFrame, field: str, cells: pd.DataFrame, table: pd.DataFrame
) -> pd.DataFrame:
    own = docks[["key", "name_key", "station_id", "departures", *_NUMBERS[:2]]].reset_index(
        names="dock"
    )
    pairs = own.merge(cells, left_on=field, right_on="cell_key")
    apart_m = distance_m(pairs, table.loc[pairs["entry"], _NUMBERS[:2]])
    return pairs.assign(
        near=apart_m <= _SAME_ENTRY_M,
        far=apart_m > _SAME_ENTRY_M,
        exact=pairs["station_id"] == pairs["text"],
    )


def _id_column(by_id: pd.DataFrame, table: pd.DataFrame) -> str | None:
    """The column that holds most of the rides' ids, going by names and positions where known."""
    ids = by_id.assign(borne_out=by_id["named"] | by_id["near"]).groupby(["column", "key"])
    ids = ids[["borne_out", "denied"]].any().reset_index()
    credit = np.where(ids["column"].map(_ROW_NUMBER.fullmatch).notna(), 0.5, 1)
    ids["score"] = np.select([ids["borne_out"], ids["denied"]], [2, -1], credit)
    scores = ids.groupby("column")["score"].sum().loc[lambda score: score > 0]

    def merit(column: str) -> tuple[float, list[bool]]:
        heading = re.sub(r"[\W_]", "", column.lower())
        return scores[column], [heading == likely for likely in _LIKELY_IDS[::-1]]

    return max((column for column in table if column in scores), key=merit, default=None)


def _choose(matches: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Each dock's best entry. It is ambiguous if one as good stands somewhere else."""
    placed = table["longitude"].notna().to_numpy()[matches["entry"]]
    evidence = [matches["near"], placed, matches["best"], matches["named"], matches["exact"]]
    matches = matches.assign(merit=np.column_stack(evidence) @ [16, 8, 4, 2, 1])
    matches = matches[matches["merit"] == matches.groupby("dock")["merit"].transform("max")]
    matches = matches.sort_values("entry", kind="stable")
    first = matches.groupby("dock")["entry"].transform("first")
    apart_m = distance_m(table.loc[matches["entry"], _NUMBERS], table.loc[first, _NUMBERS])
    matches = matches.assign(ambiguous=(apart_m > _SAME_ENTRY_M) & ~matches["near"])
    return matches.groupby("dock").agg({"entry": "first", "ambiguous": "any"})


def _with_second_banks(table: pd.DataFrame, ids: pd.DataFrame) -> pd.Series:
    """Capacities, in which 5303.06 and 5303.06_ each have the docks of both."""
    capacity = table["capacity"].copy()
    if not ids["text"].str.contains("_", regex=False).any():
        return capacity
    banks = ids.join(table[_NUMBERS[:2]], on="entry").assign(docks=ids["entry"].map(capacity))
    banks["bank"] = banks["text"].str.extract(SECOND_BANK)[1].fillna("")
    banks = banks[banks["cell_key"].isin(banks.loc[banks["bank"] != "", "cell_key"])]
    first = banks.groupby("cell_key")[_NUMBERS[:2]].transform("first")
    banks = banks[~(distance_m(banks, first) > _SAME_ENTRY_M)]
    totals = (
        banks.drop_duplicates(["cell_key", "bank"]).groupby("cell_key")["docks"].sum(min_count=1)
    )
    capacity.loc[banks["entry"]] = totals.reindex(banks["cell_key"]).to_numpy()
    return capacity
