import numpy as np
from tilescribe.core.imagery.image import MaskedImage


def test_only_the_models_view_of_a_gap_is_mirrored_ground():
    row = np.array([10, 20, 0, 0], dtype=np.float32)
    image = MaskedImage(np.broadcast_to(row, (3, 1, 4)), row[None] > 0)
    assert image.mirrored((1, 4))[0, :, 0].tolist() == [10, 20, 20, 10]
    assert image.on_white((1, 4))[0, :, 0].tolist() == [10, 20, 255, 255]
    assert image.with_alpha((1, 4))[0, :, ::3].tolist() == [[10, 255], [20, 255], [0, 0], [0, 0]]


def test_a_slanted_edge_is_mirrored_in_itself_and_not_along_the_rows():
    rows, cols = np.mgrid[:128, :128]
    depth = 128 - rows - cols
    image = MaskedImage(np.broadcast_to(depth.clip(0).astype(np.float32), (3, 128, 128)), depth > 0)
    for side in (128, 64):
        diagonal = image.mirrored((side, side))[..., 0].diagonal().astype(int)
        assert abs(diagonal - diagonal[::-1])[side // 4 : -side // 4].max() <= 6
