"""Where the operator's files are, and how long to try."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    url: str = "https://s3.amazonaws.com/tripdata/"
    timeout_s: float = 30.0  # of silence, not of the whole transfer
    retries: int = 3
