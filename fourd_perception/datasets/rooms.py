"""MSR-Action3D's people, who have no background, placed in rooms and seen by other cameras."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..io.projection import OUT_OF_VIEW, project, z_buffer
from ..simulation import FIRST_TRAINING_SEED, fingerprint, room
from ..simulation.camera import Camera
from ..simulation.renderer import cast, placed
from ..types import IDLE, Frame, Recording
from . import seven_scenes
from .dataset import Dataset
from .settings import DataSettings

CLIPS_IN_A_ROOM = 4
REAL_SHARE, AWKWARD_SHARE = 0.2, 0.3
LEAD_IN = 3  # frames that warm the front end up, and are not trained on
UPRIGHT = np.array([[0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])  # from MSR's axes to the room's
MSR_DETAIL = 85  # points a metre that a person can supply without holes


class Stage:
    """A fixed camera in one room, in which MSR's people can be shown.

    With `backgrounds` the room is a real one from 7-Scenes, and each frame takes one of four real depth images, so that
    it flickers as a real sensor's does. On an `awkward` stage the person is too close to be seen whole, behind
    furniture, turned aside, or walking.
    """

    def __init__(self, seed: int, backgrounds: Path | None = None, awkward: bool = False) -> None:
        self.rng = rng = np.random.default_rng([seed, 3])
        chances = np.random.default_rng([seed, 4]).random(4) < [0.4, 0.4, 0.35, 0.45]
        close, hidden, turned, walks = chances & awkward
        self.pose = room.viewpoint(rng, close)
        width = int(min(rng.choice([100, 160, 200, 240]), MSR_DETAIL * 1.06 * -self.pose[0, 3]))
        self.camera = Camera(width, width * 3 // 4, rng)
        self.turn, self.mirrored = rng.normal(0, 0.12), rng.random() < 0.5
        solids = room.furnish(rng, cramped=hidden)
        self.stride = rng.uniform(-1, 1, 3) * [0.5, 0.8, 0] if walks else np.zeros(3)
        self.turn += rng.uniform(-0.8, 0.8) if turned else 0
        self.acts = not (walks or close or abs(self.turn) > 0.5)  # Otherwise the action is not the one of its name.
        hits = cast(self.camera.rays, self.pose, solids, np.array([solid.pose for solid in solids]))
        self.depths = [np.where(hits.facing > 0.1, hits.depth, np.inf)]
        if backgrounds:
            first, frames = rng.integers(seven_scenes.TRAINING_FRAMES - 4), _real_frames(backgrounds)
            scale = -self.pose[0, 3] * rng.uniform(0.55, 0.9) * np.array([rng.choice([-1, 1]), 1, 1])
            poses = [np.linalg.inv(frames[first].pose) @ frame.pose for frame in frames[first : first + 4]]  # type: ignore[arg-type, operator]
            clouds = (
                frame.points @ pose[:3, :3].T + pose[:3, 3] for frame, pose in zip(frames[first:], poses, strict=False)
            )
            self.depths = [self._without_obstacles(self._draw(cloud * scale)[0]) for cloud in clouds]

    def show(self, frames: Iterable[Frame], first: Frame | None = None) -> Iterator[Frame]:
        """The frames as this camera sees them, placed so that the person of the `first` stands on the clear spot."""
        to_camera = None
        for frame in frames:
            if to_camera is None and len(frame.points):
                upright = (first or frame).points @ UPRIGHT[:3, :3].T
                foot = np.array([*np.median(upright[:, :2], 0), np.percentile(upright[:, 2], 0.2)])
                side = np.diag([1, -1 if self.mirrored else 1, 1, 1])
                to_camera = np.linalg.inv(self.pose) @ placed((0, 0, 0.02), self.turn) @ side @ placed(-foot) @ UPRIGHT
            phase, stride = 1.4 * frame.stamp_ns / 1e9, self.stride @ self.pose[:3, :3]
            placing = placed(stride * np.sin(phase)) @ (np.eye(4) if to_camera is None else to_camera)
            shown = self._capture(frame, placing, 1.4 * stride * np.cos(phase))
            yield shown if self.acts or not len(frame.points) else replace(shown, action=None)

    def _capture(self, frame: Frame, to_camera: np.ndarray, pace: np.ndarray) -> Frame:
        rng, behind = self.rng, self.depths[self.rng.integers(len(self.depths))]
        depth, source = self._draw(frame.points @ to_camera[:3, :3].T + to_camera[:3, 3])
        person = np.flatnonzero(depth < behind)
        depth = np.minimum(depth, behind).astype(np.float32)
        depth[np.isinf(depth) | (rng.random(len(depth)) < self.camera.dropout)] = np.nan
        depth += self.camera.noise * depth**2 * rng.standard_normal(len(depth), np.float32)
        labels, velocity = np.full(len(depth), room.BACKGROUND, np.uint8), np.zeros((len(depth), 3), np.float32)
        labels[person] = 0 if frame.labels is None else frame.labels[source[person]]
        velocity[person] = np.nan if frame.velocity is None else frame.velocity[source[person]] @ to_camera[:3, :3].T
        velocity[person] += pace
        points = self.camera.rays.astype(np.float32) * depth[:, None]
        return replace(frame, points=points, pose=np.eye(4), labels=labels * np.isfinite(depth), velocity=velocity)

    def _draw(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each pixel's depth, and the row of the point that it shows."""
        pixels, depth = project(points, self.camera.intrinsics, self.camera.shape, near=0.1)
        nearest = z_buffer(pixels, depth, self.camera.shape).ravel()
        visible = np.flatnonzero((pixels != OUT_OF_VIEW) & (depth == nearest[pixels]))
        rows = np.zeros(len(nearest), int)
        rows[pixels[visible]] = visible
        return nearest, rows

    def _without_obstacles(self, depth: np.ndarray) -> np.ndarray:
        x, y, _ = (self.camera.rays * depth.clip(0, 99)[:, None] @ self.pose[:3, :3].T + self.pose[:3, 3]).T
        return np.where(np.hypot(x.clip(0), y) < 0.7 * room.CLEAR_RADIUS, np.inf, depth)


def with_rooms(dataset: Dataset, settings: DataSettings) -> Dataset:
    """The clean clips, each of them in `settings.rooms` rooms too, and rooms with nobody in them."""
    rng, recordings, seed = np.random.default_rng(0), list(dataset.recordings), FIRST_TRAINING_SEED
    real = Path(settings.backgrounds).expanduser().resolve() if settings.backgrounds else None
    for subject in sorted({clip.group for clip in dataset.recordings}) * settings.rooms:
        clips = [clip for clip in dataset.recordings if clip.group == subject]
        for order in np.array_split(rng.permutation(len(clips)), max(1, len(clips) // CLIPS_IN_A_ROOM)):
            seed += 1
            stage = functools.partial(
                Stage, seed, real if rng.random() < REAL_SHARE else None, rng.random() < AWKWARD_SHARE
            )
            shown: list[Recording | None] = [clips[index] for index in order]
            if rng.random() < 0.4:
                shown.append(None)  # the room with nobody in it
            for clip in shown:
                lead_in = LEAD_IN if clip is not None and rng.random() < 0.8 else 0
                frames = functools.partial(_staged, stage, clip, lead_in, dataset.rate_hz)
                name = f"{clip.name if clip else 'nobody'}_in_{seed}"
                recordings.append(Recording(name, frames, group=str(seed), synthetic=True, lead_in=lead_in))
    moving = [room.empty_room(FIRST_TRAINING_SEED + index) for index in range(len(recordings) // 25)]
    if real:
        walks = [slice(first, seven_scenes.TRAINING_FRAMES, step) for step in (1, 2, 3) for first in range(step)]
        moving += [
            Recording(f"kitchen_{i}", functools.partial(_walk, real, w), synthetic=True)
            for i, w in enumerate(walks * 4)
        ]
    credit = f"{dataset.credit}. In simulated rooms" + (
        ", and frames 0-49 of 7-Scenes (Shotton et al., 2013)" if real else ""
    )
    source = f"{dataset.source} {credit} {real} {fingerprint(__file__)}"
    return replace(dataset, recordings=recordings + moving, credit=credit, source=source)


def in_unseen_room(stream: Recording, seed: int) -> Recording:
    """A test stream, placed in the simulated room of this seed. Training uses only higher seeds."""
    return replace(stream, name=f"{stream.name}_in_{seed}", frames=lambda: Stage(seed).show(stream.frames()))


def _staged(stage: functools.partial, clip: Recording | None, lead_in: int, rate_hz: float) -> Iterator[Frame]:
    frames = list(clip.frames()) if clip else [Frame(np.empty((0, 3)), 0, action=IDLE)] * 24
    # The lead-in is a few frames from the action's first half, in reverse. The sampler then knows where the person
    # moves, as it would in the middle of a stream.
    preview = frames[len(frames) // 2 :: -max(1, len(frames) // 5)][:lead_in]
    preview += frames[:1] * (lead_in - len(preview))
    for index, frame in enumerate(stage().show(preview + frames, frames[0] if len(frames[0].points) else None)):
        yield replace(frame, stamp_ns=round(index / rate_hz * 1e9))


@functools.cache
def _real_frames(folder: Path) -> list[Frame]:
    frames = seven_scenes.read(folder, slice(seven_scenes.TRAINING_FRAMES))
    return [replace(frame, points=frame.points[frame.points[:, 2] > 0][::2]) for frame in frames]


def _walk(folder: Path, numbers: slice) -> Iterator[Frame]:
    """A real, empty room, with the errors that odometry makes in it."""
    for frame in seven_scenes.read(folder, numbers):
        labels = np.full(len(frame.points), room.BACKGROUND, np.uint8)
        yield replace(frame, pose=None, labels=labels, velocity=np.zeros_like(frame.points))
