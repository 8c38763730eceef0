"""Try the model on this machine, and report all that a bug report needs."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..addresses import redact
from ..backend import Backend
from ..captioning.captioner import CHIP_SIZES, Hardware, Model
from ..errors import Cancelled, TileScribeError
from ..imagery.sample_chip import draw_chip

# From the start of a path to the last separator after it, since a folder's name may hold spaces.
_FOLDERS = re.compile(r"""(?<![\w.])(?:[A-Za-z]:|~|\.\.?)?[\\/][^\n"]*[\\/]|~[\\/]""")


@dataclass(frozen=True)
class Diagnosis:
    """What the doctor found. `str` gives its text."""

    text: str  # It holds no credentials, and no path's folders.
    works: bool  # Whether the model captioned a chip.

    def __str__(self) -> str:
        return self.text


def doctor(backend: Backend, model: Model, hardware: Hardware, facts: Sequence[str]) -> Diagnosis:
    """Caption a drawn chip, and report that below the lines of `facts`. A fault is reported too."""
    lines = [*facts, f"Device chosen: {hardware.device}, runtime: {hardware.runtime or 'any'}"]
    try:
        with backend.start_captioner(model, hardware) as captioner:
            (said,) = captioner.describe(draw_chip(CHIP_SIZES[0])[None])
    except Cancelled:
        raise
    except TileScribeError as error:
        return Diagnosis(_anonymous([*lines, f"Captioning fails: {error}"]), works=False)
    lines += [f"Passed over: {notice}" for notice in captioner.notices]
    lines.append(f"Device in use: {captioner.device}, in batches of {captioner.batch_size}")
    lines.append(f"Caption of drawn fields and trees, by {model.info.name}: {said.caption}")
    return Diagnosis(_anonymous(lines), works=True)


def _anonymous(lines: Sequence[str]) -> str:
    """Remove credentials, hosts and folders, which may name a person, a client or a place."""
    text = redact("\n".join(lines))
    if (home := Path.home()).name:
        text = text.replace(str(home), "~")
    return _FOLDERS.sub(".../", text)
