"""Where the camera is and where it looks: fixed, on a robot, or in somebody's hand."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ..camera import looking_at
from ..humans.editing import arc_lengths
from ..humans.skeleton import RATE
from .floor import Floor, along
from .mesh import direction, heading_of, wrapped
from .noise import Wobble
from .rasteriser import Pinhole
from .rooms import Room
from .sight import coarse, floor_in_view

PathKind = Literal["fixed", "robot", "handheld"]
PITCH_LIMITS = np.radians([-60, 25])
CLEARANCE = 0.3


@dataclass(eq=False)
class CameraPath:
    states: np.ndarray  # (T, 6) at the motion's rate: x, y, height, yaw, pitch (up is positive) and roll
    shakes: list[Wobble] = field(default_factory=list)
    shake_gain: np.ndarray | None = None  # (T,): a robot shakes less when it stands

    @property
    def is_fixed(self) -> bool:
        return not self.shakes and not np.ptp(self.states, axis=0).any()

    def pose(self, time: float) -> np.ndarray:
        """Of the optical frame in the world."""
        time = min(time, (len(self.states) - 1) / RATE)
        index = min(int(time * RATE), len(self.states) - 2)
        state = self.states[index] + (time * RATE - index) * (self.states[index + 1] - self.states[index])
        gain = 1 if self.shake_gain is None else self.shake_gain[index]
        return _pose(state + gain * sum(shake.at(time) for shake in self.shakes))


def _pose(state: np.ndarray) -> np.ndarray:
    yaw, pitch, roll = state[3:]
    return looking_at(state[:3], state[:3] + np.append(direction(yaw), np.tan(pitch)), roll)


def plan_camera(
    kind: PathKind, room: Room, camera: Pinhole, frames: int, pace: float, rng: np.random.Generator
) -> CameraPath:
    """`pace` scales how fast a moving camera travels and turns."""
    start, focus = _viewpoint(kind, room, camera, rng)
    states = np.tile(start, (frames, 1))
    if kind == "fixed":
        return CameraPath(states)
    if kind == "robot":
        states[:, [0, 1, 3]] = _drive(room.floor, start, focus, frames, pace, rng)
        speed = RATE * np.linalg.norm(np.gradient(states[:, [0, 1, 3]] * [1, 1, 0.3], axis=0), axis=1)
        shake = Wobble(
            rng.uniform(0.2, 1) * np.array([0.001, 0.001, 0.002, 0.002, 0.007, 0.005]), rng.uniform(2, 9), rng
        )
        return CameraPath(states, [shake], gaussian_filter1d(np.minimum(1, 0.05 + 2.5 * speed), 4))
    states[:, :2] = _drive(room.floor, start, focus, frames, pace, rng)[:, :2]
    gaze = np.unwrap(heading_of(focus - states[:, :2]))
    states[:, 3] = gaussian_filter1d(gaze, RATE, mode="nearest")
    sway = Wobble(
        rng.uniform(0.3, 1) * np.array([0.03, 0.03, 0.04, 0.25 * pace, 0.08, 0.05]), rng.uniform(0.08, 0.25), rng
    )
    tremor = Wobble(rng.uniform(0.3, 1) * np.array([0.005, 0.005, 0.01, 0.008, 0.008, 0.008]), 1.7, rng)
    return CameraPath(states, [sway, tremor])


def _viewpoint(kind: PathKind, room: Room, camera: Pinhole, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The best of a few random states by how much floor and seating it overlooks, and the middle of that."""
    shell, spots = room.shell, room.floor.spots(CLEARANCE)
    spots = spots[shell.contains(spots)] if shell.contains(spots).any() else spots
    limits = {"fixed": [(0.5, 1.3), (1.0, 2.0), (1.9, 3.2)], "robot": [(0.15, 0.5), (0.3, 1.1), (0.9, 1.6)]}
    height = min(rng.uniform(*rng.choice(limits.get(kind, [(1.0, 1.7)]))), shell.height - 0.12)
    steep = height > 1.9 and rng.random() < 0.4  # Such views show little floor, and would otherwise never be the best.
    half_view = np.arctan(camera.height / 2 / camera.focal)
    resting_places = np.reshape([place.centre for place in room.seats + 15 * room.beds], (-1, 2))
    jury, wanted = np.vstack([rng.choice(spots, 120), resting_places]), rng.integers(3, 9)
    best, best_seen = np.zeros(6), np.full(len(jury), False)
    for attempt in range(30):
        position, target = rng.choice(spots, 2)
        if kind == "fixed" and rng.random() < 0.75:
            wall = shell.walls[rng.integers(len(shell.walls))]
            bracket = wall.point(0.25, np.clip(rng.uniform(-0.7, 0.7), -0.5, 0.5) * max(0, wall.width - 0.5))
            position = bracket if room.floor.height(bracket) < height - 0.15 else position
        distance = np.clip(np.linalg.norm(target - position) * rng.uniform(0.5, 1.1), 1.2, 5)
        pitch = np.arctan2(0.9 - height, distance) + rng.normal(0, 0.3 * half_view)
        pitch = 0.0 if height < 1.5 and rng.random() < 0.25 else np.clip(pitch, *PITCH_LIMITS)
        pitch = PITCH_LIMITS[0] * rng.uniform(0.6, 1) if steep else pitch
        state = np.array([*position, height, heading_of(target - position), pitch, rng.normal(0, 0.025)])
        seen = floor_in_view(room.render(coarse(camera), _pose(state)), jury)
        if attempt == 0 or seen.sum() > best_seen.sum():
            best, best_seen = state, seen
        if attempt >= wanted and best_seen.mean() > 0.2:
            break
    return best, jury[best_seen].mean(0) if best_seen.any() else jury.mean(0)


def _drive(
    floor: Floor, start: np.ndarray, focus: np.ndarray, frames: int, pace: float, rng: np.random.Generator
) -> np.ndarray:
    """(frames, 3) x, y and yaw of a robot that drives, reverses, stops and turns, and tends to face the focus."""
    states = [start[[0, 1, 3]]]
    spots = floor.spots(CLEARANCE)
    spots = np.vstack([start[:2], spots[floor.region(spots) == floor.region(start[:2])]])
    speed, spin = pace * rng.uniform([0.2, 0.3], [1.0, 1.2])

    def turn_to(yaw: float) -> None:
        here, angle = states[-1], float(wrapped(yaw - states[-1][2]))
        states.extend(here + np.outer(np.linspace(0, angle, int(RATE * abs(angle) / spin) + 2), [0, 0, 1]))

    while len(states) < frames:
        here, chance = states[-1], rng.random()
        if chance < 0.2:
            states += [here] * int(RATE * rng.uniform(0.5, 3))
        elif chance < 0.42:
            turn_to(heading_of(focus - here[:2]) + rng.normal(0, 0.5))
        else:
            goals = rng.choice(spots, 40)
            reverse = np.linalg.norm(focus - here[:2]) < 2 and rng.random() < 0.7
            wanted = here[:2] + rng.uniform(1, 4) * (-1 if reverse else 1) * direction(heading_of(focus - here[:2]))
            route = floor.route(here[:2], goals[np.linalg.norm(goals - wanted, axis=1).argmin()])
            if route is None or (length := arc_lengths(route)[-1]) < 0.3:
                continue
            places = along(route, np.linspace(0, length, int(RATE * length / speed) + 2))
            yaws = np.unwrap(heading_of(np.gradient(places, axis=0))) + np.pi * reverse
            turn_to(yaws[0])
            states.extend(np.column_stack([places, yaws - yaws[0] + states[-1][2]]))
    return gaussian_filter1d(np.array(states), 7, axis=0, mode="nearest")[:frames]
