"""Which rows repeat a ride that another row already gives."""

from collections.abc import Sequence

import numpy as np

from pipeline.arrays import Flags, Ints
from pipeline.ingest.store.rides import Columns, Part, degrees, distance_m

SLACK_MS = 15 * 60_000  # one id is one ride only if the times are near: ids may be row numbers
SAME_PLACE_M = 500


def find_repeats(rides: Columns, parts: Sequence[Part]) -> Flags:
    """Rides come in the order of their parts. Copies with finer times are kept, then earlier ones.

    Rows without ride ids never repeat a row of their own part: two real rides can look alike.
    """
    has_ids = np.array([part.tagged_by == "ride_id" for part in parts])
    identified = has_ids[rides["part"]] & (rides["tag"] != 0)
    repeated = _repeated_ids(rides, identified, parts)
    if identified.all():
        return repeated
    earlier: dict[tuple[str, str, int], tuple[Part, Ints]] = {}
    present = np.flatnonzero(np.bincount(rides["part"])).tolist()
    for index in sorted(present, key=lambda index: parts[index].resolution_ms):
        part, rows = parts[index], np.flatnonzero((rides["part"] == index) & ~repeated)
        for other, kept in earlier.values():
            copies = _copies(rides, identified, (part, rows), (other, kept))
            repeated[copies] = True
            rows = rows[~repeated[rows]]
        kind = (part.layout, part.tagged_by, part.resolution_ms)
        earlier[kind] = part, np.concatenate([earlier[kind][1], rows]) if kind in earlier else rows
    return repeated


def _repeated_ids(rides: Columns, identified: Flags, parts: Sequence[Part]) -> Flags:
    repeated = np.zeros(len(identified), bool)
    tags = np.sort(rides["tag"][identified])
    if (tags[1:] != tags[:-1]).all():
        return repeated
    rows = np.flatnonzero(identified)
    rows = rows[np.lexsort((rides["start"][rows], rides["tag"][rows]))]
    gap = np.minimum(np.diff(rides["start"][rows]), np.abs(np.diff(rides["end"][rows])))
    starts_ride = np.append(True, (np.diff(rides["tag"][rows]) != 0) | (gap > SLACK_MS))
    resolution = np.array([part.resolution_ms for part in parts])[rides["part"][rows]]
    best = np.minimum.reduceat(resolution << 32 | rows, np.flatnonzero(starts_ride)) & 0xFFFFFFFF
    repeated[rows] = True
    repeated[best] = False
    return repeated


def _copies(
    rides: Columns, identified: Flags, new: tuple[Part, Ints], old: tuple[Part, Ints]
) -> Ints:
    """The new rows that have a twin among the old. Two different ride ids are two rides."""
    (part, rows), (other, kept) = new, old
    fields = ["tag"] if part.tagged_by == other.tagged_by == "bike_id" else []
    if not fields and part.layout == other.layout:  # between layouts, station ids do not join
        fields = ["start_station", "end_station", "rider"]
    unit = max(part.resolution_ms, other.resolution_ms)
    shifts = (0,) if part.resolution_ms == other.resolution_ms else (0, unit // 2)  # cut, rounded
    free = np.ones(len(identified), bool)
    for shift in shifts:
        for ours, theirs in ((~identified, free), (identified, ~identified)):
            a, b = rows[(ours & free)[rows]], kept[(theirs & free)[kept]]
            if len(a) and len(b):
                free[_twins(rides, a, b, fields, unit, shift)] = False
    copies: Ints = rows[~free[rows]]
    return copies


def _twins(rides: Columns, a: Ints, b: Ints, fields: list[str], unit: int, shift: int) -> Ints:
    """The rows of `a` and `b` that pair off one to one."""
    starts = rides["start"]
    if starts[a].min() > starts[b].max() + unit or starts[b].min() > starts[a].max() + unit:
        return a[:0]
    a, a_keys = _numbered_keys(rides, a, fields, unit, shift)
    b, b_keys = _numbered_keys(rides, b, fields, unit, shift)
    _, in_a, in_b = np.intersect1d(a_keys, b_keys, assume_unique=True, return_indices=True)
    pairs = np.stack([a[in_a], b[in_b]])
    x, y = degrees(rides["start_longitude"][pairs]), degrees(rides["start_latitude"][pairs])
    return pairs[:, ~(distance_m(x[0], y[0], x[1], y[1]) > SAME_PLACE_M)].ravel()


def _numbered_keys(
    rides: Columns, rows: Ints, fields: list[str], unit: int, shift: int
) -> tuple[Ints, Ints]:
    """A hash of each row, plus its rank among the rows that look the same."""
    keys: Ints = np.zeros(len(rows), np.int64)
    times = [(rides[end][rows] + shift) // unit for end in ("start", "end")]
    for column in (*times, *(rides[field][rows] for field in fields)):
        keys = mix(keys + column)
    order = np.lexsort((rides["start_latitude"][rows], keys))
    keys = keys[order]
    return rows[order], keys + np.arange(len(keys)) - np.searchsorted(keys, keys)


def mix(values: Ints) -> Ints:
    """Scramble 64-bit integers one to one. Zero stays zero."""
    bits = values.view(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    bits ^= bits >> np.uint64(32)
    bits *= np.uint64(0xD6E8FEB86659FD93)
    return bits.view(np.int64)
