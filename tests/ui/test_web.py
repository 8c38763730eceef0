"""What a web service sends in place of imagery never passes for blank ground."""

from uuid import uuid4

import numpy as np
import pytest
from driving import serve, wait_until
from made import ground
from qgis.core import QgsRasterBlockFeedback, QgsRasterLayer, QgsRectangle
from tilescribe.core.errors import Cancelled, TileScribeError
from tilescribe.ui import web
from tilescribe.ui.backend.toolkit import QgisToolkit
from tilescribe.ui.tasks import Task, Tasks

PIXELS = ground(256, 256).transpose(1, 2, 0).copy()
PNG, JPEG = (QgisToolkit().encode(PIXELS, kind) for kind in ("PNG", "JPEG"))
GOOD = 200, {"Content-Type": "image/png"}, PNG
EXPIRED = b'{"error": {"code": 498, "message": "Invalid token"}}'


@pytest.fixture
def replies():
    """The status, the headers and the body of each answer. The server gives the first."""
    return []


@pytest.fixture(params=["in a task", "in the main thread"])
def read(request, replies):
    """Draws a part of one web tile. Returns the share of it that is opaque, and the failures."""

    def answer(_path):
        status, headers, body = replies[0]
        caching = {"Cache-Control": "max-age=600"} if status == 200 else {}
        return status, caching | headers, body

    with serve(answer) as server:
        url = f"{server}/{uuid4()}/%7Bz%7D/%7Bx%7D/%7By%7D"
        layer = QgsRasterLayer(f"type=xyz&url={url}&zmin=18&zmax=18", "tiles", "wms")

        def read(feedback=None):
            def work(*_):
                where = QgsRectangle(20, 20, 120, 120), (160, 160)
                block, failures = web.read_block(provider, 1, *where, feedback)
                return np.mean(np.frombuffer(bytes(block.data()), "u4") >> 24 == 255), failures

            provider, feedback = layer.dataProvider().clone(), feedback or QgsRasterBlockFeedback()
            if request.param == "in a task":
                task = (tasks := Tasks()).start("", work)
                wait_until(lambda: not tasks.busy)
            else:
                (task := Task(work)).run()
            if task.error:
                raise task.error
            return task.result

        yield read


@pytest.fixture
def waits(monkeypatch, replies):
    """The seconds of each back-off, after which the server moves on to any next reply."""
    waits, wait = [], web._wait

    def skip(seconds, feedback, until=None):
        if until:
            wait(seconds, feedback, until)
        else:
            waits.append(seconds)
            replies[:] = replies[1:] or replies

    monkeypatch.setattr(web, "_wait", skip)
    return waits


BAD = {
    "JSON": ({"Content-Type": "application/json"}, EXPIRED),
    "JSON called an image": ({"Content-Type": "image/png"}, EXPIRED),
    "a page with no type": ({}, b"<html>Sign in</html>"),
    "nothing": ({"Content-Type": "image/png"}, b""),
    "half a PNG": ({"Content-Type": "image/png"}, PNG[: len(PNG) // 2]),
    "a dropped connection": ({"Content-Type": "image/png", "Content-Length": 10**6}, PNG[:99]),
}


@pytest.mark.parametrize("reply", BAD)
def test_a_reply_that_is_no_image_fails_and_is_not_cached(read, replies, reply):
    replies.append((200, *BAD[reply]))
    assert read()[1]
    replies[0] = GOOD
    assert read() == (1, [])


@pytest.mark.parametrize(
    ("reply", "opaque"), [((200, {"Content-Type": "image/jpeg"}, JPEG), 1), ((204, {}, b""), 0)]
)
def test_an_image_and_no_content_are_both_answers(read, replies, reply, opaque):
    replies.append(reply)
    assert read() == (opaque, [])


def test_failures_are_seen_after_qgis_has_stopped_logging_them(read, replies):
    replies.append((404, {}, b""))
    assert {read()[1][0] for _ in range(27)} == {"HTTP 404"}


def test_a_busy_server_is_given_time(read, replies, waits):
    replies += [(429, {}, b""), (429, {}, b""), (503, {"Retry-After": 9}, b""), GOOD]
    assert read() == (1, [])
    assert waits == [1, 2, 9]


@pytest.mark.parametrize(
    ("headers", "waited"), [({}, [1, 2, 4, 8, 16, 32]), ({"Retry-After": 3600}, [])]
)
def test_a_server_that_stays_busy_ends_the_run(read, replies, waits, headers, waited):
    replies.append((429, headers, b""))
    with pytest.raises(TileScribeError, match=r"HTTP 429.*resume the run later"):
        read()
    assert waits == waited


def test_a_wait_can_be_cancelled():
    feedback = QgsRasterBlockFeedback()
    feedback.cancel()
    with pytest.raises(Cancelled):
        web._wait(100, feedback)


def test_a_task_shows_no_secret():
    def work(_feedback, say):
        say("Reading https://ann:SECRET@example.org/a.tif")
        raise ValueError("a.tif?sig=SECRET is odd")

    task, shown = Task(work), []
    task.said.connect(shown.append)
    task.failed.connect(shown.append)
    task.run()
    task.report()
    assert shown[0] == "Reading https://example.org/a.tif"
    assert "(a.tif is odd)" in shown[1]
