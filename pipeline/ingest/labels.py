"""Station ids and names, less the accidents of their spelling."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from pipeline.ingest.tables import MISSING


def cleaned(texts: pa.Array) -> pa.Array:
    """Trimmed, and empty where missing. A cell quoted after a space still has its quotes."""
    texts = pc.utf8_trim_whitespace(pc.replace_substring(texts.fill_null(""), "\0", ""))
    texts = pc.replace_substring(texts, "\xa0", " ")
    if pc.any(pc.starts_with(texts, '"')).as_py():
        texts = pc.replace_substring_regex(texts, r'^"\s*(.*?)\s*"$', r"\1")
    return pc.if_else(pc.is_in(pc.ascii_lower(texts), pa.array(MISSING)), "", texts)


def id_key(station_id: str) -> str:
    """What is left of an id once a spreadsheet has taken it for a number: 007, 7.0 and 7 are alike.

    Ids with one key may be one station. Whether they are is for their names and places to say.
    """
    text = re.sub(r"^(\d)(?:[,\s]|\.(?!000))(\d{3})(?=$|[.,]\d)", r"\1\2", station_id)  # 3,186
    if number := re.fullmatch(r"0*(\d+)(?:[.,](\d*?)0*)?", text):
        return f"{number[1]}.{number[2]}" if number[2] else number[1]
    return text.casefold()


def name_key(name: str) -> str:
    return " ".join(name.casefold().split())
