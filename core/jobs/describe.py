"""Caption whole images, each as one chip."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..addresses import redact, short_name
from ..backend import Backend
from ..captioning.captioner import CHIP_SIZES, Hardware, Model
from ..errors import RasterError
from ..feedback import SILENT, Feedback
from ..imagery.chips import read_image
from ..imagery.rasters import check_count
from ..imagery.rendering import Rendering
from ..imagery.source import Address, Source
from ..tags import TagSet, split_tags


@dataclass(frozen=True)
class ImageCaption:
    """What the model says of one image."""

    image: str  # Its path or URL, without credentials.
    caption: str
    confidence: float  # The estimated chance that the caption is right.
    theme: str
    tags: list[str]  # The things seen, the main one first. Some models give none.
    tag_chances: dict[str, float] = field(repr=False)  # For each of the model's tags, by name.
    device: str  # What ran the model.


def describe(
    backend: Backend,
    images: Sequence[Address],
    model: Model,
    hardware: Hardware,
    feedback: Feedback = SILENT,
) -> Iterator[ImageCaption]:
    """Yield a caption for each image, whatever its size and however its colours are stored."""
    check_count(len(images))
    tag_set = TagSet(model.info.tags)
    with backend.start_captioner(model, hardware) as captioner:
        batch_size, notices_shown = captioner.batch_size, 0
        for start in range(0, len(images), batch_size):
            batch = images[start : start + batch_size]
            chips, names = [], []
            for image in batch:
                source = backend.open_source(image)
                chips.append(whole_image_chip(source, feedback))
                names.append(redact(image) if isinstance(image, str) else source.info.address)
            descriptions = captioner.describe(np.stack(chips))
            for notice in captioner.notices[notices_shown:]:  # A GPU may fail at any batch.
                feedback.notice(notice)
                notices_shown += 1
            for name, said in zip(names, descriptions):
                tags, chances = split_tags(said.tags), tag_set.by_name(said.tag_chances)
                yield ImageCaption(
                    name, said.caption, said.confidence, said.theme, tags, chances, captioner.device
                )
            feedback.progress(start + len(batch), len(images))


def whole_image_chip(source: Source, feedback: Feedback) -> np.ndarray:
    """Return all of an image as one chip. Raises `RasterError`."""
    shape = CHIP_SIZES[0], CHIP_SIZES[0]
    rendering = Rendering.choose(source)
    for doubt in rendering.doubts:
        feedback.notice(f"{short_name(source.info.address)}: {doubt}")
    image = read_image(source, rendering, source.info.bounds, shape)
    if not image.valid.any():
        raise RasterError(
            f"{source.info.address} has only NoData. Give an image that shows ground."
        )
    return image.mirrored(shape)
