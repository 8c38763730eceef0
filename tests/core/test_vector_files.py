"""Users' vector files, read with their fields, and any geometry written back."""

import json
import zipfile

import numpy as np
import pytest
from made import UTM
from tilescribe.core.errors import StoreError
from tilescribe.core.geometry import Bounds
from tilescribe.core.shapes import Shape
from tilescribe.core.toolkit import Feature, VectorFile, geometry_types_of
from tilescribe.core.vector_files import read_vectors

RING = [[0, 0], [4, 0], [4, 4], [0, 0]]
HOLE = [[2, 1], [3, 2], [3, 1], [2, 1]]
GEOMETRIES = {
    "Point": [1, 2],
    "MultiPoint": [[1, 2], [3, 4]],
    "LineString": [[1, 2], [3, 4]],
    "MultiLineString": [[[1, 2], [3, 4]], [[5, 6], [7, 8]]],
    "Polygon": [RING, HOLE],
    "MultiPolygon": [[RING], [[[5, 5], [6, 5], [6, 6], [5, 5]]]],
}


def geojson(path, geometries, **properties):
    rows = [{"type": "Feature", "geometry": g, "properties": properties} for g in geometries]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": rows}), "utf-8")
    return path


def every_type(tmp_path, **properties):
    geometries = [{"type": name, "coordinates": xy} for name, xy in GEOMETRIES.items()]
    return geojson(tmp_path / "own é.geojson", [*geometries, None], **properties)


def write(backend, path, driver, shapes, values=None):
    values = values or {"n": 1}
    file = VectorFile(path, driver, UTM, {name: type(value) for name, value in values.items()})
    features = [Feature(shape, values) for shape in shapes]
    backend.toolkit.write_vectors(file.holding(geometry_types_of(features)), features)
    return read_vectors(backend.toolkit, path)


def test_every_type_and_field_is_read_and_written_back(backend, tmp_path):
    given = {"name": "Ærø 地", "osm": 2**40, "size": 1.5, "open": True, "day": "2020-02-29"}
    read = read_vectors(backend.toolkit, every_type(tmp_path, **given, uses=["a", "b"]))
    assert read.features[0].values == {**given, "uses": '["a", "b"]'}
    assert list(read.fields.values()) == [str, int, float, bool, str, str]
    again = write(backend, tmp_path / "out.gpkg", "GPKG", [s for s, _ in read.features], given)
    *shapes, missing = (shape for shape, _ in again.features)
    assert {s.geometry_type: s.__geo_interface__["coordinates"] for s in shapes} == GEOMETRIES
    assert missing is None
    assert again.features[0].values == given
    assert backend.toolkit.is_same_crs(again.crs_wkt, UTM)
    assert shapes[1].wkt(0) == "MULTIPOINT ((1 2),(3 4))"
    assert shapes[4].wkt(0) == "POLYGON ((0 0,4 0,4 4,0 0),(2 1,3 2,3 1,2 1))"


def test_heights_open_rings_and_collections(backend, tmp_path):
    polygon = {"type": "Polygon", "coordinates": [[[0, 0, 9], [4, 0, 9], [4, 4, 9]]]}
    mixed = {"type": "GeometryCollection", "geometries": [{"type": "Point", "coordinates": [9, 9]}]}
    mixed["geometries"].append(polygon)
    ((shape, _),) = read_vectors(backend.toolkit, geojson(tmp_path / "a.json", [mixed])).features
    assert shape.__geo_interface__ == {"type": "MultiPolygon", "coordinates": [[RING]]}


def test_single_parts_join_a_layer_of_several(backend, tmp_path):
    square = Bounds(0, 0, 1, 1).polygon
    both = Shape("Polygon", [[np.array(RING)], [np.array(RING) + 9]], is_multi=True)
    read = write(backend, tmp_path / "out.gpkg", "GPKG", [square, both])
    assert [shape.geometry_type for shape, _ in read.features] == ["MultiPolygon"] * 2
    with pytest.raises(StoreError, match="cannot mix"):
        write(
            backend,
            tmp_path / "a.shp",
            "ESRI Shapefile",
            [both, Shape("Point", [[np.ones((1, 2))]])],
        )


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_zipped_shapefile_that_states_no_encoding(backend, tmp_path, encoding):
    path = tmp_path / "a.shp"
    write(backend, path, "ESRI Shapefile", [Bounds(0, 0, 1, 1).polygon], {"name": "xxxxxxxx"})
    table = bytearray(path.with_suffix(".dbf").read_bytes())
    table[29] = 0  # The code page.
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.dbf", table.replace(b"xxxxxxxx", "Œuf é".encode(encoding).ljust(8)))
        for suffix in (".shp", ".shx"):
            archive.write(path.with_suffix(suffix), f"a{suffix}")
    read = read_vectors(backend.toolkit, tmp_path / "a.zip")
    assert (read.features[0].values, read.crs_wkt) == ({"name": "Œuf é"}, "")


def test_the_folders_of_a_kml_are_joined(backend, tmp_path):
    folder = "<Folder><name>{0}</name><Placemark><name>{0}</name><Point><coordinates>1,2"
    folders = "".join(
        f"{folder.format(n)}</coordinates></Point></Placemark></Folder>" for n in "ab"
    )
    path = tmp_path / "a.kml"
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>'
    )
    assert [row["Name"] for _, row in read_vectors(backend.toolkit, path).features] == ["a", "b"]
    assert len(read_vectors(backend.toolkit, f"{path}|layername=b").features) == 1
    with pytest.raises(StoreError, match="no layer c"):
        read_vectors(backend.toolkit, f"{path}|layername=c")
    with pytest.raises(StoreError, match="holds no polygons"):
        read_vectors(backend.toolkit, path, polygons=True)


def test_what_is_no_vector_file_is_refused(backend, tmp_path, raster):
    with pytest.raises(StoreError, match="cannot be read as a vector file"):
        read_vectors(backend.toolkit, raster)
    with pytest.raises(StoreError, match="no file"):
        read_vectors(backend.toolkit, tmp_path / "absent.shp")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252"])
def test_a_table_of_longitudes_and_latitudes_is_points(backend, tmp_path, encoding):
    (tmp_path / "wells.csv").write_text("Name;Latitude;Lon\nSüd;45,5;15.25\n", encoding)
    read = read_vectors(backend.toolkit, tmp_path / "wells.csv")
    ((shape, values),) = read.features
    assert (shape.wkt(2), values["Name"]) == ("POINT (15.25 45.50)", "Süd")
    assert (read.name, read.fids) == ("wells", [1])
    (place,) = backend.toolkit.reproject([(15, 45)], read.crs_wkt, UTM)
    assert place[0] == pytest.approx(500_000)


def test_a_key_with_a_name_of_its_own_is_a_field(backend, tmp_path):
    file = VectorFile(tmp_path / "a.gpkg", "GPKG", UTM, {}, layer_options={"FID": "parcel"})
    backend.toolkit.write_vectors(file, [Feature(Bounds(0, 0, 1, 1).polygon, {})] * 2)
    read = read_vectors(backend.toolkit, file.path)
    assert [values for _, values in read.features] == [{"parcel": 1}, {"parcel": 2}]


def test_regions_are_mended_joined_and_cut(backend):
    def polygon(*points):
        return Shape("Polygon", [[np.array([*points, points[0]], dtype=float)]])

    bow_tie = polygon((0, 0), (4, 4), (4, 0), (0, 4))
    region = backend.toolkit.region([bow_tie, Bounds(3, 0, 6, 4).polygon, polygon((9, 9), (8, 8))])
    assert (region.area, region.bounds) == (17, (0, 0, 6, 4))
    assert region.within(Bounds(0, 0, 3, 4)).area == 5  # It also touches the square's side.
    assert region.without(region.within(Bounds(0, 0, 3, 4))).area == 12
    nothing = region.within(Bounds(6, 0, 7, 4))
    assert (nothing.area, nothing.shape, region.within(nothing).area) == (0, None, 0)
    assert (region.without(nothing).area, backend.toolkit.region([]).area) == (17, 0)
    assert region.without(region).area == 0
    point = Shape("Point", [[np.ones((1, 2))]])
    assert backend.toolkit.buffer(point, 2).bounds == pytest.approx((-1, -1, 3, 3))


def test_long_integers_beside_a_null_stay_exact(backend, tmp_path):
    numbers, point = [None, 2**60 + 1], {"type": "Point", "coordinates": [1, 1]}
    features = [{"type": "Feature", "geometry": point, "properties": {"h 3": n}} for n in numbers]
    path = tmp_path / "cells.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    read = backend.toolkit.read_vectors(path, "cells")
    assert [values["h 3"] for _, values in read.features] == numbers
