"""A whole episode before any sensor looks at it: the room, everything that moves in it, and the camera's path."""

import functools
from dataclasses import dataclass
from typing import get_args

import numpy as np

from ..humans import RATE, AnnyShapes, Body, MotionLibrary, carrying, random_body
from . import belongings, movers
from .actors import Actor, Person
from .assets import load_assets
from .camera_paths import CameraPath, PathKind, plan_camera
from .catalogue import Catalogue
from .choreography import NoRoomError, follow_script, improvise
from .performer import Stage
from .rasteriser import Pinhole
from .room_types import RoomKind
from .rooms import Room, furnished_room
from .settings import MOST_PEOPLE, Settings
from .sight import Sight
from .traffic import Course, Traffic

PEOPLE_ODDS = (0.1, 0.17, 0.18, 0.16, 0.14, 0.09, 0.07, 0.05, 0.04)  # of none to eight
CAMERA_ODDS = (0.55, 0.33, 0.12)  # fixed, robot, hand-held
ROOM_ODDS = (0.17, 0.13, 0.05, 0.12, 0.11, 0.11, 0.12, 0.06, 0.13)
ROOMS_TO_TRY = 40

_library, _anny_shapes = functools.cache(MotionLibrary), functools.cache(AnnyShapes)  # read once in a process


@dataclass
class Scene:
    room: Room
    people: list[Person]
    things: list[Actor]
    camera: Pinhole
    path: CameraPath


def build_scene(seed: int, seconds: float, settings: Settings) -> Scene:
    """The same for every resolution of one aspect ratio, every rate and every sensor."""
    rng = np.random.default_rng([seed, 13])
    count = int(rng.choice(MOST_PEOPLE + 1, p=PEOPLE_ODDS))
    count = len(settings.cast) if settings.cast is not None else 1 if settings.crop else count
    count = count if settings.people is None else settings.people
    shapes = _anny_shapes(settings.cache) if settings.anny else None
    bodies = [random_body(rng, shapes) for _ in range(count)]
    for _ in range(ROOMS_TO_TRY):
        try:
            return _stage_scene(bodies, round(seconds * RATE) + 3, settings, rng)
        except NoRoomError as error:
            reason = error
    raise ValueError(f"none of {ROOMS_TO_TRY} rooms suits these settings: {reason}")


def _stage_scene(bodies: list[Body], frames: int, settings: Settings, rng: np.random.Generator) -> Scene:
    assets = load_assets(settings.furniture, settings.cache) if settings.furniture and settings.cache else ()
    catalogue = Catalogue((asset for asset in assets if asset.permissive or not settings.permissive), rng)
    room = furnished_room(settings.room or rng.choice(get_args(RoomKind), p=ROOM_ODDS), catalogue)
    view = settings.view_degrees or (rng.uniform(55, 72) if rng.random() < 0.45 else rng.uniform(65, 110))
    camera = Pinhole.with_view(settings.size, np.radians(view))
    path = plan_camera(settings.camera or rng.choice(get_args(PathKind), p=CAMERA_ODDS), room, camera, frames, rng)

    traffic = Traffic(frames)
    if path.states[0, 2] < 2.1:
        traffic.courses[path] = Course(path.states[:, None, :2], np.array([0.27]))
    library = _library(
        settings.motion, settings.motion and settings.cache, settings.split, settings.permissive, settings.stored_only
    )
    sight = Sight(room.mesh, camera, path.pose, path.is_fixed)
    stage = Stage(room.floor, room.seats, room.beds, sight, traffic, library, rng, settings.cast is not None)
    people, things = populate(stage, bodies, settings, catalogue)
    things += [movers.swinging_door(door, stage) for door in room.shell.doors]
    things += [movers.swaying(cloth, rng) for cloth in room.shell.curtains]
    return Scene(room, people, things, camera, path)


def populate(
    stage: Stage, bodies: list[Body], settings: Settings, catalogue: Catalogue
) -> tuple[list[Person], list[Actor]]:
    """The people, numbered from 1, and the things that move with them or by themselves."""
    rng, people, things = stage.rng, list[Person](), list[Actor | None]()
    if settings.cast is not None:
        performers = follow_script(stage, bodies, settings.cast)
    else:
        if bodies and rng.random() < 0.04 and (ride := movers.wheelchair_ride(stage, bodies[0])):
            people, things = [Person(1, bodies[0], ride[0], rng)], [ride[1]]
        performers = improvise(stage, bodies[len(people) :])
    if len(people) + len(performers) < len(bodies):
        raise NoRoomError(f"no place for {len(bodies)} people")
    for performer in performers:
        assert performer.motion
        motion, load = performer.motion, performer.load
        if load:  # The arms take a moment to rise and to fall, which must lie outside the episode.
            motion = carrying(motion[np.arange(-15, len(motion) + 15).clip(0, len(motion) - 1)], rng, load)[15:]
        people.append(person := Person(len(people) + 1, performer.body, motion, rng))
        things += belongings.picked_things(person, rng)
        things.append(belongings.carried_thing(person, load, catalogue) if load else None)
        things.append(belongings.blanket(person, rng) if rng.random() < 0.5 else None)
    things += [movers.roaming_thing(stage, catalogue) for _ in range(rng.poisson(0.4 if people else 1.2))]
    return people, [thing for thing in things if thing]
