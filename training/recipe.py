"""A recipe: every setting behind a model's weights, read from a small TOML file."""

from __future__ import annotations

from dataclasses import dataclass, field, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_type_hints

import msgspec

from ..core.errors import TrainingError, first_line
from ..models.folder import Architecture, Decoding

RECIPES = Path(__file__).with_name("recipes")
_POSITIVE = ("batch", "beams", "views", "hidden", "input_px", "max_words", "embedding_dim")
_WHOLE_CAPTION_DECODERS = ("retrieval", "template")
Settings = TypeVar("Settings")


@dataclass(frozen=True)
class Schedule:
    """How long and how fast a stage learns. A stage with no steps and no epochs is left out."""

    steps: int = 0
    epochs: int = 0  # In place of steps. An epoch draws as many samples as there are, at random.
    batch: int = 32
    learning_rate: float = 1e-3
    weight_decay: float = 0.05
    anneal: bool = True  # Warm up, then fall straight to zero.
    patience: int = 0  # Above 0, stop after so many epochs with no gain on `tune`; keep the best.
    decay_after: int = 0  # With patience: each run of so many such epochs lowers the rate.

    @property
    def runs(self) -> bool:
        """Whether the stage trains at all."""
        return bool(self.steps or self.epochs)


@dataclass(frozen=True)
class EncoderTraining(Schedule):
    """The encoder learns from any of SigLIP 2, tags, captions and the data sets' classes."""

    teacher_weight: float = 0.0  # To match SigLIP 2's features.
    tag_weight: float = 0.0  # To tell the tags: the labels', or else SigLIP 2's guesses.
    caption_weight: float = 0.0  # To predict a caption's mean word vector (equation 1).
    scene_weight: float = 0.0  # To tell the kind of scene.
    muon_rate: float = 0.0  # Above 0, Muon trains the 1x1 convolutions at this rate.
    frozen_blocks: int = 0  # An EfficientNet's first blocks, which cost most, keep their weights.
    start_px: int = 0  # Above 0, the input grows from this size in steps of 32.
    paper_augment: bool = False  # The paper's flips and colours, in place of the next four.
    smallest_crop: float = 0.5  # As a share of the image's side.
    largest_crop: float = 1.15
    weather_share: float = 0.5
    harsh_share: float = 0.0  # Images in snow, false colour or dusk, and as many very soft ones.


@dataclass(frozen=True)
class HeadsTraining(Schedule):
    """The heads learn tags, or else kinds of scene and to match each image with its captions."""

    temperature: float = 0.07
    query_share: float = 0.5  # Of the loss, for queries to pick images and not the reverse.
    keyword_weight: float = 1.0  # Of queries of a word or two, beside whole captions.
    dropout: float = 0.2
    feature_dropout: float = 0.3
    unaltered_share: float = 0.0  # Of the images for search, since captions name true colours.
    rarity: float = 0.0  # Draw a sentence that n images share n to this power less often.
    labelled_share: float = 0.55  # Of a batch for tags. The rest have only the teacher's guesses.
    half: bool = False  # Multiply in bfloat16, on hardware where that is faster.


@dataclass(frozen=True)
class DecoderTraining(Schedule):
    """The decoder learns from the frozen encoder, with the weights of equation 8."""

    token_weight: float = 1.0
    sentence_weight: float = 1.0
    image_weight: float = 0.1
    choice_weight: float = 0.0  # To lie nearer the right word than the others. Not in the paper.
    gradnorm: bool = False  # Train once to find the first three weights, then again with them.
    pooled_pace: float = 1.0  # The share of the learning rate for the layer of the first state.
    dropout: float = 0.5
    feature_dropout: float = 0.2
    mixed_style_share: float = 0.3  # Of the captions that name their kind of scene.
    plain_share: float = 0.5  # With tags: of a batch, for the captions of tagged images.
    typical_share: float = 0.0  # Of captions in a data set's style: see `stages/consensus.py`.
    regression_share: float = 0.0  # Of the estimate that picks those typical sentences.
    balance_datasets: float = 0.0  # 0 draws each caption equally often; 1, each data set.
    unaltered_share: float = 0.0  # Of the images in a data set's style, as for the heads.
    half: bool = False


@dataclass(frozen=True)
class Recipe:
    """The settings of all stages, in the order that they run."""

    name: str = "custom"
    seed: int = 0
    base: str = ""  # A finished model to fine-tune. Only `seed`, `views` and `lesson` then apply.
    dataset: str = ""  # Train on this data set alone.
    leave_out: str = ""  # A kind of scene whose images, and all that mention it, go unused.
    imagenet: bool = False  # Start the backbone from its ImageNet weights.
    encoder_from: str = ""  # Or start the encoder from a finished model's, to train it further.
    decoder_from: str = ""  # Likewise for the decoder.
    int8: bool = False  # On a CPU, SigLIP 2 runs in int8, as for users. That is twice as fast.
    live_teacher: bool = False  # SigLIP 2 looks at each altered image. That needs a GPU.
    teacher_images: int = 0  # Above 0, SigLIP 2 looks at only so many images, to save time.
    min_word_count: int = 5
    min_pair_count: int = 1  # A caption may use only pairs of words seen this often.
    views: int = 4  # Encodings of each image for the decoder and the heads; one is unaltered.
    altered_share: float = 0.0  # Above 0, only this share of the tagged images has altered views.
    harsh_share: float = 0.0  # Of the altered views. See `EncoderTraining`.
    smallest_crop: float = 0.55  # Likewise. A tag may lie outside a small one.
    default_style: str = "mixed"
    resolution_m: list[float] = field(default_factory=lambda: [0.3, 2.0])
    architecture: Architecture = field(default_factory=Architecture)
    decoding: Decoding = field(default_factory=Decoding)
    distil: EncoderTraining = EncoderTraining(teacher_weight=1.0)
    finetune: EncoderTraining = EncoderTraining(caption_weight=1.0)
    teacher_heads: HeadsTraining = HeadsTraining()  # SigLIP 2's, to guess tags for a student.
    heads: HeadsTraining = HeadsTraining()
    decoder: DecoderTraining = DecoderTraining()
    scst: Schedule = Schedule()
    risk: Schedule = Schedule()
    lesson: Schedule = Schedule()

    def __post_init__(self) -> None:
        softmax = self.architecture.softmax
        if self.base and not self.lesson.runs:
            raise TrainingError(f"The recipe {self.name} starts anew. Use finetune with a base.")
        if self.scst.runs and not softmax:
            raise TrainingError("scst samples words by their chances. Set softmax, or drop scst.")
        if self.risk.runs and softmax:
            raise TrainingError("risk needs continuous outputs. Drop softmax, or use scst instead.")
        if any(
            stage.paper_augment and stage.teacher_weight for stage in (self.distil, self.finetune)
        ):
            raise TrainingError("The teacher cannot follow paper_augment. Set teacher_weight to 0.")
        if softmax and self.decoder.gradnorm:
            raise TrainingError(
                "A softmax decoder has one loss to weigh. Drop gradnorm or softmax."
            )
        if self.architecture.tags and (softmax or self.architecture.decoder != "attention"):
            raise TrainingError(
                "Tags need the paper's decoder. Drop softmax and decoder, or set tags to false."
            )
        if not self.architecture.tags and (self.distil.tag_weight or self.finetune.tag_weight):
            raise TrainingError("tag_weight needs tags. Set architecture.tags, or drop it.")
        if softmax and self.architecture.decoder in _WHOLE_CAPTION_DECODERS:
            raise TrainingError(f"A {self.architecture.decoder} decoder has no softmax. Drop it.")

    @property
    def uses_paper_methods(self) -> bool:
        """Whether it needs GradNorm, SCST, the paper's augmentations or a whole-caption decoder."""
        return (
            self.decoder.gradnorm
            or self.scst.runs
            or self.distil.paper_augment
            or self.finetune.paper_augment
            or self.architecture.decoder in _WHOLE_CAPTION_DECODERS
        )

    @classmethod
    def find(cls, name_or_file: str | Path) -> Recipe:
        """Read a bundled recipe by its name, or any recipe by its file."""
        bundled = {path.stem: path for path in sorted(RECIPES.glob("*.toml"))}
        path = bundled.get(str(name_or_file), Path(name_or_file))
        if not path.is_file():
            raise TrainingError(
                f"There is no recipe {name_or_file}. Choose {', '.join(bundled)} or a TOML file."
            )
        table = read_toml(path)
        if (parent := table.pop("extends", None)) not in (None, *bundled):
            raise TrainingError(f"{path} extends {parent}. Choose from {', '.join(bundled)}.")
        return replace(cls.find(parent) if parent else cls(), name=path.stem).changed(table, path)

    def changed(self, table: dict[str, Any], path: Path) -> Recipe:
        """Return this recipe with the settings of a table from the file `path`."""
        try:
            checked = msgspec.convert(table, _schema(Recipe))
        except msgspec.ValidationError as error:
            raise TrainingError(
                f"{path} has a bad setting ({error}). Correct it: {__file__} explains each key."
            ) from error
        return _updated(self, msgspec.to_builtins(checked))


@cache
def _schema(settings: type) -> type[msgspec.Struct]:
    """Derive a struct in which each key of a dataclass is optional, and no number is negative."""
    fields = []
    for key, kind in get_type_hints(settings).items():
        if isinstance(kind, type) and is_dataclass(kind):
            kind = _schema(kind)
        elif kind in (int, float):
            kind = Annotated[kind, msgspec.Meta(ge=1 if key in _POSITIVE else 0)]
        fields.append((key, kind, msgspec.UNSET))
    return msgspec.defstruct(settings.__name__, fields, forbid_unknown_fields=True)


def _updated(settings: Settings, table: dict[str, Any]) -> Settings:
    """Return a dataclass with the values of a table, which may hold tables for its members."""
    changes = {
        key: _updated(getattr(settings, key), value) if isinstance(value, dict) else value
        for key, value in table.items()
    }
    return replace(settings, **changes)  # type: ignore[type-var]


def read_toml(path: Path) -> dict[str, Any]:
    """Parse a user's TOML file, with or without a byte-order mark."""
    try:
        return msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise TrainingError(
            f"{path} cannot be read ({first_line(error)}). Save it as TOML in UTF-8."
        ) from error
