"""The backend for plain Python: rasterio, pyogrio and dask."""

import logging

from ...core.addresses import redact


def _redact_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = redact(record.getMessage()), ()
    return True


# rasterio logs GDAL's warnings and errors, which quote whole URLs.
for _name in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_name).addFilter(_redact_record)
