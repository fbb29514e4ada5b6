"""report.html in a real browser."""

import csv
import json
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pytest
import rasterio
from playwright.sync_api import expect

from pipeline.run import run
from tests import towns
from tests.browser import opened

HOSTILE = ["</script><img src=x onerror=alert(1)>", "=1+1", "$\\frac{ & $", "Café <!-- {{ 7*7 }}"]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder, degrees = tmp_path_factory.mktemp("town"), towns.scatter(120)
    returns = np.random.default_rng(0).poisson(towns.hill(degrees))
    returns[:4] = 99, 98, 97, 96
    config = towns.settings(
        folder, degrees, returns, [*HOSTILE, *(f"Dock {n}" for n in range(116))]
    )
    config["map"]["title"] = HOSTILE[0]
    run(config)
    return folder / "out"


@pytest.fixture
def page(out):
    with opened(out / "report.html") as page:
        page.wait_for_selector("body.ready")
        yield page


def drawn(page):
    page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
    return page.evaluate("map.toDataURL()")


def test_each_layer_draws_its_own_picture_and_legend(page):
    pictures = set()
    for layer in ("Variance", "Sample", "Counts", "Rebalancing", "Mean"):
        page.get_by_role("button", name=layer, exact=True).click()
        expect(page.locator("[data-about]:visible")).to_have_attribute("data-about", layer.lower())
        pictures.add(drawn(page))
    assert len(pictures) == 5


def test_pan_and_zoom_move_the_map_and_all_restores_it(page):
    whole = drawn(page)
    page.click("#zoom-in")
    zoomed = drawn(page)
    page.drag_and_drop(
        "#map", "#map", source_position={"x": 300, "y": 300}, target_position={"x": 200, "y": 250}
    )
    assert len({whole, zoomed, drawn(page)}) == 3
    page.click("#zoom-fit")
    assert drawn(page) == whole


def test_a_clicked_value_matches_the_geotiff(page, out):
    """The whole raster is centred in the canvas, which fixes the cell under each pixel."""
    with rasterio.open(out / "surface.tif") as raster:
        bands = dict(zip(raster.descriptions, raster.read(), strict=True))
    page.get_by_role("button", name="Variance").click()
    box, (rows, columns) = page.locator("#map").bounding_box(), bands["mean"].shape
    side = min(box["width"] / columns, box["height"] / rows)
    cells = np.random.default_rng(0).permutation(np.argwhere(np.isfinite(bands["mean"])))
    for row, column in [*cells[:12], (0, 0)]:
        x = box["width"] / 2 + (column + 0.5 - columns / 2) * side
        y = box["height"] / 2 + (row + 0.5 - rows / 2) * side
        page.click("#map", position={"x": x, "y": y})
        cell = {name: band[row, column] for name, band in bands.items()}
        if np.isnan(cell["mean"]):
            expect(page.locator("#readout")).to_contain_text("No estimate here")
            continue
        shown = " ".join(page.locator("#typical, #interval, #aside").all_inner_texts())
        typical, low, high, variance = map(float, re.findall(r"\d+\.\d+|\d{3}", shown)[:4])
        wanted = max(np.expm1(cell["mean"]), 0), cell["p05"], cell["p95"]
        assert (typical, low, high) == pytest.approx(wanted, abs=0.06, rel=0.005)
        assert variance == pytest.approx(cell["variance"], abs=0.0006)


@pytest.mark.parametrize(
    ("typed", "name", "count"), [("CAFE", HOSTILE[3], 96), ("onerror", HOSTILE[0], 99)]
)
def test_search_finds_a_station(page, typed, name, count):
    page.fill("#search", typed)
    expect(page.locator("#matches button")).to_have_text([name])
    page.press("#search", "Enter")
    expect(page.locator("#station")).to_have_text(f"{name}, with {count} returns.")
    page.fill("#search", "no such place")
    expect(page.locator("#matches")).to_have_text("No station matches.")


def test_tables_grow_and_sort(page):
    table = page.locator("[data-table=busiest]")
    table.get_by_role("button", name="Show more").click()
    expect(table.locator("tbody tr")).to_have_count(50)
    table.get_by_role("button", name="Returns").click(click_count=2)
    counts = [int(text) for text in table.locator("td.bar").all_inner_texts()]
    assert counts == sorted(counts) and counts[-1] < 96


def test_names_stay_text_everywhere(page, out):
    assert page.inner_text(".series") == HOSTILE[0]
    assert page.locator("[data-table=busiest] td:first-child").all_inner_texts()[:4] == HOSTILE
    for name in ("stations", "rebalancing"):
        with (out / f"{name}.csv").open(encoding="utf-8") as file:
            assert "'=1+1" in {row["name"] for row in csv.DictReader(file)}
    features = json.loads((out / "stations.geojson").read_bytes())["features"]
    assert set(HOSTILE) <= {feature["properties"]["name"] for feature in features}


def test_every_table_links_to_its_csv_and_unasked_sections_are_left_out(page):
    assert page.locator(".listing a[href$='.csv']").count() == page.locator("table").count() >= 7
    links = page.evaluate("[...document.links].map((a) => a.href)")
    assert [link for link in links if not Path(unquote(urlsplit(link).path)).exists()] == []
    assert page.locator("#comparison, #areas, .simulated").count() == 0


def test_without_scripts_the_maps_and_tables_still_show(out):
    with opened(out / "report.html", java_script_enabled=False) as page:
        expect(page.locator("#glance svg").first).to_be_visible()
        expect(page.locator("[data-table=busiest] tbody tr")).to_have_count(10)


def test_a_full_simulated_report_fits_a_phone_and_says_that_it_is_simulated(tmp_path):
    window = {"date": "2019-06-28", "start": "08:00", "end": "10:00"}
    extras = {"baseline": {"like_days": 2}, "map": {"cells": 3000, "dpi": 50, "hourly": True}}
    run(
        {"trips": "simulated", "window": window, "measure": "net", **extras},
        out=tmp_path / "out",
        cache=tmp_path,
    )
    with opened(tmp_path / "out/report.html", 360, 740, has_touch=True) as page:
        page.wait_for_selector("body.ready")
        page.tap("#map")
        expect(page.locator("#station")).to_contain_text("Nearest station")
        expect(page.locator(".simulated")).to_be_in_viewport()
        expect(page.locator("#comparison canvas, #hours img")).to_have_count(2)
        page.emulate_media(media="print")
        expect(page.locator("#explore")).to_be_hidden()


def test_a_million_cells_still_fit_in_5_mb(tmp_path):
    run(towns.hill_town(tmp_path, 30) | {"map": {"cells": 1_000_000, "mask": False}})
    assert (tmp_path / "out/report.html").stat().st_size < 5_000_000
