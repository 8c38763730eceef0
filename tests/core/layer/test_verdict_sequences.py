"""Any sequence of captioning, reviewing, resuming, overwriting and killing keeps every verdict."""

import random
from contextlib import suppress
from itertools import product

import pytest
from made import NORTH, WEST, FakeCaptioner, FakeTagger, Recorder, edit, ground, write_raster
from tilescribe.core.captioning.output import IfExists
from tilescribe.core.errors import Cancelled, StoreError
from tilescribe.core.geometry import Area, Bounds

YEARS, NAMES, RESOLUTIONS = (2020, 2024), ("ortho.tif", "renamed.tif"), (0.5, 1.0)
NORTH_HALF = Area.of([Bounds(WEST, NORTH - 100, WEST + 200, NORTH).polygon])


class Killer(Recorder):
    """Stops a run, and keeps its file as it then was, since a kill lets nothing be saved."""

    def __init__(self, path, stop_at):
        super().__init__(stop_at)
        self._path, self.left = path, None

    def progress(self, done, total):
        self.left = self._path.read_bytes()
        super().progress(done, total)


class Analyst:
    """Works on one layer, and remembers each verdict by its image and its footprint."""

    def __init__(self, caption, store, seed):
        self._caption, self._store, self.random = caption, store, random.Random(seed)
        self.verdicts, self._year, self._last = {}, None, None

    def run(self, year, name, resolution, area=None, if_exists=IfExists.OVERWRITE, stop_at=None):
        path, killer = self._store.path, Killer(self._store.path, stop_at)
        model = self.random.choice([FakeTagger, FakeTagger, FakeCaptioner])
        model = model(weights="1" if model is FakeTagger else "2")
        raster = path.parent / str(year) / name
        try:
            self._caption(raster, if_exists, model, killer, resolutions_m=(resolution,), area=area)
        except Cancelled:
            path.write_bytes(killer.left)
        self._year, self._last = year, (year, name, resolution, area)

    def step(self):
        choose = self.random.choice
        other = [*map(choose, (YEARS, NAMES, RESOLUTIONS, (None, NORTH_HALF)))]
        action, stop_at = choose("rrrooRS"), choose([None, None, 0, 2, 4])
        if action == "r":
            self._review()
        elif action == "o":
            self.run(*other, stop_at=stop_at)
        elif action == "R":
            self.run(*self._last, IfExists.RESUME, stop_at)
        else:
            with suppress(StoreError):
                self.run(*other, IfExists.RESUME, stop_at)

    def tiles(self):
        table = self._store.read(["caption", "review"])
        return {(self._year, tile.bounds): tile for tile in map(table.record, range(len(table)))}

    def check(self):
        tiles = self.tiles()
        assert len(tiles) == len(self._store.read([]))
        for place, tile in tiles.items():
            assert (tile.review and (tile.caption, tile.review)) == self.verdicts.get(place)

    def _review(self):
        for place, tile in self.tiles().items():
            text = f"plot {self.random.random()}"
            verdict = self.random.choice([(text, "corrected"), (None, "rejected"), None])
            caption, review = (f"'{part}'" if part else "NULL" for part in verdict or (None, None))
            if self.random.random() < 0.6:
                changes = f"caption = {caption if verdict else 'model_caption'}, review = {review}"
                edit(self._store, f"UPDATE tiles SET {changes} WHERE fid = {tile.fid}")
                self.verdicts[place] = verdict


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 4))
def test_every_verdict_stays_with_its_footprint_and_its_image(caption, store, tmp_path, seed):
    for year, name in product(YEARS, NAMES):
        (tmp_path / str(year)).mkdir(exist_ok=True)
        write_raster(tmp_path / str(year) / name, ground(seed=year))
    analyst = Analyst(caption, store, seed)
    analyst.run(2020, "ortho.tif", 0.5)
    for _ in range(20):
        analyst.step()
        analyst.check()
    seen = set()
    for year, resolution in product(YEARS, RESOLUTIONS):
        analyst.run(year, "renamed.tif", resolution)
        analyst.check()
        seen |= set(analyst.tiles())
    assert any(analyst.verdicts.values())
    assert seen >= set(analyst.verdicts)
