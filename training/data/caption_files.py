"""Lists of images and captions as people save them: RSICD's JSON, COCO's JSON, or a CSV."""

from __future__ import annotations

import csv
import io
import json
import math
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import charset_normalizer

from ...core.errors import TrainingError, first_line
from ...core.text import tokens

IMAGES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")
TABLES = (".csv", ".tsv", ".txt")
# A list is mostly ASCII file names, which is too little to choose among all known encodings.
# With "ascii" among them, the library settles on any plausible UTF-8 before it tries code pages.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "cp1252", "cp1251"]
SPLITS = {
    **dict.fromkeys(["", "train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
    "tune": "tune",
}
UNREVIEWED = "unreviewed"  # The split of tiles that hold only a model's guess, beside checked ones.
# The words by which a CSV's header may name each column, best first.
COLUMNS = {
    "image": ("filename", "file", "path", "image", "images", "img", "chip", "picture", "photo"),
    "caption": ("caption", "captions", "text", "sentence", "description"),
    "split": ("split",),
}


class Entry(NamedTuple):
    """An image as its list names it."""

    image: str
    split: str
    captions: tuple[str, ...]
    is_guess: bool = False  # An exported tile that nobody has reviewed.
    tags: tuple[str, ...] = ()  # See `Example`.
    maybe: tuple[str, ...] = ()


class _Layout(NamedTuple):
    """Where a table keeps its data."""

    first_row: int
    width: int
    columns: dict[str, int]  # For each key of `COLUMNS` that the table has.
    headed: bool = True


def read_entries(file: Path) -> tuple[str, list[Entry]]:
    """Return the name that a file gives its data set, or "", and the images that it lists."""
    text = _decode(file)
    if file.suffix.lower() in TABLES:
        return "", _table(file, text)
    try:
        document = json.loads(
            text, object_hook=lambda table: {key.lower(): table[key] for key in table}
        )
        images = document["images"]
        read = (
            _coco(images, document["annotations"]) if "annotations" in document else _rsicd(images)
        )
        any_reviewed, entries = any(image.get("review") for image in images), []
        for image, entry in zip(images, read):
            split = UNREVIEWED if any_reviewed and not image.get("review") else entry.split
            is_guess = "review" in image and not image["review"]
            entries.append(entry._replace(split=split, is_guess=is_guess))
        return str(document.get("dataset", "")), entries
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else first_line(error)
        raise TrainingError(
            f"{file} is not in RSICD's or COCO's layout ({cause}). It needs a list of "
            "images, each with a file name and captions."
        ) from error


def _decode(file: Path) -> str:
    raw = file.read_bytes()
    if raw.startswith(b"SQLite"):
        raise TrainingError(
            f"{file} is a tile layer. Export it with --format rsicd, and give that."
        )
    if raw.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise TrainingError(f"{file} is a workbook or an archive. Save the list as CSV or JSON.")
    # No share of odd characters rules an encoding out, since file names can look like noise.
    readings = charset_normalizer.from_bytes(raw, cp_isolation=ENCODINGS, threshold=math.inf)
    # Text in a code page is hardly ever valid UTF-8, however well it reads. UTF-16 may be.
    as_utf_8 = (text for text in readings if text.encoding == "utf_8" and b"\0" not in raw)
    text = next(as_utf_8, readings.best())
    if text is None:
        raise TrainingError(f"{file} is in an unknown encoding. Save it as UTF-8.")
    return str(text)


def _entry(image: str, split: str | None, captions: list[str | None]) -> Entry:
    cleaned = tuple(" ".join(text.split()) for text in captions if text and text.strip())
    if (known := SPLITS.get(" ".join(tokens(split or "")))) is None:
        raise TrainingError(f"The split of {image} is {split}. Use train, val or test.")
    return Entry(image.strip().replace("\\", "/"), known, cleaned)


def _rsicd(images: list[dict[str, Any]]) -> Iterator[Entry]:
    for image in images:
        captions = [
            sentence if isinstance(sentence, str) else sentence["raw"]
            for sentence in image.get("sentences", ())
        ]
        name = Path(image.get("filepath") or "", image["filename"])
        entry = _entry(str(name), image.get("split"), captions)
        yield entry._replace(tags=(*image.get("tags", ()),), maybe=(*image.get("maybe", ()),))


def _coco(images: list[dict[str, Any]], annotations: list[dict[str, Any]]) -> Iterator[Entry]:
    captions = defaultdict(list)
    for annotation in annotations:
        captions[str(annotation["image_id"])].append(annotation["caption"])
    for image in images:
        yield _entry(image["file_name"], image.get("split"), captions[str(image["id"])])


def _table(file: Path, text: str) -> list[Entry]:
    """Read a caption from each row, with the delimiter under which the data starts earliest."""
    layouts = []
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True
        )
        try:
            rows = [[cell.strip() for cell in row] for row in reader]
        except csv.Error:
            continue
        if layout := _layout(rows):
            layouts.append((layout, delimiter, rows))
    if not layouts:
        raise TrainingError(
            f"{file} has no columns of images and captions. Head them image,caption."
        )
    layout, delimiter, rows = min(layouts, key=lambda found: found[0].first_row)
    _check_layout(file, layout, rows)
    start, width, columns, _ = layout
    captions: dict[tuple[str, str], list[str | None]] = defaultdict(list)
    for number, row in enumerate(rows[start:], start + 1):
        if any(row[width:]):  # A caption typed without quotes has spilt over at its commas.
            if columns["caption"] != width - 1:
                raise TrainingError(
                    f"Row {number} of {file} has too many cells. Quote its caption."
                )
            row = [*row[: width - 1], f"{delimiter} ".join(filter(None, row[width - 1 :]))]
        cells = {name: row[at] if at < len(row) else "" for name, at in columns.items()}
        if "\n" in cells["caption"] and any(
            suffix in cells["caption"].lower() for suffix in IMAGES
        ):
            raise TrainingError(
                f"Row {number} of {file} opens a quote and never ends it. Close it."
            )
        if cells["caption"] and not cells["image"]:
            raise TrainingError(f"Row {number} of {file} has a caption and no image. Name one.")
        if row != rows[start - 1] or not start:  # Lists that were joined repeat their header.
            captions[cells["image"], cells.get("split", "")].append(cells["caption"])
    return [_entry(image, split, texts) for (image, split), texts in captions.items()]


def _layout(rows: list[list[str]]) -> _Layout | None:
    """Find the data from a header row, or else from the first row that names an image file."""
    header: _Layout | None = None
    for number, row in enumerate(rows):
        width = max((at + 1 for at, cell in enumerate(row) if cell), default=0)
        if files := [at for at, cell in enumerate(row) if cell.lower().endswith(IMAGES)]:
            if header or width < 2:
                break
            columns = {"image": int(files[0] > 0), "caption": int(files[0] == 0)}
            return _Layout(number, 2, columns, headed=False)
        columns = {name: at for name in COLUMNS if (at := _column(row, name)) is not None}
        if len({columns.get("image"), columns.get("caption")} - {None}) == 2:
            repeated = header and row == rows[header.first_row - 1]
            header = header if repeated else _Layout(number + 1, width, columns)
    return header


def _check_layout(file: Path, layout: _Layout, rows: list[list[str]]) -> None:
    """Raise `TrainingError` where another column might be learnt as the captions."""
    remedy = 'Head one column "image", and one "caption".'
    above, data = rows[: layout.first_row], [row for row in rows[layout.first_row :] if any(row)]
    if not layout.headed:
        if header := next((row for row in reversed(above) if any(row[1:])), None):
            lacking = "image" if _column(header, "image") is None else "caption"
            raise TrainingError(
                f"The header of {file} ({', '.join(header)}) names no {lacking} column. {remedy}"
            )
        if all(any(row[2:]) for row in data):
            raise TrainingError(f"{file} has more than two columns, and no header. {remedy}")
    at = layout.columns["caption"]
    cells = [row[at] for row in data if any(row[at : at + 1])]
    if cells and all(cell.lower() in SPLITS or not any(map(str.isalpha, cell)) for cell in cells):
        raise TrainingError(f"Column {at + 1} of {file} holds {cells[0]}, not captions. {remedy}")


def _column(row: list[str], name: str) -> int | None:
    """Find the cell that best names a column: "File name" does, and "image" beats "image_id"."""
    cells = [tokens(cell) for cell in row]
    fits = [
        (len(words), rank, at)
        for at, words in enumerate(cells)
        for rank, word in enumerate(COLUMNS[name])
        if word in words and len(words) <= 2 and "id" not in words
        if name != "image" or not set(words) & {*COLUMNS["caption"]}
    ]
    return min(fits)[2] if fits else None
