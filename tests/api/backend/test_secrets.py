import logging
import traceback

import pytest
import tilescribe
from tilescribe.api.backend.python import PythonBackend
from tilescribe.core.errors import RasterError

SIGNED = "https://example.org/a.tif?sig=SECRET"


def test_no_traceback_or_log_holds_a_signature(caplog, monkeypatch):
    def open_source(*_):
        logging.getLogger("rasterio._env").warning("%s. Retrying", SIGNED)
        raise RasterError("It cannot be opened.") from OSError(SIGNED)

    monkeypatch.setattr(PythonBackend, "open_source", open_source)
    with pytest.raises(RasterError) as raised:
        tilescribe.caption(SIGNED, "t.gpkg")
    assert caplog.messages == ["https://example.org/a.tif. Retrying"]
    assert "SECRET" not in "".join(traceback.format_exception(raised.value))
