"""What a tile layer records of the run that made it: the JSON in its metadata."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from ..errors import StoreError
from ..files import Stamp, stamp_of
from ..geometry import Bounds, Point
from ..imagery.rendering import Stretch
from ..tags import Tag
from ..toolkit import Value
from .fingerprint import Fingerprint, Imagery
from .reviews import Verdict
from .schema import FEATURE_FIELDS, FIELDS, FORMAT_1_FIELDS, FORMAT_VERSION
from .store import Store, not_a_tile_layer

_FIELDS_OF_FEATURES = FIELDS | FEATURE_FIELDS


@dataclass(frozen=True)
class SourceSettings:
    """One raster of a run."""

    name: str
    address: str  # Without credentials.
    extent: Bounds
    unit_m: Point  # Ground metres in a map unit, along x and along y.
    resolution: tuple[float, ...]  # Ground metres per chip pixel, for each of its grids.
    bands: tuple[int, ...]
    stretch: Stretch | None
    fingerprint: Fingerprint = ()
    miniature: str = ""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> SourceSettings:
        """Read one item of `sources`."""
        unit_x, unit_y = map(_positive, saved["unit_m"])
        return cls(
            name=str(saved["name"]),
            address=str(saved["address"]),
            extent=Bounds(*map(float, saved["extent"])),
            unit_m=(unit_x, unit_y),
            resolution=tuple(map(_positive, _filled(saved["resolution"]))),
            bands=tuple(map(int, saved["bands"])),
            stretch=Stretch(*saved["stretch"]) if saved["stretch"] else None,
            fingerprint=_fingerprint(saved),
            miniature=str(saved.get("miniature", "")),
        )

    @property
    def imagery(self) -> Imagery:
        """What tells its image from others."""
        return Imagery(self.name, self.fingerprint, self.miniature)

    def covers(self, bounds: Bounds) -> bool:
        """Tell whether `bounds` is this extent. Libraries round a rotated one differently."""
        slack = min(bounds.width, bounds.height) / 100
        return all(abs(edge - recorded) <= slack for edge, recorded in zip(bounds, self.extent))


@dataclass(frozen=True)
class EarlierDate:
    """The first of the two dates that a change layer compares. Its own rasters are the second."""

    crs_wkt: str
    sources: tuple[SourceSettings, ...]
    pixel_share: float  # The share of the tiles that were compared by their pixels too.

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> EarlierDate:
        """Read the item `before`."""
        sources = tuple(map(SourceSettings.from_json, _filled(saved["sources"])))
        return cls(str(saved["crs_wkt"]), sources, float(saved["pixel_share"]))


@dataclass(frozen=True)
class FeatureSettings:
    """The user's features that a run captioned in place of a grid."""

    count: int
    digest: str  # Of their geometry, by which a resumed run knows them again.
    resolution: float | None  # The one that the user set. Otherwise each feature has its own.
    fields: Mapping[str, str]  # Their fields, and the name that each has in the layer.

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> FeatureSettings:
        """Read the item `features`."""
        resolution = saved["resolution"] and _positive(saved["resolution"])
        fields = {own: str(name) for own, name in saved["fields"].items()}
        return cls(int(saved["count"]), str(saved["digest"]), resolution, fields)


@dataclass(frozen=True)
class RunSettings:
    """The model, the grid and the rasters of a run."""

    model: str  # Its name and the hash of its weights, with a space between.
    chip: int
    overlap: float
    area: str | None  # The digest of the polygons that the run kept within.
    sources: tuple[SourceSettings, ...]
    area_bounds: Bounds | None
    embedding_space: str
    device: str
    date: str
    earlier_reviews: Mapping[str, Verdict]  # These three wait for their tiles: see `Annotations`.
    earlier_values: Mapping[str, Mapping[str, Value]] = field(default_factory=dict)
    earlier_images: Mapping[str, Imagery] = field(default_factory=dict)
    tags: tuple[Tag, ...] = ()  # The model's, in the order of `tag_chances`.
    format: int = FORMAT_VERSION
    before: EarlierDate | None = None  # Only in a layer that compares two dates.
    features: FeatureSettings | None = None  # Only where the rows are the user's features.

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> RunSettings:
        """Read what `to_json` wrote, once it is parsed."""
        features = saved.get("features")
        return cls(
            model=str(saved["model"]),
            chip=int(_positive(saved["chip"])),
            overlap=saved["overlap"],
            area=saved["area"],
            sources=tuple(map(SourceSettings.from_json, _filled(saved["sources"]))),
            area_bounds=Bounds(*saved["area_bounds"]) if saved["area_bounds"] else None,
            embedding_space=str(saved["embedding_space"]),
            device=saved["device"],
            date=str(saved["date"]),
            earlier_reviews={
                key: Verdict(**verdict) for key, verdict in saved["earlier_reviews"].items()
            },
            earlier_values={key: dict(row) for key, row in saved.get("earlier_values", {}).items()},
            earlier_images={
                label: Imagery(image["name"], _fingerprint(image), str(image.get("miniature", "")))
                for label, image in saved.get("earlier_images", {}).items()
            },
            tags=tuple(Tag(**tag) for tag in saved.get("tags", ())),
            format=saved["format"],
            before=EarlierDate.from_json(saved["before"]) if saved.get("before") else None,
            features=FeatureSettings.from_json(features) if features else None,
        )

    def to_json(self) -> str:
        """Return the text to keep in the layer's metadata."""
        saved = asdict(self)
        for key in ("before", "features"):
            if saved[key] is None:
                del saved[key]
        for part in (saved, *saved["sources"]) if self.format == 1 else ():
            for key in ("earlier_values", "earlier_images", "tags", "fingerprint", "miniature"):
                if not part.get(key):
                    part.pop(key, None)
        return json.dumps(saved)

    @property
    def fields(self) -> dict[str, type]:
        """TileScribe's own fields in a layer of this format and kind."""
        if self.features:
            return _FIELDS_OF_FEATURES
        return FORMAT_1_FIELDS if self.format == 1 else FIELDS

    @property
    def model_name(self) -> str:
        """The model's name, without its hash."""
        return self.model.rpartition(" ")[0]

    def source(self, name: str | None, bounds: Bounds | None = None) -> SourceSettings:
        """Return the raster of that name, or for a tile that the user drew, one under `bounds`."""
        named = (source for source in self.sources if source.name == name)
        under = (source for source in self.sources if bounds and source.extent.intersection(bounds))
        return next(chain(named, under), self.sources[0])


def read_settings(store: Store) -> RunSettings:
    """Read a tile layer's settings. Raises `StoreError` unless this release can read the layer."""
    if not store.path.is_file():
        raise StoreError(
            f"There is no file {store.path}. Check the path, or caption a raster first."
        )
    try:
        saved = json.loads((store.metadata() or "") if store.table in store.layer_names() else "")
        if saved["format"] <= FORMAT_VERSION:
            return RunSettings.from_json(saved)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise not_a_tile_layer(store.path) from error
    raise StoreError(
        f"{store.path.name} has format {saved['format']}, and this TileScribe reads up to "
        f"{FORMAT_VERSION}. Upgrade TileScribe."
    )


class SavedSettings:
    """A layer's settings, which are read again only once its file has changed."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._last: tuple[Stamp, RunSettings] | None = None

    def read(self) -> RunSettings:
        """See `read_settings`."""
        stamp = stamp_of(self.store.path)
        if not (self._last and self._last[0] == stamp):
            self._last = stamp, read_settings(self.store)
        return self._last[1]


def check_one_date(settings: RunSettings, path: Path) -> None:
    """Raise `StoreError` if a layer's sentences tell of change, and so are no captions."""
    if settings.before:
        raise StoreError(
            f"{path.name} compares two dates, so no model wrote its sentences. Use the layer of "
            "one date."
        )


def _fingerprint(saved: dict[str, Any]) -> Fingerprint:
    return tuple(None if mean is None else float(mean) for mean in saved.get("fingerprint", ()))


def _positive(number: float) -> float:
    if not 0 < number < math.inf:
        raise ValueError(number)
    return number


def _filled(items: list[Any]) -> list[Any]:
    if not items:
        raise ValueError(items)
    return items
