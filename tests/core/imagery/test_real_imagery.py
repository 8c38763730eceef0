"""The bundled model on real scenes. These need the data folder, and skip without it."""

from itertools import product

import numpy as np
import pytest
from made import column, word_overlap, write_raster
from tilescribe.core.captioning.captioner import Hardware
from tilescribe.core.errors import RasterError
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection
from tilescribe.models.folder import ModelFolder

pytestmark = pytest.mark.slow
RIVER = {15: range(5), 16: range(8), 17: range(10), 18: range(4, 11), 19: range(6, 11)}  # By row.


@pytest.fixture
def model(backend, stack):
    folder = ModelFolder.find()
    captioner = stack.enter_context(backend.start_captioner(folder, Hardware("cpu")))
    captioner.info, captioner.chips = folder.info, []
    return captioner


def test_captions_agree_however_the_ground_was_saved(
    data, backend, caption, store, model, tmp_path
):
    source = backend.open_source(data / "scenes" / "at_vienna_schoenbrunn.tif")
    rgb, _ = source.read([1, 2, 3], source.info.bounds, (1120, 1120))

    def said(name, pixels, **how):
        caption(write_raster(tmp_path / f"{name}.tif", pixels, **how), captioner=model)
        return column(store, "caption")

    clean, feet = said("clean", rgb), (636_000, 0.5 / 0.3048, 0, 850_000, 0, -0.5 / 0.3048)
    assert word_overlap(clean, said("feet", rgb, crs="EPSG:2994", transform=feet)) >= 0.85
    assert word_overlap(clean, said("wide", rgb.astype(np.uint16))) >= 0.85
    assert word_overlap(clean, said("11 bits", rgb.astype(np.uint16) * 8)) >= 0.7
    assert word_overlap(clean, said("reflectance", rgb.astype(np.float32) / 700)) >= 0.7


def test_every_awkward_file_is_captioned_or_explained(data, caption):
    refused = set()
    for path in sorted((data / "formats").iterdir()):
        if path.suffix in (".tif", ".jpg", ".vrt"):
            try:
                assert caption(path).summary.failed == 0, path.name
            except RasterError:
                refused.add(path.name)
    assert refused - {"rotated.tif"} == {"float_nan.tif"}  # A few pixels each.


def test_a_tag_finds_the_river_and_meaning_the_stadium(data, backend, caption, store, model):
    caption(data / "scenes" / "us_autzen_stadium_feet.jpg", captioner=model)

    def places(*query, **options):
        hits = select(backend, [backend.open_layer(store.path)], Selection(*query, **options))
        return {(hit.record.row, hit.record.col) for hit in hits}

    river = {(row, col) for row, cols in RIVER.items() for col in cols}
    open_water = {(17, 5), (17, 6), (17, 7), (18, 7), (18, 8), (19, 8)}
    assert open_water <= (found := places("water") & river)
    assert len(found) > 0.45 * len(river)  # Its shaded banks are often missed.
    assert places("stadium", top=1) <= {*product(range(5, 9), range(6, 11))}
