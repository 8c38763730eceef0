import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from tilescribe.core.geometry import Area, Bounds, Polygon
from tilescribe.core.imagery.grid import SLIVER_PX, Grid

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
WEST, NORTH = 300_000.25, 4_100_000.75


@st.composite
def layouts(draw):
    """A raster's shape and pixel size, and the arguments of a grid over it."""
    rows, cols = draw(st.integers(16, 1500)), draw(st.integers(16, 1500))
    pixel = draw(st.floats(0.2, 0.6)), draw(st.floats(0.2, 0.6))
    bounds = Bounds(WEST, NORTH - rows * pixel[1], WEST + cols * pixel[0], NORTH)
    options = {
        "resolution_m": draw(st.floats(0.3, 1.5)),
        "chip_px": draw(st.sampled_from([224, 256])),
        "overlap": draw(st.sampled_from([0, 0.25, 0.5])),
    }
    return (rows, cols), (bounds, pixel, pixel), options


def window(tile, pixel):
    west, south, east, north = tile.bounds
    edges = np.array([NORTH - north, NORTH - south, west - WEST, east - WEST])
    return edges / [pixel[1], pixel[1], pixel[0], pixel[0]]


@seeded
@given(layouts())
def test_tiles_cover_all_but_a_sliver(layout):
    shape, arguments, options = layout
    grid, covered = Grid.over(*arguments, **options), np.zeros(shape, dtype=bool)
    for tile in grid:
        top, bottom, left, right = window(tile, arguments[1]).round().astype(int)
        assert 0 <= top < bottom <= shape[0]
        assert 0 <= left < right <= shape[1]
        covered[top:bottom, left:right] = True
    rows, cols = (n - int(SLIVER_PX * a.size / 224) for n, a in zip(shape, (grid.rows, grid.cols)))
    assert covered[: max(1, rows), : max(1, cols)].all()


@seeded
@given(layouts())
def test_footprints_are_whole_pixels_and_square_on_the_ground(layout):
    shape, arguments, options = layout
    for tile in Grid.over(*arguments, **options):
        edges = window(tile, arguments[1])
        assert edges == pytest.approx(edges.round(), abs=1e-5)
        assert tuple(np.diff(edges.round())[::2]) == tile.shape
        if tile.shape[0] < shape[0] and tile.shape[1] < shape[1]:
            side = options["resolution_m"] * options["chip_px"]
            assert (tile.bounds.width, tile.bounds.height) == pytest.approx((side, side), rel=0.021)


@seeded
@given(layouts(), st.lists(st.floats(0.01, 0.99), min_size=4, max_size=4, unique=True))
def test_an_area_picks_the_tiles_it_touches_and_changes_no_id(layout, shares):
    _, arguments, options = layout
    whole = arguments[0]
    west, east = sorted(whole.west + share * whole.width for share in shares[:2])
    south, north = sorted(whole.south + share * whole.height for share in shares[2:])
    box = Bounds(west, south, east + 0.01, north + 0.01)
    every, area = list(Grid.over(*arguments, **options)), Area.of([box.polygon])
    within = Grid.over(*arguments, **options, area=area)
    touching = [tile for tile in every if tile.bounds.intersection(box)]
    deep = [
        t for t in touching if min((part := t.bounds.intersection(box)).width, part.height) > 0.005
    ]
    assert set(deep) <= set(within) <= set(touching)
    assert within.count() == len(set(within))
    flags = area.touches(np.array([tile.bounds for tile in every]))
    assert [tile for tile, flag in zip(every, flags) if flag] == touching


@seeded
@given(layouts(), st.integers(0, 2**32 - 1))
def test_any_grid_covers_its_area_once(layout, seed):
    _, arguments, options = layout
    whole, rng = arguments[0], np.random.default_rng(seed)

    def blob():
        """Some land that reaches past the raster here and there, with a lake in it."""
        corners = rng.uniform(whole.grown(20)[:2], whole.grown(20)[2:], (rng.integers(3, 7), 2))
        land = shapely.MultiPoint(corners).convex_hull
        return land.difference(land.centroid.buffer(rng.uniform(1, 150), 2))

    parts = [part for part in shapely.get_parts([blob(), blob()]) if not part.is_empty]
    area = Area.of(Polygon(part.__geo_interface__["coordinates"]) for part in parts)
    grid = Grid.over(*arguments, **options | {"overlap": 0}, area=area.near(whole))
    tiles = list(grid)
    assert len(tiles) == len({(tile.row, tile.col) for tile in tiles}) == grid.count()

    ground, boxes = shapely.union_all(parts), [shapely.box(*tile.bounds) for tile in tiles]
    assert all(ground.distance(box) < 1e-6 for box in boxes)
    last = grid.tile(len(grid.rows) - 1, len(grid.cols) - 1).bounds
    wanted = ground.intersection(shapely.box(whole.west, last.south, last.east, whole.north))
    assert wanted.difference(shapely.union_all(boxes).buffer(0.001)).area < 1e-6
    inner = [  # Only the last row and column, which move inwards, may share ground.
        box
        for tile, box in zip(tiles, boxes)
        if tile.row < len(grid.rows) - 1 and tile.col < len(grid.cols) - 1
    ]
    assert shapely.union_all(inner).area == pytest.approx(shapely.area(inner).sum())


def test_a_hole_in_a_polygon_holds_no_tile():
    outline, hole = Bounds(1, 1, 671, 671).polygon, Bounds(220, 220, 452, 452).polygon
    frame = Area.of([Polygon([*outline.rings, *hole.rings])])
    grid = Grid.over(
        Bounds(0, 0, 672, 672), (1, 1), (1, 1), resolution_m=1, chip_px=224, area=frame
    )
    assert {(tile.row, tile.col) for tile in grid} == set(np.ndindex(3, 3)) - {(1, 1)}


def test_a_near_resolution_snaps_and_a_sliver_makes_no_tile():
    grid = Grid.over(Bounds(0, 0, 453, 224), (1, 1), (1, 1), resolution_m=1.019, chip_px=224)
    assert (grid.resolution_m, [tile.bounds.west for tile in grid]) == (1, [0, 224])
