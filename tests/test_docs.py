"""The docs' examples run, and their tables and links are whole."""

import re
import shutil
from pathlib import Path

import matplotlib
import pytest

from pipeline.config.loading import keys_at

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    ("page", "made"), [("gp.md", "gp.png"), ("notebook.md", "outputs/friday/mean.png")]
)
def test_python_examples_run(tmp_path, monkeypatch, page, made):
    matplotlib.use("agg")
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL):
        exec(code, names)
    assert (tmp_path / made).is_file()


def test_every_config_key_is_documented():
    page = (ROOT / "docs/config.md").read_text()
    keys = [f"{top}.{key}" for top in keys_at(()) if top != "windows" for key in keys_at((top,))]
    assert [key for key in [*keys_at(()), *keys] if not re.search(f"`{key}[`.]", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, _, anchor in (
        link.partition("#") for link in re.findall(r"\]\((?!http)([^)]+)\)", page.read_text())
    ):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text(), re.MULTILINE)
            assert anchor in (re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings)
