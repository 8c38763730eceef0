"""Figures as people read them."""

from __future__ import annotations

from collections.abc import Callable

from .sampling import Estimate

M2_PER_HECTARE, M2_PER_KM2 = 1e4, 1e6


def ground_size(area_m2: float) -> str:
    """Write an area in square metres, hectares or square kilometres."""
    if area_m2 < M2_PER_HECTARE:
        return f"{area_m2:,.0f} m²"
    if area_m2 < 10 * M2_PER_KM2:
        return f"{area_m2 / M2_PER_HECTARE:,.1f} ha"
    return f"{area_m2 / M2_PER_KM2:,.1f} km²"


def percent(share: float) -> str:
    """Write a share, with a decimal where it is near none or all."""
    if 0 < round(share, 6) < 0.0005:
        return "<0.1%"
    is_near = 0 < round(share, 6) < 0.0995 or 0.99 < share < 0.9995
    return f"{share:.1%}" if is_near else f"{share:.0%}"


def tile_count(count: float) -> str:
    """Write an expected number of tiles."""
    return f"{count:,.{int(0 < round(count, 1) < 10)}f}"


def interval(estimate: Estimate, write: Callable[[float], str]) -> str:
    """Write an estimate's limits."""
    return f"{write(estimate.low)} to {write(estimate.high)}"
