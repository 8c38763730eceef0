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
    muon: bool = False  # For an EfficientNet's 1x1 convolutions. Slow on a CPU without bfloat16.


@dataclass(frozen=True)
class Finetuning(Schedule):
    """The encoder learns to predict a caption's mean word vector."""

    teacher_weight: float = 0.0  # How much it is also held to DINOv2's features.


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
    min_word_count: int = 5
    views: int = 4  # Encodings of each image for the decoder and the heads; one is unaltered.
    default_style: str = "mixed"
    resolution_m: list[float] = field(default_factory=lambda: [0.3, 2.0])
    architecture: Architecture = field(default_factory=Architecture)
    decoding: Decoding = field(default_factory=Decoding)
    distil: Schedule = Schedule()
    finetune: Finetuning = Finetuning()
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
            value = float(value)  # noqa: PLW2901
        if type(value) is not kind:
            raise TrainingError(f"{path} sets {key} to {value!r}. Give a value like {known[key]!r}.")
        changes[key] = _updated(known[key], value, path) if kind is dict else value
    return replace(defaults, **changes)  # type: ignore[type-var]
