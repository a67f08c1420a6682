"""The things in a street, each standing on z = 0 at the origin and facing along x."""

import numpy as np

from ..types import UNLABELLED
from .renderer import BOX, CYLINDER, ELLIPSOID, Solid, placed

POINT_CLASSES = {
    UNLABELLED: "#000000", "ground": "#a58fb8", "vehicle": "#3b7dd8", "person": "#e8384f", "vegetation": "#35b779",
    "structure": "#f2b134", "pole": "#22e0e0",
}  # fmt: skip
_, GROUND, VEHICLE, PERSON, VEGETATION, STRUCTURE, POLE = range(len(POINT_CLASSES))
Rng = np.random.Generator


def part(
    kind: int, size: tuple, label: int, at: tuple, yaw: float = 0, pitch: float = 0, gaps: float = 0, relief: float = 0
) -> Solid:
    """A solid at a place within its thing. A LiDAR sees no colour, so it has none."""
    return Solid(kind, size, label, np.ones(3), placed(at, yaw, pitch), gaps, relief)


def car(rng: Rng) -> list[Solid]:
    """A car, whose windows let many rays through."""
    length, width, waist, roof = rng.uniform([1.8, 0.8, 0.8, 0.45], [2.6, 1.0, 1.1, 0.8])
    cabin, back = length * rng.uniform(0.45, 0.7), -length * rng.uniform(0, 0.25)
    dull = rng.choice([0.02, 0.4])  # Dark paint returns little.
    return [
        part(BOX, (length * 0.93, width * 0.96, (waist - 0.3) / 2), VEHICLE, (0, 0, waist / 2 + 0.08), gaps=dull),
        part(ELLIPSOID, (length * 1.05, width * 1.08, waist * 0.48), VEHICLE, (0, 0, waist * 0.68), gaps=dull),
        part(ELLIPSOID, (cabin * 1.25, width * 0.95, roof * 1.1), VEHICLE, (back, 0, waist), gaps=0.55),
        part(BOX, (cabin * 0.7, width * 0.7, 0.04), VEHICLE, (back, 0, waist + roof * 0.92)),
        *_wheels(length * 0.62, width - 0.1, 0.33),
    ]


def lorry(rng: Rng) -> list[Solid]:
    """A lorry, a van or a bus."""
    length, width, height = rng.uniform([2.5, 0.95, 0.8], [6, 1.3, 1.6])
    cab, relief = height * rng.uniform(0.65, 1), rng.choice([0, 0.15, 0.5])
    if rng.random() < 0.35:  # a bus or a van, whose seats show through the windows
        return [
            part(BOX, (length, width, 0.45), VEHICLE, (0, 0, 0.75), relief=0.06),
            part(BOX, (length, width, height - 0.4), VEHICLE, (0, 0, height + 0.8), gaps=0.35, relief=1.5),
            part(BOX, (length, width, 0.15), VEHICLE, (0, 0, 2 * height + 0.4)),
            *_wheels(length * 0.65, width - 0.1, 0.45),
        ]
    return [
        part(BOX, (length - 0.8, width, height), VEHICLE, (-0.8, 0, height + 0.55), relief=relief),
        part(BOX, (0.8, width * 0.95, cab), VEHICLE, (length - rng.uniform(0.6, 0.8), 0, cab + 0.35), gaps=0.25),
        *_wheels(length * 0.65, width - 0.1, 0.48),
    ]


def _wheels(x: float, y: float, radius: float) -> list[Solid]:
    places = {(along, across, radius) for along in (-x, x) for across in (-y, y)}
    gaps = 0 if y else 0.6  # spokes
    return [
        part(CYLINDER, (radius, radius, 0.1 if y else 0.04), VEHICLE, at, np.pi / 2, np.pi / 2, gaps)
        for at in sorted(places)
    ]


def bicycle(rng: Rng) -> list[Solid]:
    """A bicycle or a motorcycle, with no rider."""
    bulk = rng.choice([0.05, 0.2])  # or a motorcycle
    return [*_wheels(0.55, 0, 0.34), part(ELLIPSOID, (0.65, bulk, 0.28), VEHICLE, (0, 0, 0.7), gaps=0.5 - 2 * bulk)]


def walker(rng: Rng) -> list[Solid]:
    """A person in mid-stride, who may be a child or carry a bag."""
    size, girth, stride = (
        rng.uniform(0.7, 1.1) if rng.random() < 0.3 else 1,
        rng.uniform(0.9, 1.4),
        rng.uniform(0, 0.35),
    )
    limbs = [
        ((0.1, 0.085, 0.12), (0.02, 0, 1.63), 0),
        ((0.13 * girth, 0.19 * girth, 0.4), (0, 0, 1.15), rng.uniform(-0.05, 0.15)),
        *(((0.09 * girth, 0.09, 0.52), (0.45 * side * stride, 0.1 * side, 0.47), -side * stride) for side in (-1, 1)),
        *(((0.055, 0.05, 0.36), (-0.3 * side * stride, 0.23 * side * girth, 1.1), side * stride) for side in (-1, 1)),
    ]
    if rng.random() < 0.3:  # a bag
        limbs.append(((0.12, 0.16, 0.22), (-0.2, rng.uniform(-0.2, 0.2), rng.uniform(0.7, 1.25)), 0))
    return [part(ELLIPSOID, tuple(size * np.array(s)), PERSON, tuple(size * np.array(at)), 0, p) for s, at, p in limbs]


def cyclist(rng: Rng) -> list[Solid]:
    """A rider on a bicycle. Both are `person`, as in SemanticKITTI."""
    solids, lean = bicycle(rng), rng.uniform(0.1, 0.6)
    for solid in solids:
        solid.label = PERSON
    return [
        *solids,
        part(ELLIPSOID, (0.15, 0.22, 0.38), PERSON, (-0.1, 0, 1.25), pitch=lean),
        part(ELLIPSOID, (0.11, 0.1, 0.12), PERSON, (0.4 * lean - 0.05, 0, 1.72 - 0.2 * lean)),
        *(part(ELLIPSOID, (0.1, 0.08, 0.42), PERSON, (-0.05, y, 0.65), pitch=2 * y) for y in (-0.15, 0.15)),
        *(part(ELLIPSOID, (0.32, 0.05, 0.05), PERSON, (0.25, y, 1.2), pitch=0.6) for y in (-0.22, 0.22)),
    ]


def tree(rng: Rng) -> list[Solid]:
    """A trunk and five clumps of leaves."""
    girth, stem, crown = rng.uniform([0.07, 1.5, 1.0], [0.4, 5, 4])
    leaves = [
        part(ELLIPSOID, tuple(crown * rng.uniform(0.35, 0.8, 3)), VEGETATION, tuple(at), gaps=rng.uniform(0.4, 0.8))
        for at in crown * rng.uniform([-0.6, -0.6, 0.3], [0.6, 0.6, 1.5], (5, 3)) + [0, 0, stem]
    ]
    height = (stem + crown) / 2
    return [part(CYLINDER, (girth, girth, height), VEGETATION, (0, 0, height), pitch=rng.normal(0, 0.05)), *leaves]


def bush(rng: Rng) -> list[Solid]:
    """A hedge, or a few shrubs."""
    if rng.random() < 0.3:  # a hedge
        size = rng.uniform([1, 0.3, 0.4], [6, 0.8, 1.2])
        return [part(BOX, tuple(size), VEGETATION, (0, 0, size[2]), gaps=0.1)]
    sizes = rng.uniform(0.3, 1.6) * rng.uniform(0.5, 1.2, (rng.integers(1, 4), 3))
    return [part(ELLIPSOID, tuple(s), VEGETATION, (*rng.normal(0, s[0], 2), 0.7 * s[2]), gaps=0.25) for s in sizes]


def pole(rng: Rng) -> list[Solid]:
    """A street lamp, a road sign or a bollard."""
    kind = rng.choice(["lamp", "sign", "post"], p=[0.45, 0.4, 0.15])
    tall, thick = {
        "lamp": ((4, 10), (0.05, 0.15)),
        "sign": ((2.2, 4), (0.03, 0.05)),
        "post": ((0.8, 1.3), (0.04, 0.08)),
    }[kind]
    height, radius, yaw = rng.uniform(*tall), rng.uniform(*thick), rng.uniform(0, np.pi)
    solids = [part(CYLINDER, (radius, radius, height / 2), POLE, (0, 0, height / 2))]
    if kind == "sign":
        solids.append(part(BOX, (0.02, *rng.uniform(0.2, 0.55, 2)), POLE, (0, 0, height - 0.3), yaw))
    elif kind == "lamp" and rng.random() < 0.6:
        arm = rng.uniform(0.3, 2.5)
        solids.append(part(BOX, (arm, 0.07, 0.07), POLE, (arm * np.cos(yaw), arm * np.sin(yaw), height), yaw))
    return solids


def building(rng: Rng) -> list[Solid]:
    """A block with bays and balconies, and perhaps a gabled roof."""
    length, depth, height = rng.uniform([3, 3, 1.3], [14, 7, 8])
    solids = [
        part(
            BOX,
            (length, depth, height),
            STRUCTURE,
            (0, 0, height),
            gaps=rng.choice([0, 0.1]),
            relief=rng.choice([0, 0.2, 0.6]),
        )
    ]
    for _ in range(rng.integers(6)):  # bays, balconies and porches
        size, side = rng.uniform([0.3, 0.15, 0.1], [2, 1.2, 1.5]), rng.choice([-depth, depth])
        solids.append(
            part(BOX, tuple(size), STRUCTURE, (rng.uniform(-length, length), side, rng.uniform(0, 2 * height)))
        )
    if rng.random() < 0.4:  # a gabled roof
        solids.append(
            part(BOX, (depth * 0.75, length * 1.03, depth * 0.75), STRUCTURE, (0, 0, 2 * height), np.pi / 2, np.pi / 4)
        )
    return solids


def fence(rng: Rng) -> list[Solid]:
    """A wall, a mesh fence or a guard rail."""
    length, height = rng.uniform([2, 0.35], [12, 1.2])
    if rng.random() < 0.25:  # a guard rail
        return [part(BOX, (2 * length, 0.05, 0.17), STRUCTURE, (0, 0, 0.6))]
    return [
        part(
            BOX,
            (length, rng.uniform(0.02, 0.15), height),
            STRUCTURE,
            (0, 0, height),
            gaps=rng.choice([0, 0.6]),
            relief=rng.choice([0, 0.15]),
        )
    ]
