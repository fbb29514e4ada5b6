"""Pictures, fonts and scripts as parts of one file."""

from base64 import b64encode
from hashlib import sha256
from io import BytesIO
from math import ceil, sqrt

from PIL import Image


def data_url(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def picture_url(image: Image.Image, side: float) -> str:
    """A JPEG with at most as many pixels as a square of `side`."""
    buffer, shrink = BytesIO(), ceil(sqrt(image.width * image.height) / side)
    image.reduce(shrink).save(buffer, "JPEG", quality=80, subsampling=0)
    return data_url("image/jpeg", buffer.getvalue())


def policy(script: str) -> str:
    """A content security policy that lets this script run, and nothing be fetched."""
    digest = b64encode(sha256(script.encode()).digest()).decode()
    return (
        f"default-src 'none'; script-src 'sha256-{digest}'; style-src 'unsafe-inline'; "
        "img-src data:; font-src data:; base-uri 'none'; form-action 'none'"
    )
