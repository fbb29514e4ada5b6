"""Users' files as text."""

from pathlib import Path

from charset_normalizer import from_bytes

from pipeline.errors import DataError

TEXT_BYTES = 128 << 20  # the limit for a file that is read whole, such as a station table
_UNICODE = ("ascii", "utf_8", "utf_16", "utf_16_le", "utf_32")


def encoding_of(data: bytes, name: str, encoding: str | None = None) -> str:
    """Unicode or the user's code page: among all code pages, an odd accent passes for Thai."""
    match = from_bytes(data, cp_isolation=[*_UNICODE, encoding or "cp1252"], threshold=10).best()
    if match is None:
        raise DataError(
            f"{name} is not text in Unicode or {encoding or 'Windows-1252'}. "
            "Set `encoding` to its own, such as cp949, or save it as CSV in UTF-8."
        )
    return (encoding or "utf_8") if match.encoding == "ascii" else match.encoding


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
