"""Decides what of an address may be stored or shown. Credentials never may."""

from __future__ import annotations

import re
import zlib
from urllib.parse import unquote

_RASTER_FILE = re.compile(r"/[^/{}]+\.(?:tiff?|jp2|vrt|mbtiles|gpkg|img|ecw|sid)$", re.I)
# The rest of an address within a sentence. An apostrophe before a letter closes no quotation.
_REST = r"""(?:[^\s'"<>]|'(?=\w))*(?<![.,:;)])"""
# A typed password may hold anything. A colon that starts no port shows that there is one.
_LOGIN = r"(?:[^/?#&\s]*@|[^/?#&\s:\[]+:(?!\d+[/?#&])\S*@)"
_WORD_START = r"(?:(?<![\w./\\-])|(?<=/vsicrypt/))"  # A folder may be called key=3.
_PRIVATE_SETTING = (
    r"[\w.-]*(?:pass(?:word|wd)?|pwd|secret|token|key(?:_b64|_id)?|sig(?:nature)?|cookies?"
    r"|credentials?|auth(?:cfg|orization)?|user(?:name)?|uid|referer)"
    r"|(?:header[.:]|http-header:|credential:)[\w.-]+"
)
# Quoted in one of three ways, or else running up to the next setting.
_VALUE = r"""'(?:\\.|[^'\\])*'|"[^"]*"|\{[^}]*\}|(?:(?![,;|][\w:.-]+=)[^\s&])*(?<![.)])"""

_CURL_OPTIONS = re.compile(r"(/vsicurl\w*)\?(?:\S*?&)?url=", re.I)
_ENCODED_URL = re.compile(rf"(?:https?|ftps?)%3A(?:%2F%2F|//){_REST}", re.I)
_WEB_URL = re.compile(rf"((?:https?|ftps?)://|/vsicurl\w*/(?!\w+://)){_LOGIN}?({_REST})", re.I)
# What else to remove, in order. Each pattern's first group stays.
_SECRETS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(\w://){_LOGIN}",
        r"(\b(?:geor|georaster|oci):)(?:[^@\s]*(?=@)|[^@,\s]+,[^,\s]*)",  # Oracle's login.
        # A query, also with no host before it, as in GDAL's errors. A VRT's holds no secret.
        rf"(vrt://[^\s?]*\?)|\?\w{_REST}",
        rf"({_WORD_START}(?:{_PRIVATE_SETTING})(?:=|(?<=password) = ?))(?:{_VALUE})",
        r"(\bauthorization: ?(?:bearer|basic) )[\w.~+/=-]*",
        r"(<(?:userpwd|cookie|key)>)[^<]*",  # In GDAL's description of a web service.
    )
]
# What chooses among a service's images, and the parts of its path that may be a key.
_CHOICE = re.compile(
    r"(?<![\w-])(?:layers?|lyrs|map|mosaic|product|date|year|time|tiledimensions)=(?:'[^']*'|[^&]+)",
    re.I,
)
_PATH_KEY = re.compile(r"(?=[a-z_.=~-]*\d)[\w.=~-]{32,}|(?=[a-z]*\d)[a-z\d]{16,}", re.I)


def redact(text: str) -> str:
    """Remove the credentials from an address, or from every address in a message.

    A web URL is cut down to its host and file name, because some services put the key in the path.
    """
    text = _CURL_OPTIONS.sub(r"\1/", text)
    text = _ENCODED_URL.sub(lambda url: re.sub(r"""[\s'"<>]""", "_", unquote(url[0])), text)
    text = _WEB_URL.sub(_host_and_file, text)
    for secret in _SECRETS:
        text = secret.sub(r"\1", text)
    return text


def service_digest(uri: str) -> str:
    """Return a checksum of which imagery a web address asks for. A new key leaves it the same."""
    text = unquote(uri)
    if not (url := _WEB_URL.search(text, max(0, text.find("url=")))):  # It may follow a referer.
        return ""
    location = _PATH_KEY.sub("", re.split("[?#&]", url[2])[0])
    choices = sorted(choice.lower() for choice in _CHOICE.findall(text))
    return f"{zlib.crc32(ascii([location, *choices]).encode()):08x}"


def short_name(address: str) -> str:
    """Return the file or host name at the end of a redacted address."""
    return re.split(r"[/\\]", address.rstrip("/\\"))[-1]


def _host_and_file(url: re.Match[str]) -> str:
    scheme, rest = url.groups()
    location = re.split("[?#&]|%3F", rest, flags=re.I)[0]
    file = _RASTER_FILE.search(location)
    return scheme + location.partition("/")[0] + (file[0] if file else "")
