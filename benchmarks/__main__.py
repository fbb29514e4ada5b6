"""python -m benchmarks [PART]...: print each part's table as Markdown."""

import compileall
import sys
from importlib import import_module

from benchmarks import inputs

PARTS = ("jobs", "ingest", "models", "scale", "batch", "flags", "accuracy", "steadiness")

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"Choose from: {', '.join(PARTS)}")
    inputs.prepare()
    compileall.compile_dir(inputs.ROOT / "pipeline", quiet=1)  # as an installed package is
    for part in sys.argv[1:] or PARTS:
        import_module(f"benchmarks.{part}").main()
