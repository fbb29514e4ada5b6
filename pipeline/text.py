"""Users' files as text."""

from pathlib import Path

from charset_normalizer import from_bytes
from charset_normalizer.utils import iana_name

from pipeline.errors import DataError

TEXT_BYTES = 128 << 20  # the limit for a file that is read whole, such as a station table
_UNTIDINESS = 3  # by the detector's score, above any real table and below UTF-16 read as bytes


def encoding_of(data: bytes, name: str, encoding: str | None = None) -> str:
    """Unicode or the user's code page: among all code pages, an odd accent passes for Thai."""
    allowed = ["ascii", "utf_8", "utf_32", "utf_16", encoding or "cp1252", "utf_16_le"]
    rank = [iana_name(codec, strict=False) for codec in allowed].index
    matches = from_bytes(data, cp_isolation=allowed, threshold=_UNTIDINESS)
    if not matches:
        raise DataError(
            f"{name} is not text in Unicode or {encoding or 'Windows-1252'}. "
            "Set `encoding` to its own, such as cp949, or save it as CSV in UTF-8."
        )
    first = min((match.encoding for match in matches), key=rank)
    return (encoding or "utf_8") if first == "ascii" else first


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    return data.decode(encoding_of(data, name, encoding), "replace").removeprefix("\ufeff")


def read_bytes(path: Path, limit_bytes: int = TEXT_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(limit_bytes + 1)
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > limit_bytes:
        raise DataError(f"{path} is larger than the limit of {limit_bytes:,} bytes.")
    return data


def read_text(path: Path, limit_bytes: int = TEXT_BYTES, encoding: str | None = None) -> str:
    return decode(read_bytes(path, limit_bytes), str(path), encoding)
