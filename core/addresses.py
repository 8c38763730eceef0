"""Keeps the credentials in a layer's address out of outputs, messages and logs."""

from __future__ import annotations

import re
from urllib.parse import unquote

_URL = re.compile(
    r"""(\b[a-z][a-z0-9+.-]*://)(?:[^/\s]*@)?([^/?#&\s'"<]*)([^?#&\s'"<]*)[^\s'"<]*""", re.I
)
_SETTING = re.compile(
    r"""\b(password|pwd|user|username|userpwd|authcfg|token|key|cookie)=('[^']*'|"[^"]*"|[^\s&]*)""",
    re.I,
)
_RASTER_FILE = re.compile(r"/([^/{}]+\.(?:tiff?|jp2|vrt|mbtiles|gpkg|img|ecw|sid))$", re.I)


def redact(text: str) -> str:
    """Cut each URL in `text` down to its host and file name, and blank any password setting.

    Paths go too, because some tile services put the key there.
    """

    def shorten(url: re.Match[str]) -> str:
        scheme, host, path = url.groups()
        if scheme.lower() == "file://":
            return f"{scheme}{host}{path}"
        name = _RASTER_FILE.search(path)
        return f"{scheme}{host}/{name[1]}" if name else f"{scheme}{host}"

    if re.search("%3A(%2F%2F|//)", text, re.I):
        text = unquote(text)
    return _SETTING.sub(r"\1=", _URL.sub(shorten, text))


def short_name(address: str) -> str:
    """Return the file or host name at the end of a redacted address."""
    return re.split(r"[/\\]", address.rstrip("/\\"))[-1]
