"""Every job replaces files by the same rules."""

import os

import pytest
from made import edit
from tilescribe.core.errors import StoreError
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.layer.claim import hidden_beside
from tilescribe.core.layer.replacement import Destination
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def hits(backend, caption, store, raster):
    caption(raster)
    return select(backend, [backend.open_layer(store.path)], Selection())


def test_a_draft_that_fails_leaves_the_old_file(backend, tmp_path):
    def write_half(destination):
        with destination.replacing() as draft:
            draft.write_text("half")
            raise OSError(28, "No space left on device")

    (path := tmp_path / "out.csv").write_text("precious")
    with pytest.raises(StoreError, match="No space left"):
        write_half(Destination(path, True, backend.open_store))
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "precious")]


def test_no_part_of_a_shapefile_is_replaced_unasked(backend, hits, tmp_path):
    (tmp_path / "out.dbf").write_text("precious")
    with pytest.raises(StoreError, match=r"out\.dbf already exists"):
        export(backend, hits, tmp_path / "out.shp")
    assert (tmp_path / "out.dbf").read_text() == "precious"
    assert not (tmp_path / "out.shp").exists()


def test_an_input_is_never_replaced(backend, hits, store, raster):
    for path, format_name in ((store.path, None), (raster, "csv")):
        with pytest.raises(StoreError, match="made from"):
            export(backend, hits, path, format_name=format_name, overwrite=True)


def test_a_folder_of_chips_never_takes_the_place_of_a_file(backend, hits, tmp_path):
    (path := tmp_path / "other.tif").write_text("precious")
    with pytest.raises(StoreError, match="not a folder"):
        export(backend, hits, path, format_name="coco", overwrite=True)
    assert path.read_text() == "precious"


def test_a_file_that_is_open_in_the_project_is_never_replaced(backend, hits, store):
    copy = export(backend, hits, store.path.with_name("copy.gpkg")).path
    backend.files_in_use = {store.path, copy}
    with pytest.raises(StoreError, match="open in the project"):
        export(backend, hits, copy, overwrite=True)


def test_an_export_replaces_a_tile_layer_but_no_other_geopackage(backend, hits, tmp_path):
    other = backend.open_store(export(backend, hits, tmp_path / "other.gpkg").path)
    export(backend, hits[:1], other.path, overwrite=True)
    assert len(other.read([])) == 1
    edit(other, "DELETE FROM gpkg_metadata_reference")
    with pytest.raises(StoreError, match="holds other data"):
        export(backend, hits, other.path, overwrite=True)


def test_a_folder_is_replaced_whole_and_only_if_it_holds_just_chips(backend, hits, tmp_path):
    folder = tmp_path / "chips"
    export(backend, hits, folder, format_name="rsicd")
    export(backend, hits[2:3], folder, format_name="rsicd", overwrite=True)
    assert [file.name for file in folder.glob("images/*.png")] == ["tile_3.png"]
    (folder / "notes.txt").touch()
    with pytest.raises(StoreError, match="holds other files"):
        export(backend, hits, folder, format_name="rsicd", overwrite=True)


def test_the_old_files_journal_goes_with_it(backend, tmp_path):
    (tmp_path / "out.gpkg-wal").write_text("of the old file")
    with Destination(tmp_path / "out.gpkg", True, backend.open_store).replacing() as draft:
        draft.write_text("new")
    assert [file.name for file in tmp_path.iterdir()] == ["out.gpkg"]


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE tiles SET caption = 'a quarry' WHERE fid = 2",
        "ALTER TABLE tiles ADD note TEXT",
        "INSERT INTO tiles (caption) VALUES ('drawn')",
        "CREATE TABLE qgis_projects (name TEXT)",
        "INSERT INTO gpkg_metadata (md_standard_uri) VALUES ('http://mrcc.com/qgis.dtd')",
    ],
)
def test_an_export_is_replaced_until_the_user_adds_to_it(backend, hits, store, tmp_path, statement):
    edit(store, "UPDATE tiles SET review = 'accepted' WHERE fid = 1")
    hits, copy = select(backend, [backend.open_layer(store.path)], Selection()), tmp_path / "a.gpkg"
    for _ in range(2):
        export(backend, hits, copy, overwrite=True)
    edit(backend.open_store(copy), statement)
    before = copy.read_bytes()
    for format_name in ("gpkg", "csv"):
        with pytest.raises(StoreError, match="would be lost"):
            export(backend, hits, copy, format_name=format_name, overwrite=True)
    assert copy.read_bytes() == before


def test_a_shapefiles_old_index_goes_with_it(backend, hits, tmp_path):
    export(backend, hits, tmp_path / "out.shp")
    (tmp_path / "out.qix").write_text("of the old file")
    export(backend, hits[:1], tmp_path / "out.shp", overwrite=True)
    assert {file.suffix for file in tmp_path.glob("out.*")} == {
        *(".shp", ".shx", ".dbf", ".prj", ".cpg")
    }


def test_the_draft_of_a_killed_export_goes_with_the_next(backend, hits, tmp_path):
    (hidden_beside(tmp_path / "out.csv", ".draft") / "new").mkdir(parents=True)
    export(backend, hits, tmp_path / "out.csv")
    assert not list(tmp_path.glob(".*"))


@pytest.mark.skipif(os.name != "posix", reason="It needs links, modes and pipes.")
def test_links_and_modes_stay_and_a_pipe_is_refused(backend, hits, tmp_path):
    for name, format_name, mode in (("a.csv", "csv", 0o600), ("chips", "coco", 0o700)):
        real, link = tmp_path / f"real {name}", tmp_path / name
        export(backend, hits, real, format_name=format_name)
        real.chmod(mode)
        link.symlink_to(real)
        before = real.stat().st_ino
        export(backend, hits[:1], link, format_name=format_name, overwrite=True)
        assert (link.is_symlink(), real.stat().st_mode & 0o777) == (True, mode)
        assert real.stat().st_ino != before
    os.mkfifo(tmp_path / "pipe.csv")
    with pytest.raises(StoreError, match="a device or a pipe"):
        export(backend, hits, tmp_path / "pipe.csv", overwrite=True)
