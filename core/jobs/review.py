"""Accept, correct or reject the captions of some tiles."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..layer.hits import Hit
from ..layer.record import Record
from ..layer.reviews import Verdict
from ..layer.tile_layer import TileLayer

SaveVerdicts = Callable[[TileLayer, Sequence[tuple[Record, Verdict]]], None]


def review(hits: Sequence[Hit], judge: Callable[[Record], Verdict], save: SaveVerdicts) -> None:
    """Give each tile the verdict that `judge` returns, such as `reviews.accept`.

    `save` commits one layer's verdicts to its file. Search follows them from then on.
    """
    verdicts = {hit: judge(hit.record) for hit in hits}
    for layer in dict.fromkeys(hit.layer for hit in hits):
        own = {hit: verdict for hit, verdict in verdicts.items() if hit.layer is layer}
        save(layer, [(hit.record, verdict) for hit, verdict in own.items()])
        for hit, verdict in own.items():
            layer.revise(hit.position, verdict)
