"""Films a scene with a depth camera, frame by frame, with all its truth."""

import functools
from collections.abc import Iterator, Sequence

import numpy as np

from ...types import IDLE, Recording
from .actors import Actor, Figure
from .mesh import BACKGROUND, Mesh, merge, transform
from .rasteriser import ZBuffer
from .scene import Scene, build_scene
from .sensor import DepthSensor, Measurement
from .sensor_models import REAL_SENSORS, random_sensor_model
from .settings import Crop, Settings
from .truth import POINT_CLASSES, IndoorFrame

RATES_HZ = (5, 6, 7.5, 10, 10, 12, 15, 15, 15, 20, 30, 30)


def episode(seed: int, seconds: float = 10.0, settings: Settings | None = None, start_s: float = 0.0) -> Recording:
    """A recording of `IndoorFrame`s that depends on its arguments alone. Nothing is built until it is read.

    The frames before `start_s` are left out.
    """
    if not 0 < seconds < np.inf or seed < 0:
        raise ValueError(f"an episode needs a positive length and a seed from 0 up, not {seconds} s and {seed}")
    frames = functools.partial(_frames, seed, seconds, settings or Settings(), start_s)
    return Recording(f"indoor_{seed}", frames, POINT_CLASSES, synthetic=True)


def _frames(seed: int, seconds: float, settings: Settings, start_s: float) -> Iterator[IndoorFrame]:
    return film(build_scene(seed, seconds, settings), seed, seconds, settings, start_s)


def film(scene: Scene, seed: int, seconds: float, settings: Settings, start_s: float = 0.0) -> Iterator[IndoorFrame]:
    """Only the settings of the sensor, the rate and the crop matter here."""
    sensor = choose_sensor(scene, seed, settings)
    compositor, empty_room = Compositor(scene.room.mesh, scene.people, scene.things), None
    times = frame_times(seconds, settings, np.random.default_rng([seed, 15]))
    for time in times[times >= start_s]:
        if empty_room is None or not scene.path.is_fixed:
            empty_room = scene.room.render(scene.camera, scene.path.pose(time))
        frame = compositor.capture(empty_room.copy(), sensor, time)
        yield cropped(frame, settings.crop) if settings.crop else frame


def choose_sensor(scene: Scene, seed: int, settings: Settings) -> DepthSensor | None:
    """None for an ideal one."""
    rng = np.random.default_rng([seed, 14])
    kind = settings.sensor or REAL_SENSORS[rng.choice(3, p=[0.4, 0.35, 0.25])]
    return None if kind == "ideal" else DepthSensor(scene.camera, random_sensor_model(kind, rng), rng)


def frame_times(seconds: float, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    rate = settings.rate_hz or rng.choice(RATES_HZ)
    times = np.arange(max(1, round(seconds * rate))) / rate
    if not settings.jitter:
        return times
    times[1:] += (rng.uniform(0, 0.1) * rng.standard_normal(len(times) - 1)).clip(-0.3, 0.3) / rate
    return times[(rng.random(len(times)) > rng.choice([0, 0, 0.04])) | (times == 0)]


class Compositor:
    """Draws the actors over an image of the empty room, and labels what a sensor makes of it."""

    def __init__(self, room: Mesh, people: Sequence[Figure], things: list[Actor], last_time: float = -1.0) -> None:
        self.people, self.things, self.last_time = people, things, last_time
        meshes = [room, *(actor.mesh for actor in (*things, *people))]
        self.faces = merge(meshes)
        ids = [0] * (1 + len(things)) + [person.id for person in people]
        self.track_ids = np.repeat(np.array(ids, np.uint8), [len(mesh.faces) for mesh in meshes])

    def capture(self, image: ZBuffer, sensor: DepthSensor | None, time: float) -> IndoorFrame:
        """The room's faces must be the only ones drawn so far."""
        for thing in self.things:
            vertices, velocities = thing.moving_vertices(time)
            image.draw(vertices, thing.mesh.faces, velocities)
        bodies = [self._draw_person(image, person, time) for person in self.people]
        depth, source, stray = self._measure(image, sensor, time)

        face, valid = image.face.take(source), np.isfinite(depth)
        on_surface = valid & ~stray
        track_ids = self.track_ids.take(face) * on_surface
        velocity = image.velocity.take(source, 0)
        velocity[np.flatnonzero(~on_surface)] = 0
        frame = IndoorFrame(
            points=image.camera.rays * depth[:, None],
            stamp_ns=round(time * 1e9),
            pose=image.pose,
            labels=np.where(stray, BACKGROUND, self.faces.labels.take(face)) * valid,
            velocity=velocity,
            intrinsics=image.camera.intrinsics,
            up=image.pose[2, :3].copy(),
            height=image.camera.height,
            track_ids=track_ids,
        )
        counts = np.bincount(track_ids[track_ids > 0], minlength=len(self.people) + 1)
        for person, (vertices, whole) in zip(self.people, bodies, strict=True):
            pixels = int(counts[person.id])
            share = min(1.0, pixels / max(whole, 1))
            frame.tracks.append(person.truth(time, self.last_time, vertices, image.from_world, pixels, share))
        self.last_time = time
        return with_scene_action(frame)

    @staticmethod
    def _draw_person(image: ZBuffer, person: Figure, time: float) -> tuple[np.ndarray, float]:
        """Returns their vertices, and how many pixels they would cover in a boundless image of them alone."""
        vertices, velocities = person.moving_vertices(time)
        covered = image.draw(vertices, person.mesh.faces, velocities)
        if not covered:
            return vertices, 0
        inside = image.camera.pixels(transform(image.from_world, vertices)) >= 0
        return vertices, covered / max(float(person.vertex_shares @ inside), 1e-3)

    def _measure(self, image: ZBuffer, sensor: DepthSensor | None, time: float) -> Measurement:
        if sensor:
            return sensor.measure(image.inverse_depth, image.facing, self.faces.materials.take(image.face), time)
        depth = 1 / np.where(image.face < 0, np.nan, image.inverse_depth)
        return Measurement(depth, np.arange(len(depth)), np.zeros(len(depth), bool))


def with_scene_action(frame: IndoorFrame) -> IndoorFrame:
    acting = [person for person in frame.tracks if person.points and person.action != IDLE]
    nearest = min(acting, key=lambda person: float(np.linalg.norm(person.position)), default=None)
    frame.action, frame.onset = (nearest.action, nearest.onset) if nearest else (IDLE, False)
    return frame


def cropped(frame: IndoorFrame, crop: Crop) -> IndoorFrame:
    """Blank all but the one person's points, or all but what is above the floor in a box around them."""
    (person,), kept = frame.tracks, frame.track_ids > 0
    if frame.pose is None or frame.up is None or frame.labels is None or frame.velocity is None:
        raise ValueError("only a frame with all its truth can be cropped")
    if crop == "box":
        axes = np.array([person.heading, np.cross(frame.up, person.heading), frame.up])
        inside = (np.abs((frame.points - person.position) @ axes.T) < person.size / 2 + 0.15).all(1)
        kept |= inside & (frame.points @ frame.up + frame.pose[2, 3] > 0.12)
    frame.points[~kept], frame.labels[~kept], frame.velocity[~kept] = np.nan, 0, 0
    return frame
