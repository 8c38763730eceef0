"""The same ground gives the same chips, however it was saved."""

import math

import numpy as np
import pytest
from made import NORTH, WEST, column, ground, write_raster
from tilescribe.core.errors import RasterError
from tilescribe.core.geometry import Area, Bounds

RGB = ground()
RGBA = ("red", "green", "blue", "alpha")
LEFT_HALF = np.broadcast_to(np.arange(448) < 224, (448, 448))


def tiles_of(pixels):
    image = pixels.transpose(1, 2, 0)
    return np.array([image[r : r + 224, c : c + 224] for r in (0, 224) for c in (0, 224)])


@pytest.fixture
def file(tmp_path):
    return tmp_path / "scène 地图.tif"


def test_chips_are_the_pixels_under_their_footprints(caption, store, file):
    assert np.array_equal(caption(write_raster(file, RGB)).chips, tiles_of(RGB))
    assert column(store, "tile_id")[1] == "scène 地图.tif/0.5002m/0/1"
    assert column(store, "bounds")[1] == (WEST + 112, NORTH - 112, WEST + 224, NORTH)


@pytest.mark.parametrize(
    ("crs", "transform", "metres_per_unit"),
    [
        ("EPSG:4326", (10, 4e-6, 0, 60, 0, -4e-6), (55_800, 111_412)),
        ("EPSG:4326", (10, 4e-6, 0, 0, 0, -4e-6), (111_319, 110_574)),
        ("EPSG:3857", (1e6, 1, 0, 8_399_738, 0, -1), (0.5013, 0.5004)),
        (
            "EPSG:26986",
            (234_000, 0.4, 0, 915_000, 0, -0.4),
            (1, 1),
        ),  # Its datum shift needs a grid.
        ("EPSG:2994", (636_000, 1.5, 0, 850_000, 0, -1.5), (0.3048, 0.3048)),
    ],
)
def test_tiles_are_square_in_ground_metres(caption, store, file, crs, transform, metres_per_unit):
    caption(write_raster(file, ground(600, 600), crs, transform), resolutions_m=(0.55,))
    for bounds in column(store, "bounds"):
        sides = np.array([bounds.width, bounds.height]) * metres_per_unit
        assert sides == pytest.approx([224 * 0.55] * 2, rel=0.02)


@pytest.mark.parametrize(
    ("dtype", "gain", "tolerance"),
    [("uint16", 1, 0), ("uint16", 8, 3), ("uint16", 257, 3), ("float32", 1 / 900, 3)],
)
def test_any_depth_gives_the_original_colours(caption, file, dtype, gain, tolerance):
    chips = caption(write_raster(file, (RGB * float(gain)).astype(dtype))).chips
    assert abs(np.array(chips, dtype=int) - tiles_of(RGB)).max() <= tolerance


@pytest.mark.parametrize(
    ("dtype", "hole", "nodata"),
    [("float32", math.nan, None), ("float32", -3e38, -3e38), ("uint16", 60000, 60000)],
)
def test_holes_stay_out_of_the_stretch_and_make_no_tiles(caption, file, dtype, hole, nodata):
    pixels = np.where(LEFT_HALF, RGB * 8.0, hole).astype(dtype)
    done = caption(write_raster(file, pixels, nodata=nodata and float(np.float32(nodata))))
    assert (done.summary.captioned, done.summary.blank) == (2, 2)
    assert abs(np.array(done.chips, dtype=int) - tiles_of(RGB)[::2]).max() <= 3
    assert "Skipped 2 blank" in str(done.summary)


@pytest.mark.parametrize("fourth", ["alpha", "undefined"])
def test_near_infrared_hides_nothing(caption, file, fourth):
    infrared = ground(seed=1)[:1] * LEFT_HALF
    raster = write_raster(file, np.concatenate([RGB, infrared]), roles=(*RGBA[:3], fourth))
    assert np.array_equal(caption(raster).chips, tiles_of(RGB))


@pytest.mark.parametrize(
    ("pixels", "how"),
    [
        (RGB, {"mask": LEFT_HALF}),
        (np.concatenate([RGB, [LEFT_HALF * np.uint8(255)]]), {"roles": RGBA}),
        (RGB * LEFT_HALF, {}),
        (np.where(LEFT_HALF, RGB, np.uint8(255)), {}),
    ],
    ids=["mask", "alpha", "black collar", "white collar"],
)
def test_blank_ground_gets_no_caption(caption, file, pixels, how):
    assert np.array_equal(caption(write_raster(file, pixels, **how)).chips, tiles_of(RGB)[::2])


def test_a_collar_with_a_jpeg_fringe_is_filled_with_ground(caption, file):
    pixels = RGB * (np.arange(448) < 350)
    pixels[:, :, 353] = 7
    assert np.min(caption(write_raster(file, pixels)).chips) >= 20


def test_a_few_bright_roofs_do_not_leave_the_ground_black(caption, file):
    pixels = RGB.astype(np.uint16) + 100
    pixels[:, :50, :50] = 2000
    assert np.median(caption(write_raster(file, pixels)).chips) > 65


def test_a_south_up_raster_is_turned(caption, file):
    raster = write_raster(file, RGB[:, ::-1].copy(), transform=(WEST, 0.5, 0, NORTH - 224, 0, 0.5))
    assert np.array_equal(caption(raster).chips, tiles_of(RGB))


def test_footprints_on_a_rotated_raster_lie_on_their_pixels(caption, store, file):
    cos, sin = 0.5 * math.cos(0.5), 0.5 * math.sin(0.5)
    rows, cols = np.mgrid[:900, :900] + 0.5
    x, y = cols * cos + rows * sin, cols * sin - rows * cos
    where = np.stack([20 + x / 3, 150 + y / 3.5, 100 + 0 * x]).round().astype(np.uint8)
    done = caption(write_raster(file, where, transform=(WEST, cos, sin, NORTH, sin, -cos)))
    assert done.summary.blank > 0
    checked = 0
    for chip, bounds in zip(done.chips, column(store, "bounds")):
        east, north = bounds.centre[0] - WEST, bounds.centre[1] - NORTH
        col, row = 4 * (east * cos + north * sin), 4 * (east * sin - north * cos)
        if 5 < min(col, row) and max(col, row) < 895:  # noqa: SIM300
            assert chip[112, 112, :2] == pytest.approx([20 + east / 3, 150 + north / 3.5], abs=1)
            checked += 1
    assert checked > 10


def test_an_image_with_no_georeferencing_lies_where_qgis_draws_it(caption, store, file):
    done = caption(write_raster(file, RGB, None, None))
    assert np.array_equal(done.chips, tiles_of(RGB))
    assert column(store, "bounds")[3] == (224, -448, 448, -224)
    assert store.crs_wkt() == ""
    assert "not georeferenced" in done.notices[0]


def test_band_order_follows_the_tags_or_the_user(caption, file):
    raster = write_raster(file, RGB[::-1].copy(), roles=("blue", "green", "red"))
    assert np.array_equal(caption(raster).chips, tiles_of(RGB))
    assert np.array_equal(caption(raster, bands=(1, 2, 3)).chips, tiles_of(RGB[::-1]))


def test_a_palette_gives_its_colours(caption, file):
    palette = np.random.default_rng(0).integers(20, 230, (256, 3))
    expected = palette[RGB[0]].transpose(2, 0, 1)
    chips = caption(write_raster(file, RGB[:1], palette=palette)).chips
    assert np.array_equal(chips, tiles_of(expected))


def test_one_band_is_grey(caption, file):
    assert np.array_equal(caption(write_raster(file, RGB[:1])).chips, tiles_of(RGB[[0, 0, 0]]))


def test_a_raster_smaller_than_a_chip_gives_one_unstretched_tile(caption, store, file):
    (chip,) = caption(write_raster(file, ground(60, 100))).chips
    assert np.array_equal(chip[:60, :100], ground(60, 100).transpose(1, 2, 0))
    assert column(store, "bounds") == [(WEST, NORTH - 30, WEST + 50, NORTH)]
    with pytest.raises(RasterError, match="only 3 by 2 pixels"):
        caption(write_raster(file.with_name("speck.tif"), ground(2, 3)))


@pytest.mark.parametrize(
    ("pixel_m", "used_m", "notice"),
    [(0.1, 0.3, "scaled down"), (1, 1, None), (3, 2, "enlarged"), (10, 10, "too coarse")],
)
def test_the_default_resolution_suits_the_model(caption, store, file, pixel_m, used_m, notice):
    done = caption(write_raster(file, RGB, transform=(WEST, pixel_m, 0, NORTH, 0, -pixel_m)))
    assert column(store, "resolution_m")[0] == pytest.approx(used_m, rel=0.001)
    assert [notice in text for text in done.notices] == [True] * bool(notice)


def test_a_dem_gets_a_warning(caption, file):
    assert "DEM" in caption(write_raster(file, RGB[:1].astype("float32") + 900)).notices[0]


def test_several_resolutions_share_a_layer(caption, store, file):
    caption(write_raster(file, RGB), resolutions_m=(0.5, 1.0))
    assert column(store, "resolution_m") == [0.5002] * 4 + [1.0]


def test_an_area_keeps_the_ids_of_the_whole_grid(caption, store, file):
    corner = Area.of([Bounds(WEST + 150, NORTH - 200, WEST + 160, NORTH - 190).polygon])
    assert np.array_equal(caption(write_raster(file, RGB), area=corner).chips, tiles_of(RGB)[3:])
    assert column(store, "tile_id")[0].endswith("/1/1")


def test_a_huge_raster_is_read_by_window_and_refused_past_the_limit(caption, store, tmp_path):
    write_raster(tmp_path / "patch.tif", RGB[:1])
    huge = tmp_path / "huge.vrt"
    huge.write_text(
        f"""<VRTDataset rasterXSize="900000" rasterYSize="900000"><SRS>EPSG:32633</SRS>
        <GeoTransform>{WEST}, 0.5, 0, {NORTH}, 0, -0.5</GeoTransform>
        <VRTRasterBand dataType="Byte" band="1"><SimpleSource>
        <SourceFilename relativeToVRT="1">patch.tif</SourceFilename><SourceBand>1</SourceBand>
        <SrcRect xOff="0" yOff="0" xSize="448" ySize="448"/>
        <DstRect xOff="0" yOff="0" xSize="448" ySize="448"/>
        </SimpleSource></VRTRasterBand></VRTDataset>"""
    )
    with pytest.raises(RasterError, match="limit is 10,000,000"):
        caption(huge)
    assert not store.path.exists()
    corner = Area.of([Bounds(WEST, NORTH - 224, WEST + 224, NORTH).polygon])
    assert np.array_equal(caption(huge, area=corner).chips, tiles_of(RGB[[0, 0, 0]]))


def test_a_band_that_does_not_exist_is_named(caption, file):
    with pytest.raises(RasterError, match=r"has 3 bands, but band 4 was asked for.*1 to 3"):
        caption(write_raster(file, RGB), bands=(4, 3, 2))


@pytest.mark.parametrize("content", [None, b"", b"II*\0\x08", b'{"type": "Point"}'])
def test_what_is_no_raster_is_refused(caption, store, file, content):
    if content is not None:
        file.write_bytes(content)
    with pytest.raises(RasterError, match=r"cannot be opened as a raster|There is no file"):
        caption(file)
    assert not store.path.exists()
