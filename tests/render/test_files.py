import csv
import json
import shutil
import subprocess
from xml.etree import ElementTree

import geopandas
import matplotlib
import numpy as np
import pandas as pd
import pytest
import rasterio
from matplotlib.figure import Figure
from PIL import Image
from scipy.ndimage import gaussian_filter

from pipeline.errors import ConfigError
from pipeline.render.files import save_figure, write_csv, write_geojson, write_surface
from pipeline.render.lettering import Style
from tests.render.scenes import draw, make_scene


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_equal_input_gives_equal_bytes_that_say_simulated(tmp_path, monkeypatch, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for year, path in enumerate(paths):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(year * 40_000_000))
        save_figure(draw(make_scene(simulated=True)), path, 100)
    first, second = (path.read_bytes() for path in paths)
    assert first == second
    title = "Simulated trips, Typical returns"
    assert title.encode() in first or title.encode("utf-16-be") in first


def test_text_in_an_svg_is_text_and_its_typeface_comes_along(tmp_path):
    save_figure(draw(make_scene(title="<b> & $1")), path := tmp_path / "mean.svg")
    svg = ElementTree.parse(path)
    written = {text.text for text in svg.iterfind(".//{*}text")}
    assert {"Typical returns", "Midtown", "<b> & $1", "500 m"} <= written
    assert "@font-face" in svg.find(".//{*}style").text


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs poppler's pdftotext")
def test_text_in_a_pdf_can_be_selected(tmp_path):
    save_figure(draw(make_scene()), path := tmp_path / "mean.pdf")
    text = subprocess.check_output(["pdftotext", path, "-"], text=True)
    assert "Typical returns" in text and "Midtown" in text


def test_no_clip_in_an_svg_is_inside_out(tmp_path):
    """Browsers show nothing within a rectangle of negative height; other formats forgive it."""
    save_figure(draw(make_scene()), path := tmp_path / "mean.svg")
    heights = [float(rect.get("height")) for rect in ElementTree.parse(path).iterfind(".//{*}rect")]
    assert min(heights) > 0


def test_resolution_changes_the_pixels_and_not_the_picture(tmp_path):
    figure = draw(make_scene())
    for dpi in (100, 200):
        save_figure(figure, tmp_path / f"{dpi}.png", dpi)
    with Image.open(tmp_path / "100.png") as small, Image.open(tmp_path / "200.png") as large:
        assert large.size == (2 * small.width, 2 * small.height)
        assert np.abs(np.asarray(large.reduce(2), int) - small).mean() < 3


@pytest.mark.parametrize("align", ["left", "center", "right"])
@pytest.mark.parametrize("anchor", ["baseline", "center_baseline", "top"])
def test_a_pngs_text_lies_where_matplotlibs_own_backend_sets_it(tmp_path, align, anchor):
    figure = Figure((5, 4))
    texts = ["Hg 1,250 × (j)", "10\n×1.22", "—", "Ж 7", " ", "Hg 1,250 × (j)"]
    for row, text in enumerate(texts):
        style = Style(9 + 2 * row).of(text)
        figure.text(0.5, 0.9 - row / 7, text, ha=align, va=anchor, rotation=4 * row, **style)
    save_figure(figure, tmp_path / "ours.png", 150)
    with matplotlib.rc_context({"text.hinting": "no_hinting"}):
        figure.savefig(tmp_path / "theirs.png", dpi=150)
    ours, theirs = (
        255.0 - np.asarray(Image.open(tmp_path / f"{name}.png").convert("L"))
        for name in ("ours", "theirs")
    )
    assert ours.sum() == pytest.approx(theirs.sum(), rel=0.03)
    assert np.abs(gaussian_filter(ours - theirs, 2)).max() < 25  # a shift of a pixel gives more


def test_a_figure_shows_in_a_notebook_and_survives_a_tight_crop(tmp_path):
    figure = draw(make_scene())
    assert figure._repr_png_().startswith(b"\x89PNG")
    figure.savefig(tmp_path / "tight.png", bbox_inches="tight", dpi=50)
    with Image.open(tmp_path / "tight.png") as image:
        assert image.size == pytest.approx(figure.get_size_inches() * 50, rel=0.1)


def test_a_huge_image_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"map\.dpi"):
        save_figure(draw(make_scene()), tmp_path / "a.png", 5000)


def test_the_geotiff_has_each_value_at_its_place(tmp_path):
    surface = make_scene().surface
    write_surface(surface, path := tmp_path / "surface.tif", {"trips": "Simulated trips"})
    cells = np.arange(0, surface.shown.size, 97)
    with rasterio.open(path) as raster:
        assert raster.descriptions[:3] == ("mean", "variance", "sample")
        assert (raster.crs.to_epsg(), raster.tags()["trips"]) == (32618, "Simulated trips")
        assert raster.units[0] == "log(1 + rides)" and all(raster.units)
        assert np.array_equal(raster.read_masks(1) > 0, surface.shown)
        sampled = np.array(list(raster.sample(surface.grid.centres_m[cells])))
    expected = [surface.masked(band).ravel()[cells] for band in surface.bands]
    np.testing.assert_allclose(sampled.T, expected, rtol=1e-6)


@pytest.mark.parametrize("dtype", [object, "str", "category"])
def test_a_csv_holds_no_formula(tmp_path, dtype):
    cells = ["=1+1", " @a", "-2 St", "+3", "-1.5", "\tx", 'a,"b"', "Łódź"]
    frame = pd.DataFrame({"=name": pd.Series(cells, dtype=dtype), "net": -2, "gap": np.nan})
    write_csv(frame, path := tmp_path / "table.csv")
    with path.open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "net", "gap"]
    guarded = ["'=1+1", "' @a", "'-2 St", "+3", "-1.5", "'\tx", 'a,"b"', "Łódź"]
    assert rows == [[cell, "-2", ""] for cell in guarded]


def test_a_csv_leaves_out_shapes_and_keeps_whole_numbers_whole(tmp_path):
    docks = {"docks": pd.array([3, None], "Int64"), "mixed": pd.Series([4, None], dtype=object)}
    frame = geopandas.GeoDataFrame(docks, geometry=geopandas.points_from_xy([0, 1], [0, 1]))
    write_csv(frame, path := tmp_path / "table.csv")
    assert path.read_text().splitlines() == ["docks,mixed", "3,4", ","]


def test_geojson_has_a_point_in_degrees_for_each_row(tmp_path):
    row = {"name": "=Café", "longitude": -74.0, "latitude": 40.7}
    write_geojson(pd.DataFrame([row | {"docks": np.nan}]), path := tmp_path / "a.geojson")
    (feature,) = json.loads(path.read_bytes())["features"]
    assert feature["geometry"]["coordinates"] == [-74.0, 40.7]
    assert feature["properties"] == row | {"docks": None}
    write_geojson(geopandas.read_file(path).to_crs(32618), path)
    assert geopandas.read_file(path).geometry.x[0] == pytest.approx(-74)
