"""How long to wait for imagery that comes over a network."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import ReadError

# GDAL's options, for those that the user has not set. It doubles the delay with each retry.
HTTP_OPTIONS = {
    "GDAL_HTTP_CONNECTTIMEOUT": "15",
    "GDAL_HTTP_LOW_SPEED_TIME": "10",  # A request ends after so many seconds
    "GDAL_HTTP_LOW_SPEED_LIMIT": "500",  # with fewer bytes a second than this.
    "GDAL_HTTP_MAX_RETRY": "2",
    "GDAL_HTTP_RETRY_DELAY": "1",
}
PATIENCE_SECONDS = 55.0  # Two reads of a GeoTIFF, for each of which GDAL asks three times.


class Patience:
    """Keeps a dead server from costing a time-out for each of a run's tiles.

    Once reads have done nothing but fail for about a minute, those of the next fail at once.
    """

    def __init__(self) -> None:
        self._wasted_seconds, self._rest_until, self._cause = 0.0, 0.0, ""

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Surround a read that may raise `ReadError`."""
        if (start := time.monotonic()) < self._rest_until:
            raise ReadError(self._cause)
        try:
            yield
        except ReadError as error:
            now = time.monotonic()
            self._wasted_seconds += now - start
            if self._wasted_seconds >= PATIENCE_SECONDS:
                self._rest_until, self._cause = now + PATIENCE_SECONDS, str(error)
            raise
        self._wasted_seconds = 0
