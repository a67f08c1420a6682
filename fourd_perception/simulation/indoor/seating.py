"""Procedural furniture that people sit and lie on."""

import numpy as np

from ..renderer import placed
from .mesh import Finish, Material, Mesh, direction, merge, random_finish
from .pieces import Patch, Piece, bed_edges, seats_along
from .shapes import blob, block, box, crumpled, cylinder, tube


def legs(depth: float, width: float, height: float, thickness: float, finish: Finish) -> list[Mesh]:
    corners = [(x * (depth - thickness) / 2, y * (width - thickness) / 2, 0) for x in (-1, 1) for y in (-1, 1)]
    return [block((thickness, thickness, height), corner, finish) for corner in corners]


def star_base(radius: float, height: float, finish: Finish, rng: np.random.Generator) -> list[Mesh]:
    """A column on five spokes."""
    ends = radius * direction(rng.uniform(0, 2) + np.arange(5) * 2 * np.pi / 5)
    spokes = [tube([(0, 0, 0.12), (x, y, 0.05)], 0.022, finish, 4) for x, y in ends]
    return [*spokes, tube([(0, 0, 0.1), (0, 0, height)], 0.028, finish)]


def chair(rng: np.random.Generator) -> Piece:
    depth, width, height, back = rng.uniform([0.38, 0.38, 0.41, 0.3], [0.48, 0.5, 0.49, 0.62])
    finish, thin = random_finish(rng), rng.random() < 0.5
    frame = random_finish(rng, Material.METAL) if thin else finish
    thickness = 0.022 if thin else 0.04
    rest = [block((thickness, thickness, back), (0, y * (width - thickness) / 2, 0), frame) for y in (-1, 1)]
    style = rng.integers(4)
    if style == 0:
        rest += [box((0.02, width, 0.06), (0, 0, z), finish) for z in np.arange(back - 0.03, 0.1, -0.11)]
    elif style == 1:
        rest += [block((0.02, 0.035, back), (0, y, 0), finish) for y in np.linspace(-0.12, 0.12, 3)]
        rest.append(box((0.03, width, 0.08), (0, 0, back), finish))
    else:
        panel = back * rng.uniform(0.4, 1)
        rest.append(blob((rng.uniform(0.03, 0.09), width, panel), (0.01, 0, back - panel / 2), finish, 0.4))
    lean = placed((-depth / 2, 0, height), pitch=-rng.uniform(0.03, 0.22))
    pad = rng.uniform(0.03, 0.09)
    parts = [blob((depth, width, pad), (0, 0, height - pad / 2), finish, 0.3), merge(rest).moved(lean)]
    parts += legs(depth, width, height - 0.02, thickness, frame)
    if rng.random() < 0.2:
        parts += _arm_rests(depth, width, height, frame)
    return Piece(merge(parts), (Patch(0, 0, height, depth, width),))


def office_chair(rng: np.random.Generator) -> Piece:
    """With a tall back and a headrest it has the outline of somebody seated."""
    depth, width, height, back = rng.uniform([0.44, 0.44, 0.43, 0.35], [0.52, 0.54, 0.53, 0.75])
    finish = random_finish(rng, Material.DARK if rng.random() < 0.5 else None)
    frame, roundness = random_finish(rng, Material.DARK), rng.uniform(0.35, 0.9)
    rest = [
        blob(
            (rng.uniform(0.05, 0.14), width * rng.uniform(0.8, 1.05), back), (0, 0, 0.08 + back / 2), finish, roundness
        ),
        block((0.03, 0.07, back), (-0.04, 0, -0.05), frame),
    ]
    if back > 0.55 and rng.random() < 0.6:
        rest.append(blob((0.09, rng.uniform(0.2, 0.32), 0.18), (0.03, 0, back + 0.17), finish, roundness))
    lean = placed((-depth / 2 - 0.03, 0, height), pitch=-rng.uniform(0.03, 0.25))
    parts = [blob((depth, width, 0.1), (0, 0, height - 0.05), finish, 0.5), merge(rest).moved(lean)]
    parts += star_base(0.31, height - 0.05, frame, rng)
    if rng.random() < 0.7:
        parts += _arm_rests(depth, width, height, frame)
    return Piece(merge(parts), (Patch(0, 0, height, depth, width),))


def stool(rng: np.random.Generator) -> Piece:
    radius, height = rng.uniform([0.15, 0.38], [0.24, 0.56])
    finish = random_finish(rng)
    if rng.random() < 0.4:
        parts = [blob((2 * radius, 2 * radius, height), (0, 0, height / 2), finish, rng.uniform(0.3, 0.7))]
    else:
        parts = [cylinder(radius, 0.05, (0, 0, height - 0.05), finish)]
        parts += legs(1.4 * radius, 1.4 * radius, height - 0.05, 0.03, random_finish(rng))
    return Piece(merge(parts), (Patch(0, 0, height, 2 * radius, 2 * radius),))


def bench(rng: np.random.Generator) -> Piece:
    depth, width, height = rng.uniform([0.35, 1.1, 0.4], [0.48, 2.4, 0.48])
    finish = random_finish(rng)
    parts = [box((depth, width, 0.05), (0, 0, height - 0.025), finish), *legs(depth, width, height, 0.05, finish)]
    if rng.random() < 0.5:
        parts.append(box((0.04, width, 0.3), (-depth / 2 - 0.02, 0, height + 0.25), finish))
    return Piece(merge(parts), seats_along(width, 0, height, depth))


def sofa(rng: np.random.Generator, width: float | None = None) -> Piece:
    width = width or rng.uniform(1.3, 2.4)
    depth, height, back, arm, roundness = rng.uniform([0.5, 0.38, 0.3, 0.08, 0.2], [0.68, 0.48, 0.6, 0.26, 0.6])
    finish, seats = random_finish(rng), seats_along(width, 0.1, height, depth)
    clearance = rng.choice([0.02, 0.14])
    parts = [
        block((depth + 0.2, width, height - 0.12 - clearance), (0, 0, clearance), finish),
        blob((0.2, width + arm, height + back - 0.1), (-depth / 2 - 0.04, 0, (height + back) / 2), finish, 0.25),
        *legs(depth + 0.15, width, clearance, 0.05, finish),
    ]
    for seat in seats:
        parts.append(blob((depth, seat.width, 0.18), (0.1, seat.y, height - 0.09), finish, roundness))
        cushion = blob((0.2, seat.width, back + 0.08), (0, 0, back / 2), finish, roundness + 0.1)
        parts.append(crumpled(cushion, 0.01, 0.4, rng).moved(placed((0.04 - depth / 2, seat.y, height), pitch=-0.2)))
    if rng.random() < 0.85:
        top = height + rng.uniform(0.1, 0.25)
        for y in (-1, 1):
            centre = (0, y * (width + arm) / 2, (top + clearance) / 2)
            parts.append(blob((depth + 0.2, arm, top - clearance), centre, finish, roundness))
    beds = (Patch(0.13, 0, height, width, depth, rng.choice([-1, 1]) * np.pi / 2),) if width > 1.65 else ()
    return Piece(merge(parts), seats, beds)


def armchair(rng: np.random.Generator) -> Piece:
    return sofa(rng, rng.uniform(0.5, 0.7))


def bed(rng: np.random.Generator, hospital: bool = False) -> Piece:
    length, height = rng.uniform([1.95, 0.35], [2.1, 0.6])
    width = rng.uniform(0.85, 1.0) if hospital or rng.random() < 0.45 else rng.uniform(1.35, 1.8)
    height += 0.15 * hospital
    frame, linen = random_finish(rng, Material.METAL if hospital else None), random_finish(rng, Material.MATTE)
    underside = height - 0.3 if hospital else rng.uniform(0, height - 0.25)
    mattress = blob((length, width, 0.22), (0, 0, height - 0.11), linen, 0.25, sides=24)
    parts = [
        crumpled(mattress, rng.uniform(0.002, 0.015), 0.5, rng),
        block((length, width, height - 0.18 - underside), (0, 0, underside), frame),
        block((0.05, width, height + rng.uniform(0, 0.6) - underside), (-length / 2, 0, underside), random_finish(rng)),
        *legs(length, width, underside + 0.01, 0.06, frame),
    ]
    if hospital or rng.random() < 0.3:
        parts.append(block((0.04, width, 0.45), (length / 2, 0, height - 0.25), random_finish(rng)))
    for y in [0.0] if width < 1.2 else [-width / 4, width / 4]:
        pillow = blob((0.4, 0.62, rng.uniform(0.1, 0.2)), (0.24 - length / 2, y, height - 0.01), linen, 0.7)
        parts.append(crumpled(pillow, 0.012, 0.4, rng))
    if hospital and rng.random() < 0.6:
        y = rng.choice([-1, 1]) * width / 2
        parts += [tube([(-0.8, y, height + z), (0.3, y, height + z)], 0.015, frame) for z in (0.08, 0.18, 0.28)]
    top = Patch(0, 0, height, length, width)
    return Piece(merge(parts), bed_edges(top), (top,))


def wheelchair(rng: np.random.Generator) -> Piece:
    finish, frame = random_finish(rng, Material.DARK), random_finish(rng, Material.METAL)
    parts = [box((0.44, 0.46, 0.05), (0, 0, 0.465), finish), box((0.04, 0.46, 0.42), (-0.24, 0, 0.72), finish)]
    parts += [*_arm_rests(0.44, 0.48, 0.49, frame), box((0.16, 0.4, 0.02), (0.42, 0, 0.05), finish)]
    for y in (-0.3, 0.3):
        rim = [(x - 0.12, y, z + 0.3) for x, z in 0.29 * direction(np.linspace(0, 2 * np.pi, 13))]
        parts += [tube(rim[i : i + 2], 0.022, finish, 4) for i in range(12)]
        parts += [tube([rim[i], rim[i + 6]], 0.006, frame, 3) for i in range(6)]
        parts.append(tube([(0.2, 0.7 * y, 0.46), (0.36, 0.7 * y, 0.04)], 0.015, frame))
        parts.append(tube([(-0.24, 0.7 * y, 0.93), (-0.4, 0.7 * y, 0.93)], 0.018, finish))
    return Piece(merge(parts), (Patch(0, 0, 0.49, 0.44, 0.46),))


def _arm_rests(depth: float, width: float, height: float, finish: Finish) -> list[Mesh]:
    sides = (-width / 2 - 0.02, width / 2 + 0.02)
    rests = [box((0.65 * depth, 0.05, 0.03), (-0.03, y, height + 0.2), finish) for y in sides]
    return rests + [block((0.04, 0.025, 0.24), (0, y, height - 0.04), finish) for y in sides]
