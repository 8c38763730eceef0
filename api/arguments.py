"""Turns the public functions' forgiving arguments into the types that the jobs take."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Union

from ..core.addresses import redact
from ..core.backend import Backend
from ..core.captioning.captioner import Hardware
from ..core.captioning.plan import Number, parse_numbers
from ..core.errors import ModelError, TileScribeError
from ..core.feedback import Silent
from ..core.geometry import Area, Bounds
from ..models.devices import DEVICES, RUNTIMES

PathLike = Union[str, Path]


class Logged(Silent):
    """The default `Feedback`: notices go to the logger `tilescribe`, as warnings."""

    def notice(self, text: str) -> None:
        """Log the notice."""
        logging.getLogger("tilescribe").warning("%s", redact(text))


LOGGED = Logged()


def one_or_more(value: object) -> tuple[Any, ...]:
    """Return the items of a list or the like, or else the one item that was given alone."""
    if value is None:
        return ()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(value)
    return (value,)


def numbers(value: object, kind: Callable[[str], Number]) -> tuple[Number, ...]:
    """Return one or more numbers, which may also be text as typed on the command line."""
    return parse_numbers(" ".join(map(str, one_or_more(value))), kind)


def choose_hardware(device: str, runtime: str | None, scheduler: str | None = None) -> Hardware:
    """Check the names of a device and a runtime."""
    if device not in DEVICES:
        raise ModelError(f"There is no device called {device}. Choose {', '.join(DEVICES)}.")
    if runtime not in (None, *RUNTIMES):
        raise ModelError(f"There is no runtime called {runtime}. Choose {' or '.join(RUNTIMES)}.")
    return Hardware(device, runtime, scheduler)


def choose_area(
    backend: Backend, extent: Sequence[float] | None, file: PathLike | None
) -> Area | None:
    """Return the area that a rectangle or a vector file gives, if either does."""
    if extent is None:
        return None if file is None else backend.read_area(file)
    if file is not None:
        raise TileScribeError("Both an extent and an area were given. Give only one.")
    if len(extent) != 4 or not (extent[0] < extent[2] and extent[1] < extent[3]):
        raise TileScribeError(
            "The extent is no rectangle. Give four numbers: west, south, east, north."
        )
    return Area.of([Bounds(*extent).polygon])
