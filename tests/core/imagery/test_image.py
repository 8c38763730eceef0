import numpy as np
from tilescribe.core.imagery.image import MaskedImage


def test_only_the_models_view_of_a_gap_is_mirrored_ground():
    row = np.array([10, 20, 0, 0], dtype=np.float32)
    image = MaskedImage(np.broadcast_to(row, (3, 1, 4)), row[None] > 0)
    assert image.mirrored((1, 4))[0, :, 0].tolist() == [10, 20, 20, 10]
    assert image.on_white((1, 4))[0, :, 0].tolist() == [10, 20, 255, 255]
    assert image.with_alpha((1, 4))[0, :, ::3].tolist() == [[10, 255], [20, 255], [0, 0], [0, 0]]
