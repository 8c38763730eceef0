"""What planning decides of awkward imagery and areas holds in resumed runs, sums and exports."""

import csv
import json
from zipfile import ZipFile

import numpy as np
import pytest
from made import Recorder, column, edit, ground, write_raster
from tilescribe.core.captioning import plan
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import Cancelled
from tilescribe.core.geometry import WGS84, Area, Bounds
from tilescribe.core.imagery.rendering import Rendering, Stretch
from tilescribe.core.jobs.export import export
from tilescribe.core.jobs.select import select
from tilescribe.core.jobs.summarize import area_by_theme
from tilescribe.core.layer.selection import Selection


@pytest.fixture
def exported(backend, tmp_path):
    """The chips that a layer exports."""

    def exported(layer):
        export(
            backend, select(backend, [backend.open_layer(layer)], Selection()), tmp_path / "c.json"
        )
        chips = map(backend.open_source, sorted(tmp_path.glob("c_images/*.png")))
        pixels = [chip.read([1, 2, 3], chip.info.bounds, (224, 224))[0] for chip in chips]
        return np.transpose(pixels, (0, 2, 3, 1))

    return exported


@pytest.mark.parametrize("if_exists", [IfExists.RESUME, IfExists.OVERWRITE])
def test_a_layer_keeps_the_scale_it_was_measured_at(caption, store, raster, monkeypatch, if_exists):
    with monkeypatch.context() as patch:
        patch.setattr(plan, "measure_unit_m", lambda *_: (1.0006, 1.0006))
        with pytest.raises(Cancelled):
            caption(raster, feedback=Recorder(2))
    edit(store, "UPDATE tiles SET caption = 'a quarry', review = 'corrected' WHERE fid = 1")
    caption(raster, if_exists)
    assert column(store, "resolution_m") == [0.5003] * 4
    assert column(store, "caption")[0] == "a quarry"


def test_a_layer_keeps_its_colours_when_resumed_and_exported(
    caption, store, exported, tmp_path, monkeypatch
):
    raster = write_raster(tmp_path / "wide.tif", ground().astype(np.uint16) * 8)
    with monkeypatch.context() as patch:
        patch.setattr(Rendering, "choose", lambda *_: Rendering((3, 2, 1), None, Stretch(0, 4000)))
        chips = caption(raster).chips
    edit(store, "DELETE FROM tiles WHERE fid > 2")
    resumed = caption(raster, IfExists.RESUME)
    assert np.array_equal(resumed.chips, chips[2:])
    assert "keeps the bands and stretch" in resumed.notices[0]
    assert np.array_equal(exported(store.path), chips)


def test_namesakes_in_subfolders_are_told_apart(caption, store, exported, tmp_path):
    for seed, year in enumerate(("2020", "2024")):
        (tmp_path / "years" / year).mkdir(parents=True)
        write_raster(tmp_path / "years" / year / "ortho.tif", ground(224, 224, seed))
    chips = caption(tmp_path / "years").chips
    assert column(store, "source") == ["2020/ortho.tif", "2024/ortho.tif"]
    assert np.array_equal(exported(store.path), chips)
    write_raster(tmp_path / "years" / "new.tif", ground())
    assert "began without new.tif" in caption(tmp_path / "years", IfExists.RESUME).notices[0]


@pytest.mark.parametrize("kind", ["zip", "bands"])
def test_containers_and_band_files_are_found_after_a_move(caption, store, exported, tmp_path, kind):
    (folder := tmp_path / "project" / "imagery").mkdir(parents=True)
    if kind == "zip":
        with ZipFile(folder / "all.zip", "w") as archive:
            archive.write(write_raster(tmp_path / "made.tif", ground()), "in/sheet.tif")
    else:
        for name, band in zip(("red", "green", "blue"), ground()):
            write_raster(folder / f"{name}.tif", band[None])
    store.path = folder.with_name("tiles.gpkg")
    chips = caption(f"/vsizip/{folder}/all.zip/in/sheet.tif" if kind == "zip" else folder).chips
    moved = folder.parent.rename(tmp_path / "moved")
    assert np.array_equal(exported(moved / "tiles.gpkg"), chips)


def test_a_layer_that_knows_a_raster_by_its_zip_resumes(caption, store, raster, tmp_path):
    with ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.write(raster, "sheet.tif")
    caption(address := f"/vsizip/{tmp_path}/all.zip/sheet.tif")
    edit(store, "UPDATE gpkg_metadata SET metadata = replace(metadata, 'sheet.tif', 'all.zip')")
    edit(store, "UPDATE tiles SET tile_id = replace(tile_id, 'sheet.tif', 'all.zip')")
    assert caption(address, IfExists.RESUME).summary.earlier == 4


def test_sums_take_the_true_shape_of_an_area(backend, caption, store, raster):
    caption(raster)
    world = Selection(area=Area.of([Bounds(-180, -90, 180, 90).polygon], WGS84))
    (sums,) = area_by_theme(select(backend, [backend.open_layer(store.path)], world)).values()
    assert sums == {"bare": pytest.approx(224**2, rel=0.002)}


def test_a_csv_counts_longitudes_to_180(backend, caption, store, tmp_path):
    caption(write_raster(tmp_path / "isle.tif", ground(), WGS84, (200, 4.5e-6, 0, 1, 0, -4.5e-6)))
    export(
        backend, select(backend, [backend.open_layer(store.path)], Selection()), tmp_path / "t.csv"
    )
    row, *_ = csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert float(row["lon"]) == pytest.approx(-159.9995, abs=1e-4)
    assert "((-160" in row["WKT"]


def test_every_polygon_of_a_file_is_in_its_area(backend, tmp_path):
    def polygon(west):
        return (
            f"<Polygon><outerBoundaryIs><LinearRing><coordinates>{west},0 {west}.5,0 {west},1 "
            f"{west},0</coordinates></LinearRing></outerBoundaryIs></Polygon>"
        )

    labelled = (
        f"<MultiGeometry><Point><coordinates>9,9</coordinates></Point>{polygon(7)}</MultiGeometry>"
    )
    folders = "".join(
        f"<Folder><name>{name}</name><Placemark>{shape}</Placemark></Folder>"
        for name, shape in [("west", polygon(1)), ("east", labelled)]
    )
    (kml := tmp_path / "plots.kml").write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    )
    assert backend.read_area(kml).bounds == (1, 0, 7.5, 1)
    unclosed = {"type": "Polygon", "coordinates": [[[0, 0], [2, 0], [2, 1], [0, 1]]]}
    (geojson := tmp_path / "open.geojson").write_text(json.dumps(unclosed))
    assert len(backend.read_area(geojson).edges) == 4
