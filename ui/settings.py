"""What the plugin remembers, in the QGIS profile."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from qgis.core import QgsApplication, QgsSettings

from ..core.captioning.captioner import CHIP_SIZES
from ..core.captioning.plan import MAX_TILES, MAX_WEB_TILES
from ..core.search.index import CUT
from ..models.folder import DEFAULT_MODEL, SPEC_FILE

Value = TypeVar("Value", str, int, float)


@dataclass(frozen=True)
class Setting(Generic[Value]):
    """One value under `tilescribe/`."""

    key: str
    default: Value

    def get(self) -> Value:
        """Return the stored value, or the default where there is none of the right type."""
        try:
            return type(self.default)(QgsSettings().value(f"tilescribe/{self.key}", self.default))
        except (TypeError, ValueError):
            return self.default

    def set(self, value: Value) -> None:
        """Store a value."""
        QgsSettings().setValue(f"tilescribe/{self.key}", value)


PYTHON = Setting("python", "")
MODEL = Setting("model", DEFAULT_MODEL)
MODEL_FOLDERS = Setting("model_folder", "")  # One on each line. Search looks in them too.
DEVICE = Setting("device", "auto")
RESOLUTION = Setting("resolution", "")
CHIP = Setting("chip", CHIP_SIZES[0])
OVERLAP_PERCENT = Setting("overlap_percent", 0)
TILE_LIMIT = Setting("tile_limit", MAX_TILES)
WEB_TILE_LIMIT = Setting("web_tile_limit", MAX_WEB_TILES)
CUT_PERCENT = Setting("cut_percent", round(100 * CUT))
OUTPUT_FOLDER = Setting("output_folder", "")
LAST_ERROR = Setting("last_error", "")


def tiles_per_second(model: str) -> Setting[float]:
    """Return the setting that keeps the speed of a model's last run, for estimates."""
    guess = 6.0 if "siglip2" in model else 8.0 if "dinov2" in model else 50.0
    return Setting(f"speed/{model}", guess)


def backbone_folder(name: str) -> Setting[str]:
    """Return the setting that keeps the folder of a frozen backbone's published weights."""
    return Setting(f"{name}_folder", "")


def model_folders() -> list[str]:
    """List the user's own models that are still there, the latest first."""
    return [path for path in MODEL_FOLDERS.get().splitlines() if Path(path, SPEC_FILE).is_file()]


def remember_model(folder: str | Path) -> None:
    """Offer a model folder from now on."""
    MODEL_FOLDERS.set("\n".join(dict.fromkeys([str(folder), *model_folders()])))


def data_folder() -> Path:
    """Return where the worker lives: outside the plugin, so that upgrades keep it."""
    return Path(QgsApplication.qgisSettingsDirPath()) / "tilescribe"
