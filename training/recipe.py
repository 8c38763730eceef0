"""A recipe: every setting behind a model's weights, read from a small TOML file."""

from __future__ import annotations

from dataclasses import dataclass, field, is_dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from ..core.errors import TrainingError
from ..models.folder import Architecture, Decoding
from .tables import HERE, read_toml

RECIPES = HERE / "recipes"
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a stage learns. A stage of no steps is left out."""

    steps: int = 0
    batch: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 0.05


@dataclass(frozen=True)
class EncoderTraining(Schedule):
    """The encoder learns from any of DINOv2, the captions and the data sets' classes."""

    teacher_weight: float = 0.0  # To match DINOv2's features.
    caption_weight: float = 0.0  # To predict a caption's mean word vector (equation 1).
    scene_weight: float = 0.0  # To tell the kind of scene.
    muon_rate: float = 0.0  # Above 0, Muon trains the 1x1 convolutions at this rate.
    start_px: int = 0  # Above 0, the input grows from this size in steps of 32.
    smallest_crop: float = 0.5  # As a share of the image's side.
    largest_crop: float = 1.15
    weather_share: float = 0.5
    splice_share: float = 0.0  # Images joined to another. Only a live teacher can label those.


@dataclass(frozen=True)
class DecoderTraining(Schedule):
    """The decoder learns from the frozen encoder, with the weights of equation 8."""

    token_weight: float = 1.0
    sentence_weight: float = 1.0
    image_weight: float = 0.1
    dropout: float = 0.5
    feature_dropout: float = 0.2
    mixed_style_share: float = 0.3


@dataclass(frozen=True)
class Recipe:
    """The settings of all stages, in the order that they run."""

    name: str = "custom"
    seed: int = 0
    imagenet: bool = False  # Start an EfficientNet from its ImageNet weights.
    live_teacher: bool = False  # DINOv2 looks at each altered image. That needs a GPU.
    min_word_count: int = 5
    min_pair_count: int = 1  # A caption may use only pairs of words seen this often.
    views: int = 4  # Encodings of each image for the decoder and the heads; one is unaltered.
    close_ups: bool = False  # Count small, soft crops as familiar too, such as open water.
    default_style: str = "mixed"
    resolution_m: list[float] = field(default_factory=lambda: [0.3, 2.0])
    architecture: Architecture = field(default_factory=Architecture)
    decoding: Decoding = field(default_factory=Decoding)
    distil: EncoderTraining = EncoderTraining(teacher_weight=1.0)
    finetune: EncoderTraining = EncoderTraining(caption_weight=1.0)
    decoder: DecoderTraining = DecoderTraining()
    heads: Schedule = Schedule()

    @classmethod
    def find(cls, name_or_file: str | Path) -> Recipe:
        """Read a bundled recipe by its name, or any recipe by its file."""
        bundled = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
        path = bundled.get(str(name_or_file), Path(name_or_file))
        if not path.is_file():
            raise TrainingError(
                f"There is no recipe {name_or_file}. Choose {', '.join(bundled)} or a TOML file."
            )
        return _updated(cls(name=path.stem), read_toml(path), path)


def _updated(defaults: Settings, table: dict[str, Any], path: Path) -> Settings:
    """`defaults` with the table's values, each of which must be of its default's type."""
    known, changes = vars(defaults), {}
    for key, value in table.items():
        if key not in known:
            raise TrainingError(f"{path} sets {key}, which is unknown. Use {', '.join(known)}.")
        kind = dict if is_dataclass(known[key]) else type(known[key])
        if kind is float and type(value) is int:
            value = float(value)
        if type(value) is not kind:
            raise TrainingError(
                f"{path} sets {key} to {value!r}. Give a value like {known[key]!r}."
            )
        changes[key] = _updated(known[key], value, path) if kind is dict else value
    return replace(defaults, **changes)  # type: ignore[type-var]
