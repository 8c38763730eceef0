"""The facts that the doctor lists: this machine, its libraries and its models."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable
from configparser import ConfigParser
from importlib import metadata
from pathlib import Path

from ..core.errors import ModelError
from . import devices
from .folder import WEIGHTS_FILE, ModelFolder, bundled_names
from .hub import FROZEN_BACKBONES

METADATA_FILE = Path(__file__).parents[1] / "metadata.txt"
_LIBRARIES = re.compile(
    r"numpy|onnxruntime.*|safetensors|torch|huggingface.hub|rasterio|pyogrio|shapely|pillow"
    r"|distributed|pyarrow|msvc.runtime|nvidia.(cudnn|cuda.runtime).*",
    re.I,
)


def machine_facts() -> list[str]:
    """Describe TileScribe's version, the system and the hardware."""
    plugin = ConfigParser(interpolation=None)
    plugin.read(METADATA_FILE, "utf-8")
    return [
        f"TileScribe {plugin['general']['version']}",
        f"System: {platform.platform()}",
        f"Hardware: {devices.this_machine()}",
    ]


def libraries() -> str:
    """List this process's Python, and the installed libraries that matter to captioning."""
    found = {
        f"{package.metadata['Name']} {package.version}"
        for package in metadata.distributions()
        if _LIBRARIES.fullmatch(str(package.metadata["Name"]))
    }
    return ", ".join([f"Python {platform.python_version()}", *sorted(found, key=str.lower)])


def model_facts(folders: Iterable[str | Path] = ()) -> list[str]:
    """Give the hash of each bundled model and of those in `folders`, and check all their files."""
    return list(dict.fromkeys(map(_describe_model, [*bundled_names(), *folders])))


def main() -> None:
    """Print the worker's libraries, for QGIS."""
    print(libraries())


def _describe_model(name_or_folder: str | Path) -> str:
    try:
        model = ModelFolder.find(name_or_folder)
        for name in (WEIGHTS_FILE, *model.spec.checksums):
            model.file(name)
    except ModelError as error:
        return f"Model {Path(name_or_folder).name}: {error}"
    text = f"Model {model.spec.name}: weights {model.spec.weights_hash}, intact"
    if backbone := FROZEN_BACKBONES.get(model.spec.architecture.backbone):
        text += f"; it needs {backbone.title} {backbone.sha256[:16]}"
    return text
