"""Makes the awkward twins of ordinary rasters."""

from pathlib import Path

import numpy as np


def town(rows=448, cols=448, seed=0):
    """(3, rows, cols) bytes of roofs and shadows: many shades, and no one colour."""
    rng = np.random.default_rng(seed)
    blocks = rng.uniform(30, 220, (rows // 24 + 1, cols // 24 + 1))
    shades = blocks + rng.uniform(-10, 10, (3, *blocks.shape))
    pixels = shades.repeat(24, 1).repeat(24, 2)[:, :rows, :cols]
    pixels[:, 5::16] = pixels[:, :, 5::16] = 20
    return pixels.astype(np.uint8)


def tiles_of(pixels):
    """The chips of (3, rows, cols) pixels, in reading order."""
    image = pixels.transpose(1, 2, 0)
    tops, lefts = (range(0, length, 224) for length in image.shape[:2])
    return np.array([image[top : top + 224, left : left + 224] for top in tops for left in lefts])


def annotate(raster, bands=(), whole=""):
    """Say more of each band, or of the whole raster, in the XML file that GDAL reads beside it."""
    xml = "".join(
        f'<PAMRasterBand band="{number}">{text}</PAMRasterBand>'
        for number, text in enumerate(bands, 1)
    )
    Path(f"{raster}.aux.xml").write_text(f"<PAMDataset>{whole}{xml}</PAMDataset>", "utf-8")
    return raster


def metadata(domain="", **items):
    listed = "".join(f'<MDI key="{key}">{value}</MDI>' for key, value in items.items())
    return f'<Metadata domain="{domain}">{listed}</Metadata>'


def named(*names):
    return [f"<Description>{name}</Description>" for name in names]


def mosaic(path, sheets, transform, side=448):
    """Write a VRT of square RGB sheets that lie side by side."""
    size = f'yOff="0" xSize="{side}" ySize="{side}"'
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{band}">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{sheet}</SourceFilename>'
            f'<SourceBand>{band}</SourceBand><SrcRect xOff="0" {size}/>'
            f'<DstRect xOff="{number * side}" {size}/></SimpleSource>'
            for number, sheet in enumerate(sheets)
        )
        + "</VRTRasterBand>"
        for band in (1, 2, 3)
    )
    path.write_text(
        f'<VRTDataset rasterXSize="{side * len(sheets)}" rasterYSize="{side}"><SRS>EPSG:32633</SRS>'
        f"<GeoTransform>{','.join(map(str, transform))}</GeoTransform>{bands}</VRTDataset>"
    )
    return path
