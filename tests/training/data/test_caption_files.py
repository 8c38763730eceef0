"""Lists of captions as people really save them."""

import json

import numpy as np
import pytest
from made import tinted
from PIL import Image
from tilescribe.core.errors import TrainingError
from tilescribe.training.data.caption_files import read_entries
from tilescribe.training.data.datasets import read_examples
from tilescribe.training.data.examples import load_pixels

WANTED = [("a.png", ("a quarry, flooded", "a pit")), ("é b.png", ("a café",))]
ROWS = 'chips/a.png,"a quarry, flooded"\nchips/é b.png,a café\nchips/a.png,a pit\n'
CLEAN = f"image,caption\n{ROWS}"
SEMICOLONS = "image;caption\nchips/a.png;a quarry, flooded\nchips/é b.png;a café\nchips/a.png;a pit"
SAVED = {
    "clean": CLEAN.encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "Windows": CLEAN.replace("\n", "\r\n").replace("/", "\\").encode("cp1252"),
    "old Mac": CLEAN.replace("\n", "\r").encode(),
    "semicolons": f"sep=;\n{SEMICOLONS}".encode(),
    "other case": CLEAN.replace("image,caption", " File Name , CAPTION ")
    .replace("a.png", "A.PNG")
    .encode(),
    "empty rows": CLEAN.replace("\n", "\n\n,\n").encode(),
    "a title": f"Image captions; quarries, 2026\n\n{SEMICOLONS}".encode(),
    "no header": ROWS.encode(),
    "a title and no header": f"Quarries\n{ROWS}".encode(),
    "no header and no quotes": ROWS.replace('"', "").encode(),
    "no quotes": CLEAN.replace('"', "").encode(),
    "joined": CLEAN.replace("café\n", "café\nimage,caption\n").encode(),
    "moved": CLEAN.replace("chips/", "C:\\Users\\me\\").encode(),
    "decomposed": CLEAN.replace("é b", "e\u0301 b").encode(),
    "more columns": (
        'image_id,Description,Image\n1,"a quarry, flooded",a\n2,a café,é b\n3,a pit,a\n4,,gone.png'
    ).encode(),
}


@pytest.fixture
def listed(tmp_path):
    (tmp_path / "chips").mkdir()
    for name, _ in WANTED:
        tinted((1, 1, 1), 0).save(tmp_path / "chips" / name)

    def listed(content, name="list.csv"):
        (tmp_path / name).write_bytes(content)
        return [(example.path.name, example.captions) for example in read_examples(tmp_path)]

    return listed


@pytest.mark.parametrize("way", SAVED)
def test_a_csv_reads_the_same_however_it_was_saved(listed, way):
    assert listed(SAVED[way]) == WANTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_so_does_json(listed, encoding):
    images = [{"FileName": name, "Sentences": [{"raw": None}, *said]} for name, said in WANTED]
    text = json.dumps({"Images": images}, ensure_ascii=False).replace("a pit", "a\u00a0pit ")
    assert listed(text.encode(encoding), "list.JSON") == WANTED


def test_unchecked_tiles_are_set_apart_beside_reviewed_ones(listed, tmp_path):
    images = [{"filename": name, "sentences": said} for name, said in WANTED]
    images[1]["review"] = "corrected"
    assert listed(json.dumps({"images": images}).encode(), "export.json") == WANTED
    assert [image.split for image in read_examples(tmp_path / "export.json")] == [
        "unreviewed",
        "train",
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no columns of images and captions"),
        (b"tile_id,caption\n1,a pit", "no columns of images and captions"),
        (b"image,split\na.png,train", r"header .* \(image, split\) names no caption column"),
        (b"image,split,label\na.png,test,a pit", "names no caption column"),
        (b"image,caption_id\na.png,c17", "names no caption column"),
        (b"Liste\nBild;Nr;Beschreibung\na.png;17;a pit", "names no image column"),
        (b"a.png,17,a pit\na.png,18,a mine", "more than two columns, and no header"),
        (b"a.png,train\nb.png,Test", "Column 2 .* holds train, not captions"),
        (b"image,text size\na.png,17", "Column 2 .* holds 17, not captions"),
        (b"image,caption\n", "lists no image with a caption"),
        (b"image,caption\nlost.png,a pit", "lists lost.png, which is not beside it"),
        (b"image,caption\n,a pit", "Row 2 .* has a caption and no image"),
        (b'image,caption\na.png,"a pit\na.png,a mine', "Row 2 .* opens a quote"),
        (b"caption,image\na pit, flooded,a.png", "Row 2 .* too many cells"),
        (b"image,caption,split\na.png,a pit,trian", "split of a.png is trian"),
        (b"\x98\x81\x8d", "unknown encoding. Save it as UTF-8"),
        (b"PK\x03\x04", "is a workbook"),
        (b"SQLite format 3", "is a tile layer. Export it"),
    ],
)
def test_a_bad_list_is_explained(listed, content, cause):
    with pytest.raises(TrainingError, match=cause):
        listed(content)


def test_a_16_bit_image_is_not_clipped_to_white(listed, tmp_path):
    Image.fromarray(np.arange(1000, 5096, dtype="u2").reshape(64, 64)).save(tmp_path / "deep.tif")
    listed(b"deep.tif,a slope")
    assert np.median(load_pixels(read_examples(tmp_path), 64)) == pytest.approx(127, abs=3)


@pytest.mark.parametrize(
    ("encoding", "caption"),
    [
        ("cp1251", "много теплиц"),
        ("cp1251", "густой лес у реки"),
        ("cp1251", "лес"),
        ("cp1252", "a café"),
        ("cp1252", "Gewächshäuser und Straßen"),
        ("cp1252", "una montaña"),
        ("cp1252", "a farmer’s field – a 5° slope"),
        ("utf-8", "é"),
        ("utf-8", "河流旁边有许多树木"),
        ("utf-8", "诡病薄疽"),
        ("utf-8-sig", "a lake 👩\u200d🎨 ✅"),
        ("utf-16", "лес"),
        ("utf-16-le", "a café"),
        ("utf-16-be", "a café"),
    ],
)
def test_a_list_of_one_row_keeps_its_letters(listed, encoding, caption):
    assert listed(f"image,caption\na.png,{caption}\n".encode(encoding)) == [("a.png", (caption,))]


def test_file_names_that_look_like_noise_are_text(listed):
    name = "@@##__--~~++==^^%%$$&&.png"
    with pytest.raises(TrainingError, match="which is not beside it"):
        listed(f"{name},a pit\n".encode() * 9)


def test_utf_8_is_never_taken_for_a_code_page(tmp_path):
    rare = "喀涣菇冬" * 7
    (path := tmp_path / "list.csv").write_text(
        f"image,caption\na.png,{rare}\nb.png,a café", "utf-8"
    )
    assert [entry.captions for entry in read_entries(path)[1]] == [(rare,), ("a café",)]
