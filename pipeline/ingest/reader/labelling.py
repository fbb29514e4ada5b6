"""Station, rider and bike codes that do not depend on the order in which blocks were read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.arrays import Ints
from pipeline.ingest import labels
from pipeline.ingest.reader.rows import ENDS, Converter
from pipeline.ingest.store.rides import UNKNOWN, Columns


@dataclass(frozen=True)
class Labelling:
    """From spellings, numbered as threads met them, to labels numbered in sorted order."""

    stations: list[str]
    names: list[str]
    by_id: Ints
    by_name: Ints
    name: Ints
    rider: Ints
    bike: Ints

    @staticmethod
    def of(converter: Converter) -> "Labelling":
        def spelled(kind: str, normalise: Callable[[str], str]) -> list[str]:
            return converter.vocabularies[kind].labels(normalise)

        ids, names = spelled("id", labels.station_id), spelled("name", labels.clean)
        named = [name and labels.BY_NAME + name for name in names]
        stations, distinct_names = sorted({*ids, *named}), sorted(set(names))
        name = _numbered(names, distinct_names)
        return Labelling(
            stations,
            distinct_names,
            _numbered(ids, stations),
            _numbered(named, stations),
            np.where(name > 0, name, UNKNOWN),
            _numbered(spelled("rider", labels.rider), labels.RIDERS),
            _numbered(spelled("bike", labels.bike), labels.BIKES),
        )

    def apply(self, rides: Columns) -> Columns:
        coded = {"rider": self.rider.take(rides["rider"]), "bike": self.bike.take(rides["bike"])}
        for end in ENDS:
            coded[f"{end}_station"] = station = self.by_id.take(rides[f"{end}_id"])
            no_id = np.flatnonzero(station == 0)
            station[no_id] = self.by_name[rides[f"{end}_name"][no_id]]
            coded[f"{end}_name"] = self.name.take(rides[f"{end}_name"])
        return rides | coded


def _numbered(values: Sequence[str], distinct: Sequence[str]) -> Ints:
    codes = {value: code for code, value in enumerate(distinct)}
    return np.array([codes[value] for value in values], np.int32)
