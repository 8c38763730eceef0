"""Paving, pitches, tracks and roofs, at their real sizes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from .canvas import Canvas, Colour

PAVING = [(75, 77, 82), (110, 110, 112), (145, 142, 138), (175, 170, 162)]
PAINT = [(235, 235, 230), (235, 235, 230), (225, 205, 120)]
CARS = [(230, 230, 230), (170, 175, 180), (35, 38, 45), (70, 75, 85), (150, 45, 45), (50, 75, 130)]
TURF = [(70, 115, 65), (55, 95, 70), (100, 130, 75), (120, 130, 90)]
BALLAST = [(115, 100, 88), (130, 125, 120), (85, 75, 70)]
RAILS = -0.72, 0.72  # Standard gauge.
FLAT_ROOFS = [(220, 220, 218), (175, 172, 168), (135, 135, 138), (95, 97, 102), (180, 165, 145)]
TOWN_ROOFS = [*FLAT_ROOFS, (160, 95, 75), (125, 85, 70), (185, 135, 110), (85, 125, 175)]


def car_park(canvas: Canvas) -> None:
    """Rows of painted bays, few of which hold a car."""
    rng = canvas.rng
    paving, taken = canvas.colour(*PAVING), rng.uniform(0, 0.55) ** 2 * (rng.random() < 0.6)
    paint = paving + (canvas.colour(*PAINT, light=0.1) - paving) * rng.uniform(0.4, 1)
    edge = canvas.reach * rng.uniform(0.25, 1.6)
    canvas.box(-canvas.reach * (1 + 1j), complex(2 * canvas.reach, canvas.reach + edge), paving)
    slant, stroke = rng.choice([0, 0, 0.3, 0.55]), rng.uniform(0.1, 0.25)
    bays, spine = canvas.steps(rng.uniform(2.5, 2.9)), rng.random() < 0.7
    lane = bays[rng.integers(len(bays))] + rng.choice([0, 1e3])
    rows = canvas.steps(rng.uniform(16, 20))
    for y in rows[rows < edge - 5]:
        for x in bays[abs(bays - lane) > 4]:
            canvas.line(complex(x, y) + complex(slant, 1) * np.array([-5, 5]), stroke, paint)
            for side in (-4.7, 0.4):
                if rng.random() < taken:
                    _car(canvas, complex(x + 0.4 + slant * (side + 2), y + side), 1.8 + 4.3j)
                elif rng.random() < 0.3:  # Oil
                    canvas.box(complex(x + 0.9, y + side + 1.5), 0.8 + 1.2j, (0, 0, 0), 0.08)
        if spine:
            canvas.stripe(y, stroke, paint)
        if rng.random() < 0.2:
            island = complex(rng.choice(bays), y - 5)
            canvas.block(island, 2.7 + 10j, canvas.colour(*TURF), 1)
    canvas.weather_in(0.06)
    canvas.plant_trees(rng.uniform(0, 0.3) ** 2)


def pitch(canvas: Canvas) -> None:
    """Part of a field for soccer or for American football."""
    rng = canvas.rng
    turf, size = canvas.colour(*TURF), complex(rng.uniform(70, 105), rng.uniform(48, 66))
    middle = complex(rng.uniform(-0.5, 0.5) * size.real, rng.uniform(-0.5, 0.5) * size.imag)
    corner, stroke = middle - size / 2, rng.uniform(0.12, 0.35)
    paint = turf + (canvas.colour(PAINT[0], light=0.1) - turf) * rng.uniform(0.35, 1)
    for margin, colour in ((rng.uniform(3, 12), (*PAVING, (165, 85, 70), turf)), (3, [turf])):
        canvas.box(corner - margin * (1 + 1j), size + margin * (2 + 2j), canvas.colour(*colour))
    mown = rng.uniform(0, 0.35) ** 2
    for x in np.arange(0, size.real - 4, 9.1):
        canvas.box(corner + x, complex(4.55, size.imag), (0, 20, 0), mown)

    def outline(centre: complex, sides: complex) -> None:
        half, other = sides / 2, sides.conjugate() / 2
        canvas.line(centre + np.array([half, other, -half, -other, half]), stroke, paint)

    outline(middle, size)
    if rng.random() < 0.35:
        for x in np.arange(9.1, size.real - 9, 4.55):
            outline(middle + x - size.real / 2, 1j * size.imag)
        for x in np.arange(9.1, size.real - 9, 0.91):
            for share in (0.02, 0.38, 0.62, 0.98):
                outline(corner + complex(x, share * size.imag), 0.4j)
    else:
        outline(middle, 1j * size.imag)
        canvas.line(middle + 9 * np.exp(2j * np.pi * np.linspace(0, 1)), stroke, paint)
        for end in (-1, 1):
            for area in (15 + 36j, 5.5 + 18j):
                outline(middle + end * (size.real - area.real) / 2, area)
    canvas.weather_in(0.08)


def highway(canvas: Canvas) -> None:
    """One or two carriageways, with their lanes and some traffic."""
    rng = canvas.rng
    paving, paint = canvas.colour(*PAVING), canvas.colour(*PAINT, light=0.1)
    lanes, ways, gap = rng.integers(2, 5), rng.integers(1, 3), rng.uniform(0, 3) ** 2
    width, stroke, busy = 3.5 * lanes, rng.uniform(0.08, 0.25), rng.uniform(0, 0.25)
    start = canvas.metres * rng.uniform(-0.3, 0.3) - ways * width / 2
    for kerb in start + np.arange(ways) * (width + gap + 1):
        canvas.stripe(kerb + width / 2, width + rng.uniform(2, 7), canvas.colour(*PAVING, *TURF))
        canvas.stripe(kerb + width / 2, width + 1.5, paving)
        for y in (kerb, kerb + width):
            canvas.stripe(y, stroke, paint)
        for y in kerb + 3.5 * np.arange(lanes):
            canvas.stripe(y + 1.75, 1.2, paving * rng.uniform(0.88, 1.05))
            for x in canvas.steps(10):
                canvas.line([complex(x, y), complex(x + 3, y)], stroke, paint)
                if rng.random() < busy:
                    _car(canvas, complex(x, y + 0.9), 4.4 + 1.8j)
    canvas.weather_in(0.05)
    canvas.plant_trees(rng.uniform(0, 0.5), abs(canvas.places.imag - start - width) > 1.3 * width)


def railway(canvas: Canvas) -> None:
    """Parallel tracks on ballast, and a train on some."""
    rng = canvas.rng
    ballast, count, spacing = canvas.colour(*BALLAST), rng.integers(2, 13), rng.uniform(4.2, 5.5)
    middle, rail = canvas.metres * rng.uniform(-0.25, 0.25), ballast * rng.uniform(0.3, 0.65)
    canvas.stripe(middle, count * spacing + rng.uniform(1, 6), ballast * rng.uniform(1, 1.25))
    tracks = middle + spacing * (np.arange(count) - (count - 1) / 2)
    for y in tracks:
        canvas.stripe(y, 2.6, canvas.colour(ballast * 0.9, light=0.18))
        for offset in RAILS:
            canvas.stripe(y + offset, 0.25, rail)
    for y in tracks[1:][rng.random(count - 1) < 0.3]:
        points = complex(rng.choice(canvas.steps(5)), y) + np.array([0, 40 - 1j * spacing])
        for offset in RAILS:
            canvas.line(points + 1j * offset, 0.25, rail)
    for y in tracks[rng.random(count) < 0.15]:
        length, livery = rng.uniform(12, 25), canvas.colour(*TOWN_ROOFS)
        for x in canvas.steps(length + 1)[rng.integers(0, 4) :]:
            canvas.block(
                complex(x, y - 1.5), complex(length, 3), canvas.colour(livery, light=0.1), 3
            )
    canvas.weather_in(0.1)


def large_roof(canvas: Canvas) -> None:
    """Part of a wide flat roof, with its ribs and vents."""
    rng = canvas.rng
    canvas.pixels = canvas.photograph("town")
    for _ in range(rng.integers(1, 4)):
        size, roof = canvas.metres * complex(*rng.uniform(0.4, 1, 2)), canvas.colour(*FLAT_ROOFS)
        corner = canvas.metres * complex(*rng.uniform(-0.25, 0.25, 2)) - size / 2
        canvas.block(corner, size, roof * rng.uniform(0.7, 1.2), rng.uniform(5, 12))
        canvas.box(corner + 0.5 + 0.5j, size - 1 - 1j, roof)
        canvas.box(corner, complex(size.real, size.imag / 2), (0, 0, 0), rng.choice([0, 0.15]))
        for x in np.arange(0, size.real, rng.choice([1.5, 3, 6, 1e3])):
            canvas.line(corner + x + np.array([0, 1j * size.imag]), 0.2, roof * 0.85)
        for x, y in rng.uniform(0.08, 0.85, (rng.integers(0, 16), 2)):
            place, vent = complex(x * size.real, y * size.imag), complex(*rng.uniform(1, 4, 2))
            canvas.block(corner + place, vent, canvas.colour(*FLAT_ROOFS), 1.5)
    canvas.weather_in(0.04)


def crowded_town(canvas: Canvas) -> None:
    """Small houses of many heights and colours, wall to wall along lanes."""
    rng = canvas.rng
    plot, built = rng.uniform(8, 13), rng.uniform(0.7, 0.97)
    palette = [TOWN_ROOFS[i] for i in rng.integers(len(TOWN_ROOFS), size=7)]
    canvas.pixels = canvas.photograph(rng.choice(["earth", "grass", "town"])) * 0.75
    for y in canvas.steps(plot):
        if rng.random() < 0.12:
            canvas.stripe(y + plot / 2, plot / 2, canvas.colour(*PAVING))
            continue
        for x in canvas.steps(plot):
            if rng.random() < built:
                canvas.turn(rng.normal(0, 0.01))
                corner = complex(x, y) + complex(*rng.normal(0, plot / 10, 2))
                _house(canvas, corner, plot * complex(*rng.uniform(0.6, 1.15, 2)), palette)
    canvas.weather_in(0.12)
    canvas.plant_trees(rng.uniform(0, 0.35) ** 2)


def _house(canvas: Canvas, corner: complex, size: complex, palette: Sequence[Colour]) -> None:
    rng, roof = canvas.rng, canvas.colour(*palette, light=0.2)
    canvas.block(corner, size, roof, rng.uniform(2, 8))
    if rng.random() < 0.4:  # The shaded slope of a pitched roof
        slope = (
            complex(size.real / 2, size.imag) if size.real < size.imag else size - size.imag * 0.5j
        )
        canvas.box(corner, slope, (0, 0, 10), rng.uniform(0.1, 0.35))
        return
    canvas.box(corner + 0.4 + 0.4j, size - 0.8 - 0.8j, roof * rng.uniform(0.75, 1.1))
    for x, y in rng.uniform(0, 0.6, (rng.integers(0, 4), 2)):  # Stairheads and water tanks
        place = corner + complex(x * size.real, y * size.imag)
        canvas.block(place, complex(*rng.uniform(0.8, 4, 2)), canvas.colour(*palette, CARS[2]), 2)


def _car(canvas: Canvas, corner: complex, size: complex) -> None:
    body = canvas.colour(*CARS, light=0.15)
    canvas.block(corner, size, body, 1.2)
    length = size.real if size.real > size.imag else 1j * size.imag
    canvas.box(corner + 0.22 * length, size - 0.4 * length, (20, 25, 35), 0.7)
    canvas.box(corner + 0.4 * length, size - 0.68 * length, body)
