"""Where an export finds its imagery, and what it refuses."""

import json
import signal

import pytest
from made import HALF_METRE, NORTH, WEST, FakeCaptioner, column, edit, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import QueryError, RasterError, StoreError
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.review import review
from tilescribe.core.jobs.select import select
from tilescribe.core.layer import pictures, reviews
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def hits(backend, caption, store, raster):
    caption(raster)
    return select(backend, [backend.open_layer(store.path)], Selection())


def test_without_the_imagery_a_report_says_so_and_chips_leave_nothing(
    backend, hits, raster, tmp_path
):
    raster.unlink()
    assert "pictures are missing" in str(export(backend, hits, tmp_path / "out.html"))
    page = (tmp_path / "out.html").read_text("utf-8")
    assert "pictures are missing" in page
    assert tmp_path.name not in page
    with pytest.raises(RasterError, match="no longer at"):
        export(backend, hits, tmp_path / "chips", format_name="coco")
    assert not list(tmp_path.glob("*chips*")) + list(tmp_path.glob(".tilescribe*"))


def test_imagery_that_has_moved_is_used_only_if_it_shows_the_same_ground(
    backend, hits, raster, tmp_path
):
    def export_from(other):
        rasters = backend.find_rasters(hits.layers[0].settings.sources, other)
        return export(backend, hits[1:3], tmp_path / "chips.json", rasters=rasters)

    east = write_raster(tmp_path / "east.tif", ground(), transform=(WEST + 99, *HALF_METRE[1:]))
    with pytest.raises(RasterError, match=r"east\.tif covers other ground"):
        export_from(east)
    images = json.loads(export_from(raster.rename(tmp_path / "moved.tif")).path.read_bytes())[
        "images"
    ]
    assert [image["filename"] for image in images] == ["tile_2.png", "tile_3.png"]


@pytest.mark.parametrize(
    ("name", "format_name", "cause"),
    [
        ("out.xlsx", None, r"\.geojson, \.csv"),
        ("out.csv", "excel", "no format called excel"),
        ("out.csv", "gpkg", r"needs a name ending in \.gpkg"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(
    backend, hits, tmp_path, name, format_name, cause
):
    with pytest.raises(StoreError, match=cause):
        export(backend, hits, tmp_path / name, format_name=format_name)


def test_an_export_needs_tiles_of_exactly_one_layer(backend, hits, tmp_path):
    with pytest.raises(StoreError, match="no tiles to export"):
        export(backend, hits[:0], tmp_path / "out.csv")
    copy = backend.open_layer(export(backend, hits, tmp_path / "copy.gpkg").path)
    with pytest.raises(QueryError, match="several layers"):
        export(backend, select(backend, [*hits.layers, copy], Selection()), tmp_path / "out.csv")


def everything(backend, path):
    return select(backend, [backend.open_layer(path)], Selection())


def test_chips_are_never_cut_from_a_later_image_of_the_same_name(backend, hits, raster, tmp_path):
    raster.unlink()
    write_raster(raster, ground(seed=1))
    with pytest.raises(RasterError, match=r"scene\.tif is another image"):
        export(backend, hits, tmp_path / "chips.json")


def test_sheets_are_found_after_their_project_has_moved(
    backend, caption, store, tmp_path, monkeypatch
):
    monkeypatch.setattr(pictures, "MAX_OPEN", 1)
    for folder in ("job/imagery", "job/results"):
        (tmp_path / folder).mkdir(parents=True)
    for n in range(2):
        place = WEST + 112 * n, 0.5, 0, NORTH, 0, -0.5
        write_raster(tmp_path / f"job/imagery/{n}.tif", ground(224, 224, n), transform=place)
    store.path = tmp_path / "job/results/tiles.gpkg"
    caption(tmp_path / "job/imagery")
    hits = everything(backend, (tmp_path / "job").rename(tmp_path / "old") / "results/tiles.gpkg")
    assert export(backend, hits, tmp_path / "a.html").notices == ()
    folder = (tmp_path / "old/imagery").rename(tmp_path / "elsewhere")
    for chosen in (folder, folder / "1.tif"):
        rasters = backend.find_rasters(hits.layers[0].settings.sources, chosen)
        done = export(backend, hits, tmp_path / "a.json", rasters=rasters, overwrite=True)
        assert done.count == 2


@pytest.mark.parametrize("name", ["out.kml", "out.geojson", "out.shp", "out.gpkg", "out.csv"])
def test_a_full_disk_leaves_the_old_export(backend, hits, tmp_path, name):
    resource = pytest.importorskip("resource")
    export(backend, hits, tmp_path / name)
    before = {file: file.read_bytes() for file in tmp_path.glob("out.*")}
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.getsignal(signal.SIGXFSZ)
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max(map(len, before.values())) - 5, limits[1]))
    try:
        with pytest.raises(StoreError, match="Check that the disk has room") as error:
            export(backend, hits, tmp_path / name, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler or signal.SIG_DFL)
    assert "resumed" not in str(error.value)
    assert {file: file.read_bytes() for file in tmp_path.glob("out.*")} == before


def test_marks_in_a_path_are_only_part_of_its_name(
    backend, caption, store, raster, tmp_path, monkeypatch
):
    (folder := tmp_path / "wow!").mkdir()
    monkeypatch.chdir(folder)
    store.path = folder / "new!town;1.gpkg"
    caption(raster)
    edit(store, "DELETE FROM tiles WHERE fid = 4")
    caption(raster, IfExists.RESUME)
    assert len(column(store, "caption")) == 4
    export(backend, everything(backend, store.path), folder / "a!b;c.shp")
    assert backend.read_area(folder / "a!b;c.shp").bounds.width == 224
    assert {file.stem for file in folder.iterdir()} == {"new!town;1", "a!b;c"}


def test_a_rejected_tile_is_no_result_and_has_no_theme(backend, caption, store, raster, tmp_path):
    def exported(hits):
        path = export(backend, hits, tmp_path / "a.geojson", overwrite=True).path
        tiles = (tile["properties"] for tile in json.loads(path.read_bytes())["features"])
        return [tuple(map(tile.get, ("caption", "review", "theme"))) for tile in tiles]

    caption(raster, captioner=FakeCaptioner(["a river"]))
    edit(store, "UPDATE tiles SET review = 'rejected' WHERE fid = 1")
    edit(store, "UPDATE tiles SET caption = 'woods by a river' WHERE fid = 2")
    layer = backend.open_layer(store.path)
    matches = select(backend, [layer], Selection("river"))
    review(matches[-1:], reviews.reject, save=lambda *_: None)
    results = [("woods by a river", "corrected", "forest"), ("a river", None, "water")]
    assert exported(matches) == results
    rejected = None, "rejected", None
    assert exported(select(backend, [layer], Selection())) == [rejected, *results, rejected]


def test_an_export_never_replaces_its_area(backend, hits, tmp_path):
    path = export(backend, hits, tmp_path / "area.geojson").path
    within = select(backend, hits.layers, Selection(area=backend.read_area(path), area_file=path))
    with pytest.raises(StoreError, match="made from"):
        export(backend, within, path, overwrite=True)
