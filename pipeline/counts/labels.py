"""What the rides' words mean: ids, names, rider types and bike types, however they are spelled."""

import re
from collections.abc import Mapping
from functools import lru_cache
from unicodedata import normalize

import pandas as pd

from pipeline.ingest.labels import id_key, name_key

_PUNCTUATION = re.compile(r" ?([,/&:-]) ?")  # London has "Ivy Road , Fenside" too
SECOND_BANK = r"^(\d+[.,]\d+)(_.*)"  # 6022.04_Pillar
OTHER = "other"  # a type that is known, and that no filter chooses
# The first that matches wins, so Toronto's "Casual Member" is casual.
_TYPES = {
    "rider": {
        "casual": r"casual|customer|non ?(member|subscriber)|guest|visitor|tourist|walk ?up"
        r"|^((one|single|three|[1-7]) ?)?day ?pass|(24|48|72) ?h(ou)?r?s?|single (ride|trip|use)"
        r"|pay (as you go|per (ride|trip))|^(0|false)( 0)?$",
        "member": r"member(ship)?|subscri(ber|ption)|annual(member)?|yearly|monthly|registered"
        r"|^(1|true)( 0)?$",
    },
    "bike": {
        OTHER: r"e?scooter",
        "classic": r"classic(bike)?|standard|regular|mechanical|iconic|non ?electric",
        "electric": r"electric(bike|al)?|(pbsc)?e ?bike|pedelec|efit",
        "docked": r"docked(bike)?",
    },
}


@lru_cache(maxsize=2**16)
def plain_id(text: str) -> str:
    """An id as shown: 72 for 72.0, and a second bank of docks under its station's."""
    if text.isdigit() or not text[:1].isdigit():
        return text.upper() if re.fullmatch(r"[A-Za-z]{2,3}\d+", text) else text
    key = key_of(text)
    if re.fullmatch(r"\d{4}\.\d+", key):
        return f"{key:0<7}"  # Citi Bike's ids have two decimals, which numeric columns lose
    return key if key.isdigit() else re.sub(SECOND_BANK, r"\1", text)


@lru_cache(maxsize=2**17)
def key_of(text: str) -> str:
    """Equal for ids or names that may be one: 007 and 7, or 1.1 and 1.10, but not 309 and 3090."""
    if "_" in text:
        text = re.sub(SECOND_BANK, r"\1", text)
    key = name_key(normalize("NFKC", id_key(text) if text[:1].isdigit() else text))
    return _PUNCTUATION.sub(r"\1", key)


def classify(words: pd.Series, field: str, given: Mapping[str, str]) -> pd.Series:
    """Categorical words as rider or bike types; NaN if blank or unknown. `given` comes first."""
    types = sorted({*_TYPES[field], OTHER})
    own = {_spaced(word): kind for word, kind in given.items() if kind in types}

    def code(word: str) -> int:
        found = (k for k, pattern in _TYPES[field].items() if re.search(rf"\b({pattern})\b", word))
        kind = own.get(word) or next(found, None)
        return types.index(kind) if kind else -1

    codes = pd.Series([*(code(_spaced(word)) for word in words.cat.categories), -1], dtype="int8")
    return pd.Series(pd.Categorical.from_codes(codes.to_numpy()[words.cat.codes], types))


def types_of(field: str) -> list[str]:
    return sorted(_TYPES[field].keys() - {OTHER})


def _spaced(word: object) -> str:
    return re.sub(r"[\W_]+", " ", str(word).casefold()).strip()
