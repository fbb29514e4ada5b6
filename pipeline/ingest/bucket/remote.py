"""Names for what the bucket holds, apart from the slow-loading code that fetches it."""

from dataclasses import dataclass
from typing import Literal, get_args

Series = Literal["citibike", "citibike-jc"]
SERIES: tuple[Series, ...] = get_args(Series)


@dataclass(frozen=True)
class Remote:
    """One version of a file in the bucket."""

    key: str
    size: int
    etag: str
