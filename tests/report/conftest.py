from contextlib import ExitStack

import geopandas
import pytest
import shapely

from tests.browser import chromium, tab
from tests.report import city


@pytest.fixture(scope="session")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("city")
    route = shapely.LineString([(-73.98, 40.66), (-73.92, 40.68)])
    geopandas.GeoDataFrame({"name": ["Greenway"]}, geometry=[route], crs=4326).to_file(
        folder / "routes.geojson"
    )
    overlay = {
        "file": str(folder / "routes.geojson"),
        "label": "name",
        "colour": "#00ff00",
        "width": 4,
    }
    return city.written(
        folder,
        look={"title": city.HOSTILE[0], "overlays": [overlay]},
        baseline={"dates": city.DAYS[:2]},
        areas=city.areas(folder),
        compare={"riders": ["casual", "member"]},
        threshold=10,
    )


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Opens a folder's report, and waits for its maps."""
    with ExitStack() as stack:

        def visit(folder, *size, **options):
            page = stack.enter_context(tab(browser, folder / "report.html", *size, **options))
            page.wait_for_selector("body.ready")
            return page

        yield visit


@pytest.fixture
def page(visit, out):
    return visit(out, 1280, 800)
