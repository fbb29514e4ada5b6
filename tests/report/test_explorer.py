"""The report's map in a real browser, against the files beside it."""

import numpy as np
import pytest
import rasterio
import rasterio.warp
from PIL import Image
from playwright.sync_api import expect

from tests.browser import in_firefox
from tests.report import city
from tests.report.city import HOSTILE, LOOK_UP, numbers, read

PHONE = {"has_touch": True, "is_mobile": True}
SETTLED = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
# The share of the map's pixels that pass a test of their red, green and blue.
PIXELS = """(passes) => {
  const pen = new OffscreenCanvas(map.width, map.height).getContext("2d");
  pen.drawImage(map, 0, 0);
  const { data } = pen.getImageData(0, 0, map.width, map.height);
  const hits = data.filter((r, at) => at % 4 === 0 && passes(r, data[at + 1], data[at + 2]));
  return (4 * hits.length) / data.length;
}"""
WARM, CHOSEN = "r > 200 && r - b > 40", "r === 10 && g === 108 && b === 189"


def drawn(page):
    page.evaluate(SETTLED)
    return page.evaluate("map.toDataURL()")


def pixels(test):
    return f"{SETTLED}.then(() => ({PIXELS})((r, g, b) => {test}))"


def layer(page, name):
    page.click(f".tabs [value={name}]")


def find(page, typed):
    page.fill("#search", typed)
    page.press("#search", "Enter")


def test_each_layer_has_its_own_picture_and_one_name(page):
    tabs = {
        tab.get_attribute("value"): tab.inner_text() for tab in page.locator(".tabs button").all()
    }
    assert {
        "mean",
        "variance",
        "sample",
        "counts",
        "chance",
        "rebalancing",
        "change",
        "share",
        "use",
    } <= set(tabs)
    pictures = set()
    for name, heading in tabs.items():
        layer(page, name)
        expect(page.locator(".stage [data-about]:visible")).to_have_attribute("data-about", name)
        pictures.add(drawn(page))
        if name != "counts":
            expect(page.locator(f".still:has([data-layer={name}]) h3")).to_have_text(
                f"{heading} Explore"
            )
    assert len(pictures) == len(tabs)


def test_every_station_reads_its_own_row(page, out):
    stations = read(out, "stations")
    city.assert_reads_its_rows(page.evaluate(LOOK_UP, list(stations.index)), stations)
    with rasterio.open(out / "surface.tif") as raster:
        pier = stations.loc[f"S{city.PIER}"]
        xy = rasterio.warp.transform(4326, raster.crs, [pier.longitude], [pier.latitude])
        assert np.isnan(next(raster.sample(zip(*xy, strict=True)))[0])  # it does stand in water


def test_every_station_of_a_real_city_reads_its_own_row(visit, real_data, tmp_path):
    trips = next((real_data / "jersey-city").glob("JC-202106*"))
    window = {"from": "2021-06-21", "to": "2021-06-23", "start": "00:00", "end": "24:00"}
    city.run(
        {"trips": str(trips), "window": window, "map": {"dpi": 50}},
        out=tmp_path / "out",
        cache=tmp_path,
    )
    stations = read(tmp_path / "out", "stations")
    city.assert_reads_its_rows(
        visit(tmp_path / "out").evaluate(LOOK_UP, list(stations.index)), stations
    )


def test_the_readout_follows_the_layer(page, out):
    layer(page, "rebalancing")
    table = read(out, "rebalancing")
    for lines, (_, row) in zip(
        page.evaluate(LOOK_UP, list(table.index)), table.iterrows(), strict=True
    ):
        for side in ("deficit", "surplus"):
            wanted = f"Largest {side}: {row[side]} at {str(row[f'{side}_at'])[-5:]}."
            assert lines.get(side) == (wanted if row[side] else None)

    layer(page, "change")
    table = read(out, "comparison").fillna({"kind": ""})
    assert table["kind"][[f"S{city.CLOSED}", f"S{city.OPENED}"]].tolist() == ["closed", "opened"]
    for lines, (_, row) in zip(
        page.evaluate(LOOK_UP, list(table.index)), table.iterrows(), strict=True
    ):
        assert lines.get("flag") == (f"Flagged as {row['kind']}." if row["kind"] else None)
        if not np.isnan(row["expected"]):
            assert numbers(lines["expected"]) == pytest.approx(
                [row["count"], row["expected"]], rel=0.005
            )

    layer(page, "share")
    table = read(out, "groups")
    for lines, (_, row) in zip(
        page.evaluate(LOOK_UP, list(table.index)), table.iterrows(), strict=True
    ):
        assert numbers(lines["groups-count"]) == [row["casual"], row["member"]]
        assert numbers(lines["share"])[0] == pytest.approx(100 * row["estimated_share"], abs=0.501)


def test_a_closed_station_can_be_found_and_clicked(page):
    layer(page, "change")
    find(page, f"Dock {city.CLOSED}")
    expect(page.locator("#closed")).to_be_visible()
    page.click("#map", position={"x": 20, "y": 20})
    expect(page.locator("#closed")).to_be_hidden()
    page.click("#map")
    expect(page.locator("#flag")).to_have_text("Flagged as closed.")


def test_a_clicked_spot_matches_the_geotiff(page, out):
    """The whole raster is centred in the canvas, which fixes the cell under each pixel."""
    with rasterio.open(out / "surface.tif") as raster:
        bands = dict(zip(raster.descriptions, raster.read(), strict=True))
    layer(page, "chance")
    box, (rows, columns) = page.locator("#map").bounding_box(), bands["mean"].shape
    side, checked = min(box["width"] / columns, box["height"] / rows), 0
    cells = np.random.default_rng(0).permutation(np.argwhere(np.isfinite(bands["mean"])))
    for row, column in [*cells[:12], (rows - 1, 0)]:
        x = box["width"] / 2 + (column + 0.5 - columns / 2) * side
        y = box["height"] / 2 + (row + 0.5 - rows / 2) * side
        page.mouse.click(box["x"] + x, box["y"] + y)
        cell = {name: band[row, column] for name, band in bands.items()}
        if np.isnan(cell["mean"]):
            expect(page.get_by_text("No estimate here")).to_be_visible()
        elif page.inner_text("#readout h3") == "This spot":
            wanted = max(np.expm1(cell["mean"]), 0), cell["p05"], cell["p95"]
            assert numbers(page.inner_text("#typical")) == pytest.approx(
                wanted, abs=0.06, rel=0.005
            )
            chance = numbers(page.inner_text("#readout .value:visible"))
            assert chance == pytest.approx([10, 100 * cell["chance"]], abs=0.51)
            checked += 1
    assert checked >= 6


def test_search_knows_how_people_spell(page):
    wanted = {
        "7 Ave & W 14 St": "W 14 St & 7 Ave",
        "14th avenue and west 7th street": "W 7 St & 14 Ave",
        "W 21st St & 6th Ave": "W 21 St & 6 Ave",
        "sixth av at 21": "W 21 St & 6 Ave",
        "CAFE": HOSTILE[3],
        "onerror": HOSTILE[0],
        "s11": "Dock 11",
        "bedford stuyvesant": "Bedford-Stuyvesant",
        "westsi": "Westside",
    }
    assert [lines["h3"] for lines in page.evaluate(LOOK_UP, [*wanted])] == [*wanted.values()]


def test_a_corner_with_no_station_offers_its_neighbours_and_goes_nowhere(page):
    find(page, "4 Ave & W 21 St")
    expect(page.locator("#matches li")).to_have_text(
        ["Nothing matches. Close to it:", "W 21 St & 6 AveS7"]
    )
    expect(page.locator("#readout h3")).to_be_hidden()
    find(page, "W 17 St & 4 Ave")  # its id is S4
    expect(page.locator("#matches")).to_have_text("Nothing matches.")


def test_arrow_keys_enter_the_list_and_it_closes(page):
    page.fill("#search", "W St Ave")
    options = page.get_by_role("option")
    expect(options).to_have_count(4)
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.press("#search", key)
    expect(options.nth(1)).to_have_attribute("aria-selected", "true")
    page.press("#search", "Enter")
    expect(page.locator("#readout h3")).to_have_text("W 14 St & 7 Ave")
    for leave in (lambda: page.press("#search", "Escape"), lambda: page.click("h1")):
        page.fill("#search", "")
        page.fill("#search", "no such place")
        expect(page.locator("#matches")).to_have_text("Nothing matches.")
        leave()
        expect(page.locator("#matches li")).to_have_count(0)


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


def test_the_wheel_scrolls_the_page_after_a_click(page):
    page.click("#map")
    page.mouse.wheel(0, 300)
    page.wait_for_function("() => scrollY > 200")


def test_a_copied_link_keeps_the_layer_the_view_and_the_station(page, visit, out):
    layer(page, "rebalancing")
    find(page, "Dock 50")
    before = page.url
    page.press("#map", "+")
    page.wait_for_url(lambda url: url != before)
    other = visit(out, 1280, 800)
    for address in (
        page.url,
        f"{before.split('#')[0]}#layer=constructor&view=a_b&station=?",
        page.url,
    ):
        other.goto(address)
    other.reload()
    other.wait_for_selector("body.ready")
    assert other.inner_text("#readout") == page.inner_text("#readout")
    assert other.inner_text(".tabs [aria-pressed=true]") == page.inner_text(
        ".tabs [aria-pressed=true]"
    )
    assert other.evaluate("explorer.centre") == pytest.approx(
        page.evaluate("explorer.centre"), rel=1e-3
    )


def test_a_table_leads_to_the_map_and_back_returns(page):
    link = page.locator("[data-table=deficit] td a").nth(2)
    link.click()
    expect(page.locator("#map")).to_be_focused()
    expect(page.locator("#deficit")).to_be_in_viewport()
    expect(page.locator("#readout h3")).to_have_text(link.inner_text())
    assert page.evaluate(pixels(CHOSEN)) > 0.002  # its name's plate
    page.go_back()
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()


def test_the_view_saves_as_a_titled_picture(page):
    with page.expect_download() as download:
        page.click("#save")
    assert download.value.suggested_filename.startswith("Typical returns, Wednesday 15 May 2024")
    picture = np.array(Image.open(download.value.path()).convert("L"))
    assert len(picture) > 2 * page.locator("#map").bounding_box()["height"] + 300
    assert (picture[:160] < 60).mean() > 0.01  # lettering above the map


def test_areas_and_overlays_are_drawn(page, out):
    assert page.evaluate(pixels("r < 40 && g > 220 && b < 40")) > 0.001
    page.locator("[data-table=areas] td a", has_text="Eastside").click()
    row = read(out, "areas", "area").loc["Eastside"]
    assert numbers(page.inner_text("#area")) == [row["count"], row["stations"]]
    page.click("#map", position={"x": 30, "y": 300})
    page.press("#map", "Enter")
    assert page.evaluate(pixels(CHOSEN)) > 0


@pytest.mark.parametrize("size", [(390, 844), (360, 640)])
def test_on_a_phone_the_answer_to_a_tap_is_in_sight(visit, out, size):
    page = visit(out, *size, **PHONE)
    box = page.locator("#map").bounding_box()
    page.touchscreen.tap(
        box["x"] + box["width"] / 2, min(box["y"] + box["height"] / 2, size[1] - 20)
    )
    expect(page.locator("#readout")).to_be_in_viewport(ratio=0.99)
    find(page, "Dock 50")
    expect(page.locator("#typical")).to_be_in_viewport(ratio=0.99)
    expect(page.locator("#map")).to_be_in_viewport(ratio=0.9)


@pytest.mark.parametrize("towns", [2, 6])
def test_far_apart_towns_never_zoom_to_an_empty_box(visit, tmp_path, towns):
    """Two get a frame each, and six are too many for that."""
    turn = 2 * np.pi * (np.arange(60) % towns) / towns
    degrees = city.towns.scatter(60) / 3 + (30, 30) + 0.4 * np.c_[np.cos(turn), np.sin(turn)]
    page = visit(city.written(tmp_path, city.rides(degrees), {"cells": 40_000}))
    for _ in range(4):
        page.click("#zoom-in")
        assert page.evaluate(pixels(WARM)) > 0.0005


def test_the_ink_of_a_base_map_shows_through_the_colours(visit, tmp_path):
    image = np.full((3, 200, 200), 255, np.uint8)
    image[:, 98:102] = 0  # a black street through the middle of town
    place = rasterio.transform.from_bounds(-74.05, 40.62, -73.85, 40.72, 200, 200)
    layout = {"width": 200, "height": 200, "count": 3, "dtype": "uint8", "crs": "EPSG:4326"}
    with rasterio.open(tmp_path / "base.tif", "w", transform=place, **layout) as raster:
        raster.write(image)
    page = visit(city.written(tmp_path, look={"tiles": str(tmp_path / "base.tif")}))
    page.fill("#search", "flatbush")  # tiles print the names, and the search still knows them
    expect(page.get_by_role("option").first).to_contain_text("Flatbush")
    street = 4 / 200 * 0.1 * 111_000 * page.evaluate("views()[0].scale / map.clientHeight")
    assert page.evaluate(pixels("r + g + b < 30")) > 0.6 * street
    assert page.evaluate(pixels(WARM)) > 0.05


def test_the_main_things_work_in_firefox(out):
    stations = read(out, "stations")
    with in_firefox(out / "report.html") as driver:

        def one(selector):
            return driver.find_element("css selector", selector)

        one("body.ready")
        one("#search").send_keys("7 Ave & W 14 St\ue015\ue007")  # down, and enter
        assert one("#readout h3").text == "W 14 St & 7 Ave"
        said = driver.execute_script(f"return ({LOOK_UP})(arguments[0])", list(stations.index))
        city.assert_reads_its_rows(said, stations)
        assert driver.execute_script(f"return {pixels(WARM)}") > 0.05
        link = one("[data-table=surplus] td a")
        link.click()
        assert one("#readout h3").text == link.text
        assert one(".tabs [aria-pressed=true]").get_attribute("value") == "rebalancing"
        driver.back()
        one("[data-table=surplus] td a:focus")
        one("[data-table=busiest] a[download='stations.csv']")
