"""An awkward file gives the chips of its clean twin, and a notice only if it is ambiguous."""

import numpy as np
import pytest
from awkward import annotate, metadata, named, tiles_of, town
from made import NORTH, WEST, column, ground, write_raster
from tilescribe.core.imagery.image import has_padding
from tilescribe.core.imagery.rendering import Rendering, Stretch
from tilescribe.core.imagery.resample import resize

RGB = town()
RED, GREEN, BLUE = RGB
OTHER = town(seed=1)[0]
ROWS, COLS = np.mgrid[:448, :448]


@pytest.fixture
def file(tmp_path):
    return tmp_path / "awkward.tif"


@pytest.fixture
def clean(caption, tmp_path):
    return lambda pixels, **how: caption(write_raster(tmp_path / "clean.tif", pixels, **how)).chips


def difference(chips, others):
    return abs(np.array(chips, dtype=int) - others).max()


@pytest.mark.parametrize(
    "labels",
    [
        named("Coastal Blue", "Blue", "Green", "Red edge", "Red"),
        named("green_i", "blue", "green", "near infrared", "red"),
        named("B8", "B02", "B03", "B05", "B04"),
        named(*(f"Band ({nm} Nanometers)" for nm in (400, 475, 560, 717, 668))),
        [metadata(wavelength=nm) for nm in (443, 490, 560, 705, 665)],
        [metadata("IMAGERY", CENTRAL_WAVELENGTH_UM=um) for um in (0.4, 0.48, 0.55, 0.8, 0.66)],
    ],
)
def test_names_and_wavelengths_choose_the_bands(caption, file, labels):
    stack = np.stack([OTHER, BLUE, GREEN, OTHER, RED]).astype(np.uint16)
    done = caption(annotate(write_raster(file, stack), labels))
    assert np.array_equal(done.chips, tiles_of(RGB))
    assert not done.notices


def test_names_overrule_the_tags_that_any_three_bands_get(caption, file):
    raster = annotate(write_raster(file, RGB[::-1].copy()), named("Blue", "Green", "Red"))
    assert np.array_equal(caption(raster).chips, tiles_of(RGB))


def test_imagery_with_no_blue_gets_the_nearest_colours_and_a_notice(caption, file):
    raster = write_raster(file, np.stack([OTHER, RED, GREEN]))
    done = caption(annotate(raster, named("NIR", "Red", "Green")))
    assert np.array_equal(done.chips, tiles_of(RGB[[0, 1, 1]]))
    assert "no blue band" in done.notices[0]


def test_a_guess_at_the_bands_gets_a_notice(caption, file):
    stack = np.stack([OTHER, BLUE, GREEN, OTHER, RED, OTHER, OTHER, OTHER]).astype(np.uint16)
    done = caption(write_raster(file, stack))
    assert np.array_equal(done.chips, tiles_of(RGB))
    assert "so 5,3,2 are taken" in done.notices[0]
    assert not caption(file, bands=(5, 3, 2)).notices


def test_each_band_is_unpacked_by_its_own_scale(caption, clean, file):
    scales, offsets = np.array([[1e-4, 2e-4, 5e-5], [-0.1, 0, -0.2]])[..., None, None]
    packed = ((RGB / 900 - offsets) / scales).round().astype(np.uint16)
    values = (packed * scales + offsets).astype(np.float32)
    packed[:, :, :250], values[:, :, :250] = 0, np.nan  # Fill, which nothing declares.
    notes = [
        f"<Offset>{offset}</Offset><Scale>{scale}</Scale>"
        for scale, offset in zip(scales.ravel(), offsets.ravel())
    ]
    assert np.array_equal(caption(annotate(write_raster(file, packed), notes)).chips, clean(values))


@pytest.mark.parametrize("cover", [0.15, 0.6])
@pytest.mark.parametrize("noise", [0, 300])
def test_cloud_does_not_set_the_stretch(caption, clean, file, cover, noise):
    clear = town(896, 448).astype(np.uint16) * 5 + 200
    cloud = np.random.default_rng(0).normal(7000 + 2000 * np.sin(COLS[0] / 60), noise, clear.shape)
    opacity = ((896 * cover - np.arange(896)[:, None]) / 40).clip(0, 1)  # It thins at its edge.
    cloudy = (clear + opacity * (cloud - clear)).astype(np.uint16)
    assert difference(caption(write_raster(file, cloudy)).chips[-2:], clean(clear)[-2:]) <= 4


def test_thin_cloud_around_thick_does_not_set_the_stretch(caption, clean, file):
    clear = town(672, 672).astype(np.uint16) * 5 + 200
    thickness = (1 - np.hypot(*np.mgrid[:672, :672]) / 420).clip(0) ** 2
    cloudy = (clear + thickness * (8000 - clear)).astype(np.uint16)
    done = caption(write_raster(file, cloudy))
    assert difference(done.chips[-1], clean(clear)[-1]) <= 8
    assert not done.notices


def test_thin_cloud_alone_may_be_pale_ground_and_gets_a_notice(caption, file):
    hazy = RGB * 5.0 + 200 + ((ROWS - 300) / 120).clip(0, 1) * 1350
    assert "thin cloud" in caption(write_raster(file, hazy.astype(np.uint16))).notices[0]


def test_an_island_is_no_cloud(caption, file):
    sea = np.random.default_rng(0).normal(300, 5, (3, 448, 448))
    sea[:, :96, :96] = 1500.0 + RGB[:, :96, :96]
    island = caption(write_raster(file, sea.astype(np.uint16))).chips[0][:96, :96]
    assert 150 < np.median(island) < 250


@pytest.mark.parametrize(
    ("dtype", "fill"),
    [("uint16", 0), ("uint16", 1), ("int16", 32767), ("int16", -999), ("float32", 2.0**100)],
)
def test_undeclared_fill_is_as_blank_as_no_data(caption, clean, file, dtype, fill):
    pixels = np.where(ROWS + COLS < 480, fill, RGB * 6.0 + 200).astype(dtype)
    done = caption(write_raster(file, pixels))
    assert done.summary.blank == 1
    assert np.array_equal(done.chips, clean(pixels, nodata=fill))


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize(("gain", "veil"), [(0.2, 0), (0.35, 0), (0.25, 140), (0.4, 120)])
def test_dark_or_hazy_bytes_are_stretched(caption, clean, file, dtype, gain, veil):
    dull = (RGB * gain + veil).round()
    done = caption(write_raster(file, dull.astype(dtype)))
    assert difference(done.chips, clean(dull.astype(np.uint16) * 16)) <= 1
    assert not done.notices


@pytest.mark.parametrize(
    ("colour", "contrast"),
    [((15, 35, 45), 0.03), ((30, 55, 30), 0.2), ((215, 220, 225), 0.13), ((170, 140, 105), 0.2)],
    ids=["water", "forest", "snow", "desert"],
)
def test_ground_of_one_colour_is_left_as_it_is(caption, file, colour, contrast):
    pixels = (np.reshape(colour, (3, 1, 1)) + RGB * contrast).astype(np.uint8)
    assert np.array_equal(caption(write_raster(file, pixels)).chips, tiles_of(pixels))


@pytest.mark.parametrize(
    ("light", "veil"),
    [
        (0.25, (115, 135, 160)),
        (0.25, (90, 125, 175)),
        ((0.35, 0.26, 0.18), 0),
        ((0.2, 0.27, 0.4), 0),
    ],
)
def test_blue_haze_and_tinted_dusk_are_taken_out(caption, file, light, veil):
    dull = RGB * np.reshape(light, (-1, 1, 1)) + np.reshape(veil, (-1, 1, 1))
    done = caption(write_raster(file, dull.round().astype(np.uint8)))
    assert difference(done.chips, tiles_of(RGB)) <= 12
    assert not done.notices


def test_green_ground_at_dusk_stays_green(caption, clean, file):
    dim = (RGB * np.reshape((0.12, 0.22, 0.12), (3, 1, 1))).round()
    done = caption(write_raster(file, dim.astype(np.uint8)))
    assert difference(done.chips, clean(dim.astype(np.uint16) * 16)) <= 1


def test_a_warm_veil_may_be_desert_and_gets_a_notice(caption, file):
    dusty = (RGB * 0.25 + np.reshape((170, 135, 95), (3, 1, 1))).astype(np.uint8)
    assert "little contrast" in caption(write_raster(file, dusty)).notices[0]


def test_radiance_is_not_taken_for_bytes(caption, clean, file):
    chips = caption(write_raster(file, (RGB * 0.57).astype(np.float32))).chips
    assert difference(chips, clean(RGB.astype(np.uint16) * 16)) <= 1


def test_ordinary_bytes_are_judged_at_one_glance(backend, file):
    source, reads = backend.open_source(write_raster(file, RGB)), []

    class Counted:
        info = source.info

        def read(self, *arguments):
            reads.append(arguments)
            return source.read(*arguments)

    assert (Rendering.choose(Counted()), len(reads)) == (Rendering((1, 2, 3)), 1)


def test_a_recorded_stretch_holds_unless_it_is_for_other_values(backend, file):
    source = backend.open_source(write_raster(file, RGB.astype(np.uint16) * 8))
    with_cloud, measured = Stretch(150, 9000, 0.6), Rendering.choose(source).stretch
    assert Rendering.recorded(source, (1, 2, 3), with_cloud).stretch == with_cloud
    assert Rendering.recorded(source, (1, 2, 3), Stretch(0, 1)).stretch == measured
    assert Rendering.recorded(source, (1, 2, 3), None).stretch == measured


def test_white_roofs_are_no_holes_though_a_white_corner_is(caption, file):
    pixels = RGB.copy()
    pixels[:, 60:100, 200:250] = pixels[:, 300:330, 300:330] = 255
    corner = ROWS + 447 - COLS < 40
    chips = caption(write_raster(file, np.where(corner.T, np.uint8(255), pixels), nodata=255)).chips
    assert np.array_equal(np.delete(chips, 2, 0), np.delete(tiles_of(pixels), 2, 0))
    assert chips[2].max() < 255


@pytest.mark.parametrize("nodata", [0, None])
@pytest.mark.parametrize(("top", "count"), [(100, 2), (200, 4), (215, 2)])
def test_a_narrow_corridor_is_captioned(caption, file, top, count, nodata):
    strip = (top <= ROWS) & (top + 48 > ROWS)
    chips = caption(write_raster(file, RGB * strip, nodata=nodata)).chips
    assert len(chips) == count
    assert np.min(chips) >= 20


@pytest.mark.parametrize("width", [6, 12, 19])
@pytest.mark.parametrize(("collar", "smear"), [(0, 9), (255, 246)])
def test_a_corridor_narrower_than_its_fringe_is_captioned(caption, file, width, collar, smear):
    pixels = np.full_like(RGB, collar)
    pixels[:, 97], pixels[:, 100 : 100 + width] = smear, RGB[:, 100 : 100 + width]
    chips = caption(write_raster(file, pixels)).chips
    assert len(chips) == 2
    assert np.min(chips) >= 20
    assert np.max(chips) <= 230


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_saturated_snow_is_no_collar(caption, file, dtype):
    trees = resize(np.random.default_rng(0).normal(size=(40, 120)), (224, 672))
    snow = (trees + (np.arange(672) - 150) / 60).clip(0, 1)  # The last tile has only snow.
    pixels = (town(224, 672) * (1 - snow) + 255 * snow).round().astype(dtype)
    done = caption(write_raster(file, pixels * (257 if dtype == "uint16" else 1)))
    assert done.summary.blank == 0
    assert np.median(done.chips[1]) >= 225


def test_a_white_collar_beside_white_roofs_is_still_blank(caption, file):
    pixels = np.where(COLS < 150, RGB, np.uint8(255))
    pixels[:, 30:70, 40:90] = pixels[:, 120:200, 60:110] = 255
    done = caption(write_raster(file, pixels))
    assert done.summary.blank == 2
    assert np.median(done.chips[0][:, 160:]) < 230


def test_the_grey_of_a_cut_jpeg_is_told_from_grey_water():
    assert has_padding(np.where(ROWS > 400, np.uint8(128), RGB))
    assert not has_padding(np.stack([(120 + ROWS / 30).astype(np.uint8)] * 3))
    assert not has_padding(RGB)


def hills():
    """(1, rows, cols) heights of even slopes, which meet in ridges."""
    pits = np.random.default_rng(0).uniform(0, 448, (30, 2))
    return np.min([np.hypot(ROWS - row, COLS - col) for row, col in pits], axis=0)[None]


@pytest.mark.parametrize(("dtype", "count"), [("float32", 1), ("uint16", 1), ("uint8", 3)])
def test_terrain_is_known_by_its_look(backend, file, dtype, count):
    heights = (20 + hills()).astype(dtype).repeat(count, 0)
    source = backend.open_source(write_raster(file, heights))
    assert "DEM" in Rendering.choose(source).doubts[0]
    assert not Rendering.choose(source, [1]).is_terrain


@pytest.mark.parametrize(
    ("name", "dtype", "is_terrain"),
    [("town_DSM.tif", "float32", True), ("tandem.tif", "float32", False), ("dem.tif", "u1", False)],
)
def test_sharp_grey_shapes_are_terrain_only_by_name(backend, tmp_path, name, dtype, is_terrain):
    source = backend.open_source(write_raster(tmp_path / name, RGB[:1].astype(dtype)))
    assert Rendering.choose(source).is_terrain == is_terrain


def test_the_rim_of_wide_imagery_is_still_blank(caption, file):
    assert caption(write_raster(file, RGB * (ROWS < 270))).summary.blank == 2


@pytest.mark.parametrize(
    ("crs", "pixel", "notice"),
    [
        ('LOCAL_CS["works",UNIT["metre",1]]', 0.15, "no place on Earth"),
        ('LOCAL_CS["works",UNIT["foot",0.3048]]', 0.15 / 0.3048, "no place on Earth"),
        (None, 0.15, "taken to be in metres"),
        (None, 0.15 / 111_000, "taken to be in degrees"),
    ],
)
def test_a_pixel_size_counts_without_a_place(caption, store, file, crs, pixel, notice):
    done = caption(write_raster(file, ground(896, 896), crs, (10, pixel, 0, 5, 0, -pixel)))
    assert column(store, "bounds")[0].width == pytest.approx(448 * pixel, rel=0.01)
    assert notice in done.notices[0]


def test_rpcs_place_the_image_at_their_own_height(caption, store, file):
    def terms(**weights):
        return " ".join(str(weights.get(name, 0)) for name in ["one", "x", "y", "z", *range(16)])

    model = metadata(
        "RPC",
        **dict.fromkeys(["LINE_OFF", "SAMP_OFF"], 223.5),
        **dict.fromkeys(["LINE_SCALE", "SAMP_SCALE"], 224),
        **dict.fromkeys(["LAT_SCALE", "LONG_SCALE"], 0.001),
        **dict.fromkeys(["HEIGHT_OFF", "HEIGHT_SCALE"], 500),
        **dict.fromkeys(["LINE_DEN_COEFF", "SAMP_DEN_COEFF"], terms(one=1)),
        LAT_OFF=1,
        LONG_OFF=30,
        LINE_NUM_COEFF=terms(y=-1),
        SAMP_NUM_COEFF=terms(x=1, z=0.5),
    )
    done = caption(annotate(write_raster(file, RGB, None, None), whole=model))
    assert np.array_equal(done.chips, tiles_of(RGB))
    assert column(store, "bounds")[0] == pytest.approx((29.999, 1, 30, 1.001), abs=1e-6)
    assert column(store, "tile_id")[0] == "awkward.tif/0.4953m/0/0"


@pytest.mark.parametrize(
    ("crs", "west", "north", "resolution"),
    [
        ("EPSG:31256", -1_000, 338_000, "0.3"),  # On Bessel's ellipsoid, which is 740 m smaller.
        ("EPSG:27700", 400_000, 300_000, "0.3001"),
        ("EPSG:27572", 600_000, 2_200_000, "0.3"),  # Its angles are in grads from Paris.
        ("+proj=utm +zone=33 +ellps=bessel +towgs84=577,90,463,5,1,5,2", WEST, NORTH, "0.3001"),
    ],
)
def test_tile_ids_depend_on_no_datum_shift(caption, store, file, crs, west, north, resolution):
    caption(write_raster(file, RGB, crs, (west, 0.3, 0, north, 0, -0.3)))
    assert column(store, "tile_id")[0] == f"awkward.tif/{resolution}m/0/0"
