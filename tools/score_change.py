"""Scores `compare` on real pairs of dates and on altered copies. See docs/change.md."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import rasterio
import tilescribe
from PIL import Image, ImageFilter
from rasterio.vrt import WarpedVRT
from tilescribe.core.feedback import SILENT

CRS, WEST, NORTH = "EPSG:32634", 500_000, 5_270_000
SZADA_PIXEL_M, COPY_PIXEL_M, CHIP_PX = 1.5, 0.5, 224
COPY_PX = 5 * CHIP_PX
CHANGED_SHARE = 0.1  # A tile has changed if more of it has, and is unchanged if none has.
CUT = 0.5
NAIP_YEARS = ("2018", "2020")
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@dataclass(frozen=True)
class Pair:
    """Two dates of the same ground. Without a `mask` of what changed, nothing did."""

    group: str
    before: list[Path]
    after: list[Path]
    resolution_m: float | None = None
    mask: np.ndarray | None = None
    mask_pixel_m: float = SZADA_PIXEL_M


def other_camera(rgb: np.ndarray) -> np.ndarray:
    """Mix the bands, bend the tones, soften the lens and add noise."""
    mixed = rgb @ np.array([[0.75, 0.15, 0], [0.15, 0.9, 0.2], [0, 0.05, 0.7]])
    toned = 255 * (mixed / 255) ** np.array([0.7, 0.8, 0.9])
    soft = np.asarray(_image(toned).filter(ImageFilter.GaussianBlur(1)))
    return np.asarray(soft + np.random.default_rng(0).normal(0, 4, rgb.shape))


def haze(rgb: np.ndarray) -> np.ndarray:
    """Veil from 20% of the ground's light in the west to 55% in the east."""
    veil = np.linspace(0.2, 0.55, rgb.shape[1])[:, None]
    return np.asarray(rgb * (1 - veil) + veil * np.array([205, 215, 230]))


def autumn(rgb: np.ndarray) -> np.ndarray:
    """Turn what is green to straw and brown, and leave the rest."""
    red, green, blue = np.moveaxis(rgb, 2, 0)
    leaves = ((2 * green - red - blue) / 25).clip(0, 1)[..., None]
    straw = green[..., None] * np.array([1.35, 1.1, 0.75])
    return np.asarray(rgb * (1 - leaves) + leaves * straw)


def shifted(rgb: np.ndarray) -> np.ndarray:
    """Move the ground two pixels south and two east."""
    return np.pad(rgb, ((2, 0), (2, 0), (0, 0)), mode="edge")[:-2, :-2]


def coarser(rgb: np.ndarray) -> np.ndarray:
    """Double the size of the pixels."""
    return np.asarray(_image(rgb).reduce(2), dtype=float)


ALTERATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "another camera": other_camera,
    "haze": haze,
    "autumn": autumn,
    "a shift of two pixels": shifted,
    "grey": lambda rgb: rgb.mean(2, keepdims=True).repeat(3, 2),
    "half the resolution": coarser,
    "all but grey, in another CRS": lambda rgb: shifted(coarser(other_camera(haze(autumn(rgb))))),
}


def szada_pairs(folder: Path, work: Path) -> Iterator[Pair]:
    """Yield each pair with tiles of 168 m, and with those that users get by default."""
    for site in sorted(folder.glob("[0-9]")):
        files = {file.stem: file for file in site.iterdir()}
        before, after = (
            [_write(work / f"szada{site.name}_{name}.tif", _read(files[name]), SZADA_PIXEL_M)]
            for name in ("im1", "im2")
        )
        mask = _read(files["gt"])[..., 0] > 127
        yield Pair("Szada, 168 m tiles", before, after, 0.75, mask)
        yield Pair("Szada, default tiles", before, after, None, mask)


def naip_pairs(folder: Path) -> Iterator[Pair]:
    """Yield each town's sheets of two years. A few of them have truly changed."""
    early, late = NAIP_YEARS
    towns = defaultdict(list)
    for after in sorted(folder.glob(f"*_{late}_*.tif")):
        if (before := after.with_name(after.name.replace(late, early))).exists():
            towns[after.name.partition(f"_{late}")[0]].append((before, after))
    for sheets in towns.values():
        befores, afters = zip(*sheets)
        yield Pair(f"NAIP, {early} and {late}", [*befores], [*afters])


def copied_pairs(scene: Path, work: Path) -> Iterator[Pair]:
    """Yield the middle of a scene beside each altered copy of it."""
    rgb = _read(scene)
    top, left = (max(0, side - COPY_PX) // 2 for side in rgb.shape[:2])
    rgb = rgb[top : top + COPY_PX, left : left + COPY_PX]
    before = _write(work / f"{scene.stem}.tif", rgb, COPY_PIXEL_M)
    for number, (name, alter) in enumerate(ALTERATIONS.items()):
        if not (after := work / f"{scene.stem}_{number}.tif").exists():
            copy = alter(rgb)
            _write(after, copy, COPY_PIXEL_M * len(rgb) / len(copy))
            if "CRS" in name:
                with rasterio.open(after) as file, WarpedVRT(file, crs="EPSG:4326") as warped:
                    profile, pixels = warped.profile | {"driver": "GTiff"}, warped.read()
                with rasterio.open(after, "w", **profile | {"nodata": 0}) as file:
                    file.write(pixels)
        yield Pair(f"Copies: {name}", [before], [after])
    for number, (name, mask) in enumerate(_pasted_masks(rgb.shape[:2]).items()):
        copy = other_camera(np.where(mask[..., None], np.roll(rgb[:, ::-1], len(rgb) // 2, 0), rgb))
        after = _write(work / f"{scene.stem}_pasted{number}.tif", copy, COPY_PIXEL_M)
        yield Pair(
            f"Copies: other ground pasted {name}", [before], [after], None, mask, COPY_PIXEL_M
        )


def _pasted_masks(shape: tuple[int, int]) -> dict[str, np.ndarray]:
    rows, cols = np.indices(shape)
    return {
        "in squares of 40 m": (rows % (2 * CHIP_PX) < 80) & (cols % (2 * CHIP_PX) < 80),
        "over four fifths": rows < 4 * CHIP_PX,
    }


def captioned(rasters: list[Path], resolution_m: float | None, model: str, work: Path) -> Path:
    """Return the rasters' tile layer, which is kept for the next run."""
    layer = work / f"{rasters[0].stem}_{resolution_m or 'default'}_{Path(model).name}.gpkg"
    if not layer.exists():
        tilescribe.caption(rasters, layer, resolution=resolution_m, model=model, feedback=SILENT)
    return layer


def score_pair(pair: Pair, model: str, work: Path, *, pixels: bool) -> Iterator[tuple[float, ...]]:
    """Yield each tile's `change`, and the share of it that truly changed."""
    dates = pair.before, pair.after
    before, after = (captioned(date, pair.resolution_m, model, work) for date in dates)
    output = work / f"change_{after.name}"
    tilescribe.compare(before, after, output, pixels=pixels, overwrite=True, feedback=SILENT)
    for hit in tilescribe.search(output):
        west, south, east, north = hit.record.bounds
        edges = np.array([NORTH - north, NORTH - south, west - WEST, east - WEST])
        top, bottom, left, right = (edges / pair.mask_pixel_m).round().astype(int)
        share = 0 if pair.mask is None else pair.mask[top:bottom, left:right].mean()
        yield float(hit.record.user_fields["change"] or 0), share


def table_row(group: str, tiles: list[tuple[float, ...]]) -> str:
    """Return a group's figures as a row of Markdown."""
    scores, shares = np.array(tiles).T
    changed, unchanged = scores[shares > CHANGED_SHARE], scores[shares == 0]
    cells = [group, len(unchanged), f"{(unchanged >= CUT).mean():.1%}", "", "", ""]
    if len(changed):
        auc = (1 + np.sign(changed[:, None] - unchanged).mean()) / 2
        cells[3:] = len(changed), f"{(changed >= CUT).mean():.0%}", f"{auc:.3f}"
    return f"| {' | '.join(map(str, cells))} |"


def _read(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"), dtype=np.float32)


def _image(rgb: np.ndarray) -> Image.Image:
    return Image.fromarray(rgb.round().clip(1, 255).astype(np.uint8))


def _write(path: Path, rgb: np.ndarray, pixel_m: float) -> Path:
    place = rasterio.Affine(pixel_m, 0, WEST, 0, -pixel_m, NORTH)
    with rasterio.open(path, "w", "GTiff", *rgb.shape[1::-1], 3, CRS, place, "uint8") as file:
        file.write(np.moveaxis(np.asarray(_image(rgb)), 2, 0))
    return path


@click.command()
@click.argument("work", type=click.Path(file_okay=False, path_type=Path))
@click.option("--szada", type=FOLDER, help="The folder Szada of SZTAKI's AirChange benchmark.")
@click.option("--naip", type=FOLDER, help="Images of the urban tree detection data.")
@click.option("--scene", "scenes", multiple=True, type=Path, help="An RGB image to copy and alter.")
@click.option("--model", default="efficientnet", show_default=True)
@click.option("--pixels/--no-pixels", default=True, help="Whether the imagery is compared too.")
def main(
    *,
    work: Path,
    szada: Path | None,
    naip: Path | None,
    scenes: list[Path],
    model: str,
    pixels: bool,
) -> None:
    """Print a table of figures. WORK keeps the layers: empty it when the model changes."""
    work.mkdir(parents=True, exist_ok=True)
    pairs = [*(szada_pairs(szada, work) if szada else ()), *(naip_pairs(naip) if naip else ())]
    pairs += [pair for scene in scenes for pair in copied_pairs(scene, work)]
    groups: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    for pair in pairs:
        groups[pair.group] += score_pair(pair, model, work, pixels=pixels)
    print("| Pairs | Unchanged tiles | Flagged | Changed tiles | Found | AUC |")
    print("|---" * 6 + "|")
    print("\n".join(table_row(*group) for group in groups.items()))


if __name__ == "__main__":
    main()
