"""A plan as one page: the map, what each further station adds, and who loses rides."""

from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from pipeline.planning.plan import Plan
from pipeline.render.lettering import MUTED, RULE, font
from pipeline.render.scene import Scene
from pipeline.report import words
from pipeline.report.shell import base64, picture_url, render_page
from pipeline.report.tables import Column, Listing, listing, table_data, text_column

_ACCENT = "#721f81"


def write_plan_report(
    plan: Plan,
    scene: Scene,
    picture: Path,
    files: Sequence[Path],
    path: Path,
    cautions: Sequence[str] = (),
) -> None:
    """`picture` is the numbered map, and `files` the CSVs. `cautions` includes the plan's own."""
    sites, by_rides = plan.sites, plan.goal == "rides"
    gain, total = (
        ("gain", "total_new_rides") if by_rides else ("new_residents", "total_new_residents")
    )
    listings = _listings(plan)
    page = render_page(
        "plan.html",
        scripts=("page.js", "tables.js"),
        data=table_data(listings, files, 1),
        scene=scene,
        plan=plan,
        cautions=cautions,
        map=picture_url(picture),
        charts={"gain": _chart(sites, gain), "total": _chart(sites, total)},
        tables=listings,
    )
    path.write_text(page, encoding="utf-8", errors="replace")


def _listings(plan: Plan) -> dict[str, Listing]:
    sites = plan.sites.assign(
        interval=plan.sites["new_rides_p05"].map(words.rides)
        + "–"
        + plan.sites["new_rides_p95"].map(words.rides),
        name=plan.sites["name"].where(~plan.sites["required"], plan.sites["name"] + " (required)"),
    )
    by_rides = plan.goal == "rides"
    people = Column("new_residents", "New residents", style="n wide" if by_rides else "n bar")
    columns = [
        Column("order", "#"),
        text_column("name", "Site"),
        Column("new_rides", "New", words.rides, "n bar" if by_rides else "n"),
        text_column("interval", "90% interval", ""),
        Column("diverted_rides", "Diverted", words.rides, "n wide"),
        Column("expected", "In all", words.rides, "n wide"),
        *[people] * ("new_residents" in sites),
    ]
    losses = [
        text_column("name", "Station"),
        Column("rides_lost", "Would lose", words.rides, "n bar"),
        Column("rides", "Has today", words.rides),
        Column("share_lost", "Share", words.percent, "n wide"),
        Column("most_to", "Mostly to #"),
    ]
    return {
        "sites": listing("plan", sites, columns, first=len(sites)),
        "neighbours": listing("neighbours", plan.neighbours, losses, first=15),
    }


def _chart(sites: pd.DataFrame, column: str) -> str:
    """Bars for what each site adds, or a line with its interval for a running total."""
    figure = Figure(figsize=(5.4, 2.7), layout="constrained")
    ax = figure.add_subplot()
    if column.startswith("total"):
        ax.plot(sites["order"], sites[column], ".-" if len(sites) <= 50 else "-", color=_ACCENT)
        if f"{column}_p05" in sites:
            band = sites[f"{column}_p05"], sites[f"{column}_p95"]
            ax.fill_between(sites["order"], *band, color=_ACCENT, alpha=0.15, lw=0)
    else:
        ax.bar(sites["order"], sites[column], 0.8 if len(sites) <= 100 else 1, color=_ACCENT)
    ax.set(xlim=(0.4, len(sites) + 0.6), ylim=(0, None), axisbelow=True)
    ax.set_xlabel("Stations added", font=font(9), color=MUTED)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5], min_n_ticks=1))
    ax.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.spines[["left", "top", "right"]].set_visible(False)
    ax.grid(axis="y", color=RULE, lw=0.5)
    ax.tick_params(length=0, labelcolor=MUTED)
    for label in (*ax.get_xticklabels(), *ax.get_yticklabels()):
        label.set(font=font(9))
    svg = BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64(svg.getvalue())}"
