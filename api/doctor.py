"""`tilescribe.doctor`."""

from __future__ import annotations

from ..core.jobs import doctor as job
from ..models import checkup
from ..models.folder import DEFAULT_MODEL, ModelFolder
from .arguments import PathLike, choose_hardware
from .context import current_backend
from .errors import plain_errors


@plain_errors()
def doctor(
    *, model: PathLike = DEFAULT_MODEL, runtime: str | None = None, device: str = "auto"
) -> job.Diagnosis:
    """Try a model on this machine, and report versions, devices and hashes.

    Args:
        model: A bundled model's name, or a model folder.
        runtime: "onnx" or "torch". By default, whichever suits the device.
        device: "auto", "cpu", "cuda", "mps" or "directml".

    Returns:
        A text that is safe to paste into a bug report, and whether captioning works.
    """
    folder, hardware = ModelFolder.find(model), choose_hardware(device, runtime)
    facts = [*checkup.machine_facts(), checkup.libraries(), *checkup.model_facts([folder.path])]
    return job.doctor(current_backend(), folder, hardware, facts)
