"""Downloads some of the tensors of a file on the Hugging Face hub, as a file of their own.

The hub's client can neither save part of a file nor resume in a later process, so this module asks
for ranges of bytes through the client's session.
"""

from __future__ import annotations

import errno
import hashlib
import json
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import ModelError, first_line

HUB_FILE = "model.safetensors"
LENGTH_BYTES = 8  # A safetensors file is its header's length, the header in JSON, and the tensors.
MAX_HEADER_BYTES, CHUNK_BYTES = 2**17, 2**20
SETTLED_SECONDS = 3  # A younger file could change again within the same tick of its clock.
Progress = Callable[[int], object]  # Takes the number of bytes that are on disk.


@dataclass(frozen=True)
class Published:
    """A backbone's published weights: the tensors of a hub file whose names have one prefix."""

    name: str  # Also names its variable, its QGIS setting and its parameter of set-up.
    title: str
    repository: str
    revision: str
    prefix: str  # These tensors must be next to each other in the file.
    size_bytes: int  # Of the file that `download` writes.
    sha256: str  # Likewise.

    @property
    def size_mb(self) -> int:
        """The size of the download."""
        return round(self.size_bytes / 1e6)

    @property
    def variable(self) -> str:
        """The environment variable that names a folder with a copy."""
        return f"TILESCRIBE_{self.name.upper()}"

    @property
    def offline_remedy(self) -> str:
        """How to do without the download, as the end of a sentence."""
        return f"set {self.variable} to a folder that holds {self.repository}'s {HUB_FILE}"


def download(weights: Published, path: Path, progress: Progress) -> None:
    """Write the weights to `path`, from where an earlier try stopped. Other processes wait."""
    from filelock import FileLock

    partial = path.with_suffix(".partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _complete(weights, partial, progress)
                _verify(weights, partial)
                partial.replace(path)
    except OSError as error:
        raise ModelError(
            f"{weights.title} cannot be saved in {path.parent} ({error.strerror}). "
            f"Make room there for {weights.size_mb} MB, or set HF_HOME to another folder."
        ) from error


def _complete(weights: Published, partial: Path, progress: Progress) -> None:
    """Append to `partial` whatever it lacks."""
    header, first_byte = _cut_header(weights, b"".join(_read(weights, range(MAX_HEADER_BYTES))))
    with partial.open("ab") as file:
        if shutil.disk_usage(partial.parent).free < weights.size_bytes - file.tell():
            raise OSError(errno.ENOSPC, "the disk is too full")
        file.write(header[file.tell() :])
        progress(file.tell())
        shift = first_byte - len(header)  # From a place in our file to the same in the hub's.
        for chunk in _read(weights, range(file.tell() + shift, weights.size_bytes + shift)):
            file.write(chunk)
            progress(file.tell())


def parse_header(head: bytes, prefix: str) -> tuple[dict[str, Any], int]:
    """Return a safetensors file's entries for the names with `prefix`, and its header's end."""
    end = LENGTH_BYTES + int.from_bytes(head[:LENGTH_BYTES], "little")
    entries = json.loads(head[LENGTH_BYTES:end])
    entries.pop("__metadata__", None)
    return {name: entry for name, entry in entries.items() if name.startswith(prefix)}, end


def is_intact(weights: Published, path: Path, content: memoryview) -> bool:
    """Tell whether a download, or the hub's whole file, holds exactly the published tensors.

    Our own download is hashed again only if its size, its times or its place on disk have changed.
    """
    status, receipt = path.stat(), path.with_suffix(".checked")
    stamp = (weights.sha256, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    with suppress(OSError):
        if receipt.read_bytes() == repr(stamp).encode():
            return True
    is_settled = time.time() - max(status.st_mtime, status.st_ctime) > SETTLED_SECONDS
    header, first_byte = _cut_header(weights, bytes(content[:MAX_HEADER_BYTES]))
    digest = hashlib.sha256(header)
    digest.update(content[first_byte:][: weights.size_bytes - len(header)])
    if digest.hexdigest() != weights.sha256:
        return False
    if is_settled and path.parent.parts[-2:] == (weights.name, weights.revision):
        with suppress(OSError):
            receipt.write_bytes(repr(stamp).encode())
    return True


def _cut_header(weights: Published, head: bytes) -> tuple[bytes, int]:
    """Return a header for only the wanted tensors, and where they start in the file of `head`."""
    try:
        tensors, header_end = parse_header(head, weights.prefix)
        skipped = min(tensor["data_offsets"][0] for tensor in tensors.values())
    except (ValueError, KeyError) as error:
        raise _damaged(weights) from error
    for tensor in tensors.values():
        tensor["data_offsets"] = [offset - skipped for offset in tensor["data_offsets"]]
    text = json.dumps(tensors, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)  # Aligns the tensors.
    return len(text).to_bytes(LENGTH_BYTES, "little") + text, header_end + skipped


def _read(weights: Published, span: range) -> Iterator[bytes]:
    """Yield those bytes of the hub's file."""
    from huggingface_hub import constants, get_session, hf_hub_url
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    if not span:
        return
    url = hf_hub_url(weights.repository, HUB_FILE, revision=weights.revision)
    wanted = {"Range": f"bytes={span[0]}-{span[-1]}", "Accept-Encoding": "identity"}
    try:
        with get_session().stream(
            "GET",
            url,
            headers=build_hf_headers() | wanted,
            follow_redirects=True,
            timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        ) as response:
            if response.raise_for_status().status_code != 206:
                raise ConnectionError("the server does not send parts of files")
            yield from response.iter_bytes(CHUNK_BYTES)
    except Exception as error:  # Its transports raise errors with no narrower base in common.
        raise ModelError(
            f"{weights.title} cannot be downloaded ({first_line(error)}). Check the network and "
            f"try again, which resumes, or {weights.offline_remedy}."
        ) from error


def _verify(weights: Published, partial: Path) -> None:
    """Check the checksum, and delete a file that fails, so that the next try starts afresh."""
    digest = hashlib.sha256()
    with partial.open("rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
    if digest.hexdigest() != weights.sha256:
        partial.unlink()
        raise _damaged(weights)


def _damaged(weights: Published) -> ModelError:
    return ModelError(
        f"The download of {weights.title} does not match its checksum. "
        f"Try again, or {weights.offline_remedy}."
    )
