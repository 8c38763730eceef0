"""Have the model look at an image or at a box on the map, to search for what is like it."""

from __future__ import annotations

import numpy as np

from ..backend import Backend
from ..captioning.captioner import Hardware, Model
from ..errors import ModelError, RasterError
from ..feedback import SILENT, Feedback
from ..geometry import Area
from ..imagery.chips import to_chip
from ..imagery.source import Address
from ..layer.pictures import Pictures, Whereabouts
from ..layer.selection import Picture
from ..layer.tile_layer import TileLayer
from .describe import whole_image_chip

MIN_BOX_PX = 24  # A smaller box is enlarged to this, since a few pixels make only a pattern.


def pictures_of(
    backend: Backend,
    layer: TileLayer,
    model: Model,
    *,
    image: Address | None = None,
    box: Area | None = None,
    rasters: Whereabouts | None = None,
    feedback: Feedback = SILENT,
) -> tuple[Picture, ...]:
    """Embed a whole image, whatever its size, and the layer's imagery within `box`."""
    chips = [whole_image_chip(backend.open_source(image), feedback)] if image else []
    chips += [_chip_of_box(backend, layer, box, rasters)] if box else []
    with backend.start_captioner(model, Hardware("cpu")) as captioner:
        said = [captioner.describe(chip[None])[0] for chip in chips]
    vectors = (np.frombuffer(each.embedding, np.int8).astype(np.float32) for each in said)
    return tuple(Picture(model.info.embedding_space, row / np.linalg.norm(row)) for row in vectors)


def _chip_of_box(
    backend: Backend, layer: TileLayer, box: Area, rasters: Whereabouts | None
) -> np.ndarray:
    """Mirror a box that is smaller than a tile to fill one, so that it keeps the tiles' scale."""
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
    return to_chip(image, (rows, cols), chip_px)


def model_is_missing() -> ModelError:
    """Return the error for a layer whose embeddings no model here can match."""
    return ModelError(
        "The model that made this layer is not here. Give its folder, or caption the imagery again."
    )
