"""The report's words and tables in a real browser, against the files beside it."""

import json
import shutil

import pytest
from playwright.sync_api import expect

from pipeline.run import run
from tests import towns
from tests.browser import tab
from tests.report import city
from tests.report.city import HOSTILE, numbers, read


def column(page, table, number):
    return page.locator(f"[data-table={table}] td:nth-child({number})").all_inner_texts()


def stats(page, section):
    return [numbers(text)[0] for text in page.locator(f"#{section} .stats dd").all_inner_texts()]


@pytest.mark.parametrize("size", [(1280, 800), (390, 844)])
def test_the_first_screen_has_the_name_the_main_facts_and_the_map(visit, out, size):
    page, stations = visit(out, *size), read(out, "stations")
    for part in (".series", "#total", "#busiest", "#trust"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#map")).to_be_in_viewport(ratio=0.8)
    expect(page.locator(".stage [data-about=mean]")).to_be_visible()
    assert page.inner_text(".series") == HOSTILE[0]
    assert numbers(page.inner_text("#total")) == [len(stations), stations["count"].sum()]
    assert page.inner_text("#busiest a") == HOSTILE[0]
    assert page.inner_text("#busiest dd") == str(stations["count"].max())
    miss = read(out, "scores", "test")["mae"].iloc[0]
    assert numbers(page.inner_text("#trust dd")) == pytest.approx([miss], rel=0.005)


def test_typical_is_one_number_in_the_table_and_on_the_map(page, out):
    top = read(out, "stations").nlargest(9, "count")
    typical = column(page, "busiest", 3)[:9]
    assert [*map(float, typical)] == pytest.approx(list(top["p50"]), abs=0.05)
    page.locator("[data-table=busiest] td a").nth(5).click()
    expect(page.locator("#typical")).to_contain_text(f"Typical for the spot: {typical[5]} ")


def test_tables_grow_and_sort(page):
    table = page.locator("[data-table=busiest]")
    table.get_by_role("button", name="Show more").click()
    expect(table.locator("tbody tr")).to_have_count(50)
    table.get_by_role("button", name="Returns").click(click_count=2)
    counts = [int(text) for text in column(page, "busiest", 2)]
    assert counts == sorted(counts) and counts[-1] < 90


def test_names_stay_text_everywhere(page, out):
    assert column(page, "busiest", 1)[:4] == HOSTILE
    for name in ("stations", "rebalancing"):
        assert "'=1+1" in set(read(out, name)["name"])
    features = json.loads((out / "stations.geojson").read_bytes())["features"]
    assert set(HOSTILE) <= {feature["properties"]["name"] for feature in features}


def test_mailed_alone_it_still_gives_every_csv(visit, out, tmp_path):
    shutil.copy(out / "report.html", tmp_path)
    page = visit(tmp_path)
    expect(page.locator("a:not([href^='#'], [download])")).to_have_count(0)
    assert page.locator(".listing a[download]").count() == page.locator("table").count()
    page.click("#hours summary")
    for file in out.glob("*.csv"):
        with page.expect_download() as download:
            page.locator(f"a[download='{file.name}']").first.click()
        assert download.value.path().read_bytes() == file.read_bytes()
        page.wait_for_timeout(110)  # Chromium drops downloads past ten a second


def test_the_comparison_names_the_total_and_the_like_for_like_change(page, out):
    trips = city.rides(city.brooklyn()).query("ended_at.dt.hour == 9")
    days = trips.groupby([trips["ended_at"].dt.day, "end_station_id"]).size().unstack(0)
    total = days[15].sum() / days[[1, 8]].sum().mean()
    like_for_like = json.loads((out / "manifest.json").read_text())["comparison"][
        "like_for_like_ratio"
    ]
    assert stats(page, "comparison")[:2] == [round(100 * r - 100) for r in (total, like_for_like)]
    labels = page.locator("#comparison dt").all_inner_texts()
    assert labels[0].startswith("total change") and labels[1].startswith("like-for-like change")


def test_groups_and_areas_give_their_files_figures(page, out):
    groups, areas = read(out, "groups"), read(out, "areas", "area")
    casual, member = groups["casual"].sum(), groups["member"].sum()
    assert stats(page, "groups") == [
        casual,
        member,
        round(100 * casual / (casual + member)),
        groups["differs"].count(),
    ]
    assert column(page, "areas", 1) == list(areas.index)
    assert [numbers(text)[0] for text in column(page, "areas", 2)] == list(areas["count"])
    assert areas["residents"].sum() in numbers(page.inner_text("#areas .lead"))


def test_a_focus_has_its_own_totals_and_stations(visit, out, tmp_path):
    page = visit(city.written(tmp_path, areas=city.areas(tmp_path), focus="Eastside"))
    inside = read(out, "stations").query("longitude > -73.95")
    assert page.inner_text(".series").endswith("Eastside")
    assert numbers(page.inner_text("#total")) == [len(inside), inside["count"].sum()]
    assert set(column(page, "busiest", 1)) <= set(inside["name"].str.removeprefix("'"))
    assert "citywide" not in page.inner_text("header")


def test_cautions_stand_on_top_and_a_bare_extent_says_citywide(visit, out, tmp_path):
    trips = city.rides(city.brooklyn())
    trips.loc[trips.index % 10 == 0, ["end_station_id", "end_station_name"]] = None
    own = city.written(tmp_path, trips, {"extent": [-73.96, 40.66, -73.94, 40.68]})
    page, cautions = visit(own), json.loads((own / "manifest.json").read_text())["cautions"]
    lost = (
        trips.query("ended_at.dt.day == 15 and ended_at.dt.hour == 9")["end_station_id"]
        .isna()
        .sum()
    )
    *shown, last = page.locator("#cautions li").all_inner_texts()
    assert shown == cautions and lost in numbers(shown[0])
    assert "citywide" in last and "citywide" in page.inner_text("#total")
    expect(page.locator("#cautions")).to_be_in_viewport(ratio=0.99)
    assert page.locator("#comparison, #groups, #areas, #batch, .simulated").count() == 0


def test_net_is_defined_and_losses_differ_from_gains(visit, tmp_path):
    own = city.written(tmp_path, measure="net")
    page, net = visit(own), read(own, "rebalancing")
    assert numbers(page.inner_text("#total")) == [
        net["returns"].sum(),
        net["departures"].sum(),
        (net["net"] > 0).sum(),
        (net["net"] < 0).sum(),
        net["net"].sum(),
    ]
    expect(page.locator("#total")).to_contain_text("stations lost bikes")
    expect(page.locator("#stations .lead")).to_contain_text("returns less its departures")
    page.get_by_role("button", name="Show more").first.click()
    copied = [int(text) for text in column(page, "busiest", 2)]  # int() takes no typeset minus
    assert min(copied) == net["net"].min() < 0
    bars = [page.locator(f"tr{kind} td.signed").first for kind in (".loss", ":not(.loss)")]
    assert (
        len(
            {bar.evaluate("(td) => getComputedStyle(td).getPropertyValue('--bar')") for bar in bars}
        )
        == 2
    )


def test_without_scripts_the_maps_and_tables_still_show(browser, out):
    with tab(browser, out / "report.html", java_script_enabled=False) as page:
        expect(page.locator(".stage svg")).to_be_in_viewport()
        expect(page.locator("#maps svg:visible")).to_have_count(4)
        expect(page.locator("[data-table=busiest] tbody tr")).to_have_count(10)


def test_a_full_simulated_report_fits_a_phone_prints_and_says_that_it_is_simulated(visit, tmp_path):
    window = {"date": "2019-06-28", "start": "08:00", "end": "10:00"}
    extras = {"baseline": {"like_days": 2}, "map": {"cells": 3000, "dpi": 50, "hourly": True}}
    run({"trips": "simulated", "window": window, **extras}, out=tmp_path / "out", cache=tmp_path)
    page = visit(tmp_path / "out", 360, 740, has_touch=True)
    page.locator("#quality").scroll_into_view_if_needed()
    expect(page.locator(".simulated")).to_be_in_viewport()
    expect(page.locator("#comparison canvas, #hours img")).to_have_count(2)
    page.emulate_media(media="print")
    expect(page.locator("#map")).to_be_hidden()
    expect(page.locator("#total")).to_be_visible()


def test_a_million_cells_still_fit_in_5_mb(tmp_path):
    run(towns.hill_town(tmp_path, 30) | {"map": {"cells": 1_000_000, "mask": False, "dpi": 50}})
    assert (tmp_path / "out/report.html").stat().st_size < 5_000_000
