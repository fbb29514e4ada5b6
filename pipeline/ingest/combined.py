"""Several stored files read as one: with common codes, and less the rides that they repeat."""

from base64 import b64decode, b64encode
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.arrays import Flags, Ints
from pipeline.ingest.cache import entry_path, locked, put_in_place, slot_of
from pipeline.ingest.repeats import RepeatFinder
from pipeline.ingest.store import (
    SCHEMAS,
    Damaged,
    StoredFile,
    count_dockless,
    read_note,
    stretches_of,
    visits_of,
    write_note,
)

Repeated = dict[tuple[int, int], Flags]  # a file's number and one of its row groups -> its rows
_NEAR_HOURS = np.array([-1, 0, 1])


class CombinedFiles:
    def __init__(self, files: Sequence[StoredFile], cache: Path) -> None:
        self.files = tuple(files)
        self.parts = [part for file in files for part in file.contents.parts]
        first_parts = accumulate((len(file.contents.parts) for file in files), initial=0)
        self._codes = [
            {"part": first + np.arange(len(f.contents.parts))}
            for f, first in zip(files, first_parts, strict=False)
        ]
        docks = [file.table("docks") for file in files]
        self.docks = self._unite(
            docks,
            SCHEMAS["docks"],
            ["station_id", "name", "cell"],
            "start_dock",
            "end_dock",
            "dock",
        )
        self.words = {}
        for kind in ("rider", "bike"):
            schema = pa.schema({kind: pa.string()})
            words = [pa.table({kind: file.contents.words[kind]}, schema) for file in files]
            self.words[kind] = self._unite(words, schema, [kind], kind)[kind].tolist()
        self._repeated, self.repeated_dockless = self._overlaps(cache)
        self.repeats = sum(int(rows.sum()) for rows in self._repeated.values())

    @cached_property
    def hours(self) -> pd.DataFrame:
        """`file` is a number."""
        tables = [file.table("hours") for file in self.files]
        hours = _stacked(tables, SCHEMAS["hours"]).to_pandas()
        return hours.assign(file=np.repeat(np.arange(len(tables)), [*map(len, tables)]))

    def rides(self, days: set[int] | None, columns: Sequence[str]) -> pa.Table:
        """The row groups with rides that start or end on these days."""
        tables = []
        for file, groups in self._groups(days):
            if groups := [group for group in groups if not self._is_all_repeated(file, group)]:
                tables.append(self._kept_rides(file, groups, columns))
        return _stacked(tables, pa.schema(map(SCHEMAS["rides"].field, columns)))

    def visits(self, days: set[int] | None) -> pa.Table:
        """Those of the stretches with rides that start or end on these days."""
        tables = []
        for file, groups in self._groups(days):
            stretches = {group // 2 for group in groups}
            touched = stretches & {group // 2 for own, group in self._repeated if own == file}
            tables.append(self._recoded(file, self.files[file].visits(sorted(stretches - touched))))
            tables += [self._recounted(file, stretch) for stretch in sorted(touched)]
        return _stacked(tables, SCHEMAS["visits"])

    def _recounted(self, file: int, stretch: int) -> pa.Table:
        """The visits of a stretch's rides that no other file gives."""
        groups = [g for g in (2 * stretch, 2 * stretch + 1) if not self._is_all_repeated(file, g)]
        if not groups:
            return SCHEMAS["visits"].empty_table()
        rides = self._kept_rides(file, groups, ["started_at", "ended_at", "start_dock", "end_dock"])
        stored = self._recoded(file, self.files[file].visits([stretch])).to_pandas()
        counts = visits_of(rides)[["day", "dock", "departures", "returns"]]
        visits = counts.merge(stored.drop(columns=["departures", "returns"]))
        visits["fixes"] = visits["fixes"].clip(upper=visits["departures"] + visits["returns"])
        return pa.table(visits, SCHEMAS["visits"])

    def _groups(self, days: set[int] | None) -> Iterator[tuple[int, list[int]]]:
        for number, file in enumerate(self.files):
            groups = [
                2 * n + overnight
                for n, stretch in enumerate(file.contents.stretches)
                for overnight, own in enumerate((stretch.days, stretch.days + stretch.other_days))
                if stretch.rides[overnight] and (days is None or not days.isdisjoint(own))
            ]
            if groups:
                yield number, groups

    def _size(self, file: int, group: int) -> int:
        return self.files[file].contents.stretches[group // 2].rides[group % 2]

    def _is_all_repeated(self, file: int, group: int) -> bool:
        rows = self._repeated.get((file, group))
        return not self._size(file, group) or (rows is not None and bool(rows.all()))

    def _kept_rides(self, file: int, groups: list[int], columns: Sequence[str]) -> pa.Table:
        rides = self.files[file].rides(groups, columns)
        if any((file, group) in self._repeated for group in groups):
            rows = [
                self._repeated.get((file, g), np.zeros(self._size(file, g), bool)) for g in groups
            ]
            rides = rides.filter(~np.concatenate(rows))
        return self._recoded(file, rides)

    def _recoded(self, file: int, table: pa.Table) -> pa.Table:
        """The first file's codes are the common ones."""
        for n, field in enumerate(table.column_names if file else ()):
            if field in self._codes[file]:
                codes = np.append(self._codes[file][field], -1).astype(np.int32)
                table = table.set_column(n, field, pa.array(codes[table[field]]))
        return table

    def _unite(
        self, tables: list[pa.Table], schema: pa.Schema, keys: list[str], *fields: str
    ) -> pd.DataFrame:
        """The distinct rows of the files' tables. Notes how each file's `fields` refer to them."""
        rows = _stacked(tables, schema).to_pandas()
        if len(tables) < 2:
            return rows
        codes = rows.groupby(keys, sort=False).ngroup()
        bounds = np.cumsum([*map(len, tables)])[:-1]
        for own, theirs in zip(self._codes, np.split(codes.to_numpy(), bounds), strict=True):
            own |= dict.fromkeys(fields, theirs)
        return rows[~codes.duplicated()].reset_index(drop=True)

    def _overlaps(self, cache: Path) -> tuple[Repeated, int]:
        """The repeated rows, and how many are dockless: worked out once, and kept in the cache."""
        if len(self.files) < 2 or not len(hours := self._shared_hours()):
            return {}, 0
        paths = [file.path for file in self.files]
        path = entry_path(cache, [*map(slot_of, paths)], [p.name for p in paths], ".overlaps")
        with suppress(Damaged):
            groups, dockless = read_note(path)
            bits = {(f, g): np.frombuffer(b64decode(text), np.uint8) for f, g, text in groups}
            return {
                k: np.unpackbits(b, count=self._size(*k)).view(bool) for k, b in bits.items()
            }, dockless
        repeated, dockless = self._find_repeats(hours)
        groups = [
            (*key, b64encode(np.packbits(rows).tobytes()).decode())
            for key, rows in repeated.items()
        ]
        with locked(path) as scratch:
            write_note(scratch / "draft", [groups, dockless])
            put_in_place(scratch / "draft", path)
        return repeated, dockless

    def _shared_hours(self) -> Ints:
        """Hours since 1970 in which, or beside which, rides start in more than one file."""
        starts = self.hours[self.hours["starts"] > 0]
        near = _hour_numbers(starts["hour"])[:, None] + _NEAR_HOURS
        files = starts["file"].repeat(len(_NEAR_HOURS)).groupby(near.ravel()).nunique()
        hours: Ints = files.index[files > 1].to_numpy()
        return hours

    def _find_repeats(self, hours: Ints) -> tuple[Repeated, int]:
        finder = RepeatFinder(self.parts, self.docks, self.words)
        starts = self.hours[np.isin(_hour_numbers(self.hours["hour"]), hours)]
        by_day = starts["starts"].groupby(_hour_numbers(starts["hour"]) // 24).sum()
        repeated: Repeated = {}
        dockless = 0
        for days in stretches_of(by_day[by_day > 0].to_dict()):
            own = hours[np.isin(hours // 24, days)]
            rides = self._starting_in(np.unique(own[:, None] + _NEAR_HOURS))
            rides = rides.filter(
                finder.find(rides) & np.isin(_hour_numbers(rides["started_at"]), own)
            )
            dockless += count_dockless(rides)
            for (file, group), rows in (
                rides.select(["file", "group", "row"]).to_pandas().groupby(["file", "group"])["row"]
            ):
                key = int(file), int(group)
                repeated.setdefault(key, np.zeros(self._size(*key), bool))[rows] = True
        return repeated, dockless

    def _starting_in(self, hours: Ints) -> pa.Table:
        """Each ride comes with its place in the cache."""
        tables, days = [], set((hours // 24).tolist())
        for file, groups in self._groups(days):
            stretches = self.files[file].contents.stretches
            groups = [group for group in groups if not days.isdisjoint(stretches[group // 2].days)]
            rides, sizes = self.files[file].rides(groups), [self._size(file, g) for g in groups]
            rows = np.flatnonzero(np.isin(_hour_numbers(rides["started_at"]), hours))
            if len(rows):
                row = np.concatenate([*map(np.arange, sizes)])
                places = {
                    "file": np.full(len(row), file),
                    "group": np.repeat(groups, sizes),
                    "row": row,
                }
                for field, column in places.items():
                    rides = rides.append_column(field, pa.array(column))
                tables.append(self._recoded(file, rides.take(rows)))
        return pa.concat_tables(tables)


def _hour_numbers(times: pd.Series | pa.ChunkedArray) -> Ints:
    return np.asarray(times).astype("M8[h]").view(np.int64)


def _stacked(tables: Sequence[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables(tables) if tables else schema.empty_table()
