"""Have the model look at an image or at a box on the map, to search for what is like it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..backend import Backend
from ..captioning.captioner import Hardware, Model
from ..errors import ModelError, RasterError
from ..feedback import SILENT, Feedback
from ..geometry import Area
from ..imagery.source import Address
from ..layer.pictures import Pictures, Whereabouts
from ..layer.selection import Picture
from ..layer.tile_layer import TileLayer
from .describe import whole_image_chip

MIN_BOX_PX = 24  # A smaller box is enlarged to this, since a few pixels make only a pattern.


def picture_of_image(
    backend: Backend, image: Address, model: Model, feedback: Feedback = SILENT
) -> Picture:
    """Embed a whole image, whatever its size."""
    return _embed(backend, model, whole_image_chip(backend.open_source(image), feedback))


def picture_of_box(
    backend: Backend, layer: TileLayer, box: Area, model: Model, rasters: Whereabouts | None = None
) -> Picture:
    """Embed the layer's imagery within `box`.

    A box smaller than a tile is mirrored to fill one, so its content keeps the tiles' scale.
    """
    drawn, chip_px = layer.local(box, backend.toolkit).bounds, layer.settings.chip
    source = layer.settings.source(None, drawn)
    if not (bounds := source.extent.intersection(drawn)):
        raise RasterError(f"The box lies outside the imagery of {layer.path.name}. Move it there.")
    size_px = np.multiply((bounds.height, bounds.width), source.unit_m[::-1]) / source.resolution[0]
    size_px *= size_px.max().clip(MIN_BOX_PX, chip_px) / size_px.max()
    rows, cols = size_px.round().clip(1).astype(int).tolist()
    image = Pictures(layer, backend.open_source, rasters).read(source.name, bounds, (rows, cols))
    if not image.valid.any():
        raise RasterError("The imagery is blank in that box. Choose visible ground.")
    padding: Sequence[tuple[int, int]] = (0, chip_px - rows), (0, chip_px - cols), (0, 0)
    return _embed(backend, model, np.pad(image.mirrored((rows, cols)), padding, mode="symmetric"))


def model_is_missing() -> ModelError:
    """Return the error for a layer whose embeddings no model here can match."""
    return ModelError(
        "The model that made this layer is not here. Give its folder, or caption the imagery again."
    )


def _embed(backend: Backend, model: Model, chip: np.ndarray) -> Picture:
    with backend.start_captioner(model, Hardware("cpu")) as captioner:
        (description,) = captioner.describe(chip[None])
    vector = np.frombuffer(description.embedding, np.int8).astype(np.float32)
    return Picture(model.info.embedding_space, vector / np.linalg.norm(vector))
