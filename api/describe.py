"""`tilescribe.describe`."""

from __future__ import annotations

from collections.abc import Iterable

from ..core.feedback import Feedback
from ..core.jobs import describe as job
from ..models.folder import DEFAULT_MODEL, ModelFolder
from .arguments import LOGGED, PathLike, choose_hardware, one_or_more
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def describe(
    images: PathLike | Iterable[PathLike],
    *,
    model: PathLike = DEFAULT_MODEL,
    runtime: str | None = None,
    device: str = "auto",
    feedback: Feedback = LOGGED,
) -> list[job.ImageCaption]:
    """Caption each image as a whole, with no grid and no georeferencing.

    Args:
        images: One or more paths or URLs.
        model: A bundled model's name, or a model folder.
        runtime: "onnx" or "torch". By default PyTorch on a GPU, and otherwise ONNX Runtime.
        device: "auto", "cpu", "cuda", "mps" or "directml".
        feedback: Takes the progress and the notices.

    Returns:
        A caption for each image, in order.
    """
    folder, hardware = ModelFolder.find(model), choose_hardware(device, runtime)
    return list(job.describe(current_backend(), one_or_more(images), folder, hardware, feedback))
