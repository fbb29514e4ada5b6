"""index.html in a real browser."""

from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from PIL import Image

from tests.batch.town import Town
from tests.browser import opened

TITLE = "<script>alert(1)</script> & co"


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Two reports round a gap, then a day still to come. A station vanishes on the last."""
    town = Town(tmp_path_factory.mktemp("town"))
    march = town.publish("2024-03-04", "2024-03-14", without=[13], per_hour=400)
    rows = march.read_text().replace("Stop 0,", "<b>Stop</b>,").splitlines(keepends=True)
    march.write_text("".join(row for row in rows if not ("03-14" in row and ",S0," in row)))
    town.schedule("2024-03-12", "2024-03-15")
    town.settings |= {"baseline": {"like_days": 4}}
    town.settings["map"]["title"] = TITLE
    assert town.states() == ["made", "gap", "made", "waiting"]
    return town


@pytest.mark.parametrize("width", [1280, 360])
def test_the_index_in_a_browser(town, width):
    with opened(town.out / "index.html", width, 4000, within=town.out) as page:
        page.wait_for_load_state("networkidle")
        assert page.inner_text("h1") == TITLE
        assert page.locator(".flagged span").first.inner_text().startswith("<b>Stop</b>")
        assert page.locator(".periods li > div").all_inner_texts() == ["Gap", "Waiting"]
        line = page.locator("#per_day-0 > path").first
        assert line.get_attribute("d").count("M") == 2  # broken at the gap
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 3
        links = page.evaluate("[...document.links].map(a => a.href)")
    assert [link for link in links if not Path(unquote(urlsplit(link).path)).exists()] == []


def test_thumbnails_share_a_scale_that_the_data_cannot_move(town, tmp_path):
    quiet = Town(tmp_path)
    quiet.publish("2024-03-01", "2024-03-03")
    reports = [each.run().entries[0].report for each in (town, quiet)]
    assert reports[0].rides == 10 * reports[1].rides and reports[0].legend == reports[1].legend
    pictures = (next(each.out.glob("2024*/thumbnail.png")) for each in (town, quiet))
    busy, calm = (Image.open(p).convert("L").resize((1, 1)).getpixel((0, 0)) for p in pictures)
    assert busy < calm - 20
