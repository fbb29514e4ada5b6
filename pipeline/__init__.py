"""Maps and reports of bike-share demand: read_trips -> count -> fit -> surface.

See docs/notebook.md. `pipeline.run.run` does all of it from a config, as the command line does.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.run import analyse, run_plan, run_sites
    from pipeline.stages import count, fit, read_trips

__version__ = "0.2.1"
__all__ = ["analyse", "count", "fit", "read_trips", "run_plan", "run_sites"]


def __getattr__(name: str) -> Any:
    """Each is loaded on first use, so that --help and config errors are quick."""
    if name not in __all__:
        raise AttributeError(f"module 'pipeline' has no attribute {name!r}")
    home = "stages" if name in ("read_trips", "count", "fit") else "run"
    return getattr(import_module(f"pipeline.{home}"), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
