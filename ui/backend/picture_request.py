"""An image or a box to search by, from the main thread to the one that runs the model."""

from __future__ import annotations

from ...core.feedback import SILENT, Feedback
from ...core.geometry import Area
from ...core.jobs.examples import model_is_missing, picture_of_box, picture_of_image
from ...core.layer.selection import Picture
from ...core.layer.settings import RunSettings
from ...core.layer.tile_layer import TileLayer
from ...models.folder import ModelFolder, find_model
from .. import settings
from .backend import QgisBackend


def model_of(made: RunSettings) -> ModelFolder:
    """Return the model that made a layer, or another of its space. Raises `ModelError`."""
    if model := find_model(made.embedding_space, *settings.model_folders(), identity=made.model):
        return model
    raise model_is_missing()


class PictureRequest:
    """Make it in the main thread, where it finds the imagery. Either example may be left out."""

    def __init__(
        self, backend: QgisBackend, made: RunSettings, image: str = "", box: Area | None = None
    ) -> None:
        self._backend, self._made, self._box = backend, made, box
        self._image = backend.open_source(image) if image else None
        self._rasters = backend.find_rasters(made.sources) if box else None

    def pictures(self, layer: TileLayer, feedback: Feedback = SILENT) -> tuple[Picture, ...]:
        """Run the model on the examples."""
        backend, made, pictures = self._backend, self._made, []
        if self._image:
            pictures.append(picture_of_image(backend, self._image, model_of(made), feedback))
        if self._box:
            pictures.append(
                picture_of_box(backend, layer, self._box, model_of(made), self._rasters)
            )
        return tuple(pictures)
