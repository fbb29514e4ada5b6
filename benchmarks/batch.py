"""Daily reports beside the notebook, and what they imply for the whole history."""

import shutil
from functools import partial

from benchmarks import inputs
from benchmarks.jobs import notebook
from benchmarks.timing import call, command, faster, heading, row

DAYS, MONTH_RIDES = 30, 4.78e6
HISTORY_DAYS, HISTORY_RIDES = 4900, 324e6
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def daily_batch():
    schedule = {"every": "day", "from": inputs.day(1), "to": inputs.day(DAYS)}
    config = inputs.write_config("daily", inputs.FULL_MONTH, None, schedule=schedule)
    return "-m", "pipeline", "batch", config


def gigabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def main():
    heading("Batch")
    month = daily_batch()
    cold = partial(command, before=partial(inputs.clear, "daily"), env=ONE_THREAD, repeats=1)
    one, two = (cold(*month, "--workers", workers) for workers in (1, 2))
    daily = two._replace(seconds=two.seconds / DAYS)
    faster("30 daily reports, cold, two workers: each", daily, "notebook", notebook())
    faster("the same", daily, "notebook with a cache", notebook(cached=True))
    faster("all 30, at one thread a worker", two, "one worker", one)
    row("nothing to do, 30 periods", command(*month))

    folder = inputs.WORK / "daily"
    remove_reports = partial(shutil.rmtree, folder / "out")
    warm = command(*month, before=remove_reports, env=ONE_THREAD, repeats=1)
    day_s, read_s = warm.seconds / DAYS, call(read_on_one_thread).seconds
    months = HISTORY_RIDES / MONTH_RIDES
    minutes = (HISTORY_DAYS * day_s + months * read_s) / 60
    print(
        f"\nOn one thread a report takes {day_s:.2f} s, and a month's first read {read_s:.1f} s."
        f"\nThe whole history: {minutes:.0f} core-minutes,"
        f" {months * gigabytes(folder / 'cache'):.0f} GB of cache"
        f" and {HISTORY_DAYS / DAYS * gigabytes(folder / 'out'):.0f} GB of reports."
    )


def read_on_one_thread():
    import pyarrow

    from benchmarks.ingest import first_read

    pyarrow.set_cpu_count(1)
    return first_read(inputs.FULL_MONTH)
