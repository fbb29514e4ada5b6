"""How the operator's bucket is reached. The config's defaults and the downloader's are these."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Download:
    """Where the files are, and how long to try."""

    url: str = "https://s3.amazonaws.com/tripdata/"
    timeout_s: float = 30  # of silence, not of the whole transfer
    retries: int = 3
