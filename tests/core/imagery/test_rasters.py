"""Folders, containers and band files: each image once, under an address that opens it again."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from awkward import mosaic, tiles_of, town
from made import HALF_METRE, NORTH, WEST, FakeCaptioner, column, write_raster
from tilescribe.core.errors import RasterError
from tilescribe.core.geometry import Area, Polygon
from tilescribe.core.imagery import rasters
from tilescribe.core.imagery.locations import locate
from tilescribe.core.jobs.caption import CaptionRun
from tilescribe.core.layer.settings import read_settings

WIDE = town(448, 896)
RGB = WIDE[:, :, :448].copy()


def east_by(metres):
    return (WEST + metres, *HALF_METRE[1:])


@pytest.fixture
def folder(tmp_path):
    """Two sheets side by side."""
    (folder := tmp_path / "sheets").mkdir()
    write_raster(folder / "a.tif", RGB)
    write_raster(folder / "b.tif", WIDE[:, :, 448:].copy(), transform=east_by(224))
    return folder


def sources(store):
    return [*dict.fromkeys(column(store, "source"))]


def pixels_at(backend, address):
    source = backend.open_source(address)
    return source.read([1, 2, 3], source.info.bounds, source.info.shape)[0]


def test_bad_sheets_are_named_and_left_out(caption, store, folder):
    (folder / "empty.tif").touch()
    write_raster(folder / "speck.tif", town(2, 2))
    write_raster(folder / "preview.tif", RGB, None, None)
    cut = write_raster(folder / "cut.tif", RGB.astype(np.uint16), transform=east_by(900))
    cut.write_bytes(cut.read_bytes()[:2000])
    run = caption(folder)
    notices = " ".join(run.notices)
    assert sources(store) == ["a.tif", "b.tif"]
    assert (run.summary.left_out, run.summary.is_complete) == (3, False)
    assert all(f"{name}.tif" in notices for name in ("empty", "speck", "preview", "cut"))
    with pytest.raises(RasterError, match=r"empty\.tif cannot be opened"):
        caption([folder / "a.tif", folder / "empty.tif"])


def test_subfolders_count_but_not_hidden_ones_or_exported_chips(caption, store, folder):
    for number, name in enumerate(["east/far/c.tif", ".trash/d.tif", "chips_images/tile_1.png"], 2):
        (folder / name).parent.mkdir(parents=True)
        write_raster(folder / name, RGB, transform=east_by(224 * number))
    assert not caption(folder).notices
    assert sources(store) == ["a.tif", "b.tif", "c.tif"]


def test_a_linked_subfolder_counts_once(caption, store, folder, tmp_path):
    (other := tmp_path / "other disk").mkdir()
    write_raster(other / "c.tif", RGB, transform=east_by(448))
    for link, target in [
        (folder / "east", other),
        (other / "back", folder),
        (other / "up", tmp_path),
    ]:
        link.symlink_to(target)
    assert not caption(folder).notices
    assert sources(store) == ["a.tif", "b.tif", "c.tif"]


def test_a_zip_stands_for_its_sheets_and_is_named_if_left_out(caption, store, folder):
    with ZipFile(folder / "sheets.zip", "w") as archive:
        for name in ("a.tif", "b.tif"):
            archive.write(folder / name, f"2024/{name}")
        archive.writestr("__MACOSX/2024/._a.tif", "")
    assert not caption(folder).notices  # All that it holds has been unpacked.
    (folder / "b.tif").unlink()
    assert "rasters in sheets.zip" in caption(folder).notices[0]
    assert caption(folder / "sheets.zip").summary.is_complete
    assert sources(store) == ["a.tif", "b.tif"]


@pytest.mark.parametrize("name", ["all.vrt", "all.tif"])
def test_a_mosaic_stands_for_its_sheets(caption, store, folder, name):
    if name.endswith("vrt"):
        mosaic(folder / name, ["a.tif", "b.tif"], HALF_METRE)
    else:
        write_raster(folder / name, WIDE)
    done = caption(folder)
    assert np.array_equal(done.chips, tiles_of(WIDE))
    assert done.notices == [f"The mosaic {name} is captioned in place of a.tif, b.tif."]


def test_other_dates_of_the_same_ground_stay(caption, store, folder):
    write_raster(folder / "later.tif", town(448, 896, seed=1))
    write_raster(folder / "next day.tif", RGB)
    assert "a.tif, next day.tif cover the same ground" in caption(folder).notices[0]
    assert len(sources(store)) == 4


def test_a_sheet_between_the_parts_of_an_area_is_passed_over(caption, store, folder):
    write_raster(folder / "c.tif", RGB, transform=east_by(448))
    arch = [(9, -9), (20, 90), (600, 90), (600, -9), (660, 99), (9, 99)]
    caption(folder, area=Area.of([Polygon([[(WEST + x, NORTH + y) for x, y in arch]])]))
    assert sources(store) == ["a.tif", "c.tif"]


def test_a_resumed_folder_stands_for_the_rasters_that_it_began_with(backend, folder):
    mosaic(folder / "all.vrt", ["a.tif", "b.tif"], HALF_METRE)
    found = rasters.open_rasters([folder], backend.open_source, backend.toolkit, {"a.tif", "b.tif"})
    assert [Path(source.info.address).name for source in found] == ["a.tif", "b.tif"]
    assert "began without all.vrt" in found.notices[0]


@pytest.mark.parametrize(
    ("pattern", "bands"),
    [
        ("T33_{}_10m.tif", ["B04", "B03", "B02", "B08"]),
        ("LT05_{}.TIF", ["B3", "B2", "B1", "B4"]),
        ("{}.tif", ["red", "green", "blue", "nir"]),
    ],
)
def test_a_file_for_each_band_is_one_image(backend, caption, store, tmp_path, pattern, bands):
    (folder := tmp_path / "scene").mkdir()
    for band, pixels in zip(bands, [*RGB, RGB[0].T]):
        write_raster(folder / pattern.format(band), pixels[None].astype(np.uint16))
    assert np.array_equal(caption(folder).chips, tiles_of(RGB))
    assert np.array_equal(pixels_at(backend, read_settings(store).sources[0].address), RGB)


def test_sheets_that_are_named_like_bands_are_not_stacked(caption, store, tmp_path):
    names = [f"map_B{number}.tif" for number in (2, 3, 4)]
    sheets = [
        write_raster(tmp_path / name, RGB[:1], transform=east_by(224 * number))
        for number, name in enumerate(names)
    ]
    caption(sheets)
    assert sources(store) == names


def test_a_raster_in_a_zip_keeps_its_whole_address(backend, caption, store, folder, monkeypatch):
    with ZipFile(folder / "both.zip", "w") as archive:
        for name in ("a.tif", "b.tif"):
            archive.write(folder / name, f"in/{name}")
    with monkeypatch.context() as patch:
        patch.chdir(folder)
        caption("/vsizip/both.zip/in/b.tif")
    (saved,) = read_settings(store).sources
    assert (saved.name, saved.address) == ("b.tif", f"/vsizip/{folder.resolve()}/both.zip/in/b.tif")
    assert np.array_equal(pixels_at(backend, saved.address), WIDE[:, :, 448:])


@pytest.mark.parametrize(
    ("address", "located"),
    [
        ("GPKG:box:ortho", "GPKG:{}:ortho"),
        ('NETCDF:"./box":rgb', 'NETCDF:"{}":rgb'),
        ("GTIFF_DIR:2:box", "GTIFF_DIR:2:{}"),
        ("zip://box!in/a.tif", "/vsizip/{}/in/a.tif"),
        ("/vsizip//vsicurl/https://example.org/box/a.tif", "None"),
        ("PG:box", "None"),
    ],
)
def test_a_containers_address_is_made_absolute(tmp_path, monkeypatch, address, located):
    (box := tmp_path.resolve() / "box").touch()
    monkeypatch.chdir(tmp_path)
    assert str(locate(address)) == located.format(box)


def test_lists_past_their_limits_are_refused(caption, folder, monkeypatch):
    with pytest.raises(RasterError, match="21 resolutions were given, and the limit is 20"):
        caption(folder, resolutions_m=tuple(range(1, 22)))
    monkeypatch.setattr(rasters, "MAX_RASTERS", 1)
    with pytest.raises(RasterError, match="limit of 1 rasters"):
        caption(folder)


@pytest.mark.parametrize(
    ("transform", "kind", "cause"),
    [
        ("1, 0, 0, 1, 0, 0", "Byte", "no size|cannot be opened"),
        ("1, nan, 0, 1, 0, -1", "Byte", "no size|cannot be opened"),
        ("1, 1, 0, 1, 0, -1", "CInt16", "complex numbers"),
    ],
)
def test_an_odd_raster_gets_one_line(backend, tmp_path, transform, kind, cause):
    (odd := tmp_path / "odd.vrt").write_text(
        f'<VRTDataset rasterXSize="99" rasterYSize="99"><GeoTransform>{transform}</GeoTransform>'
        f'<VRTRasterBand dataType="{kind}" band="1"/></VRTDataset>'
    )
    with pytest.raises(RasterError, match=cause):
        CaptionRun([odd], FakeCaptioner()).plan(backend)


@pytest.mark.parametrize("name", ["m\udcfcnchen.tif", "x" * 5000], ids=["Latin-1", "long"])
def test_an_odd_name_gets_one_line(caption, name):
    with pytest.raises(RasterError, match=r"not in UTF-8|There is no file"):
        caption(name)
