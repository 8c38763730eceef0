"""What a raster layer's file and style say of its bands."""

from __future__ import annotations

import math
from contextlib import suppress

import numpy as np
from osgeo import gdal
from qgis.core import (
    Qgis,
    QgsContrastEnhancement,
    QgsMultiBandColorRenderer,
    QgsPalettedRasterRenderer,
    QgsRasterDataProvider,
    QgsRasterLayer,
    QgsRasterMinMaxOrigin,
    QgsSingleBandGrayRenderer,
)

from ...core.geometry import Span
from ...core.imagery.source import BandLabel, Packing

_STRETCHES = (
    QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchToMinimumMaximum,
    QgsContrastEnhancement.ContrastEnhancementAlgorithm.StretchAndClipToMinimumMaximum,
)


def no_data_ranges(provider: QgsRasterDataProvider, band: int) -> list[Span]:
    """Return the values that the file or the user has declared to be holes."""
    ranges = [(span.min(), span.max()) for span in provider.userNoDataValues(band)]
    ranges = [
        (-math.inf if math.isnan(low) else low, math.inf if math.isnan(high) else high)
        for low, high in ranges
    ]
    if provider.sourceHasNoDataValue(band) and provider.useSourceNoDataValue(band):
        ranges.append((provider.sourceNoDataValue(band),) * 2)
    return ranges


def shown_bands(layer: QgsRasterLayer) -> tuple[int, ...]:
    """Return the bands that the user chose to show."""
    renderer = layer.renderer()
    if isinstance(renderer, QgsMultiBandColorRenderer):
        bands = renderer.redBand(), renderer.greenBand(), renderer.blueBand()
        if bands == (1, 2, 3):  # QGIS's default for any file, even one that is tagged as BGR.
            return ()
    else:
        bands = tuple(renderer.usesBands()[:1]) if renderer else ()
    return bands if all(1 <= band <= layer.bandCount() for band in bands) else ()


def shown_ranges(layer: QgsRasterLayer) -> dict[int, Span]:
    """Return each band's black and white, if the user stretched them. QGIS's default is no choice.

    That default stretches grey and wide bands by their statistics, and colour bytes not at all.
    """
    renderer = layer.renderer()
    if isinstance(renderer, QgsMultiBandColorRenderer):
        contrasts = {
            renderer.redBand(): renderer.redContrastEnhancement(),
            renderer.greenBand(): renderer.greenContrastEnhancement(),
            renderer.blueBand(): renderer.blueContrastEnhancement(),
        }
    elif isinstance(renderer, QgsSingleBandGrayRenderer):
        contrasts = dict.fromkeys(renderer.usesBands(), renderer.contrastEnhancement())
    else:
        return {}
    is_colour_bytes = len(contrasts) > 1 and layer.dataProvider().dataType(1) == Qgis.DataType.Byte
    is_typed = QgsRasterMinMaxOrigin.limitsString(renderer.minMaxOrigin().limits()) == "None"
    return {
        band: (contrast.minimumValue(), contrast.maximumValue())
        for band, contrast in contrasts.items()
        if (is_colour_bytes or is_typed)
        and contrast
        and contrast.contrastEnhancementAlgorithm() in _STRETCHES
        and 0 < contrast.maximumValue() - contrast.minimumValue() < math.inf
    }


def band_labels(layer: QgsRasterLayer) -> tuple[BandLabel, ...]:
    """Return the bands' descriptions and metadata, which QGIS 3.22 does not hand on."""
    if layer.providerType() == "gdal":
        with suppress(RuntimeError):
            if dataset := gdal.Open(layer.dataProvider().dataSourceUri(True).split("|")[0]):
                bands = map(dataset.GetRasterBand, range(1, dataset.RasterCount + 1))
                return tuple(
                    BandLabel(
                        band.GetDescription(), band.GetMetadata() | band.GetMetadata("IMAGERY")
                    )
                    for band in bands
                )
    return ()


def packing(layer: QgsRasterLayer) -> tuple[Packing, ...]:
    """Return the scales and offsets that QGIS applies, if there are any."""
    provider, bands = layer.dataProvider(), range(1, layer.bandCount() + 1)
    packed = tuple(Packing(provider.bandScale(band), provider.bandOffset(band)) for band in bands)
    return packed if set(packed) != {Packing()} else ()


def palette(layer: QgsRasterLayer) -> np.ndarray | None:
    """Return the (entries, 4) RGBA bytes of band 1's colour table, if it has one."""
    provider = layer.dataProvider()
    if provider.colorInterpretationName(1) != "Palette":
        return None
    classes = QgsPalettedRasterRenderer.colorTableToClassData(provider.colorTable(1))
    colours = {int(entry.value): entry.color.getRgb() for entry in classes}
    if not colours:
        return None
    return np.array([colours.get(i, (0, 0, 0, 0)) for i in range(max(colours) + 1)], dtype=np.uint8)
