"""A hand at work on a table, seen by a swaying RGB-D camera. An episode follows from its seed alone."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..types import IDLE, Frame, Recording
from . import props
from .camera import FLOW_INTERVAL_S, Camera, looking_at
from .props import POINT_CLASSES
from .renderer import placed
from .script import ACTIONS, Arrangement, Script, free_spot

__all__ = ["ACTIONS", "POINT_CLASSES", "episode"]

RATE_HZ = 15
MOVING_SPEED = 0.05
FIRST_STAMP_NS = 1_700_000_000 * 10**9


def episode(
    seed: int, seconds: float = 8, rate_hz: float = RATE_HZ, size: tuple[int, int] = (160, 120), unusual: bool = False
) -> Recording:
    """A recording with its truth. An `unusual` one is barer, is seen from more places, and often has nobody in it."""
    frames = partial(_frames, seed, seconds, rate_hz, size, unusual)
    return Recording(f"{'unusual' if unusual else 'tabletop'}_{seed}", frames, tuple(POINT_CLASSES))


def _frames(seed: int, seconds: float, rate_hz: float, size: tuple[int, int], unusual: bool) -> Iterator[Frame]:
    rng, script_rng, camera_rng = (np.random.default_rng([seed, part]) for part in range(3))
    hand, room = props.Hand(rng), props.room(rng, unusual)
    laptop = (
        props.Laptop(free_spot(0, [], rng) * [0.5, 1, 1] + [0.1, 0, 0], rng)
        if rng.random() < (0.3 if unusual else 0.7)
        else None
    )
    things = [props.loose(kind, rng) for kind in rng.permutation(props.LOOSE_KINDS * 2)[: rng.integers(2, 6)]]
    if unusual:
        things = things[: rng.integers(1, 4)]
    nobody = unusual and rng.random() < 0.6
    start = rng.uniform(0, 6)  # part way through a task, so that the clock tells nothing
    script = Script(things, laptop, start + seconds, script_rng)
    camera, viewpoint = Camera(*size, camera_rng), _Viewpoint(rng, unusual)
    fixed = room + ([laptop.base] if laptop else [])
    solids = (
        fixed
        + ([] if nobody else hand.solids)
        + [solid for thing in things for solid in thing.solids]
        + ([laptop.lid] if laptop else [])
    )

    def poses(now: Arrangement) -> np.ndarray:
        carried = [
            placed(at) @ solid.pose for thing, at in zip(things, now.things, strict=True) for solid in thing.solids
        ]
        lid = [laptop.hinge(now.lid) @ laptop.lid.pose] if laptop else []
        limbs = [] if nobody else hand.poses(now.hand, now.grip)
        return np.array([solid.pose for solid in fixed] + limbs + carried + lid)

    last_move = script.move_at(0 if nobody else start)  # It began before the episode did, so it has no onset.
    for index in range(round(seconds * rate_hz)):
        time = index / rate_hz
        scripted = 0 if nobody else start + time
        action, now = script.at(scripted)
        before = poses(script.at(scripted - FLOW_INTERVAL_S)[1])
        frame = camera.capture(viewpoint.at(time), solids, poses(now), before, FIRST_STAMP_NS + round(time * 1e9))
        frame.action = IDLE if nobody else action
        move = script.move_at(scripted)
        frame.onset = move is not last_move
        last_move = move
        yield frame


class _Viewpoint:
    """Somewhere behind or beside the person, drifting and trembling as a head-worn camera does."""

    def __init__(self, rng: np.random.Generator, unusual: bool) -> None:
        bearing, elevation, distance = rng.uniform([-1.0, 0.7, 0.75], [1.0, 1.15, 1.05])
        if unusual:
            bearing, elevation, distance = rng.uniform([-1.4, 0.2, 0.6], [1.4, 1.4, 1.5])
        self.target = rng.uniform([-0.1, -0.04, 0.03], [-0.02, 0.04, 0.07])
        way = [-np.cos(bearing) * np.cos(elevation), np.sin(bearing) * np.cos(elevation), np.sin(elevation)]
        self.eye = self.target + distance * np.array(way)
        reach = np.array([0.06, 0.06, 0.04, 0.03, 0.03, 0.01, 0.06]) * rng.uniform(0, 1.2)
        self.amplitudes = np.array([[1], [0.3], [0.04]]) * reach * rng.uniform(0.3, 1, (3, 7))
        self.frequencies = np.array([[0.5], [1.5], [6]]) * rng.uniform(0.6, 1.4, (3, 7))
        self.phases = rng.uniform(0, 2 * np.pi, (3, 7))

    def at(self, time: float) -> np.ndarray:
        sway = (self.amplitudes * np.sin(self.frequencies * time + self.phases)).sum(0)
        return looking_at(self.eye + sway[:3], self.target + sway[3:6], sway[6])
