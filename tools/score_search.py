"""Scores search on a mosaic of UCM's images: `score_search.py DATA SPLIT [MODEL]`.

Each class is searched for by its name, and by synonyms that are not in the decoder's vocabulary.
"""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import rasterio
import tilescribe
from tilescribe.models.folder import DEFAULT_MODEL
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import Example, load_pixels

SIDE_PX, COLUMNS = 256, 15
QUERIES = {
    "agricultural": ("agricultural", "orchard", "vineyard", "plantation", "agriculture"),
    "airplane": ("airplane", "jet", "airliner", "aviation", "jetliner"),
    "baseballdiamond": ("baseball diamond", "ballpark", "softball", "infield"),
    "beach": ("beach", "seashore", "shoreline", "seaside", "surfing"),
    "buildings": ("buildings", "rooftops", "headquarters"),
    "chaparral": ("chaparral", "scrub", "shrubland", "brush"),
    "denseresidential": ("dense residential", "congested neighbourhood", "townhouses"),
    "forest": ("forest", "woodland", "timber", "wilderness"),
    "freeway": ("freeway", "motorway", "turnpike", "autobahn"),
    "golfcourse": ("golf course", "golfer", "golfing", "putting"),
    "harbor": ("harbor", "marina", "sailboats", "yachting", "dockyard"),
    "intersection": ("intersection", "crosswalk", "stoplight"),
    "mediumresidential": ("medium residential", "suburb", "suburban", "bungalows"),
    "mobilehomepark": ("mobile home park", "trailers", "caravans", "campground"),
    "overpass": ("overpass", "interchange", "underpass", "offramp"),
    "parkinglot": ("parking lot", "sedans", "carpark", "suvs"),
    "river": ("river", "creek", "brook", "waterway"),
    "runway": ("runway", "airstrip", "airfield", "taxiway"),
    "sparseresidential": ("sparse residential", "farmhouse", "homestead"),
    "storagetanks": ("storage tanks", "silos", "barrels"),
    "tenniscourt": ("tennis court", "racquet", "racket", "volleyball"),
}


def caption_mosaic(examples: list[Example], model: str, folder: Path) -> Path:
    """Lay the images side by side at their own 0.3 m, and caption that as any raster."""
    images = load_pixels(examples, SIDE_PX)
    images = np.concatenate([images, np.zeros_like(images[: -len(images) % COLUMNS])])
    mosaic = images.reshape(-1, COLUMNS, SIDE_PX, SIDE_PX, 3).transpose(4, 0, 2, 1, 3)
    mosaic = mosaic.reshape(3, -1, COLUMNS * SIDE_PX)
    raster, layer = folder / "mosaic.tif", folder / "mosaic.gpkg"
    place = "EPSG:32633", rasterio.Affine(0.3, 0, 500_000, 0, -0.3, 5_000_000)
    with rasterio.open(raster, "w", "GTiff", *mosaic.shape[::-1], *place, "uint8") as file:
        file.write(mosaic)
    tilescribe.caption(raster, layer, chip=SIDE_PX, model=model)
    return layer


def score(layer: Path, model: str, examples: list[Example]) -> dict[str, float]:
    """Return precision at 10, and the precision and recall of the tiles above the default cut."""
    tiles = [hit.record for hit in tilescribe.search(layer)]
    places = [(tile.row or 0) * COLUMNS + (tile.col or 0) for tile in tiles]
    labels = np.array([example.label for example in examples])[places]

    def labels_found(query: str, top: int | None) -> np.ndarray:
        return np.take(labels, tilescribe.search(layer, query, top=top, model=model).positions)

    scores: dict[str, float] = {}
    for kind, part in (("names", slice(1)), ("synonyms", slice(1, None))):
        asked = [(label, query) for label, queries in QUERIES.items() for query in queries[part]]
        best, matched = (
            [labels_found(query, top) == label for label, query in asked] for top in (10, None)
        )
        relevant = sum((labels == label).sum() for label, _ in asked)
        scores[f"{kind}: queries"] = len(asked)
        scores[f"{kind}: precision@10"] = np.mean(best)
        scores[f"{kind}: precision at the cut"] = np.concatenate(matched).mean()
        scores[f"{kind}: recall at the cut"] = np.concatenate(matched).sum() / relevant
    return {name: round(float(value), 3) for name, value in scores.items()}


def main(data: str, split: str, model: str = DEFAULT_MODEL) -> None:
    """Print the scores as JSON."""
    examples = [
        example
        for example in read_examples(Path(data))
        if (example.dataset, example.split) == ("ucm", split)
    ]
    with tempfile.TemporaryDirectory() as folder:
        layer = caption_mosaic(examples, model, Path(folder))
        print(json.dumps(score(layer, model, examples), indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
