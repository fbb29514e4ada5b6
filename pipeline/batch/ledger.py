"""What earlier runs found out, so that a run with nothing to do opens no trip file.

It only saves time: without it the files are read again, and no report is remade.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path

from pipeline.batch.recipe import RESULTS_VERSION
from pipeline.batch.reports import STATE
from pipeline.batch.supply import Holding
from pipeline.publish import write_whole

_FILE = f"{STATE}/ledger.json"


@dataclass(frozen=True)
class Ledger:
    holdings: Mapping[str, Holding] = field(default_factory=dict)  # by the part's stamp
    gaps: Mapping[str, str] = field(default_factory=dict)  # causes, by the recipe that met them
    pages: str = ""  # digest of what the index shows


def read_ledger(output: Path) -> Ledger:
    try:
        version, holdings, gaps, pages = json.loads((output / _FILE).read_bytes())
        holdings = {
            stamp: Holding(identity, frozenset(map(date.fromisoformat, days)))
            for stamp, (identity, days) in holdings.items()
        }
    except (OSError, ValueError, TypeError, AttributeError):
        return Ledger()
    return Ledger(holdings, gaps, pages) if version == RESULTS_VERSION else Ledger()


def write_ledger(ledger: Ledger, output: Path) -> None:
    holdings = {
        stamp: (holding.identity, sorted(map(str, holding.days)))
        for stamp, holding in ledger.holdings.items()
    }
    if ledger != read_ledger(output):
        write_whole(
            output / _FILE,
            json.dumps([RESULTS_VERSION, holdings, ledger.gaps, ledger.pages]).encode(),
        )
