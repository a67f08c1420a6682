"""Many scenes from a little of SemanticKITTI.

Nine places hold too few people, poles and moving things, and have only one sensor. So each remix takes a few scans of
one place, swaps in a sector of another (as PolarMix does), pastes in real and simulated things, sets some of them
moving, and thins the beams.
"""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..simulation import street, street_props
from ..simulation.renderer import placed
from ..simulation.street_props import GROUND, PERSON, POLE, STRUCTURE, VEHICLE
from ..types import Frame
from . import semantickitti
from .settings import DataSettings

SCANS = 4  # in a remix
CLUTTER_IDS = 52, 99  # Bins, benches and sheds are not scored. Left unlabelled, they would be taken for people.
SIMULATED_ODDS = {
    "car": 0.15,
    "lorry": 0.09,
    "walker": 0.32,
    "cyclist": 0.1,
    "bicycle": 0.05,
    "pole": 0.21,
    "tree": 0.08,
}
SOURCE_SCANS = 10  # read from each piece of a sequence


class Place(NamedTuple):
    """The first scans of one sequence, and the things in them that can be pasted elsewhere."""

    frames: list[Frame]
    things: list[tuple[int, list[np.ndarray]]]  # each still vehicle, person and pole: its class, and rows in each frame


def other_origin(rng: np.random.Generator) -> np.ndarray:
    """An offset for the clouds' origin, which is usually zero. Some robots give clouds in a frame on the ground."""
    return (rng.uniform([-1.5, -0.5, -2], [1.5, 0.5, 0]) * (rng.random() < 0.15)).astype(np.float32)


@functools.cache
def _place(sequence: Path) -> Place:
    scans = semantickitti.scans_of(sequence)[:SOURCE_SCANS]
    frames, keys = list(semantickitti.read(scans, DataSettings(name="semantickitti", classes=6))), []
    for scan, frame in zip(scans, frames, strict=True):
        assert frame.labels is not None and frame.moving is not None  # noqa: PT018
        # Poles have no instance numbers, so their square of ground stands in for one.
        # A point's key is the same for all of one thing, and 0 for the rest of the scene.
        square = np.floor(_moved(frame.points, frame.pose)[:, :2] / 3).astype(np.int64) @ [1 << 20, 1 << 8]
        thing = np.isin(frame.labels, (VEHICLE, PERSON, POLE)) & (~frame.moving | (frame.labels == PERSON))
        raw = semantickitti.raw_labels(scan).astype(np.int64)
        frame.labels[np.isin(raw & 0xFFFF, CLUTTER_IDS)] = STRUCTURE
        keys.append(np.where(frame.labels == POLE, (1 << 40) + square, raw) * thing)
    things = []
    for key in np.unique(keys[len(keys) // 2])[1:]:
        rows = [np.flatnonzero(own == key) for own in keys]
        if min(map(len, rows)) >= 15:
            things.append((int(frames[0].labels[rows[0][0]]), rows))  # type: ignore[index]
    return Place(frames, things)


def _moved(points: np.ndarray, pose: np.ndarray | None) -> np.ndarray:
    assert pose is not None
    return points @ pose[:3, :3].T.astype(np.float32) + pose[:3, 3].astype(np.float32)


class _Layer(NamedTuple):
    """Points to add to each scan, in the frame of the first."""

    points: list[np.ndarray]
    labels: list[np.ndarray]
    moving: list[np.ndarray]


def _window(place: Place, rng: np.random.Generator) -> tuple[list[int], list[np.ndarray]]:
    """Some scans' numbers, forwards or backwards, and their poses in the frame of the first."""
    start = int(rng.integers(max(1, len(place.frames) - SCANS + 1)))
    direction = rng.choice([1, -1])
    numbers = [min(start + i, len(place.frames) - 1) for i in range(SCANS)][::direction]
    poses = np.array([place.frames[number].pose for number in numbers])
    return numbers, list(np.linalg.inv(poses[0]) @ poses)


def _cut(place: Place, numbers: list[int], poses: list[np.ndarray], rows: list[np.ndarray]) -> _Layer:
    frames = [place.frames[number] for number in numbers]
    return _Layer(
        [_moved(frame.points[own], pose) for frame, pose, own in zip(frames, poses, rows, strict=True)],
        *(
            [getattr(frame, name)[own] for frame, own in zip(frames, rows, strict=True)]
            for name in ("labels", "moving")
        ),
    )


def _wedge(place: Place, yaw: float, low: float, high: float, step: int, rng: np.random.Generator) -> tuple:
    """A place turned by `yaw`, between two bearings from the first scan's sensor, with every `step`th beam."""
    numbers, poses = _window(place, rng)
    poses, rows, phase = [placed((0, 0, 0), yaw) @ pose for pose in poses], [], rng.integers(step)
    for number, pose in zip(numbers, poses, strict=True):
        points = place.frames[number].points
        x, y, _ = _moved(points, pose).T
        bearing = np.arctan2(y, x)
        rows.append(
            np.flatnonzero((bearing >= low) & (bearing <= high) & (semantickitti.beams(points) % step == phase))
        )
    return numbers, poses, _cut(place, numbers, poses, rows)


def _free_spots(layers: list[_Layer], rng: np.random.Generator) -> np.ndarray:
    """Points of open ground, spread evenly over range."""
    points, labels = (np.concatenate([getattr(layer, name)[0] for layer in layers]) for name in ("points", "labels"))
    square = np.floor(points[:, :2] / 1.5).astype(np.int64) @ [1000, 1]
    spots = points[(labels == GROUND) & ~np.isin(square, square[labels != GROUND]) & (np.abs(points[:, :2]).max(1) > 3)]
    if not len(spots):
        return np.array([[8.0, 0, -1.7]])
    odds = np.square(spots[:, :2]).sum(1).clip(0, 30**2).astype(float) ** 1.2
    return spots[rng.choice(len(spots), 200, p=odds / odds.sum())]


def _transplant(places: list[Place], spots: np.ndarray, step: int, rng: np.random.Generator) -> _Layer | None:
    """Paste a real thing at about its original range, with the same side to the sensor, and perhaps set it moving."""
    wanted = rng.choice([VEHICLE, PERSON, POLE], p=[0.5, 0.2, 0.3])
    choices = [(place, rows) for place in places for label, rows in place.things if label == wanted]
    if not choices:
        return None
    place, rows = choices[rng.integers(len(choices))]
    numbers, poses = _window(place, rng)
    layer = _cut(place, numbers, poses, [rows[number] for number in numbers])
    foot = np.array([*layer.points[0][:, :2].mean(0), min(points[:, 2].min() for points in layer.points)])
    ratios = np.linalg.norm(spots[:, :2], axis=1) / np.linalg.norm(foot[:2])
    index = np.argmin(np.abs(np.log(ratios) - rng.uniform(-0.3, 0.6)))
    turn = np.arctan2(spots[index, 1], spots[index, 0]) - np.arctan2(foot[1], foot[0])
    pose = placed(spots[index] + [0, 0, 0.1], turn) @ np.diag([*rng.uniform(0.88, 1.12, 3), 1]) @ placed(-foot)
    points = [_moved(cloud, pose) for cloud in layer.points]
    moves = wanted != POLE and not layer.moving[0].any() and rng.random() < 0.6
    # It moves along its principal axis. If it is now further away, it loses points as a real one would.
    heading = np.linalg.eigh(np.cov(points[0][:, :2].T))[1][:, 1] * rng.choice([-1, 1])
    _, least, most = street.ROAD_USERS["car" if wanted == VEHICLE else "walker"]
    stride = np.array([*heading, 0], np.float32) * moves * (least + (most - least) * rng.random() ** 2) / street.RATE_HZ
    kept = [rng.random(len(cloud)) < 1 / (step * max(1, ratios[index]) ** 2) for cloud in points]
    return _Layer(
        [(cloud + scan * stride)[own] for scan, (cloud, own) in enumerate(zip(points, kept, strict=True))],
        [labels[own] for labels, own in zip(layer.labels, kept, strict=True)],
        [moving[own] | moves for moving, own in zip(layer.moving, kept, strict=True)],
    )


def _simulated_things(spots: np.ndarray, rng: np.random.Generator) -> list[street.Body]:
    bodies, kinds = [], rng.choice(list(SIMULATED_ODDS), rng.integers(2, 14), p=list(SIMULATED_ODDS.values()))
    for spot, kind in zip(spots, kinds, strict=False):
        pose = placed(spot, rng.uniform(0, 2 * np.pi))
        if kind not in street.ROAD_USERS:
            bodies.append(street.Body(getattr(street_props, kind)(rng), pose))
        elif kind not in ("car", "lorry") or np.linalg.norm(spot[:2]) > 7:
            bodies.append(street.road_user(kind, pose, rng.random() < 0.65, rng))
    return bodies


def remix(sequence: Path, sequences: list[Path], seed: int) -> Iterator[Frame]:
    """One scene of `SCANS` scans, made from `sequence` with pieces of the `sequences`."""
    rng = np.random.default_rng([seed, int(sequence.name)])
    places, place = [_place(path) for path in sequences], _place(sequence)
    step, yaw = rng.choice([1, 2, 3, 4], p=[0.5, 0.3, 0.05, 0.15]), rng.uniform(-np.pi, np.pi)
    seam = rng.uniform(-1, 1.5) if rng.random() < 0.6 else np.pi
    numbers, poses, own = _wedge(place, yaw, -np.pi, seam, step, rng)
    layers = [own]
    if seam < np.pi and rng.random() < 0.85:  # Otherwise the sensor has a narrow view.
        layers.append(_wedge(places[rng.integers(len(places))], rng.uniform(-np.pi, np.pi), seam, np.pi, step, rng)[2])
    spots, origin = _free_spots(layers, rng), other_origin(rng)
    bodies = _simulated_things(spots[:20], rng)
    for start in range(min(len(spots), int(rng.integers(3, 14)))):
        if layer := _transplant(places, spots[start::14], step, rng):
            layers.append(layer)

    for scan, (number, pose) in enumerate(zip(numbers, poses, strict=True)):
        points, labels, moving = (
            np.concatenate([field[scan] for field in fields]) for fields in zip(*layers, strict=True)
        )
        points = _moved(points, np.linalg.inv(pose))
        if bodies:  # They are seen along the real sensor's own rays, and hide what lay behind them.
            ranges = np.linalg.norm(points, axis=1) + 1e-6
            added = street.scan((points / ranges[:, None]).astype(float), pose, bodies, scan / street.RATE_HZ, rng)
            nearer = np.linalg.norm(added.points, axis=1) < ranges
            points[nearer], labels[nearer] = added.points[nearer], added.labels[nearer]  # type: ignore[index]
            moving[nearer] = added.velocity[nearer].any(1)  # type: ignore[index]
        source = place.frames[number]
        camera = None if source.intrinsics is None else source.intrinsics @ placed(origin)
        yield Frame(
            points - origin, scan * 10**9 // street.RATE_HZ, pose @ placed(origin), labels=labels, moving=moving,
            image=source.image if seam == np.pi else None, intrinsics=camera,
        )  # fmt: skip
