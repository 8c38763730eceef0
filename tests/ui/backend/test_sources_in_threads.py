"""PyQt hears late of an object that another thread has deleted, and goes by its address."""

from concurrent.futures import ThreadPoolExecutor

from qgis.PyQt.QtCore import QCoreApplication


def test_a_raster_outlives_the_news_that_an_earlier_one_was_closed(backend, raster):
    def reopen():
        for _ in range(10):
            backend.open_source(raster)
        return [backend.open_source(raster) for _ in range(5)]

    with ThreadPoolExecutor(1) as thread:
        sources = thread.submit(reopen).result()
        QCoreApplication.processEvents()
        for source in sources:
            assert thread.submit(source.read, [1], source.info.bounds, (2, 2)).result()[1].all()
