"""Compares ways to frame and to sum features: `score_features.py SPLIT FRANCE DUBAI DATA`.

SPLIT is `tune` or `test`. FRANCE and DUBAI are checkouts of `yacine-benbaccar/Pool-Detection` and
`farhadvaseghi/Aerial-Imagery-Segmentation`, and DATA holds the labelled `grid`.
Parcels are random rectangles. France's pools and tiled roofs are found by their colour, and Dubai
has masks that its authors drew.
"""

from __future__ import annotations

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from itertools import islice, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from PIL import Image
from rasterio import Affine, features
from shapely import affinity
from tilescribe.api.backend.python import PythonBackend
from tilescribe.core.captioning.summing import pooled_chances
from tilescribe.core.imagery.framing import Frame, Scale
from tilescribe.core.imagery.infill import isolate, read_feature
from tilescribe.core.imagery.mosaic import Sheet, read_mosaic
from tilescribe.core.imagery.rendering import Rendering
from tilescribe.core.imagery.resample import fill_gaps
from tilescribe.core.shapes import Shape
from tilescribe.core.tags import EVEN_CHANCE
from tilescribe.models.folder import ModelFolder
from tilescribe.models.inference.captioner import LocalCaptioner
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels

CHIP_PX, SHAPE = 224, (224, 224)
ZONES = {"tune": range(1, 21), "test": range(21, 31)}
DISTRICTS = {"tune": (4, 5, 7, 8), "test": (1, 2, 3, 6)}
FRANCE_M, DUBAI_M = 0.3, 1.0  # Neither states its resolution.
MASK_COLOURS = {"buildings": (60, 16, 152), "road": (110, 193, 228), "water": (226, 169, 41)}
BAG_SIZES, BAGS = (4, 16, 64), 40
open_source = cache(PythonBackend().open_source)


class Case(NamedTuple):
    """A feature, and for some tags whether it shows them."""

    image: Path
    bands: tuple[int, ...]
    pixel_m: float
    outline: shapely.Polygon  # In pixels, with y from 0 down to minus the height.
    truth: dict[str, bool]


def with_neighbours(sheet: Sheet, frame: Frame) -> np.ndarray:
    """Show the whole square."""
    return read_mosaic([sheet], frame.bounds, CHIP_PX).mirrored(SHAPE)


def on_grey(sheet: Sheet, frame: Frame) -> np.ndarray:
    """Paint the neighbours out."""
    image, _ = read_feature([sheet], frame, CHIP_PX)
    return replace(
        image, rgb=np.where(image.valid, image.rgb, 128), valid=np.ones(SHAPE, bool)
    ).on_white(SHAPE)


def mirrored(sheet: Sheet, frame: Frame) -> np.ndarray:
    """Mirror along rows and columns."""
    image, _ = read_feature([sheet], frame, CHIP_PX)
    return fill_gaps(image.rgb, image.valid).round().astype(np.uint8).transpose(1, 2, 0)


def without_margin(sheet: Sheet, frame: Frame) -> np.ndarray:
    """Reflect even the smallest feature alone."""
    image, inside = read_feature([sheet], frame, CHIP_PX)
    return isolate(replace(image, valid=image.valid & inside))


def reflected(sheet: Sheet, frame: Frame) -> np.ndarray:
    """Do as a run does."""
    return isolate(read_feature([sheet], frame, CHIP_PX)[0])


FILLS = with_neighbours, on_grey, mirrored, without_margin, reflected


def blobs(flags: np.ndarray) -> list[shapely.Polygon]:
    """Outline the patches of flagged pixels."""
    found = features.shapes(flags.astype(np.uint8), flags, transform=Affine.scale(1, -1))
    return [shapely.geometry.shape(patch) for patch, _ in found]


def parcels(
    rng: np.random.Generator,
    near: shapely.Geometry,
    sides_px: tuple[int, ...],
    size: tuple[int, int],
) -> Iterator[shapely.Polygon]:
    """Yield rectangles that are turned at random, centred in the bounds of `near`."""
    for _ in range(60):
        width, length = rng.uniform(sides_px[::2], sides_px[1::2]) / 2
        turned = affinity.rotate(shapely.box(-width, -length, width, length), rng.uniform(0, 180))
        parcel = affinity.translate(turned, *rng.uniform(near.bounds[:2], near.bounds[2:]))
        if shapely.box(0, -size[1], size[0], 0).contains(parcel):
            yield parcel


def french_cases(path: Path, rng: np.random.Generator) -> Iterator[Case]:
    """Yield for each pool its parcel and two beside it, and then some houses."""
    with Image.open(path) as image:
        red, green, blue = np.asarray(image, int).transpose(2, 0, 1)
    patches = blobs((blue - red > 35) & (green - red > 20) & (green > 120))
    water = shapely.MultiPolygon([patch for patch in patches if patch.area >= 5])
    for pool in (patch for patch in patches if patch.area >= 100):
        nearby = [*parcels(rng, pool.centroid.buffer(90), (60, 110, 90, 170), image.size)]
        with_pool = (parcel for parcel in nearby if parcel.contains(pool))
        without = (parcel for parcel in nearby if not parcel.intersects(water))
        for parcel in (*islice(with_pool, 1), *islice(without, 2)):
            yield Case(path, (1, 2, 3), FRANCE_M, parcel, {"pool": parcel.contains(pool)})
    roofs = (
        roof for roof in blobs((red - green > 32) & (red - blue > 65)) if 600 < roof.area < 4000
    )
    for roof in islice(roofs, 6):
        yield Case(path, (1, 2, 3), FRANCE_M, roof.convex_hull, {"houses": True})


def dubai_cases(path: Path, rng: np.random.Generator) -> Iterator[Case]:
    """Yield parcels. A thing counts if it covers a tenth of one, and is absent at none."""
    with Image.open(path.parents[1] / "masks" / f"{path.stem}.png") as image:
        mask, whole = (
            np.asarray(image.convert("RGB")),
            shapely.box(0, -image.height, image.width, 0),
        )
    for parcel in islice(parcels(rng, whole, (40, 90, 50, 140), image.size), 8):
        inside = features.geometry_mask([parcel], mask.shape[:2], Affine.scale(1, -1), invert=True)
        shares = {tag: (mask[inside] == rgb).all(1).mean() for tag, rgb in MASK_COLOURS.items()}
        truth = {tag: share > 0 for tag, share in shares.items() if not 0 < share <= 0.1}
        yield Case(path, (3, 2, 1), DUBAI_M, parcel, truth)


def chances_of(captioner: LocalCaptioner, chips: np.ndarray) -> np.ndarray:
    """Return the (chips, tags) chances."""
    batches = np.array_split(chips, -(-len(chips) // captioner.batch_size))
    return np.concatenate([captioner.encode(batch).probabilities[:, 0] for batch in batches])


def chip_of(
    case: Case, fill: Callable[[Sheet, Frame], np.ndarray], model: ModelFolder
) -> np.ndarray:
    """Frame a case as a run would, and fill its chip."""
    sheet = Sheet(open_source(case.image), Rendering(case.bands))
    shape, whole = Shape.from_wkb(case.outline.wkb), sheet.source.info.bounds
    assert shape
    suited_m = model.info.finest_m, model.info.coarsest_m
    scale = Scale((case.pixel_m, case.pixel_m), CHIP_PX, case.pixel_m, suited_m, is_fixed=False)
    (frame,) = scale.frames(shape, scale.resolution_for(shape, whole), whole)
    return fill(sheet, frame)


def score_framing(cases: list[Case], model: ModelFolder, captioner: LocalCaptioner) -> None:
    """Print for each framing and tag how many features are found, and how many wrongly."""
    numbers = {tag.name: number for number, tag in enumerate(model.info.tags)}
    for fill in FILLS:
        chips = np.stack([chip_of(case, fill, model) for case in cases])
        matches: dict[tuple[str, str], list[bool]] = defaultdict(list)
        for case, chances in zip(cases, chances_of(captioner, chips)):
            for tag, is_shown in case.truth.items():
                matches[tag, "found" if is_shown else "wrongly"] += [
                    chances[numbers[tag]] >= EVEN_CHANCE
                ]
        counts = {
            " ".join(key): f"{sum(row)} of {len(row)}" for key, row in sorted(matches.items())
        }
        print(json.dumps({"framing": fill.__name__, **counts}), flush=True)


def score_summing(folder: Path, split: str, model: ModelFolder, captioner: LocalCaptioner) -> None:
    """Print how often a bag of tiles matches a tag that none of them shows, or just one."""
    tiles = [tile for tile in read_examples(folder) if tile.split == split.replace("tune", "val")]
    chances, rng = chances_of(captioner, load_pixels(tiles, CHIP_PX)), np.random.default_rng(0)
    ways: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "any": lambda bags: 1 - (1 - bags).prod(0),
        "highest": lambda bags: bags.max(0),
        "mean": lambda bags: bags.mean(0),
        "mean odds": lambda bags: pooled_chances(bags, np.ones(len(bags))),
    }
    rates: dict[tuple[str, int], list[list[float]]] = defaultdict(list)
    for (number, tag), size in product(enumerate(model.info.tags), BAG_SIZES):
        shown = chances[[tag.name in tile.tags for tile in tiles], number]
        absent = chances[[tag.name not in tile.tags + tile.maybe for tile in tiles], number]
        if len(shown) >= 5:
            bags = rng.choice(absent, (size, BAGS))
            with_one = np.vstack([rng.choice(shown, BAGS), bags[1:]])
            for way, pool in ways.items():
                rates[way, size] += [
                    [(pool(some) >= EVEN_CHANCE).mean() for some in (with_one, bags)]
                ]
    for (way, size), rows in sorted(rates.items()):
        found, wrongly = np.mean(rows, axis=0).round(2).tolist()
        print(json.dumps({"summing": way, "chips": size, "found": found, "wrongly": wrongly}))


def main(split: str, france: str, dubai: str, data: str) -> None:
    """Print a line of JSON for each way."""
    rng, model = np.random.default_rng(0), ModelFolder.find()
    zones = (Path(france, f"data/zones/zone{zone}.jpg") for zone in ZONES[split])
    cases = [case for path in zones for case in french_cases(path, rng)]
    for district, part in product(DISTRICTS[split], (1, 3, 5, 7, 9)):
        name = f"Semantic segmentation dataset/Tile {district}/images/image_part_00{part}.jpg"
        cases += dubai_cases(Path(dubai, name), rng)
    captioner = LocalCaptioner(model, "onnx", "cpu")
    score_framing(cases, model, captioner)
    score_summing(Path(data, "grid"), split, model, captioner)


if __name__ == "__main__":
    main(*sys.argv[1:])
