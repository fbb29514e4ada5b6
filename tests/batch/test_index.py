"""index.html in real browsers, against the files beside it."""

import json
import shutil
from functools import partial
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib import colormaps
from PIL import Image
from playwright.sync_api import expect
from selenium.webdriver import Keys

from tests.batch.town import Town, copy_report
from tests.browser import chromium, in_firefox, tab

TITLE = "<script>alert(1)</script> & co"
PIXEL = "(c, [x, y]) => [...c.getContext('2d').getImageData(x * c.width, y * c.height, 1, 1).data]"
ODD_NAME = "=<b>Stop</b>"
WINDOWS = {"am": {"start": "08:00", "end": "12:00"}, "pm": {"start": "16:00", "end": "18:00"}}


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A quiet 7 March, then the 12th and 14th, when a station is gone. The 13th is a gap."""
    town = Town(tmp_path_factory.mktemp("town"))
    files = [
        town.publish("2024-03-01", "2024-03-07", name="early.csv", per_hour=130),
        town.publish("2024-03-08", "2024-03-14", without=[13], name="late.csv", per_hour=400),
    ]
    for file in files:
        rows = file.read_text().replace("Stop 0,", f"{ODD_NAME},").splitlines(keepends=True)
        gone = [row for row in rows if ",S0," in row and ("-03-12" in row or "-03-14" in row)]
        file.write_text("".join(row for row in rows if row not in gone))
    town.settings |= {"baseline": {"like_days": 4}, "windows": WINDOWS}
    town.settings["map"]["title"] = TITLE
    town.schedule("2024-03-07", "2024-03-07")
    town.run()
    town.schedule("2024-03-12", "2024-03-15")
    assert town.states()[::2] == ["current", "made", "gap", "made", "waiting"]
    return town


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(town, browser):
    with tab(browser, town.out / "index.html", within=town.out) as page:
        yield page


def manifest(town, folder):
    return json.loads((town.out / folder / "manifest.json").read_text())


def cells(page, rows):
    return [row.locator("th, td").all_inner_texts() for row in page.locator(rows).all()]


def target(url):
    return Path(unquote(urlsplit(url).path))


def readout_of(town, period, before=None):
    rows = []
    for name in WINDOWS:
        own = manifest(town, f"{period}/{name}")
        rides, scores = own["window"]["rides"], own["scores"]["leave_one_out"]["gp"]
        earlier = before and manifest(town, f"{before}/{name}")["window"]["rides"]
        change = f"{rides / earlier - 1:+.0%}" if before else "–"
        figures = [f"{scores['mae']:.2f}", f"{scores['coverage_90']:.0%}"]
        rows.append([name.capitalize(), f"{rides}", change, *figures])
    return rows


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole(town, browser, width):
    with tab(browser, town.out / "index.html", width, 6000, within=town.out) as page:
        assert page.inner_text("h1") == TITLE
        assert page.locator(".periods li > div").all_inner_texts() == ["Gap", "Waiting"] * 2
        line = page.locator(".chart:visible #per_day-0 > path").first
        assert line.get_attribute("d").count("M") == 3  # broken where there is no report
        page.wait_for_load_state("networkidle")
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 8
        links = page.evaluate("[...document.links].map(a => a.href)")
    assert [link for link in links if not target(link).exists()] == []


def test_trends_are_read_out_by_keyboard(town, page):
    assert cells(page, "#readout tbody tr") == readout_of(town, "2024-03-14", "2024-03-07")
    page.press("#period", "ArrowLeft")
    assert page.inner_text("#period-label") == "Wednesday 13 March 2024"
    assert cells(page, "#readout tbody tr")[0][1] == "No report"
    page.press("#period", "Home")
    assert cells(page, "#readout tbody tr") == readout_of(town, "2024-03-07")


def test_a_tap_on_a_dot_reads_out_every_window(town, browser):
    with tab(browser, town.out / "index.html", 360, 740, within=town.out, has_touch=True) as page:
        dot = page.locator(".chart:visible #per_day-1 use").nth(1)
        dot.scroll_into_view_if_needed()
        box = dot.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert cells(page, "#readout tbody tr") == readout_of(town, "2024-03-12")
        expect(page.locator("#readout")).to_be_in_viewport(ratio=1)


def test_every_stations_history_is_its_rows_of_the_counts(town, page):
    counts = pd.read_csv(town.out / "counts.csv")
    periods = sorted(set(counts["period"]), reverse=True)
    for station, own in counts.groupby("station_id"):
        name = own["name"].iloc[0].removeprefix("'")
        page.fill("#search", name.lower())
        page.press("#search", "Enter")
        expect(page.locator("#station-name")).to_have_text(f"{name} {station}")
        table = own.pivot(index="period", columns="window", values="count").reindex(periods)
        wanted = ["not open" if np.isnan(n) else f"{n:.0f}" for n in table.to_numpy().ravel()]
        assert page.locator("#station-counts a").all_inner_texts() == wanted


def test_each_flagged_station_has_one_row_with_all_its_flags(town, page):
    flags = {
        (flag["name"], flag["kind"], folder)
        for folder in town.out.glob("2024*/*")
        for flag in manifest(town, folder)["comparison"]["flagged"]
    }
    rows = page.locator(".flagged tr").all()
    shown = {
        (row.locator("th").text_content(), kind.locator("b").text_content().lower(), folder)
        for row in rows
        for kind in row.locator("p").all()
        for link in kind.locator("a").all()
        for folder in [target(link.evaluate("a => a.href")).parent]
    }
    assert shown == flags and len(rows) == len({name for name, *_ in flags})
    assert cells(page, ".flagged tr")[0][:2] == [ODD_NAME, "4 flags"]
    page.click(".flagged th a")
    expect(page.locator("#station-counts .short")).to_have_count(4)


def test_any_two_reports_are_drawn_on_one_scale(town, page):
    folders = ["2024-03-07/pm", "2024-03-12/am"]
    for menu, folder in zip(page.locator("#compare select").all(), folders, strict=True):
        menu.select_option(folder)
    first, second = (manifest(town, folder)["window"]["rides"] for folder in folders)
    expect(page.locator("#difference")).to_contain_text(f"{second - first} more returns")
    means = []
    for folder in folders:
        with rasterio.open(town.out / folder / "surface.tif") as raster:
            means.append(raster.read(1, masked=True))
    top = max(map(float, page.locator("#compare-scale small").all_inner_texts()))
    assert top == np.ceil(np.expm1(max(mean.max() for mean in means)))
    for canvas, mean in zip(page.locator("#compare canvas").all(), means, strict=True):
        row, column = (n // 2 for n in mean.shape)
        drawn = canvas.evaluate(
            PIXEL, [(column + 0.5) / mean.shape[1], (row + 0.5) / mean.shape[0]]
        )
        share = mean[row, column] / np.log1p(top)
        wanted = 255 * np.array(colormaps["magma"](0.985 - 0.885 * share))
        assert drawn == pytest.approx(wanted, abs=6)


@pytest.mark.parametrize("start", ["2024-03-14/am", "latest/am"])
def test_a_report_leads_to_its_neighbours_and_the_index(town, browser, start):
    with tab(browser, town.out / start / "report.html", within=town.out) as page:
        assert page.locator("#batch [rel=next]").count() == 0
        for link, reached in [
            ("[rel=prev]", "2024-03-12/am/report.html"),
            ("[rel=related]", "2024-03-12/pm/report.html"),
            ("[rel=next]", "2024-03-14/pm/report.html"),
            ("a:not([rel])", "index.html"),
        ]:
            page.click(f"#batch {link}")
            page.wait_for_url((town.out / reached).as_uri() + "*")


def test_the_main_things_in_firefox(town):
    with in_firefox(town.out / "index.html") as driver:
        find = partial(driver.find_element, "css selector")
        rides = manifest(town, "2024-03-14/am")["window"]["rides"]
        assert find("#readout a").text == str(rides)
        assert find("#compare figure + figure a").text.endswith("returns per day")
        find("#search").send_keys("stop 7", Keys.ENTER)
        stations = pd.read_csv(town.out / "2024-03-14/am/stations.csv", index_col="station_id")
        assert find("#station-counts a").text == str(stations.loc["S7", "count"])
        find("#readout a").click()
        assert "12 March" in find("#batch [rel=prev]").text


def test_many_periods_keep_their_values_and_a_renumbered_station_its_history(
    town, browser, tmp_path
):
    long = Town(tmp_path)
    long.settings["window"] = WINDOWS["am"]
    periods = pd.date_range("2023-01-01", periods=75, freq="5D").date
    for number, period in enumerate(periods):
        copy_report(town.out / "2024-03-12/am", long.out, period, rides=100 + number)
    earliest = long.out / "2023-01-01/counts.csv"
    earliest.write_text(earliest.read_text().replace(",S7,", ",old 7,"))
    long.run()
    with tab(browser, long.out / "index.html", within=long.out) as page:
        page.fill("#period", str(5 * 40))
        assert cells(page, "#readout tbody tr")[0][1] == "140"
        assert page.locator(".chart:visible #per_day-0 use").count() == 75
        page.fill("#search", "stop 7")
        expect(page.locator("#matches a")).to_have_text(["Stop 7 S7"])
        page.press("#search", "ArrowDown")
        page.keyboard.press("Enter")
        expect(page.locator("#station-counts a")).to_have_count(75)
        assert len(set(page.locator("#station-counts a").all_inner_texts())) == 1


def test_thumbnails_follow_the_legend_and_not_the_data(town, browser, tmp_path):
    def brightness(path):
        return Image.open(path).convert("L").resize((1, 1)).getpixel((0, 0))

    calm, busy = (town.out / day / "am/thumbnail.png" for day in ("2024-03-07", "2024-03-12"))
    assert brightness(busy) < brightness(calm) - 10

    later = Town(tmp_path)
    shutil.copytree(town.out, later.out)
    later.settings |= {"windows": WINDOWS, "map": {"range": [0, 5]}}
    later.run()
    with tab(browser, later.out / "index.html", within=later.out) as page:
        assert page.locator("#periods .legend div small").last.inner_text() == "5+"
        shown = target(page.locator("#periods img").first.evaluate("image => image.src"))
        assert (
            page.eval_on_selector(".periods img", "i => getComputedStyle(i).objectFit") != "cover"
        )
    assert brightness(shown) < brightness(busy)
    assert (later.out / calm.relative_to(town.out)).read_bytes() == calm.read_bytes()


def test_a_week_of_weekdays_says_so(town, browser, tmp_path):
    weekly = Town(tmp_path)
    shutil.copytree(Path(__file__).with_name("made-by-0.1.0"), weekly.out)
    weekly.schedule("2024-03-04", "2024-03-17", "week")
    weekly.settings["window"] |= {"days": "weekdays", "riders": "member"}
    weekly.run()
    with tab(browser, weekly.out / "index.html", within=weekly.out) as page:
        card = page.inner_text(".latest")
        assert "Weekdays, 11–17 March 2024" in card and "member riders" in card
        assert "160\nreturns in 4 days" in card and "0% per day on the week before" in card
        assert page.inner_text("#periods h2") == "Every week Weekdays · 08:00–12:00 · member riders"
        expect(page.locator("#compare figcaption a")).to_have_text(["40 returns per day"] * 2)
        page.fill("#search", "S3")
        page.click("#matches a")
        expect(page.locator("#station-counts a")).to_have_count(2)
