"""Finds a raster's red, green and blue bands."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..addresses import short_name
from ..errors import RasterError
from .source import BandLabel, RasterInfo

COLOURS = ("red", "green", "blue")
COLOURS_NM = ((660, 610, 695), (555, 515, 590), (480, 435, 514))  # The best, least and greatest.
# Sentinel-2 and Landsat 8 number their colours alike.
SATELLITE_NUMBERS = (4, 3, 2)
# Red, green and blue in the usual stacks of so many bands: drones, WorldView and Sentinel-2.
USUAL_STACKS = {5: (3, 2, 1), 8: (5, 3, 2), 12: SATELLITE_NUMBERS, 13: SATELLITE_NUMBERS}
_NAMES_NM = {  # The first that fits a name holds.
    r"edge|^re$": 720,
    r"infra|\b(n|sw)?ir\b|^n$": 830,
    r"coastal|aerosol|deep blue": 435,
    r"green i$": 531,
    r"\b(red|rot|rouge|rojo)\b|^r$": 660,
    r"\b(green|grün|vert|verde)\b|^g$": 555,
    r"\b(blue|blau|bleu|azul)\b|^b$": 480,
}
_WAVELENGTH_KEY = re.compile(r"(cent(er|re|ral))?[_ ]?wavelength(_?[nu]m)?", re.I)
_WAVELENGTH = re.compile(r"(\d+(?:\.\d+)?) ?(?:nm|nanomet|[uµμ]m|micro)", re.I)
_NAME_KEYS = ("bandname", "band_name", "common_name", "name", "description", "long_name")
_BAND_NUMBER = re.compile(r"(?<![a-z\d])B(\d\d?)$", re.I)


class BandChoice(NamedTuple):
    """Red, green and blue, counted from 1."""

    bands: tuple[int, ...]
    doubt: str = ""  # A notice, if they may not be the true colours.


def choose_bands(info: RasterInfo, asked: Sequence[int], alpha: int | None) -> BandChoice:
    """Go by the user, then by wavelengths and names, then by tags, and else by the bands' count."""
    _check(info, asked)
    if chosen := tuple(asked or info.shown_bands):
        return BandChoice(chosen * 3 if len(chosen) == 1 else chosen)
    count = len(info.roles) - bool(alpha)
    return _by_labels(info.labels, count) or _by_tags(info, count)


def _by_labels(labels: Sequence[BandLabel], count: int) -> BandChoice | None:
    wavelengths = [_wavelength_nm(label) for label in labels]
    red, green, blue = (_nearest(wavelengths, *colour) for colour in COLOURS_NM)
    if red and green and blue:
        return BandChoice((red, green, blue))
    if numbered := _by_satellite_number(labels):
        return BandChoice(numbered)
    if red and green:
        return BandChoice(
            (red, green, green),
            f"The imagery has no blue band, so band {green} serves as both green and blue. "
            "Expect poorer captions.",
        )
    if count >= 3 and wavelengths and all(wavelengths[:3]):
        return BandChoice(
            (1, 2, 3), "The imagery's bands give only false colour. Expect poorer captions."
        )
    return None


def _by_tags(info: RasterInfo, count: int) -> BandChoice:
    if all(colour in info.roles for colour in COLOURS):
        return BandChoice(tuple(info.roles.index(colour) + 1 for colour in COLOURS))
    if count < 3 or "alpha" in info.roles[:3]:
        return BandChoice((1, 1, 1))
    if count == 3:
        return BandChoice((1, 2, 3))
    guess = (1, 2, 3) if info.dtype == np.uint8 else USUAL_STACKS.get(count, (1, 2, 3))
    return BandChoice(
        guess,
        f"The imagery does not say which of its {count} bands are red, green and blue, so "
        f"{','.join(map(str, guess))} are taken. If those are wrong, choose the bands yourself.",
    )


def _check(info: RasterInfo, asked: Sequence[int]) -> None:
    count = len(info.roles)
    if len(asked) not in (0, 1, 3):
        raise RasterError(
            f"{len(asked)} bands were given. Give one grey band, or red, green, blue."
        )
    for band in asked:
        if not 1 <= band <= count:
            raise RasterError(
                f"{short_name(info.address)} has {count} band{'s' * (count != 1)}, but band {band} "
                f"was asked for. Choose bands from 1 to {count}."
            )


def _names(label: BandLabel) -> list[str]:
    given = (value for key, value in label.metadata.items() if key.lower() in _NAME_KEYS)
    return [label.description, *given]


def _wavelength_nm(label: BandLabel) -> float:
    """Return the wavelength that a band states, or that its name stands for, or else 0."""
    stated = [
        f"{value} nm" for key, value in label.metadata.items() if _WAVELENGTH_KEY.fullmatch(key)
    ]
    for text in (*stated, label.description):
        if (found := _WAVELENGTH.search(text)) and (length := float(found[1])):
            return length * 1000 if length < 30 else length  # The size tells micrometres.
    for name in _names(label):
        words = " ".join(re.findall(r"[^\W\d_]+", name.lower()))
        for pattern, length in _NAMES_NM.items():
            if re.search(pattern, words) and not _BAND_NUMBER.fullmatch(name):
                return length
    return 0


def _nearest(wavelengths: Sequence[float], best: float, least: float, most: float) -> int | None:
    fitting = [band for band, length in enumerate(wavelengths, 1) if least <= length <= most]
    return min(fitting, key=lambda band: abs(wavelengths[band - 1] - best), default=None)


def _by_satellite_number(labels: Sequence[BandLabel]) -> tuple[int, ...]:
    """Find B4, B3 and B2, unless such names do no more than count a few bands from B1."""
    bands = {
        int(found[1]): band
        for band, label in enumerate(labels, 1)
        for name in _names(label)
        if (found := _BAND_NUMBER.search(name))
    }
    if set(SATELLITE_NUMBERS) <= set(bands) and (1 not in bands or max(bands) > 8):
        return tuple(bands[number] for number in SATELLITE_NUMBERS)
    return ()
