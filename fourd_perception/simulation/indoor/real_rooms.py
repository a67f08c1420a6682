"""Simulated people in real depth recordings of empty rooms, composited by depth."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt

from ...frontend.floor import find_floor
from ...types import Frame, Recording
from ..humans import RATE
from .camera_paths import CameraPath
from .floor import Floor, Grid
from .mesh import Finish, Material, Mesh, heading_of, merge, transform
from .pieces import Patch
from .rasteriser import Pinhole, ZBuffer
from .recording import film
from .scene import Location, build_scene
from .settings import Settings
from .truth import POINT_CLASSES, IndoorFrame

OPTICAL_UP = np.array([0.0, -1.0, 0.0])
LARGEST_SCALE = 1.35  # Rooms are enlarged at random, which makes space for people and varies the furniture's size.


class Footage:
    """Frames of a still room with nobody in it, in optical axes, with poses if there are several.

    The floor must be in view somewhere. It is found in the first frame, unless that frame has an `up`.
    """

    def __init__(self, name: str, frames: Iterable[Frame]) -> None:
        self.name, frames = name, list(frames)
        self.clouds = [frame.points[np.isfinite(frame.points).all(1) & (frame.points[:, 2] > 0)] for frame in frames]
        if not frames or not all(map(len, self.clouds)):
            raise ValueError(f"{name} needs frames, and points in each of them")
        if len(frames) > 1 and any(frame.pose is None for frame in frames):
            raise ValueError(f"every frame of {name} needs a pose")
        self.times = np.array([frame.stamp_ns - frames[0].stamp_ns for frame in frames]) / 1e9
        up = frames[0].up
        if up is None:
            up = find_floor(self.clouds[0][:: 1 + len(self.clouds[0]) // 8000], [OPTICAL_UP], np.array([0, 0, 1.0])).up
        if up is None:
            raise ValueError(f"no floor was found in the first frame of {name}; give that frame an `up`")
        level = np.eye(4)
        left = np.cross(up, [0, 0, 1]) / np.linalg.norm(up[:2])
        level[:3, :3] = np.cross(left, up), left, up
        poses = np.array([np.eye(4) if frame.pose is None else frame.pose for frame in frames])
        self.poses = level @ np.linalg.inv(poses[0]) @ poses
        samples = (cloud[:: 1 + len(cloud) * len(frames) // 200_000] for cloud in self.clouds)
        self.survey = np.concatenate(
            [transform(pose, sample) for pose, sample in zip(self.poses, samples, strict=True)]
        )
        floor = np.percentile(self.survey[:, 2], 1)
        floor = np.median(self.survey[self.survey[:, 2] < floor + 0.08, 2])
        self.poses[:, 2, 3] -= floor
        self.survey[:, 2] -= floor
        self.half_view = np.abs(self.clouds[0][:, :2] / self.clouds[0][:, 2:]).max(0)  # tangents, across and down


class RealRoom:
    """A backdrop that shows, for any pose, the real frame that was taken nearest to it."""

    def __init__(self, footage: Footage, scale: float) -> None:
        self.footage, self.scale = footage, scale
        self.seats, self.beds = list[Patch](), list[Patch]()
        self.poses = footage.poses.copy()
        self.poses[:, :3, 3] *= scale
        # Two faces stand for all pixels: the first for those with a depth, and the second for holes.
        finishes = (Finish(np.zeros(3, np.uint8), material) for material in (Material.MATTE, Material.WINDOW))
        self.mesh = merge(Mesh.painted(np.zeros((3, 3)), np.array([[0, 1, 2]]), finish) for finish in finishes)
        points = scale * footage.survey
        everywhere = np.vstack([points, self.poses[:, :3, 3]])[:, :2]
        grid = Grid(everywhere.min(0) - 1.5, everywhere.max(0) + 1.5)
        points = points[(points[:, 2] > 0.15) & (points[:, 2] < 2)]
        np.maximum.at(grid.heights, grid.cells(points[:, :2]), points[:, 2])
        self.floor = Floor(grid)

    def render(self, camera: Pinhole, pose: np.ndarray) -> ZBuffer:
        index = np.square(self.poses[:, :3, 2:] - pose[:3, 2:]).sum((1, 2)).argmin()  # by line of sight and position
        image, cloud = ZBuffer(camera, self.poses[index]), self.footage.clouds[index]
        cloud = cloud[:: 3 if len(cloud) > 12 * len(image.face) else 1]
        pixels = camera.pixels(cloud)
        image.inverse_depth[pixels[pixels >= 0]] = 1 / (self.scale * cloud[pixels >= 0, 2])
        # A hole takes the depth beside it, so that it still hides whoever is behind.
        holes = (image.inverse_depth == 0).reshape(camera.height, -1)
        nearest = distance_transform_edt(holes, return_distances=False, return_indices=True)
        image.inverse_depth = image.inverse_depth[np.ravel_multi_index(nearest, holes.shape).ravel()]
        image.face[:], image.facing[:], image.faces_drawn = holes.ravel(), 1, 2
        return image


def in_real_room(footage: Footage, seed: int, seconds: float = 10.0, settings: Settings | None = None) -> Recording:
    """An episode in the footage, played back and forth. It has up to two people, unless the settings say otherwise.

    The footage sets the view. The camera is "fixed" on one frame, or else moves as the real one did. The simulated
    sensor, by default of structured light, adds its faults to the real ones, so that they do not mark the people out.
    """
    settings = settings or Settings()
    if settings.people is None and settings.cast is None and not settings.crop:
        settings = replace(settings, people=int(np.random.default_rng([seed, 16]).choice([0, 1, 1, 1, 2])))
    settings = replace(settings, sensor=settings.sensor or "structured_light")
    frames = functools.partial(_frames, footage, seed, seconds, settings)
    return Recording(f"{footage.name}_{seed}", frames, POINT_CLASSES, synthetic=True)


def _frames(footage: Footage, seed: int, seconds: float, settings: Settings) -> Iterator[IndoorFrame]:
    scene = build_scene(seed, seconds, settings, locate=functools.partial(_locate, footage, settings))
    return film(scene, seed, seconds, settings)


def _locate(footage: Footage, settings: Settings, frames: int, rng: np.random.Generator) -> Location:
    room, length = RealRoom(footage, rng.uniform(1, LARGEST_SCALE)), max(footage.times[-1], 1e-3)
    fixed = settings.camera == "fixed" or (settings.camera is None and rng.random() < 0.4)
    clock = rng.uniform(0, 2 * length) + np.arange(frames) / RATE * (not fixed)
    indices = np.rint(np.interp(np.abs(clock % (2 * length) - length), footage.times, np.arange(len(footage.times))))
    sight, position = room.poses[indices.astype(int), :3, 2:].transpose(2, 0, 1)
    states = np.column_stack([position, np.unwrap(heading_of(sight)), np.arcsin(sight[:, 2]), np.zeros(frames)])
    camera = Pinhole(*settings.size, float((np.divide(settings.size, 2) / footage.half_view).max()))
    return room, camera, CameraPath(states)
