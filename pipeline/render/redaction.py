"""Tile addresses made safe for logs and manifests."""

import re
from urllib.parse import urlsplit

HIDDEN = "REDACTED"


def redact(spec: str) -> str:
    """A `map.tiles` value without anything that could be a key.

    Services put keys in the query, before the host and anywhere in the path, so all that stays
    of a URL is its server and its {z}/{x}/{y} pattern. Provider names and files stay as they are.
    """
    if "://" not in spec:
        return spec
    try:
        url = urlsplit(spec)
    except ValueError:
        return HIDDEN
    server = url.netloc.rpartition("@")[2]
    if re.search(r"@(?!\dx\b)", url.path + url.query + url.fragment):
        server = HIDDEN  # a password with a / or ? in it ends the server's name early
    pattern = re.compile(r"(\{\w+\})*(@\dx)?(\.(png|jpe?g|webp))?")
    path = "/".join(part if pattern.fullmatch(part) else HIDDEN for part in url.path.split("/"))
    return f"{url.scheme}://{server}{path}" + (f"?{HIDDEN}" if url.query else "")
