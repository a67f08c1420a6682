"""A real person, recorded by a level depth camera with the background removed, standing in a simulated room."""

import functools
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...types import Frame, Recording, TrueTrack
from ..humans import RATE
from ..renderer import placed
from .actors import Figure, upright_box
from .choreography import NoRoomError
from .mesh import Finish, Material, Mesh, heading_of, transform
from .performer import Stage
from .recording import Compositor, choose_sensor, cropped
from .scene import build_scene
from .settings import Settings
from .shapes import grid_faces
from .traffic import Course
from .truth import POINT_CLASSES, IndoorFrame

UPRIGHT = np.array([[0, 0, -1, 0], [1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])  # optical axes -> facing +x, z up
LONGEST_EDGE = 0.12  # metres of depth across a face; more is a gap between limbs
ELBOW_ROOM = 0.6


class RealFigure(Figure):
    """One frame's points, joined into triangles as they lie in the image that they came from."""

    def __init__(self, number: int, frame: Frame, focal: float, placing: np.ndarray, standing_height: float) -> None:
        points = frame.points
        pixels = points[:, 1::-1] / points[:, 2:] * focal
        rows, columns = np.rint(pixels - pixels.min(0)).astype(int).T
        image = np.full((rows.max() + 2, columns.max() + 2), -1)
        image[rows, columns] = np.arange(len(points))
        faces = image.ravel()[grid_faces(*image.shape)]
        faces = faces[faces.min(1) >= 0]
        faces = faces[np.ptp(points[faces, 2], axis=1) < LONGEST_EDGE]
        mesh = Mesh.painted(transform(placing, points), faces, Finish(np.full(3, 128, np.uint8), Material.MATTE))
        labels = np.zeros(len(points), np.uint8) if frame.labels is None else frame.labels.astype(np.uint8)
        super().__init__(number, replace(mesh, labels=labels[faces[:, 0]]), lambda _: mesh.vertices)
        self.velocities = np.full_like(points, np.nan) if frame.velocity is None else frame.velocity @ placing[:3, :3].T
        self.frame, self.heading = frame, float(heading_of(-placing[:, 2]))
        self.is_standing = mesh.vertices[:, 2].max() > 0.85 * standing_height

    def moving_vertices(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        return self.mesh.vertices, self.velocities

    def truth(
        self, time: float, since: float, vertices: np.ndarray, to_sensor: np.ndarray, pixels: int, share: float
    ) -> TrueTrack:
        """The box holds only the side of them that was recorded. They keep their place, so their velocity is zero."""
        box, posture = upright_box(vertices, self.heading, to_sensor), "standing" if self.is_standing else None
        return TrueTrack(
            self.id, "person", *box, np.zeros(3), pixels, share, posture, self.frame.action, self.frame.onset
        )


def with_real_person(clip: Recording, focal: float, seed: int, settings: Settings | None = None) -> Recording:
    """The clip's person, who has the highest id, facing the camera among `settings.people` simulated ones.

    `focal` is the recording camera's, in pixels. The clip sets the stamps, and its actions, labels and velocities are
    passed on as they are: name them as `humans.ACTIONS` and `POINT_CLASSES` do. Frames with no points are left out.
    """
    settings = settings or Settings()
    if settings.crop and (settings.people or settings.cast):
        raise ValueError("a crop is of one person, so there can be no simulated ones beside the real one")
    if settings.people is None and settings.cast is None and not settings.crop:
        settings = replace(settings, people=int(np.random.default_rng([seed, 17]).choice([0, 0, 1, 1, 2, 3])))
    frames = functools.partial(_frames, clip, focal, seed, settings)
    return Recording(f"{clip.name}_indoor_{seed}", frames, POINT_CLASSES, clip.group, synthetic=True)


def _frames(clip: Recording, focal: float, seed: int, settings: Settings) -> Iterator[IndoorFrame]:
    frames = [frame for frame in clip.frames() if len(frame.points) > 50]
    if not frames:
        raise ValueError(f"{clip.name} shows nobody")
    times, places = np.array([frame.stamp_ns - frames[0].stamp_ns for frame in frames]) / 1e9, list[np.ndarray]()
    others = replace(settings, people=0, crop=None) if settings.crop else settings
    scene = build_scene(seed, times[-1] + 0.1, others, reserve=lambda stage: places.append(_reserve(stage)))

    rng, upright = np.random.default_rng([seed, 18]), transform(UPRIGHT, frames[0].points)
    feet = np.array([*np.median(upright[:, :2], 0), np.percentile(upright[:, 2], 0.2) - 0.02])
    stretch = np.diag([*rng.uniform(0.9, 1.08) * np.array([1, rng.choice([-1, 1]) * rng.uniform(0.92, 1.12), 1]), 1])
    placing, height = places[-1] @ stretch @ placed(-feet) @ UPRIGHT, stretch[2, 2] * np.ptp(upright[:, 2])
    sensor = choose_sensor(scene, seed, settings)
    for frame, time, before in zip(frames, times, [-1.0, *times], strict=False):
        people = [*scene.people, RealFigure(len(scene.people) + 1, frame, focal, placing, height)]
        compositor = Compositor(scene.room.mesh, people, scene.things, before)
        shown = compositor.capture(scene.room.render(scene.camera, scene.path.pose(time)), sensor, time)
        yield cropped(shown, settings.crop) if settings.crop else shown


def _reserve(stage: Stage) -> np.ndarray:
    """(4, 4): a place in view that is seen from about the front all the time, as only their front was recorded."""
    spots = stage.rng.choice(stage.spots, 300)
    times = np.linspace(0, stage.traffic.frames / RATE, 4)
    towards = np.array([stage.sight.position(time) - spots for time in times])  # (times, spots, 2)
    distances = np.linalg.norm(towards, axis=-1)
    usable = (stage.floor.clearance(spots) > 0.4) & (stage.traffic.room_at(stage, spots, 0) > 1.2)
    usable &= np.mean([stage.sight.share_seen(spots, (0.4, 1.0, 1.6, 2.0), time) for time in times], 0) > 0.6
    usable &= ((towards * towards[0]).sum(-1) / distances / distances[0]).min(0) > 0.87
    usable &= distances.min(0) > 1.5 * abs(stage.sight.height() - 1)
    if not usable.any():
        raise NoRoomError("no place for the real person")
    odds = usable / distances[0] ** 2
    index = stage.rng.choice(len(spots), p=odds / odds.sum())
    stage.traffic.courses[object()] = Course(spots[index][None, None], np.array([ELBOW_ROOM]))
    return placed((*spots[index], 0), float(heading_of(towards[:, index].mean(0))) + stage.rng.normal(0, 0.2))
