"""Procedural tables, storage and equipment."""

import itertools

import numpy as np

from ..renderer import placed
from .mesh import Material, merge, random_finish
from .pieces import Patch, Piece
from .seating import legs, star_base
from .shapes import blob, block, box, cylinder, lathe, tube


def table(rng: np.random.Generator, low: bool = False) -> Piece:
    depth, width, height = rng.uniform([0.6, 0.8, 0.71], [1.1, 2.2, 0.78])
    if low:
        depth, width, height = rng.uniform([0.4, 0.45, 0.33], [0.7, 1.2, 0.55])
    finish, frame = random_finish(rng), random_finish(rng)
    if rng.random() < 0.25:
        radius = 0.6 * depth
        stem = lathe((0.55 * radius, 0.04, 0.04), (0, 0.04, height - 0.03), (0, 0, 0), frame)
        top = cylinder(radius, 0.03, (0, 0, height - 0.03), finish, 20)
        return Piece(merge([stem, top]), tops=(Patch(0, 0, height, 1.4 * radius, 1.4 * radius),))
    cloth = rng.uniform(0.15, 0.5) * height if rng.random() < 0.12 else rng.uniform(0.02, 0.07)
    parts = [block((depth, width, cloth), (0, 0, height - cloth), finish)]
    parts += legs(depth - 0.06, width - 0.06, height - 0.02, rng.uniform(0.03, 0.08), frame)
    return Piece(merge(parts), tops=(Patch(0, 0, height, depth, width),))


def desk(rng: np.random.Generator) -> Piece:
    """Its user sits on the +x side."""
    depth, width, height = rng.uniform([0.5, 0.9, 0.71], [0.85, 1.9, 0.77])
    finish, frame = random_finish(rng), random_finish(rng)
    parts = [block((depth, width, 0.03), (0, 0, height - 0.03), finish)]
    if rng.random() < 0.6:
        parts += legs(depth, width, height - 0.03, rng.uniform(0.03, 0.06), frame)
    else:
        parts += [block((depth, 0.03, height - 0.03), (0, y * (width / 2 - 0.02), 0), finish) for y in (-1, 1)]
    if rng.random() < 0.4:
        panel = rng.uniform(0.25, 0.68)
        parts.append(block((0.02, width, panel), (0.02 - depth / 2, 0, height - 0.03 - panel), finish))
    if width > 1.4 and rng.random() < 0.6:
        parts.append(block((depth - 0.05, 0.4, 0.62), (0, rng.choice([-1, 1]) * (width / 2 - 0.25), 0.04), frame))
    if rng.random() < 0.15:
        parts.append(block((0.04, width, rng.uniform(0.3, 0.8)), (-depth / 2, 0, height), random_finish(rng)))
    return Piece(merge(parts), tops=(Patch(0, 0, height, depth, width),))


def cabinet(rng: np.random.Generator, height: float | None = None) -> Piece:
    """Anything from a bedside table to a wardrobe, a locker or a fridge."""
    depth, width = rng.uniform([0.3, 0.35], [0.65, 1.8 if height is None else 0.55])
    height = height or (rng.uniform(0.45, 1.3) if rng.random() < 0.55 else rng.uniform(1.5, 2.2))
    finish, raised = random_finish(rng), rng.choice([0.0, 0.12])
    parts = [block((depth, width, height - raised), (0, 0, raised), finish), *legs(depth, width, 0.13, 0.04, finish)]
    doors = max(1, round(width / 0.5))
    for y in (np.arange(doors) + 0.5 - doors / 2) * width / doors:
        parts.append(box((0.05, 0.02, 0.14), (depth / 2, y + 0.12, 0.6 * height), finish))
    if rng.random() < 0.12:
        door = block((0.02, width / doors, height - raised), (0, width / doors / 2, raised), finish)
        parts.append(door.moved(placed((depth / 2, -width / 2, 0), -rng.uniform(0.3, 1.6))))
    return Piece(merge(parts), tops=(Patch(0, 0, height, depth, width),))


def counter(rng: np.random.Generator) -> Piece:
    """A kitchen's or a laboratory's, often with cupboards above."""
    width, height = rng.uniform([1.2, 0.86], [3.5, 1.0])
    finish = random_finish(rng)
    parts = [
        block((0.56, width, height - 0.14), (0, 0, 0.1), finish),
        block((0.46, width, 0.1), (-0.05, 0, 0), finish),
        block((0.62, width, 0.04), (0.03, 0, height - 0.04), random_finish(rng)),
    ]
    if rng.random() < 0.6:
        parts.append(block((0.33, width * rng.uniform(0.5, 1), 0.7), (-0.115, 0, height + 0.5), finish))
    return Piece(merge(parts), tops=(Patch(0.03, 0, height, 0.55, width),))


def shelves(rng: np.random.Generator) -> Piece:
    depth, width, height, gap = rng.uniform([0.25, 0.5, 0.8, 0.3], [0.55, 1.8, 2.2, 0.5])
    finish, levels = random_finish(rng), np.linspace(0.08, height, max(3, round(height / gap) + 1))
    parts = [box((depth, width, 0.025), (0, 0, z), finish) for z in levels]
    if rng.random() < 0.6:
        parts += [block((depth, 0.025, height), (0, y * width / 2, 0), finish) for y in (-1, 1)]
        parts.append(block((0.01, width, height), (-depth / 2, 0, 0), finish))
    else:
        parts += legs(depth, width, height, 0.035, finish)
    fullness = rng.uniform(0.3, 0.95)
    for z in levels[:-1]:
        edges = np.sort(rng.uniform(-width / 2, width / 2, round(6 * width) + 1))
        for left, right in itertools.pairwise(edges):
            if rng.random() < fullness:
                size = (depth * rng.uniform(0.5, 1), right - left, (levels[1] - levels[0]) * rng.uniform(0.3, 0.9))
                parts.append(block(size, (0, (left + right) / 2, z), random_finish(rng)))
    return Piece(merge(parts), tops=(Patch(0, 0, height, depth, width),))


def monitor(rng: np.random.Generator, width: float | None = None) -> Piece:
    width = width or rng.uniform(0.36, 0.68)
    height, stand = width * rng.uniform(0.56, 0.8), rng.uniform(0.06, 0.18)
    case = random_finish(rng, Material.DARK if rng.random() < 0.7 else None)
    parts = [
        block((rng.uniform(0.03, 0.08), width, height), (-0.04, 0, stand), case),
        block((0.004, width - 0.03, height - 0.03), (0.002, 0, stand + 0.015), random_finish(rng, Material.SCREEN)),
        block((0.03, 0.07, stand + 0.1), (-0.07, 0, 0), case),
        block((0.18, 0.24, 0.015), (-0.04, 0, 0), case),
    ]
    return Piece(merge(parts))


def laptop(rng: np.random.Generator) -> Piece:
    width = rng.uniform(0.28, 0.38)
    lid = block((0.008, width, 0.68 * width), (0, 0, 0), random_finish(rng, Material.SCREEN))
    lid = lid.moved(placed((-0.34 * width, 0, 0.015), pitch=-rng.uniform(0.1, 0.5)))
    return Piece(merge([block((0.68 * width, width, 0.018), (0, 0, 0), random_finish(rng)), lid]))


def trolley(rng: np.random.Generator) -> Piece:
    """Its handle is at the back, towards -x."""
    depth, width, height = rng.uniform([0.5, 0.4, 0.7], [0.9, 0.6, 1.05])
    finish, frame = random_finish(rng), random_finish(rng, Material.METAL)
    parts = [box((depth, width, 0.04), (0, 0, z), finish) for z in np.linspace(0.15, height, rng.integers(2, 4))]
    parts += [*legs(depth, width, height, 0.03, frame), box((0.03, width, 0.03), (-depth / 2, 0, 1.0), frame)]
    for z in (0.17, height + 0.02):
        if rng.random() < 0.7:
            size = rng.uniform(0.4, 1, 3) * [depth, width, 0.6]
            parts.append(blob(size, (0, 0, z + size[2] / 2), random_finish(rng), rng.uniform(0.1, 0.6)))
    return Piece(merge(parts))


def board(rng: np.random.Generator) -> Piece:
    """A whiteboard, a flip chart, a banner or a folding screen."""
    width, bottom, top = rng.uniform([0.5, 0.05, 1.4], [1.8, 1.0, 2.0])
    frame = random_finish(rng, Material.METAL)
    parts = [block((0.03, width, top - bottom), (0, 0, bottom), random_finish(rng))]
    for y in (-0.45 * width, 0.45 * width):
        parts += [tube([(x, y, 0), (0, y, bottom + 0.4)], 0.018, frame) for x in (-0.25, 0.25)]
    return Piece(merge(parts))


def ladder(rng: np.random.Generator) -> Piece:
    height, spread = rng.uniform([0.9, 0.25], [1.9, 0.5])
    finish = random_finish(rng)
    parts = [
        tube([(x, y, 0), (0, 0.7 * y, height)], 0.025, finish, 4) for x in (-spread, spread) for y in (-0.24, 0.24)
    ]
    parts += [box((0.09, 0.4, 0.03), (spread * (1 - z / height), 0, z), finish) for z in np.arange(0.25, height, 0.25)]
    return Piece(merge(parts))


def apparatus(rng: np.random.Generator) -> Piece:
    """A drip stand, a tripod, a water cooler or a medical monitor: a few random solids up to a person's height."""
    height, finish = rng.uniform(0.9, 1.9), random_finish(rng)
    style = rng.integers(3)
    if style == 0:
        parts = star_base(0.3, height, finish, rng)
    elif style == 1:
        feet = [(0.35, 0, 0), (-0.18, 0.3, 0), (-0.18, -0.3, 0)]
        parts = [tube([foot, (0, 0, 0.7 * height), (0, 0, height)], 0.018, finish) for foot in feet]
    else:
        parts = [block((*rng.uniform(0.25, 0.5, 2), height - 0.25), (0, 0, 0), finish)]
    for z in [height - 0.1, *rng.uniform(0.5, 0.9, rng.integers(3)) * height]:
        centre = (*rng.normal(0, 0.05, 2), z)
        parts.append(blob(rng.uniform(0.12, 0.42, 3), centre, random_finish(rng), rng.uniform(0.1, 0.8)))
    return Piece(merge(parts))
