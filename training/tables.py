"""Reading the TOML files that steer training."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

from ..core.errors import TrainingError, first_line

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

HERE = Path(__file__).parent


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a TOML file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise TrainingError(
            f"{path} cannot be read ({first_line(error)}). Save it as TOML in UTF-8."
        ) from error
