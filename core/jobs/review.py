"""Accept, correct or reject the captions of some tiles, or take such verdicts back."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ..layer.hits import Hit
from ..layer.record import Record
from ..layer.reviews import Verdict
from ..layer.tile_layer import TileLayer

SaveVerdicts = Callable[[TileLayer, Sequence[tuple[Record, Verdict]]], None]


def review(
    hits: Sequence[Hit], judge: Callable[[Record], Verdict], save: SaveVerdicts
) -> dict[Hit, Verdict]:
    """Give each tile the verdict that `judge` returns, such as `reviews.accept`.

    `save` commits one layer's verdicts to its file. Search follows them from then on. Returns
    the tiles' earlier verdicts, with which `give_verdicts` undoes it.
    """
    earlier = {hit: Verdict(hit.caption, hit.record.review) for hit in hits}
    give_verdicts({hit: judge(hit.record) for hit in hits}, save)
    return earlier


def give_verdicts(verdicts: Mapping[Hit, Verdict], save: SaveVerdicts) -> None:
    """Save a verdict for each tile, and have its layer in memory follow."""
    for layer in dict.fromkeys(hit.layer for hit in verdicts):
        own = {hit: verdict for hit, verdict in verdicts.items() if hit.layer is layer}
        save(layer, [(hit.record, verdict) for hit, verdict in own.items()])
        for hit, verdict in own.items():
            layer.revise(hit.position, verdict)
