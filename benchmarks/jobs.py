"""Whole commands and notebook calls, beside the scripts that they replace."""

from functools import cache, partial

from benchmarks import inputs
from benchmarks.timing import call, command, faster, heading, row, scales

RUN = "-m", "pipeline", "run"


def baseline(name, number, cache_folder, before=lambda: None):
    script = inputs.ROOT / f"benchmarks/baselines/{name}.py"
    out = inputs.WORK / name / "out"
    return command(script, inputs.FULL_MONTH, inputs.day(number), out, *cache_folder, before=before)


@cache
def notebook(cached=False):
    """The median run of a cached script finds its cache filled."""
    return baseline("notebook", 18 if cached else 28, [inputs.WORK / "notebook/cache"] * cached)


@cache
def expert(cached=False):
    before = (lambda: None) if cached else partial(inputs.clear, "expert")
    return baseline("expert", 18 if cached else 28, [inputs.WORK / "expert/cache"], before)


def warm(**settings):
    config = inputs.write_config("month", inputs.FULL_MONTH, inputs.day(18), **settings)
    return command(*RUN, config)


def notebook_call(name):
    """One stage, after those before it, in a process that has loaded the libraries."""
    import pipeline
    from pipeline.run import run

    cache_folder = inputs.WORK / "month/cache"
    again = partial(run, inputs.FULL_MONTH, start="8:00", end="12:00", cache=cache_folder)
    again(date=inputs.day(5), out=inputs.WORK / "month/out")
    read = partial(pipeline.read_trips, inputs.FULL_MONTH, cache=cache_folder)
    count = partial(pipeline.count, read(), date=inputs.day(12), start="8:00", end="12:00")
    counts = count()
    model = pipeline.fit(counts)
    surface = model.surface()
    return {
        "read_trips": read,
        "count": count,
        "fit": partial(pipeline.fit, counts),
        "predict": partial(model.predict, counts),
        "surface": model.surface,
        "plot": lambda: surface.plot().figure.canvas.draw(),
        "contours": partial(surface.contours, [5, 10, 20]),
        "run": partial(again, date=inputs.day(12), out=inputs.WORK / "month/out"),
    }[name]


def whole_jobs():
    heading("Whole jobs")
    month = inputs.write_config("month", inputs.FULL_MONTH, inputs.day(28))
    cold = command(*RUN, month, before=partial(inputs.clear, "month"))
    faster("`run`, empty cache", cold, "expert's script", expert())
    faster("`run`, empty cache", cold, "notebook", notebook())
    again = warm()
    faster("another window", again, "expert's script, cached", expert(cached=True))
    faster("another window", again, "notebook, cached", notebook(cached=True))


def extras():
    heading("What each option adds")
    shared, shipped = inputs.SHARED / "data", inputs.ROOT / "pipeline/geo/data"
    has_layers = shared.is_dir()
    areas = shared / "areas/nta-2010.geojson" if has_layers else shipped / "borough.parquet"
    hourly, whole_day = {"map": {"hourly": True}}, {"window": {"date": inputs.day(18)}}
    scales(
        "a whole day with `map.hourly`", warm(**hourly, **whole_day), "without", warm(**whole_day)
    )
    options = {
        "baseline, areas and four hourly maps": {
            "baseline": {"like_days": 5},
            "areas": areas,
            **hourly,
        },
        "`areas`": {"areas": areas},
        "`focus`": {"focus": "Brooklyn"},
        "`compare`": {"compare": {"riders": ["casual", "member"]}},
    }
    if has_layers:
        overlays = [shared / f"nyc-layers/{name}.parquet" for name in ("streets_osm", "parks")]
        close_up = {"extent": [-73.97, 40.70, -73.93, 40.73], "overlays": overlays}
        options["a close-up with streets and parks"] = {"map": close_up}
        options["every street in the city"] = {"map": {"overlays": overlays[:1]}}
    for name, settings in options.items():
        scales(name, warm(**settings), "without", warm())
    weeks = {"window": {"from": inputs.day(1), "to": inputs.day(28), "start": 8, "end": 12}}
    scales("the mornings of four weeks", pooled := warm(**weeks), "one", warm())
    by_day = warm(**weeks, compare={"days": ["fri", "mon"]})
    scales("those, with `compare` by days", by_day, "without", pooled)


def small_jobs():
    heading("Small jobs, and notebook calls with a warm cache")
    first = inputs.write_config("first", "simulated", "2019-06-30")
    row("the README's first command", command(*RUN, first, before=partial(inputs.clear, "first")))
    inspect = "-m", "pipeline", "inspect", inputs.FULL_MONTH, "--cache", inputs.WORK / "month/cache"
    row("`inspect`", command(*inspect))
    row("`--help`", command("-m", "pipeline", "--help", repeats=11))
    bad = inputs.write_config("bad", "simulated", "2019-06-30", colour="red")
    row("a config error", command(*RUN, bad, status=2, repeats=11))
    for name in ("read_trips", "count", "fit", "predict", "surface", "plot", "contours", "run"):
        row(f"`{name}()`", f"{call(notebook_call, name, repeats=1).seconds:.2g} s")


def main():
    whole_jobs()
    extras()
    small_jobs()
