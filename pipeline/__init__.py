"""Maps and reports of bike-share demand. `pipeline.run` is the way in."""

__version__ = "0.1.0"
