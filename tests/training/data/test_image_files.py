"""Training sees an image as captioning would."""

import numpy as np
from made import ground, write_raster
from PIL import Image
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.selection import Selection
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels
from tilescribe.training.data.image_files import as_model_input


def test_an_exported_chip_with_a_gap_loads_as_the_model_saw_it(backend, caption, store, tmp_path):
    done = caption(write_raster(tmp_path / "collar.tif", ground() * (np.arange(448) < 350)))
    hits = select(backend, [backend.open_layer(store.path)], Selection())
    examples = read_examples(export(backend, hits, tmp_path / "chips.json").path)
    assert np.array_equal(load_pixels(examples, 224), done.chips)


def test_a_16_bit_image_gets_the_stretch_of_captioning(caption, tmp_path):
    wide = ground(224, 224)[:1].astype(np.uint16) * 8
    (chip,) = caption(write_raster(tmp_path / "wide.tif", wide)).chips
    assert np.array_equal(as_model_input(Image.fromarray(wide[0])), chip)
