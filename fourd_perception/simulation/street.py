"""A street with traffic, seen by a LiDAR of any make on a car or a small robot. An episode follows from its seed."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ..types import Frame, Recording
from . import room
from . import street_props as props
from .renderer import BOX, ELLIPSOID, Solid, cast, placed
from .street_props import GROUND, POINT_CLASSES, STRUCTURE, VEGETATION, part

__all__ = ["POINT_CLASSES", "Body", "episode", "road_user", "scan"]

RATE_HZ = 10
MOVING_SPEED = 0.5
MAX_RANGE = 90.0
# How each is made, and its least and most speed if it moves.
ROAD_USERS = {
    "car": (props.car, 1.5, 25), "lorry": (props.lorry, 1.5, 20), "walker": (props.walker, 0.8, 2.2),
    "cyclist": (props.cyclist, 2, 9), "bicycle": (props.bicycle, 0, 0),
}  # fmt: skip


@dataclass
class Body:
    """Solids that stand, or move in a straight line, together."""

    solids: list[Solid]
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))  # at time 0
    speed: float = 0.0  # along its own x


def road_user(kind: str, pose: np.ndarray, moves: bool, rng: np.random.Generator) -> Body:
    """One of the `ROAD_USERS`. If it `moves`, its speed is random, and more often low than high."""
    make, least, most = ROAD_USERS[kind]
    solids, speed = make(rng), least + (most - least) * rng.random() ** 2
    return Body(solids, pose, speed if moves else 0.0)


def scan(
    rays: np.ndarray, pose: np.ndarray, bodies: list[Body], time: float, rng: np.random.Generator, noise: float = 0.02
) -> Frame:
    """One LiDAR scan along unit `rays`, with its truth. A point is NaN where there is no return."""
    solids = [solid for body in bodies for solid in body.solids]
    owner = np.repeat(np.arange(len(bodies)), [len(body.solids) for body in bodies])
    places = np.array([body.pose for body in bodies])
    velocities = places[:, :3, 0] * [[body.speed] for body in bodies]
    places[:, :3, 3] += time * velocities
    hits = cast(rays, pose, solids, places[owner] @ np.array([solid.pose for solid in solids]))
    depth = np.where(hits.depth < MAX_RANGE, hits.depth, np.nan) + rng.normal(0, noise, len(rays))
    leafy = np.array([solid.label == VEGETATION and solid.gaps > 0 for solid in solids])[hits.solid]
    depth[leafy] += rng.exponential(0.22, np.count_nonzero(leafy))
    # Windows, panels and shelves: some patches of a face lie deeper than the rest. A hash of its cell chooses each.
    relief = np.array([solid.relief for solid in solids])[hits.solid]
    rough = np.flatnonzero(relief)
    patch = np.floor(hits.local[rough] * [1.1, 1.1, 1.4] + 0.37) @ [0.731, 0.477, 0.593] % 1
    depth[rough] += relief[rough] * (patch - 0.55).clip(0) / 0.45
    labels = np.array([solid.label for solid in solids], np.uint8)[hits.solid] * np.isfinite(depth)
    velocity = (velocities @ pose[:3, :3]).astype(np.float32)[owner].take(hits.solid, 0)
    return Frame((rays * depth[:, None]).astype(np.float32), round(time * 1e9), pose, None, labels, velocity)


def episode(seed: int, seconds: float = 2, rate_hz: float = RATE_HZ, size: tuple[int, int] | None = None) -> Recording:
    """A recording of one street or hall. `size` is the LiDAR's columns and beams; by default, a common make's."""
    return Recording(f"street_{seed}", partial(_frames, seed, seconds, rate_hz, size), tuple(POINT_CLASSES))


def _frames(seed: int, seconds: float, rate_hz: float, size: tuple[int, int] | None) -> Iterator[Frame]:
    rng = np.random.default_rng([seed, 1])
    small = rng.random() < 0.3
    height, speed = rng.uniform([0.4, 0], [1.2, 2]) if small else rng.uniform([1.5, -4], [2.4, 22]).clip(0)
    indoors, noise = small and rng.random() < 0.45, rng.uniform(0.008, 0.035)
    bodies = _hall(rng) if indoors else _street(rng, -70, 70 + speed * seconds, speed)
    if indoors:
        speed /= 4
    low, high = np.radians([(-25, 3), (-15, 15), (-22, 22), (-25, 15), (-45, 45), (-7, 52)][rng.integers(6)])
    columns, beams = size or [(1800, 16), (1024, 32), (1800, 32), (1024, 64), (512, 128)][rng.integers(5)]
    elevation, azimuth = np.meshgrid(
        np.linspace(high, low, beams), np.linspace(-np.pi, np.pi, columns, False), indexing="ij"
    )
    mount, sway = placed((0, 0, 0), rng.uniform(-np.pi, np.pi), rng.normal(0, 0.02)), rng.uniform(0, 2 * np.pi)
    for index in range(round(seconds * rate_hz)):
        time, turned = index / rate_hz, azimuth + rng.uniform(0, 2 * np.pi / columns)
        rays = np.stack([np.cos(elevation) * np.cos(turned), np.cos(elevation) * np.sin(turned), np.sin(elevation)], -1)
        weave = np.sin(time + sway)
        pose = placed((speed * time, 0.02 * speed * weave, height), 0.1 * weave, 0.004 * np.sin(7 * time)) @ mount
        yield scan(rays.reshape(-1, 3), pose, bodies, time, rng, noise)


def _hall(rng: np.random.Generator) -> list[Body]:
    """A large furnished room. Its floor is `ground`, and everything else but the people is `structure`."""
    solids, widen = room.furnish(rng), rng.uniform(1.3, 3.5)
    solids.append(part(BOX, (0.1, 15, 3), STRUCTURE, (-rng.uniform(1, 3), 0, 1)))
    for index, solid in enumerate(solids):
        solid.label, solid.gaps = STRUCTURE if index else GROUND, 0
        solid.relief = rng.choice([0, 0.4]) * (solid.size[2] > 1)
        if max(solid.size) > 10:
            solid.pose[:2, 3] *= widen
    copies = [
        Body(solids[5:-1], placed((*rng.uniform(-2, 2, 2) * widen, 0), rng.uniform(0, 6))) for _ in range(int(widen))
    ]
    for copy in copies:  # The robot is not inside a cupboard.
        copy.solids = [s for s in copy.solids if np.hypot(*(copy.pose @ s.pose)[:2, 3]) > 0.5 + np.hypot(*s.size[:2])]
    spots = rng.uniform(1, 1.5 * widen, rng.integers(5))[:, None] * [1, 0, 0]
    poses = [placed((0, 0, 0), rng.uniform(0, 6.3)) @ placed(spot, rng.uniform(0, 6.3)) for spot in spots]
    return [Body(solids), *copies, *(road_user("walker", pose, rng.random() < 0.6, rng) for pose in poses)]


def _street(rng: np.random.Generator, start: float, end: float, own_speed: float) -> list[Body]:
    """The sensor's lane runs along y = 0."""
    middle, half = (start + end) / 2, (end - start) / 2 + 30
    bodies = [Body([part(BOX, (half, 100, 1), GROUND, (middle, 0, -1))])]
    if rng.random() < 0.12:  # a bridge, or a hall's roof
        size = rng.uniform([4, 12, 0.3], [30, 30, 0.8])
        bodies.append(Body([part(BOX, tuple(size), STRUCTURE, (rng.uniform(-15, 15), 0, rng.uniform(3.8, 7)))]))

    def places(mean_gap: float) -> np.ndarray:
        return start + np.cumsum(mean_gap * rng.uniform(0.6, 1.4, int((end - start) / mean_gap)))

    for side in (-1, 1):
        kerb, pavement, raised = rng.uniform([3.5, 1.5, 0.03], [10, 5, 0.16])
        bodies.append(Body([part(BOX, (half, 45, 1), GROUND, (middle, side * (kerb + 45), raised - 1))]))
        verge, built, green = kerb + pavement, rng.random() < 0.75, rng.choice([8, 15, 40])
        rows = [
            (props.pole, rng.uniform(10, 25), kerb + 0.2, verge),
            (props.fence, rng.uniform(15, 60), verge, verge + 0.5),
            (props.tree, 1.5 * green, kerb + 0.5, verge + (3 if built else 25)),
            (props.bush, green, verge, verge + (3 if built else 15)),
            (props.building, 20 if built else 70, verge + 5, verge + 14),
        ]
        for make, gap, near, far in rows:
            bodies += [
                Body(make(rng), placed((x, side * rng.uniform(near, far), raised), rng.normal(0, 0.03)))
                for x in places(gap)
            ]
        for x in places(40):  # banks of earth
            size = rng.uniform([5, 3, 0.2], [20, 8, 1.5])
            bodies.append(Body([part(ELLIPSOID, tuple(size), GROUND, (x, side * (verge + size[1]), 0))]))
        for x in places(rng.choice([6.5, 12, 40])):
            kind = rng.choice(["car", "lorry", "bicycle"], p=[0.8, 0.08, 0.12])
            yaw = rng.choice([0, np.pi]) + rng.normal(0, 0.05)
            bodies.append(road_user(kind, placed((x, side * (kerb - 0.9), 0), yaw), False, rng))
        for x in places(rng.uniform(8, 30)):
            pose = placed((x, side * rng.uniform(kerb + 0.5, verge - 0.4), raised), rng.uniform(0, 2 * np.pi))
            bodies.append(road_user("walker", pose, rng.random() < 0.65, rng))
        for x in places(rng.uniform(18, 50)) if kerb > 5.5 else ():
            kind = rng.choice(["car", "lorry", "cyclist"], p=[0.65, 0.1, 0.25])
            pose = placed((x, side * rng.uniform(2.5, kerb - 2.8), 0), np.pi * (side > 0) + rng.normal(0, 0.03))
            bodies.append(road_user(kind, pose, rng.random() < 0.8, rng))
    for x in rng.uniform(7, 35, 2) * [-1, 1]:  # Those ahead and behind keep pace, and so seem to stand still.
        if rng.random() < 0.5:
            bodies.append(Body(props.car(rng), placed((x, 0, 0)), own_speed * rng.uniform(0.9, 1.1)))
    return bodies
