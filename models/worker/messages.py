"""Messages between QGIS and the worker: a line of JSON, then the bytes that it announces."""

from __future__ import annotations

import json
from typing import IO, Any

NOTICE = "Notice: "  # Starts a line of teaching's output that the user should see.
BINARY_FIELDS = ("embedding", "tag_chances")  # Of a `Description`. They travel as hexadecimal.


def send(pipe: IO[bytes], header: dict[str, Any], payload: bytes = b"") -> None:
    """Write one message. The JSON is ASCII, so no locale can garble a path."""
    pipe.write(json.dumps({**header, "bytes": len(payload)}).encode() + b"\n")
    pipe.write(payload)
    pipe.flush()


def receive(pipe: IO[bytes]) -> tuple[dict[str, Any], bytes]:
    """Read one message. Raises `EOFError` once the other side has gone."""
    line = pipe.readline()
    while line and not line.startswith(b"{"):  # A wrapper script may greet before Python starts.
        line = pipe.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    header = json.loads(line)
    size = header.pop("bytes")
    payload = pipe.read(size)
    if len(payload) < size:
        raise EOFError
    return header, payload
