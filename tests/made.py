"""Small inputs for the tests, made with whichever GDAL this process has."""

import sqlite3
import sys
import warnings
import zlib
from contextlib import closing
from dataclasses import replace

import numpy as np
from tilescribe.core.captioning.captioner import Description, ModelInfo
from tilescribe.core.errors import Cancelled
from tilescribe.core.geometry import Bounds
from tilescribe.core.imagery.resample import resize
from tilescribe.core.layer.settings import RunSettings, SourceSettings
from tilescribe.core.tags import Tag, pack_chances

IN_QGIS = "qgis.utils" in sys.modules
UTM = "EPSG:32633"
WEST, NORTH = 500_000.0, 5_000_000.0
HALF_METRE = (WEST, 0.5, 0, NORTH, 0, -0.5)  # In GDAL's order.


def ground(rows=448, cols=448, seed=0):
    """(3, rows, cols) bytes with patches, and neither black nor white."""
    coarse = np.random.default_rng(seed).uniform(0, 255, (3, rows // 16 + 1, cols // 16 + 1))
    return resize(coarse, (rows, cols)).clip(20, 230).astype(np.uint8)


def write_raster(
    path, pixels, crs=UTM, transform=HALF_METRE, *, nodata=None, roles=(), palette=None, mask=None
):
    write = _with_gdal if IN_QGIS else _with_rasterio
    roles = roles or (("red", "green", "blue") if len(pixels) == 3 else ())
    write(path, pixels, crs, transform, nodata, roles, palette, mask)
    return path


def _with_gdal(path, pixels, crs, transform, nodata, roles, palette, mask):
    from osgeo import gdal, osr

    kinds = {"uint8": "Byte", "uint16": "UInt16", "int16": "Int16", "float32": "Float32"}
    count, rows, cols = pixels.shape
    kind = gdal.GetDataTypeByName(kinds[pixels.dtype.name])
    file = gdal.GetDriverByName("MEM").Create("", cols, rows, count, kind)
    if crs:
        file.SetProjection(osr.GetUserInputAsWKT(crs))
    if transform:
        file.SetGeoTransform(transform)
    file.WriteRaster(0, 0, cols, rows, pixels.tobytes())
    for number in range(count):
        band = file.GetRasterBand(number + 1)
        if nodata is not None:
            band.SetNoDataValue(nodata)
        if roles:
            band.SetColorInterpretation(getattr(gdal, f"GCI_{roles[number].title()}Band", 0))
    if palette is not None:
        table = gdal.ColorTable()
        for number, colour in enumerate(palette.tolist()):
            table.SetColorEntry(number, tuple(colour))
        file.GetRasterBand(1).SetColorTable(table)
    if mask is not None:
        file.CreateMaskBand(gdal.GMF_PER_DATASET)
        flags = (mask * 255).astype(np.uint8).tobytes()
        file.GetRasterBand(1).GetMaskBand().WriteRaster(0, 0, cols, rows, flags)
    gdal.GetDriverByName("GTiff").CreateCopy(str(path), file, options=["INTERLEAVE=PIXEL"])


def _with_rasterio(path, pixels, crs, transform, nodata, roles, palette, mask):
    import rasterio
    from rasterio.enums import ColorInterp

    count, rows, cols = pixels.shape
    affine = transform and rasterio.Affine.from_gdal(*transform)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        profile = cols, rows, count, crs, affine, pixels.dtype, nodata
        with rasterio.open(path, "w", "GTiff", *profile) as file:
            if roles:
                file.colorinterp = [ColorInterp[role] for role in roles]
            if palette is not None:
                file.write_colormap(1, dict(enumerate(map(tuple, palette.tolist()))))
            file.write(pixels)
            if mask is not None:
                file.write_mask(mask)


class FakeCaptioner:
    """Names each chip by its checksum, or says given captions in turn."""

    device, batch_size = "a test", 2

    def __init__(self, captions=(), weights="1"):
        self.info = ModelInfo("fake", weights, "fake space", 0.3, 2.0)
        self.notices, self.chips = [], []
        self._captions = captions

    def describe(self, chips):
        said = []
        for chip in chips:
            name = f"chip {zlib.crc32(chip.tobytes())}"
            text = self._captions[len(self.chips) % len(self._captions)] if self._captions else name
            self.chips.append(chip)
            said.append(Description(text, 0.5, "water" if "river" in text else "bare", b"\1\0\2"))
        return said

    def attention(self, _chip, caption):
        return np.ones((len(caption.split()), 2, 2))


TAGS = (
    Tag("trees", "forest", ["tree", "woods"]),
    Tag("water", "water", ["water"]),
    Tag("river", "water", ["river", "creek"], ["canal"], kind_of="water"),
    Tag("houses", "residential", ["house", "home"]),
    Tag("flats", "residential", ["block of flats"], calibrated=False),
    Tag("cloud", "unfamiliar", ["cloud"]),
)
SEEN = {  # Each chance is a whole number of 255ths.
    "a river": {"river": 0.8, "water": 0.8, "trees": 0.6, "houses": 0.2},
    "houses among trees": {"houses": 0.8, "trees": 0.8, "water": 0.4},
    "tall buildings": {"flats": 0.6, "houses": 0.4},
    "white haze": {"cloud": 0.8, "trees": 0.6},
}


class FakeTagger(FakeCaptioner):
    """Says the captions of `seen` in turn, with their chances, the main tag's first."""

    def __init__(self, seen=SEEN, weights="1", name="fake"):
        super().__init__(list(seen))
        self.info, self._seen = ModelInfo(name, weights, "fake space", 0.3, 2.0, TAGS), seen

    def describe(self, chips):
        return [self._tagged(said) for said in super().describe(chips)]

    def _tagged(self, said):
        chances = self._seen[said.caption]
        names = [name for name, chance in chances.items() if chance >= 0.5]
        theme = next(tag.theme for tag in TAGS if tag.name == names[0])
        packed = pack_chances(np.array([chances.get(tag.name, 0) for tag in TAGS]))
        return replace(said, theme=theme, tags=",".join(names), tag_chances=packed.tobytes())


class Recorder:
    """A `Feedback` that keeps the notices, and can stop a job once so much is done."""

    def __init__(self, stop_at=None, error=Cancelled):
        self.notices, self._stop_at, self._error = [], stop_at, error
        self.notice = self.notices.append

    def progress(self, done, _total):
        if self._stop_at is not None and done >= self._stop_at:
            raise self._error


def settings():
    """The settings of a run over `write_raster`'s default ground."""
    extent = Bounds(WEST, NORTH - 224, WEST + 224, NORTH)
    source = SourceSettings("scene.tif", "scene.tif", extent, (1, 1), (0.5,), (1, 2, 3), None)
    return RunSettings("fake 1", 224, 0, None, (source,), None, "fake space", "a test", "", {})


def column(store, name):
    """One field of every tile, or else their "bounds"."""
    if name == "bounds":
        return [Bounds(*edges) for edges in store.read([]).bounds.tolist()]
    return store.read([name]).columns[name]


def edit(store, statement):
    """Change the file as another program would. The triggers need GDAL's functions to exist."""
    with closing(sqlite3.connect(store.path)) as file, file:
        for name in ("IsEmpty", "MinX", "MaxX", "MinY", "MaxY"):
            file.create_function(f"ST_{name}", 1, lambda _: 0)
        file.execute(statement)


def word_overlap(first, second):
    """The mean share of words that two lists of captions have in common."""
    pairs = [(set(a.split()), set(b.split())) for a, b in zip(first, second)]
    return np.mean([len(a & b) / len(a | b) for a, b in pairs])


SAID = {"river": "a wide blue river", "forest": "many green trees here"}


def tinted(tint, seed):
    from PIL import Image

    return Image.fromarray(
        ((ground(64, 64, seed).transpose(1, 2, 0) / 4 + 150) * tint).astype("u1")
    )


def glasshouses(seed):
    """(224, 224, 3) bytes of pale stripes: a kind of scene that no model knows."""
    rng = np.random.default_rng(seed)
    stripes = (np.arange(224) + rng.integers(20)) % rng.integers(14, 22) > 3
    pixels = np.where(stripes[:, None, None], [205, 215, 225], [70, 90, 60])
    return np.rot90(pixels + rng.integers(-12, 12, (224, 224, 1)), seed).astype("u1")
