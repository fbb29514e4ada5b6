import atexit
import gc

from pipeline.cli.commands import main

if __name__ == "__main__":
    # Searching the libraries' objects for cycles, as they load and at exit, is a tenth of a run.
    gc.set_threshold(200_000, 1, 1)
    atexit.register(gc.freeze)
    main(prog_name="python -m pipeline")
