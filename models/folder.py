"""The model folder format. It needs no runtime, so QGIS can read it too."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from weakref import WeakValueDictionary

from ..core.captioning.captioner import ModelInfo
from ..core.errors import ModelError, first_line
from ..core.search.query_table import QueryTable
from ..core.tags import Tag

FORMAT_VERSION = 2
BUNDLED = Path(__file__).parent / "bundled"
SPACES = BUNDLED / "spaces"  # A query table for each embedding space, named after it.
DEFAULT_MODEL, ACCURATE_MODEL = "efficientnet", "siglip2"

SPEC_FILE = "model.json"
WEIGHTS_FILE = "weights.safetensors"
ENCODER_GRAPH = "encoder.onnx"
FAST_ENCODER_GRAPH = "encoder-cpu.onnx"  # Optional: see `FastSiglip2`.
STEP_GRAPH = "step.onnx"
QUERY_FILE = "queries.npz"
FAMILIARITY_FILE = "familiarity.safetensors"  # Optional.
MEMORY_FILE = "memory.safetensors"  # Only fine-tuning needs it.

# The first two words of every vocabulary. As in the paper, the full stop ends a caption.
BOS, EOS = "<start>", "."
BOS_ID, EOS_ID = 0, 1
# The styles of a model with tags: the wording of tagged tiles, and the same without colours.
PLANNED_STYLES = PLAIN_STYLE, GREY_STYLE = "plain", "grey"
SHARED_SPACE = "siglip2-128"  # The embedding space of every model with tags.

_tables: WeakValueDictionary[str, QueryTable] = WeakValueDictionary()


@dataclass(frozen=True)
class Scene:
    """A kind of scene, the coarse theme it belongs to and the caption words that name it."""

    name: str
    theme: str
    words: list[str]


@dataclass(frozen=True)
class Architecture:
    """The settings that fix the shapes of the weights."""

    backbone: str = "efficientnet-b0"
    input_px: int = 160
    hidden: int = 512
    word_dim: int = 300
    embedding_dim: int = 128
    heads_hidden: int = 0  # Above 0, the heads' width in place of `hidden`.
    region_side: int = 0  # Above 0, the backbone's grid is averaged down to this side.
    early_layers: list[int] = field(default_factory=list)  # Of DINOv2: see `Dinov2.forward`.
    spread_layers: list[int] = field(default_factory=list)  # Likewise.
    decoder: str = "attention"  # A key of `network.DECODERS`.
    softmax: bool = False  # Score every word, instead of predicting a word's vector.
    tags: bool = False  # Tag heads in place of scene heads. The decoder then follows their plan.
    scene_hint: bool = False  # Tell the decoder which kind of scene the scene head sees.


@dataclass(frozen=True)
class Decoding:
    """Settings of the beam search. One beam with no image weight is greedy decoding."""

    beams: int = 5
    image_weight: float = 0.03
    min_words: int = 6
    max_words: int = 24
    no_repeats: bool = True  # A word may not repeat either of the previous two.
    no_echoes: bool = False  # Nor may two words that carry meaning come together twice.
    early_endings: list[int] = field(default_factory=list)  # Words that waive `min_words`.
    temperature: float = 0.0  # Above 0, a word's cost is relative to its rivals', by a softmax.
    # The plan of a model with tags. Beside the main one, a caption names the most interesting
    # of the tags that are sure enough.
    max_tags: int = 5
    min_chance: float = 0.75
    min_interest: float = 0.12  # The chance of being named, plus that of being the main thing.


@dataclass(frozen=True)
class ModelSpec:
    """Everything about a model but its weights: the contents of `model.json`."""

    name: str
    architecture: Architecture
    decoding: Decoding
    vocabulary: list[str]
    styles: list[str]
    default_style: str
    scenes: list[Scene]
    resolution_m: list[float]  # The finest and the coarsest that it suits.
    tags: list[Tag] = field(default_factory=list)  # A model has these or `scenes`.
    modifiers: list[str] = field(default_factory=list)  # Words between "a" and its noun,
    plurals: list[str] = field(default_factory=list)  # which must be none of these.
    exemplars: int = 0  # How many training images a retrieval decoder keeps.
    calibration: list[float] = field(default_factory=lambda: [1.0, 0.0])  # Slope and intercept.
    embedding_space: str = ""
    weights_hash: str = ""
    checksums: dict[str, str] = field(default_factory=dict)  # Of the files that have no other.
    graph_weights: dict[str, list[str]] = field(default_factory=dict)  # What each graph takes.

    def save(self, folder: Path) -> None:
        """Write `model.json` into `folder`."""
        fields = {"format": FORMAT_VERSION, **asdict(self)}
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in fields.items()]
        (folder / SPEC_FILE).write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


@dataclass(frozen=True)
class ModelFolder:
    """A model on disk."""

    path: Path
    spec: ModelSpec

    @classmethod
    def find(cls, name_or_folder: str | Path = DEFAULT_MODEL) -> ModelFolder:
        """Open a bundled model by its name, or any model by its folder."""
        names = bundled_names()
        path = BUNDLED / name_or_folder if name_or_folder in names else Path(name_or_folder)
        if not (path / SPEC_FILE).is_file():
            if str(name_or_folder) == "dinov2":
                raise ModelError(
                    "The model dinov2 has been replaced: use siglip2. Layers that dinov2 made "
                    "still open and search, and folders taught from it still caption."
                )
            raise ModelError(
                f"There is no model called {name_or_folder}. "
                f"Choose {' or '.join(names)}, or a folder that holds a {SPEC_FILE}."
            )
        return cls(path.resolve(), _read_spec(path))

    @property
    def info(self) -> ModelInfo:
        """The name, hashes and suited resolutions that the pipeline plans a run with."""
        spec = self.spec
        finest_m, coarsest_m = spec.resolution_m
        return ModelInfo(
            spec.name, spec.weights_hash, spec.embedding_space, finest_m, coarsest_m, (*spec.tags,)
        )

    @property
    def exact(self) -> ModelFolder:
        """The model without the graph that trades precision for speed on a CPU."""
        graphs = dict(self.spec.graph_weights)
        graphs.pop(FAST_ENCODER_GRAPH, None)
        return ModelFolder(self.path, replace(self.spec, graph_weights=graphs))

    def file(self, name: str) -> Path:
        """Return the path of one of the folder's files, which must exist and be unchanged."""
        if not (path := self.path / name).is_file():
            raise damaged(self.path, f"{name} is missing")
        wanted = self.spec.weights_hash if name == WEIGHTS_FILE else self.spec.checksums.get(name)
        if wanted and checksum(path) != wanted:  # A file with a hole in it may still parse.
            raise damaged(self.path, f"{name} does not match its checksum")
        return path

    def has(self, name: str) -> bool:
        """Tell whether the model was made with an optional file."""
        return name in self.spec.checksums or (self.path / name).is_file()

    def query_table(self) -> QueryTable:
        """Load the folder's own query table, or else the bundled one of its space."""
        has_own = (self.path / QUERY_FILE).is_file()
        bundled = None if has_own else _bundled_table(self.spec.embedding_space)
        return QueryTable.load(bundled or self.file(QUERY_FILE))


def bundled_names() -> list[str]:
    """List the models that come with TileScribe."""
    return sorted(spec.parent.name for spec in BUNDLED.glob(f"*/{SPEC_FILE}"))


def find_model(space: str, *others: str | Path | None, identity: str = "") -> ModelFolder | None:
    """Find a model of an embedding space, among the bundled ones and the folders `others`.

    Models may share a space. The one of that `identity` or name is preferred, and else the first.
    """
    first = None
    for model in map(ModelFolder.find, [*bundled_names(), *filter(None, others)]):
        if model.spec.embedding_space == space:
            if identity in ("", model.info.identity, model.spec.name):
                return model
            first = first or model
    return first


def find_query_table(space: str, *others: str | Path | None) -> QueryTable | None:
    """Load a space's bundled table, or else that of its model. Callers share one copy."""
    if (table := _tables.get(space)) is None:
        if path := _bundled_table(space):
            table = _tables[space] = QueryTable.load(path)
        elif model := find_model(space, *others):
            table = _tables[space] = model.query_table()
    return table


def _bundled_table(space: str) -> Path | None:
    """Look among the files that are there, since `space` comes from a user's file."""
    return next((path for path in SPACES.glob("*.npz") if path.stem == space), None)


def checksum(path: Path) -> str:
    """Return the start of a file's SHA-256."""
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def damaged(folder: Path, cause: str) -> ModelError:
    """Build the error for a model folder that cannot be loaded."""
    return ModelError(f"The model in {folder} is damaged ({cause}). Copy or install it again.")


def _read_spec(folder: Path) -> ModelSpec:
    try:
        fields = json.loads((folder / SPEC_FILE).read_bytes())
        version = fields.pop("format")
        if version > FORMAT_VERSION:
            raise ModelError(
                f"The model in {folder} has format {version}, and this TileScribe reads up to "
                f"{FORMAT_VERSION}. Upgrade TileScribe."
            )
        return ModelSpec(
            architecture=Architecture(**fields.pop("architecture")),
            decoding=Decoding(**fields.pop("decoding")),
            scenes=[Scene(**scene) for scene in fields.pop("scenes")],
            tags=[Tag(**tag) for tag in fields.pop("tags", [])],
            **fields,
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise damaged(folder, f"{SPEC_FILE}: {first_line(error)}") from error
