import json

from made import FakeTagger, ground, write_raster


def test_compare_writes_a_layer_that_search_reads(tilescribe, caption, store, tmp_path):
    layers, output = [], tmp_path / "change.gpkg"
    for seed, tag in enumerate(["trees", "houses"]):
        pixels = ground(224, 224, seed) // (3 - 2 * seed)
        raster = write_raster(tmp_path / f"{tag}.tif", pixels)
        caption(raster, captioner=FakeTagger({tag: {tag: 1.0}}))
        layers.append(store.path.rename(raster.with_suffix(".gpkg")))
    status, printed, _ = tilescribe("compare", *layers, "-o", output)
    assert (status, printed) == (0, f"1 of 1 tile changed. Saved to {output}.\n")
    hit = json.loads(tilescribe("search", output, "lost trees", "--json")[1])
    assert hit["caption"] == "houses where there were trees"
    printed = tilescribe("compare", *layers, "-o", output, "--overwrite", "--no-pixels")[1]
    assert "Only meaning was compared" in printed
