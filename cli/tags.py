"""Tags, as the commands print them in JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence


def tag_fields(tags: Sequence[str], chances: Mapping[str, float]) -> dict[str, object]:
    """Return `tags` as a tile layer holds them, and their chances. Some models give neither."""
    if not chances:
        return {}
    listed = {name: chances[name] for name in tags if name in chances}
    return {"tags": ",".join(tags), "tag_chances": listed}
