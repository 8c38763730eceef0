"""`tilescribe describe`."""

from __future__ import annotations

import json

import click

from ..api.context import current_backend
from ..core.captioning.captioner import Hardware
from ..core.jobs import describe as job
from ..models.folder import ModelFolder
from . import options
from .feedback import ProgressBar
from .tags import tag_fields
from .terminal import print_notice


@click.command()
@click.argument("images", metavar="IMAGE...", nargs=-1, required=True)
@options.model
@options.runtime
@options.device
def describe(images: tuple[str, ...], model: str, runtime: str | None, device: str) -> None:
    """Caption each whole IMAGE, and print a line of JSON for it."""
    folder, hardware = ModelFolder.find(model), Hardware(device, runtime)
    with ProgressBar("image") as bar:
        for result in job.describe(current_backend(), images, folder, hardware, bar):
            fields = {name: getattr(result, name) for name in ("image", "caption", "confidence")}
            bar.print_result(json.dumps(fields | tag_fields(result.tags, result.tag_chances)))
    print_notice(f"Captioned with {result.device}.")
