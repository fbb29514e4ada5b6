"""A page in one file, with its styles, fonts, scripts and pictures inside."""

from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from io import BytesIO
from math import ceil, sqrt
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from PIL import Image

from pipeline import __version__
from pipeline.render.lettering import FONTS
from pipeline.report import words

_HERE = Path(__file__).parent
_FACES = {400: "Regular", 600: "SemiBold"}


def render_page(template: str, *, scripts: Sequence[str] = (), **values: Any) -> str:
    """`template` extends shell.html, which needs a `scene`, and `data` if there are scripts."""
    script = "".join(map(_static, scripts))
    digest = base64(sha256(script.encode()).digest())
    return _environment().get_template(template).render(values, script=script, digest=digest)


def compile_templates() -> None:
    """Ahead of their first use."""
    for name in _environment().list_templates():
        _environment().get_template(name)


def base64(content: bytes) -> str:
    return b64encode(content).decode()


def image_url(image: Image.Image, kind: str, **options: Any) -> str:
    buffer = BytesIO()
    image.save(buffer, kind, **options)
    return f"data:image/{kind};base64,{base64(buffer.getvalue())}"


def picture_url(picture: Path | Image.Image, side: float = 1900) -> str:
    """A JPEG with at most as many pixels as a square of `side`."""
    with Image.open(picture) if isinstance(picture, Path) else picture as image:
        smaller = image.reduce(ceil(sqrt(image.width * image.height) / side))
    return image_url(smaller.convert("RGB"), "jpeg", quality=80, subsampling=0)


def _static(name: str) -> str:
    return (_HERE / "static" / name).read_text(encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(_HERE / "templates"), autoescape=True, undefined=StrictUndefined
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters.update({function.__name__: function for function in words.FILTERS})
    environment.globals.update(
        version=__version__,
        style=_static("report.css"),
        fonts={
            weight: base64((FONTS / f"Inter-{face}.ttf").read_bytes())
            for weight, face in _FACES.items()
        },
    )
    return environment
