"""An image or a box to search by, from the main thread to the one that runs the model."""

from __future__ import annotations

from ...core.feedback import SILENT, Feedback
from ...core.geometry import Area
from ...core.jobs.examples import model_is_missing, pictures_of
from ...core.layer.selection import Picture
from ...core.layer.settings import RunSettings
from ...core.layer.tile_layer import TileLayer
from ...models.folder import ModelFolder, find_model
from .. import settings
from .backend import QgisBackend


def model_of(made: RunSettings, name: str | None = None) -> ModelFolder:
    """Find a layer's model, or one by `name`, or another of its space. Raises `ModelError`."""
    identity = made.model if name in (None, made.model_name) else str(name)
    if model := find_model(made.embedding_space, *settings.model_folders(), identity=identity):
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
        if not (self._image or self._box):
            return ()
        return pictures_of(
            self._backend,
            layer,
            model_of(self._made),
            image=self._image,
            box=self._box,
            rasters=self._rasters,
            feedback=feedback,
        )
