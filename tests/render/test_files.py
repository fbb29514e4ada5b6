from xml.etree import ElementTree

import numpy as np
import pytest
import rasterio
from PIL import Image

from pipeline.errors import ConfigError
from pipeline.render.images import save_figure
from pipeline.render.maps import draw_map
from pipeline.render.raster import write_surface
from tests.render.scenes import make_scene


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_equal_input_gives_equal_bytes_that_say_simulated(tmp_path, monkeypatch, suffix):
    paths = [tmp_path / f"{name}.{suffix}" for name in "ab"]
    for year, path in enumerate(paths):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(year * 40_000_000))
        save_figure(draw_map(make_scene(simulated=True), "mean"), path, 100)
    first, second = (path.read_bytes() for path in paths)
    assert first == second
    title = "Simulated trips, Typical returns"
    assert title.encode() in first or title.encode("utf-16-be") in first


def test_no_clip_in_an_svg_is_inside_out(tmp_path):
    """Browsers show nothing within a rectangle of negative height; other formats forgive it."""
    save_figure(draw_map(make_scene(), "mean"), path := tmp_path / "mean.svg")
    heights = [float(rect.get("height")) for rect in ElementTree.parse(path).iterfind(".//{*}rect")]
    assert min(heights) > 0


def test_resolution_changes_the_pixels_and_not_the_picture(tmp_path):
    figure = draw_map(make_scene(), "mean")
    for dpi in (100, 200):
        save_figure(figure, tmp_path / f"{dpi}.png", dpi)
    with Image.open(tmp_path / "100.png") as small, Image.open(tmp_path / "200.png") as large:
        assert large.size == (2 * small.width, 2 * small.height)
        assert np.abs(np.asarray(large.reduce(2), int) - small).mean() < 3


def test_a_figure_shows_in_a_notebook_and_survives_a_tight_crop(tmp_path):
    figure = draw_map(make_scene(), "mean")
    assert figure._repr_mimebundle_()["image/png"].startswith(b"\x89PNG")
    figure.savefig(tmp_path / "tight.png", bbox_inches="tight", dpi=50)
    with Image.open(tmp_path / "tight.png") as image:
        assert image.size == pytest.approx(figure.get_size_inches() * 50, rel=0.1)


def test_a_huge_image_is_refused(tmp_path):
    with pytest.raises(ConfigError, match=r"map\.dpi"):
        save_figure(draw_map(make_scene(), "mean"), tmp_path / "a.png", 5000)


def test_the_geotiff_has_each_value_at_its_place(tmp_path):
    surface = make_scene().surface
    write_surface(surface, path := tmp_path / "surface.tif", {"trips": "Simulated trips"})
    cells = np.arange(0, surface.shown.size, 97)
    with rasterio.open(path) as raster:
        assert raster.descriptions[:3] == ("mean", "variance", "sample")
        assert (raster.crs.to_epsg(), raster.tags()["trips"]) == (32618, "Simulated trips")
        assert np.array_equal(raster.read_masks(1) > 0, surface.shown)
        sampled = np.array(list(raster.sample(surface.grid.centres_m[cells])))
    expected = [surface.masked(band).ravel()[cells] for band in surface.bands]
    np.testing.assert_allclose(sampled.T, expected, rtol=1e-6)
