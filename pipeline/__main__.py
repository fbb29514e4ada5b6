import atexit
import gc
import os

from pipeline.cli.commands import main

if __name__ == "__main__":
    # Searching the libraries' objects for cycles, as they load and at exit, is a tenth of a run.
    gc.set_threshold(1_000_000, 1, 1)
    atexit.register(gc.freeze)
    # Idle BLAS threads would spin for a tenth of a second after each start, fork and product.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
    main(prog_name="python -m pipeline")
