"""python -m benchmarks [PART]...: print each part's table as Markdown. See docs/benchmarks.md."""

import compileall
import sys
from importlib import import_module

from benchmarks import inputs
from benchmarks.timing import apart

SPEED = ("jobs", "ingest", "models", "scale", "batch")
ACCURACY = ("accuracy", "steadiness", "flags", "siting", "planning")

if __name__ == "__main__":
    parts = sys.argv[1:] or SPEED
    if {*parts} - {*SPEED, *ACCURACY}:
        sys.exit(f"Choose from: {', '.join(SPEED + ACCURACY)}")
    if {*parts} & {*ACCURACY} and not inputs.SHARED.is_dir():
        sys.exit(f"Accuracy is measured on real rides, and {inputs.SHARED} is missing.")
    if {*parts} & {*ACCURACY} and not (inputs.MARCH_2024.exists() and inputs.JUNE_2017.exists()):
        sys.exit(f"Put {inputs.MARCH_2024.name} and {inputs.JUNE_2017.name} in {inputs.WORK}.")
    inputs.WORK.mkdir(parents=True, exist_ok=True)
    if {*parts} & {*SPEED} and not inputs.FULL_MONTH.exists():
        if inputs.SIMULATED_MONTH.resolve() != inputs.FULL_MONTH:
            sys.exit(f"BENCHMARK_MONTH: {inputs.FULL_MONTH} does not exist.")
        apart(inputs.write_simulated_month)
    compileall.compile_dir(inputs.ROOT / "pipeline", quiet=1)  # as an installed package is
    if {*parts} & {*SPEED}:
        print(f"On {inputs.FULL_MONTH.name}.")
    for part in parts:
        import_module(f"benchmarks.{part}").main()
