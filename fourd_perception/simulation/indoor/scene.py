"""A whole episode before any sensor looks at it: the room, everything that moves in it, and the camera's path."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, get_args

import numpy as np

from ..humans import RATE, Body
from . import movers
from .actors import Actor, Person
from .assets import load_assets
from .camera_paths import CameraPath, PathKind, plan_camera
from .casting import draw_bodies, motion_library, populate
from .catalogue import Catalogue
from .choreography import NoRoomError
from .floor import CELL, Floor
from .mesh import Mesh
from .performer import UPRIGHT, Stage
from .pieces import Patch
from .rasteriser import Pinhole, ZBuffer
from .room_types import RoomKind
from .rooms import Room, furnished_room
from .settings import Settings
from .sight import Sight, coarse
from .traffic import Course, Traffic

CAMERA_ODDS = (0.55, 0.33, 0.12)  # fixed, robot, hand-held
ROOM_ODDS = (0.17, 0.13, 0.05, 0.12, 0.11, 0.11, 0.12, 0.06, 0.13)
TRIES = 80
FLOOR_EACH = 1.3  # square metres in view, away from obstacles, that each person needs to move about


class Backdrop(Protocol):
    """What stands still: a simulated room, or a real one."""

    mesh: Mesh
    floor: Floor
    seats: list[Patch]
    beds: list[Patch]

    def render(self, camera: Pinhole, pose: np.ndarray) -> ZBuffer: ...


Location = tuple[Backdrop, Pinhole, CameraPath]


@dataclass
class Scene:
    room: Backdrop
    people: list[Person]
    things: list[Actor]
    camera: Pinhole
    path: CameraPath


def build_scene(
    seed: int,
    seconds: float,
    settings: Settings,
    locate: Callable[[int, np.random.Generator], Location] | None = None,
    reserve: Callable[[Stage], None] | None = None,
) -> Scene:
    """The same for every resolution of one aspect ratio, every rate and every sensor.

    `locate` gives a place other than a simulated room, for so many frames of motion. `reserve` may claim some of the
    floor before the cast does. Places are drawn until one has room for everybody.
    """
    rng, frames = np.random.default_rng([seed, 13]), round(seconds * RATE) + 3
    assets = load_assets(settings.furniture, settings.cache) if settings.furniture and settings.cache else ()
    catalogue = Catalogue((asset for asset in assets if asset.permissive or not settings.permissive), rng)
    bodies = draw_bodies(settings, rng)
    for attempt in range(TRIES):
        room, camera, path = locate(frames, rng) if locate else _simulated_location(frames, settings, catalogue)
        stage = _stage((room, camera, path), frames, settings, rng)
        if not locate and attempt < TRIES // 4 and _is_cramped(stage, bodies):
            continue
        try:
            if reserve:
                reserve(stage)
            people, things = populate(stage, bodies, settings, catalogue)
        except NoRoomError as error:
            reason = str(error)
            continue
        if isinstance(room, Room):
            things += [movers.swinging_door(door, stage) for door in room.shell.doors]
            things += [movers.swaying(cloth, rng) for cloth in room.shell.curtains]
        return Scene(room, people, things, camera, path)
    raise ValueError(f"none of {TRIES} rooms suits these settings: {reason}")


def _simulated_location(frames: int, settings: Settings, catalogue: Catalogue) -> Location:
    rng = catalogue.rng
    room = furnished_room(settings.room or rng.choice(get_args(RoomKind), p=ROOM_ODDS), catalogue)
    view = settings.view_degrees or (rng.uniform(55, 72) if rng.random() < 0.45 else rng.uniform(65, 110))
    camera = Pinhole.with_view(settings.size, np.radians(view))
    kind = settings.camera or rng.choice(get_args(PathKind), p=CAMERA_ODDS)
    pace = 1.0 if settings.cast is None else 0.2  # A quick camera would leave a scripted cast behind.
    return room, camera, plan_camera(kind, room, camera, frames, pace, rng)


def _stage(location: Location, frames: int, settings: Settings, rng: np.random.Generator) -> Stage:
    (room, camera, path), traffic = location, Traffic(frames)
    if path.states[0, 2] < 2.1:  # People walk under a higher one.
        traffic.courses[path] = Course(path.states[:, None, :2], np.array([0.27]))
    sight = Sight(lambda time: room.render(coarse(camera), path.pose(time)), path.is_fixed)
    library, scripted = motion_library(settings), settings.cast is not None
    return Stage(room.floor, room.seats, room.beds, sight, traffic, library, rng, in_full_view=scripted)


def _is_cramped(stage: Stage, bodies: list[Body]) -> bool:
    needed = FLOOR_EACH * len(bodies) * (2.5 if stage.in_full_view else 1)
    return bool(stage.sight.share_seen(stage.spots, UPRIGHT, 1.0).sum() * CELL**2 < needed)
