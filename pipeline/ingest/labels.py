"""One spelling for each station id, name, rider type and bike type."""

import re

from pipeline.ingest.text import MISSING, heading_key

RIDERS = ("", "member", "casual")  # a ride stores its index here; 0 is unknown
BIKES = ("", "classic", "electric", "docked")
BY_NAME = "\0"  # starts the key of a station that a ride gives only by name

_RIDER_WORDS = {
    "member": ("member", "subscriber", "annualmember", "registered", "1", "true"),
    "casual": ("casual", "customer", "casualmember", "0", "false"),
}
_BIKE_WORDS = {
    "classic": ("classic", "classicbike"),
    "electric": ("electric", "electricbike", "ebike", "pbscebike"),
    "docked": ("docked", "dockedbike"),
}


def clean(text: str) -> str:
    text = text.replace("\0", "").strip()
    if len(text) > 1 and text[0] == text[-1] == '"':  # quoted after a space, so not unquoted yet
        text = text[1:-1].strip()
    return "" if text.lower() in MISSING else text


def station_id(text: str) -> str:
    """Undo what a numeric column does to ids, and join second dock banks to their station.

    Only digits after a decimal point are ever padded: 309 and 3090 are two stations.
    """
    text = re.sub(r"^(\d)(?:[,\s]|\.(?!000))(\d{3})(?=$|[.,]\d)", r"\1\2", clean(text))  # 3,186
    if number := re.fullmatch(r"(\d+)[.,](\d+)(_.*)?", text):
        decimals = number[2].rstrip("0")
        return f"{number[1]}.{decimals:0<2}" if decimals else number[1]
    return text.upper() if re.fullmatch(r"[A-Za-z]{2,3}\d+", text) else text


def name_key(name: str) -> str:
    return " ".join(name.casefold().split())


def rider(text: str) -> str:
    return _kind(text, _RIDER_WORDS)


def bike(text: str) -> str:
    return _kind(text, _BIKE_WORDS)


def _kind(text: str, words: dict[str, tuple[str, ...]]) -> str:
    key = heading_key(text.removesuffix(".0"))
    return next((kind for kind, spellings in words.items() if key in spellings), "")
