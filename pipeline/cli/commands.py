"""The commands. Each imports its work late, so that --help and config errors are quick."""

import gc
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from pipeline import __version__
from pipeline.cli.console import Outcome, reporting
from pipeline.errors import ConfigError

if TYPE_CHECKING:
    from pipeline.ingest.trips import Trips

Command = Callable[..., None]
PATH = click.Path(path_type=Path)


def _date(_: click.Context, __: click.Parameter, text: str | None) -> date | None:
    if text is None:
        return None
    from pipeline.config.fields import parse_date

    try:
        day: date = parse_date(text)
    except ValueError as error:
        raise click.BadParameter(f"{error}.") from None
    return day


config_argument = click.argument("config", type=PATH)
cache_option = click.option("--cache", type=PATH, metavar="DIR", help="Where to keep parsed rides.")
out_option = click.option("--out", type=PATH, metavar="DIR", help="The folder for the outputs.")
date_option = click.option("--date", callback=_date, metavar="YYYY-MM-DD", help="The day to use.")
trips_option = click.option(
    "--trips",
    multiple=True,
    metavar="SOURCE",
    help="simulated, citibike, citibike-jc, or a file, folder or glob. May be repeated.",
)


timezone_option = click.option("--timezone", metavar="ZONE", help="For times that carry an offset.")
_WINDOW_OPTIONS = (
    trips_option,
    date_option,
    click.option("--start", metavar="HH:MM", help="The start of the window."),
    click.option("--end", metavar="HH:MM", help="Its end, which is not included."),
    click.option("--measure", metavar="NAME", help="returns, departures or net."),
    click.option("--stations", type=PATH, metavar="FILE", help="A station table or GBFS feed."),
    timezone_option,
    out_option,
    cache_option,
)


def window_options(command: Command) -> Command:
    for option in reversed(_WINDOW_OPTIONS):
        command = option(command)
    return command


def _load_drawing(trips: "Trips") -> None:
    """While the model is fitted on another core."""
    import pipeline.run  # noqa: F401
    from pipeline.background import spare_cores
    from pipeline.outputs import warm_up

    if spare_cores():
        warm_up(trips.docks)
    gc.freeze()


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="%(version)s")
def main() -> None:
    """Maps and reports of bike-share demand.

    Exit status: 0 done, 2 bad command or config, 65 bad data, 75 try later, 1 anything else.
    """


@main.command()
@click.argument("config", type=PATH, required=False)
@window_options
@reporting
def run(config: Path | None, **overrides: Any) -> Outcome:
    """Map one window and write its report.

    CONFIG may be left out in favour of --trips and --date, or be a trip file.
    """
    if not (config or overrides["trips"]):
        raise ConfigError(
            "Give a config, or --trips FILE and --date. `init` writes example configs."
        )
    from pipeline.config.loading import load_config

    settings = load_config(config, **overrides)
    from pipeline.cli.summaries import run_summary
    from pipeline.fitted import fit_config

    fitted = fit_config(settings, meanwhile=_load_drawing)
    from pipeline.run import run_fitted

    return Outcome(run_summary(run_fitted(fitted)))


@main.command()
@config_argument
@window_options
@click.argument("candidates", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@reporting
def sites(config: Path, candidates: Path, **overrides: Any) -> Outcome:
    """Score candidate sites, from a CSV or GeoJSON file."""
    from pipeline.config.loading import load_config

    settings = load_config(config, **overrides)
    from pipeline.cli.summaries import sites_summary
    from pipeline.run import run_sites

    return Outcome(sites_summary(run_sites(settings, candidates, out=overrides["out"])))


@main.command()
@config_argument
@click.option("--add", metavar="N", help="How many stations to add.")
@click.option("--goal", metavar="GOAL", help="rides (the default) or residents.")
@click.option("--candidates", type=PATH, metavar="FILE", help="By default, dry land in reach.")
@click.option("--include", type=PATH, metavar="FILE", help="Sites that must be among them.")
@click.option("--within", type=PATH, metavar="FILE", help="Polygons to stay within.")
@click.option("--spacing", "spacing_m", metavar="METRES", help="The least from any other station.")
@click.option("--walk", "walk_m", metavar="METRES", help="How far residents walk; 400 by default.")
@window_options
@reporting
def plan(config: Path, **options: Any) -> Outcome:
    """Choose new stations together, for the most new rides or residents."""
    from pipeline.config.loading import load_config
    from pipeline.config.settings import PlanSettings

    asked = {key: options.pop(key) for key in PlanSettings.model_fields}
    settings = load_config(config, plan=asked, **options)
    from pipeline.cli.summaries import run_summary
    from pipeline.run import run_plan

    result = run_plan(settings, out=options["out"])
    return Outcome(run_summary(result, [result.plan.summary]))


@main.command()
@config_argument
@click.option("--as-of", callback=_date, metavar="YYYY-MM-DD", help="Act as if this were today.")
@click.option("--workers", type=click.IntRange(1, 256), metavar="N", help="Local processes.")
@click.option("--scheduler", metavar="ADDRESS", help="A Dask scheduler to run the periods on.")
@click.option("--dry-run", is_flag=True, help="List what would be made, and why.")
@trips_option
@out_option
@cache_option
@reporting
def batch(
    config: Path,
    as_of: date | None,
    workers: int | None,
    scheduler: str | None,
    dry_run: bool,
    **overrides: Any,
) -> Outcome:
    """Make the scheduled reports that are missing or stale."""
    from pipeline.config.loading import load_config, output_of

    try:
        if workers and scheduler:
            raise ConfigError("Give --workers or --scheduler, not both.")
        settings = load_config(config, **overrides)
    except ConfigError as error:
        if not dry_run:
            from pipeline.batch.last_run import record_failure

            record_failure(output_of(config, overrides["out"]), error)
        raise
    from pipeline.batch.runner import run_batch

    summary = run_batch(settings, as_of or date.today(), workers or 1, scheduler, dry_run)
    return Outcome(summary.lines(), summary.exit_status)


@main.command()
@click.argument("source", nargs=-1, required=True)
@click.option("--config", type=PATH, metavar="FILE", help="Read as this config says to.")
@timezone_option
@date_option
@cache_option
@reporting
def inspect(
    source: tuple[str, ...],
    config: Path | None,
    timezone: str | None,
    date: date | None,
    cache: Path | None,
) -> Outcome:
    """Say what trip files hold: layout, days, stations, rows set aside."""
    from pipeline.config.loading import load_config
    from pipeline.config.settings import NAMED_SOURCES

    # A config needs a date, but only downloads and simulated trips use this one.
    day = date or "2019-06-30"
    settings = load_config(config, trips=source, date=day, timezone=timezone, cache=cache)
    if not date and (named := sorted({*settings.trips} & {*NAMED_SOURCES})):
        raise ConfigError(f"`{named[0]}` needs a date. Give --date, or name a file instead.")
    from pipeline.cli.summaries import inspection_summary
    from pipeline.counts.inspection import inspect_trips
    from pipeline.stages import choices_of, read_as_set

    trips = read_as_set(settings, settings.cache, [date] if date else None)
    return Outcome(inspection_summary(trips, inspect_trips(trips, choices_of(settings))))


@main.command()
@click.argument("folder", type=PATH, default=".", metavar="[DIR]")
@reporting
def init(folder: Path) -> Outcome:
    """Write the example configs to DIR/configs."""
    package = Path(__file__).parents[1]
    examples = [*package.glob("configs/*.yaml")] or [*package.parent.glob("configs/*.yaml")]
    (folder / "configs").mkdir(parents=True, exist_ok=True)
    lines = []
    for example in sorted(examples):
        target = folder / "configs" / example.name
        if target.exists():
            lines.append(f"Kept {target}, which was already there")
        else:
            target.write_bytes(example.read_bytes())
            lines.append(f"Wrote {target}")
    return Outcome([*lines, f"Next: python -m pipeline run {folder / 'configs' / 'june30.yaml'}"])


@main.command()
@click.argument("config", type=PATH, required=False)
@click.option("--clear", is_flag=True, help="Remove parsed and simulated rides.")
@click.option("--downloads", is_flag=True, help="With --clear: remove downloads too.")
@cache_option
@reporting
def cache(config: Path | None, clear: bool, downloads: bool, cache: Path | None) -> Outcome:
    """List or clear a config's cache, or the default one."""
    from pipeline.cli.summaries import cache_summary
    from pipeline.config.loading import default_cache, load_config
    from pipeline.ingest.cache import clear_cache, list_cache

    folder = cache or (load_config(config).cache if config else default_cache())
    if clear:
        return Outcome(cache_summary(clear_cache(folder, downloads), f"Removed from {folder}"))
    return Outcome(cache_summary(list_cache(folder), f"In {folder}"))
