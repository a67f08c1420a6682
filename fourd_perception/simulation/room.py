"""A furnished room, with a clear spot at the origin for a person who faces a camera out along -x."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..types import IDLE, Frame, Recording
from .camera import Camera, looking_at
from .renderer import BOX, CYLINDER, ELLIPSOID, Solid, placed

BACKGROUND = 1
CLEAR_RADIUS = 0.55
Part = tuple[int, tuple, tuple]  # a solid's kind, half extents and centre


def viewpoint(rng: np.random.Generator, close: bool = False) -> np.ndarray:
    """The pose of a camera, from knee height to a wall bracket, that sees all of a person unless `close`."""
    distance, height = rng.uniform(2.1, 4.2), rng.uniform(0.7, 1.5) if rng.random() < 0.6 else rng.uniform(0.3, 2.4)
    slack = (distance - 2) / 2
    target = np.array([0, rng.normal(0, 0.2 + 0.4 * slack), 1 + rng.normal(0, 0.05 + 0.2 * slack)])
    if close:
        distance, target[2] = rng.uniform([1.0, 0.9], [2.0, 1.5])
    return looking_at(np.array([-distance, 0, height]), target, rng.normal(0, 0.03))


def furnish(rng: np.random.Generator, cramped: bool = False) -> list[Solid]:
    """A random room and its furniture. In a `cramped` one, a table or a chair stands right before the person."""
    back, left, right, ceiling = rng.uniform([0.5, 1.2, 1.2, 2.4], [3.5, 4, 4, 3.5])
    back *= rng.choice([1, 4], p=[0.9, 0.1])  # A hall's far wall is out of range.
    shell: list[Part] = [
        (BOX, (15, 15, 0.1), (0, 0, -0.1)), (BOX, (15, 15, 0.1), (0, 0, ceiling + 0.1)),
        (BOX, (0.1, 15, 3), (back + 0.1, 0, 1)), (BOX, (15, 0.1, 3), (0, left + 0.5, 1)),
        (BOX, (15, 0.1, 3), (0, -right - 0.5, 1)),
    ]  # fmt: skip
    turn = placed((0, 0, 0), rng.uniform(-0.35, 0.35))
    solids = [Solid(kind, size, BACKGROUND, rng.uniform(0.4, 1, 3), turn @ placed(at)) for kind, size, at in shell]
    for _ in range(rng.integers(3, 22)):
        parts = FURNITURE[rng.integers(len(FURNITURE))](rng)
        radius = max(np.hypot(*np.add(size[:2], np.abs(at[:2]))) for _, size, at in parts)
        x, y = rng.uniform([-1.5, -right], [min(back, 4), left])
        if rng.random() < 0.4:
            x = min(back, 4) - 0.4 * radius
        pose = turn @ placed(
            (x, y, 0), rng.uniform(0, 2 * np.pi) if rng.random() < 0.5 else rng.integers(4) * np.pi / 2
        )
        x, y = pose[:2, 3]
        from_line_of_sight = np.hypot(max(x, 0), y)  # Nothing stands between the person and the camera.
        if from_line_of_sight > CLEAR_RADIUS / (2 if cramped else 1) + 0.75 * radius:
            colour = rng.uniform(0.1, 1, 3)
            for kind, size, at in parts:
                is_foliage = kind == ELLIPSOID and size[0] > 0.25
                solids.append(Solid(kind, size, BACKGROUND, colour, pose @ placed(at), gaps=0.3 if is_foliage else 0.0))
    if cramped:
        pose = placed((rng.uniform(-0.8, -0.5), rng.normal(0, 0.3), 0), rng.normal(0, 0.2))
        parts = FURNITURE[rng.integers(4)](rng)
        solids += [Solid(kind, size, BACKGROUND, np.ones(3), pose @ placed(at)) for kind, size, at in parts]
    return solids


def empty_room(seed: int, seconds: float = 4, rate_hz: float = 15, size: tuple[int, int] = (160, 120)) -> Recording:
    """A recording of a room with nobody in it, from a robot that drives and turns."""
    return Recording(f"room_{seed}", partial(_frames, seed, seconds, rate_hz, size), synthetic=True)


def _frames(seed: int, seconds: float, rate_hz: float, size: tuple[int, int]) -> Iterator[Frame]:
    rng = np.random.default_rng([seed, 2])
    solids, start, camera = furnish(rng), viewpoint(rng), Camera(*size, rng)
    poses = np.array([solid.pose for solid in solids])
    speed, spin = rng.uniform(-1, 1, 2) * [0.6, 0.5]
    for index in range(round(seconds * rate_hz)):
        time = index / rate_hz
        pose = placed(start[:3, 3] + [speed * np.sin(time), 0.2 * np.sin(time / 2), 0], spin * np.sin(time))
        pose[:3, :3] = pose[:3, :3] @ start[:3, :3]
        frame = camera.capture(pose, solids, poses, poses, round(time * 1e9))
        frame.action = IDLE
        yield frame


def _legs(x: float, y: float, height: float) -> list[Part]:
    return [(BOX, (0.02, 0.02, height / 2), (a, b, height / 2)) for a in (-x, x) for b in (-y, y)]


def _clutter(x: float, y: float, height: float, rng: np.random.Generator) -> list[Part]:
    sizes = rng.uniform(0.03, [0.15, 0.22, 0.22], (rng.integers(5), 3))
    return [(int(rng.integers(3)), tuple(s), (rng.uniform(-x, x), rng.uniform(-y, y), height + s[2])) for s in sizes]


def _table(rng: np.random.Generator) -> list[Part]:
    x, y, height = rng.uniform([0.25, 0.3, 0.4], [0.5, 0.9, 1.0])
    return [(BOX, (x, y, 0.02), (0, 0, height)), *_legs(x - 0.03, y - 0.03, height), *_clutter(x, y, height, rng)]


def _chair(rng: np.random.Generator) -> list[Part]:
    back = rng.uniform(0.12, 0.4)
    rest = (rng.choice([BOX, ELLIPSOID]), (0.04, 0.22, back), (0.22, 0, 0.55 + back))
    return [(BOX, (0.22, 0.22, 0.03), (0, 0, 0.45)), rest, *_legs(0.2, 0.2, 0.45)]


def _sofa(rng: np.random.Generator) -> list[Part]:
    width = rng.uniform(0.4, 1.1)
    arms: list[Part] = [(ELLIPSOID, (0.24, 0.13, 0.35), (0, y, 0.35)) for y in (-width, width)]
    return [(BOX, (0.42, width, 0.22), (0, 0, 0.22)), (BOX, (0.12, width, 0.25), (0.32, 0, 0.65)), *arms]


def _cupboard(rng: np.random.Generator) -> list[Part]:
    x, y, z = rng.uniform([0.15, 0.15, 0.2], [0.35, 0.8, 1.05])
    return [(BOX, (x, y, z), (0, 0, z)), *_clutter(x, y, 2 * z, rng)]


def _shelves(rng: np.random.Generator) -> list[Part]:
    y, heights = rng.uniform(0.25, 0.7), np.arange(0.1, rng.uniform(1, 2.1), 0.42)
    boards: list[Part] = [(BOX, (0.16, y, 0.015), (0, 0, z)) for z in heights]
    return [*boards, *_legs(0.15, y, heights[-1]), *(part for z in heights for part in _clutter(0.05, y, z, rng)[:2])]


def _stand(rng: np.random.Generator) -> list[Part]:
    """A lamp, a plant or a coat stand, which is about as tall and wide as a person."""
    height, top = rng.uniform(0.6, 1.7), rng.uniform(0.1, [0.4, 0.4, 0.5])
    base = rng.uniform([0.1, 0.02], [0.2, 0.2])
    return [
        (CYLINDER, (base[0], base[0], base[1]), (0, 0, base[1])),
        (CYLINDER, (0.02, 0.02, height / 2), (0, 0, height / 2)),
        (rng.choice([ELLIPSOID, CYLINDER]), tuple(top), (0, 0, height)),
    ]


def _pillar(rng: np.random.Generator) -> list[Part]:
    width = rng.uniform(0.08, 0.25)
    return [(rng.choice([BOX, CYLINDER]), (width, width, 1.7), (0, 0, 1.7))]


FURNITURE = (_table, _table, _chair, _chair, _sofa, _cupboard, _cupboard, _shelves, _stand, _stand, _pillar)
