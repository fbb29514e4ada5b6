"""The index with five years of daily reports, made by copying those of a daily batch.

    python -m benchmarks.batch_index CONFIG

The config must have one window, and its batch must have been run. Its output folder is left alone.
"""

import json
import os
import shutil
import sys
import tempfile
import time
from datetime import date, timedelta
from itertools import cycle
from pathlib import Path

from benchmarks.timing import command, heading, row
from pipeline.config.loading import load_config
from tests.browser import opened

DAYS = 1826


def copy_reports(source, out):
    """The real reports, and before them the same again and again. Files are hard links."""
    shutil.copytree(source, out, copy_function=os.link)
    reports = sorted(source.glob("20*"))
    first = date.fromisoformat(reports[0].name)
    for back, report in zip(range(1, DAYS - len(reports) + 1), cycle(reports)):
        day = str(first - timedelta(back))
        shutil.copytree(report, out / day, copy_function=os.link)
        manifest = json.loads((report / "manifest.json").read_text())
        manifest["window"]["dates"] = [day]
        (out / day / "manifest.json").unlink()
        (out / day / "manifest.json").write_text(json.dumps(manifest, indent=2))


def in_the_browser(out):
    with opened(out / "index.html", within=out) as page:
        load_ms = page.evaluate("performance.getEntriesByType('navigation')[0].loadEventEnd")
        megabytes = (out / "index.html").stat().st_size / 1e6
        row("opening the page", f"{load_ms / 1000:.2f} s, {megabytes:.1f} MB")
        started = time.perf_counter()
        page.fill("#search", "st")
        page.press("#search", "Enter")
        page.wait_for_selector("#station-counts a")
        row("the first station's history", f"{time.perf_counter() - started:.2f} s")


def main(config):
    heading("The index, with five years of days")
    source = load_config(config).output
    with tempfile.TemporaryDirectory(dir=source.parent) as scratch:
        out = Path(scratch).resolve() / "out"
        copy_reports(source, out)
        batch = "-m", "pipeline", "batch", config, "--out", out
        row("building it from nothing", command(*batch, repeats=1))
        row("building it again", command(*batch, before=(out / "index.html").unlink))
        row("a run with nothing to do", command(*batch))
        in_the_browser(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
