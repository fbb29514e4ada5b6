import io
import os
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import contextily
import numpy as np
import pytest
import rasterio
from matplotlib.figure import Figure
from PIL import Image
from pyproj import Transformer

from pipeline.errors import ConfigError
from pipeline.render.maps import plot_surface
from pipeline.render.tiles import KEY_VARIABLE, MOST_TILES, Tiles, _provider, fetch_tiles, redact
from tests.render.scenes import SCATTERED_M, colours_at, draw, make_scene, words

SECRET = "s3cr3t"
WORLD_M, SQUARE_M = 40_075_016.686, 700


def chequer(x_m, y_m):
    """The test world: black and white squares in Web Mercator."""
    return (x_m // SQUARE_M + y_m // SQUARE_M) % 2 * 255


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append((self.path, self.headers["User-Agent"]))
        z, x, y = map(int, self.path.split(".png")[0].split("/")[-3:])
        mode = self.server.mode
        if mode == "stall":
            self.server.done.wait(5)
            return
        size = 512 if mode == "mixed sizes" and x % 2 else 256
        steps = (np.arange(size) + 0.5) / size
        east, south = (((tile + steps) / 2**z - 0.5) * WORLD_M for tile in (x, y))
        pixels = chequer(east, -south[:, None]) * (mode != "blocked")
        Image.fromarray(pixels.astype(np.uint8)).save(body := io.BytesIO(), "PNG")
        self.send_response(mode if isinstance(mode, int) else 200)
        self.end_headers()
        self.wfile.write(b"<html>" if mode == "not a picture" else body.getvalue())

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.mode, server.done = [], "good", threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/{{z}}/{{x}}/{{y}}.png?key={SECRET}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


@pytest.fixture(scope="module")
def scene():
    return make_scene()


def assert_aligned(scene, ax, frame=None):
    """Squares are 530 m wide here, so a shift of 15 m would spoil 3% of the cells.

    A town's name covers another 2% of its frame.
    """
    xy_m = scene.surface.grid.centres_m[~scene.surface.shown.ravel()]
    xy_m = xy_m[frame.holds(xy_m)] if frame else xy_m
    expected = chequer(*Transformer.from_crs(32618, 3857).transform(*xy_m.T))
    drawn = colours_at(ax, xy_m)
    assert np.mean((drawn.mean(axis=1) > 127) == (expected > 127)) > (0.95 if frame else 0.975)


@pytest.mark.parametrize("mode", ["good", "mixed sizes"])
def test_tiles_line_up_and_are_credited(server, scene, tmp_path, mode):
    server.mode = mode
    tiles = fetch_tiles(server.url, scene.surface, tmp_path)
    assert_aligned(scene, draw(replace(scene, tiles=tiles)).axes[0])
    assert "Base map: tiles from 127.0.0.1" in words(draw(replace(scene, tiles=tiles)))
    assert all(agent.startswith("bikeshare-demand-maps") for _, agent in server.seen)
    assert len(server.seen) <= MOST_TILES


def test_contextily_lines_up_and_goes_under_the_surface(server, scene):
    ax = plot_surface(scene.surface, ax=Figure((9, 8), dpi=150).subplots())
    painted = scene.surface.grid.centres_m[scene.surface.shown.ravel()]
    before = colours_at(ax, painted)
    contextily.add_basemap(ax, source=server.url, crs=scene.surface.crs, zoom=14, attribution=False)
    assert_aligned(scene, ax)
    assert np.mean((colours_at(ax, painted) == before).all(axis=1)) > 0.97


def test_tiles_print_large_enough_to_read_and_their_ink_shows_through(server, tmp_path):
    scene = make_scene(extent=(-73.995, 40.738, -73.975, 40.753), rise=0.0)
    ax = draw(replace(scene, tiles=fetch_tiles(server.url, scene.surface, tmp_path))).axes[0]
    (zoom,) = {int(path.split("/")[1]) for path, _ in server.seen}
    pixel_m = WORLD_M * np.cos(np.radians(40.745)) / 256 / 2**zoom
    assert 75 <= np.ptp(ax.get_xlim()) / pixel_m / (ax.bbox.width / ax.figure.dpi) <= 150

    image = np.full((200, 200, 3), 240, np.uint8)
    image[95:105] = 40
    ax = draw(replace(scene, tiles=Tiles(image, "", {}))).axes[0]
    middle_m = scene.surface.grid.centres_m.reshape(*scene.surface.grid.shape, 2)
    assert np.median(colours_at(ax, middle_m[len(middle_m) // 2])) < 40


def test_far_apart_towns_each_get_sharp_tiles(server):
    scene = make_scene(offsets_m=np.vstack([SCATTERED_M, np.add(SCATTERED_M, (9000, 25_000))]))
    figure = draw(replace(scene, tiles=fetch_tiles(server.url, scene.surface, None)))
    for ax, frame in zip(figure.axes[:2], scene.basemap.frames, strict=True):
        assert frame.name in words(figure)
        assert_aligned(scene, ax, frame)


def test_without_a_cache_every_tile_is_asked_for_again(server, scene):
    assert fetch_tiles(server.url, scene.surface, None) is not None
    first = len(server.seen)
    fetch_tiles(server.url, scene.surface, None)
    assert len(server.seen) == 2 * first > 0


def test_the_cache_lasts_heals_expires_and_holds_no_key(server, scene, tmp_path):
    def requests_made():
        server.seen.clear()
        assert fetch_tiles(server.url, scene.surface, tmp_path) is not None
        return len(server.seen)

    first = requests_made()
    files = list((tmp_path / "tiles").iterdir())
    assert first == len(files)
    assert not any(SECRET.encode() in bytes(path) + path.read_bytes() for path in files)
    assert requests_made() == 0
    files[0].write_bytes(b"damaged")
    os.utime(files[1], (0, 0))
    assert requests_made() == 2
    os.utime(files[1], (0, 0))
    server.mode = 404
    assert requests_made() == 1  # and the old tile serves


@pytest.mark.parametrize("mode", [403, 404, 500, "stall", "not a picture", "blocked"])
def test_a_failure_warns_without_the_key_and_caches_nothing(server, scene, tmp_path, caplog, mode):
    server.mode = mode
    assert fetch_tiles(server.url, scene.surface, tmp_path, timeout_s=0.5) is None
    assert "No base map" in caplog.text and SECRET not in caplog.text
    assert not list(tmp_path.rglob("*.png"))


def test_a_key_comes_from_the_environment(server, scene, tmp_path, monkeypatch):
    url = server.url.replace(SECRET, "{key}")
    monkeypatch.delenv(KEY_VARIABLE, raising=False)
    with pytest.raises(ConfigError, match=KEY_VARIABLE):
        fetch_tiles(url, scene.surface, tmp_path)
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    server.mode = 404
    fetch_tiles(url, scene.surface, tmp_path)
    assert server.seen[0][0].endswith(f"?key={SECRET}")


@pytest.mark.parametrize("name", ["CartoDB.Positron", "Stadia.AlidadeSmooth", "MapTiler.Streets"])
def test_named_providers_get_their_key(monkeypatch, name):
    monkeypatch.setenv(KEY_VARIABLE, SECRET)
    assert SECRET in _provider(name).build_url(1, 2, 3)


@pytest.mark.parametrize("spec", ["OpenStretMap", f"http://127.0.0.1/{SECRET}/map.png"])
def test_a_mistaken_setting_is_an_error(scene, tmp_path, spec):
    with pytest.raises(ConfigError, match=r"map\.tiles") as error:
        fetch_tiles(spec, scene.surface, tmp_path)
    assert SECRET not in str(error.value)


@pytest.mark.parametrize("bands", [1, 3, 4])
def test_a_local_raster_lines_up(scene, tmp_path, bands):
    west, north, steps = -8_243_000, 4_982_000, np.arange(1400) * 10 + 5
    pixels = np.stack([chequer(west + steps, north - steps[:, None])] * bands).astype(np.uint8)
    pixels[3:] = 255
    place = {"crs": 3857, "transform": rasterio.Affine(10, 0, west, 0, -10, north)}
    with rasterio.open(
        path := tmp_path / "base.tif", "w", "GTiff", 1400, 1400, bands, dtype="uint8", **place
    ) as raster:
        raster.write(pixels)
    tiles = fetch_tiles(str(path), scene.surface, tmp_path)
    assert_aligned(scene, draw(replace(scene, tiles=tiles)).axes[0])


def test_a_missing_raster_only_warns(scene, tmp_path, caplog):
    assert fetch_tiles(str(tmp_path / "none.tif"), scene.surface, tmp_path) is None
    assert "none.tif" in caplog.text


@pytest.mark.parametrize(
    "url",
    [
        "https://tiles.example/{z}/{x}/{y}@2x.png?token=KEY",
        "https://tiles.example/KEY/{z}/{x}/{y}.png",
        "https://me:KEY@tiles.example/{z}/{x}/{y}.png",
        "https://me:KEY/KEY@tiles.example/{z}/{x}/{y}@2x.png",
        "https://me:KEY?KEY@tiles.example/{z}/{x}/{y}.png",
        "https://tiles.example/{z}/{x}/{y}.png;KEY#KEY",
    ],
)
def test_redaction_hides_a_key_wherever_it_is(url):
    assert "KEY" not in redact(url)


def test_redaction_keeps_the_rest():
    url = "https://tiles.example/{z}/{x}/{y}@2x.png"
    assert (redact(url), redact("CartoDB.Positron")) == (url, "CartoDB.Positron")
