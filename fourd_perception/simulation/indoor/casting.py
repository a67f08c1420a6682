"""Chooses an episode's bodies and motion, and puts them on a stage with their belongings."""

import functools

import numpy as np

from ..humans import ACTIONS, RATE, AnnyShapes, Body, MotionLibrary, carrying, random_body
from ..humans.labels import runs
from . import belongings, movers
from .actors import Actor, Person
from .catalogue import Catalogue
from .choreography import NoRoomError, follow_script, improvise
from .performer import Stage
from .settings import MOST_PEOPLE, Role, Settings

PEOPLE_ODDS = (0.1, 0.17, 0.18, 0.16, 0.14, 0.09, 0.07, 0.05, 0.04)  # of none to eight
LEAST_SHARE_SEEN = 0.7  # of somebody who plays a scripted part

_library, _anny_shapes = functools.cache(MotionLibrary), functools.cache(AnnyShapes)  # read once in a process


def draw_bodies(settings: Settings, rng: np.random.Generator) -> list[Body]:
    count = int(rng.choice(MOST_PEOPLE + 1, p=PEOPLE_ODDS))
    if settings.cast is not None:
        count = len(settings.cast)
    elif settings.people is not None:
        count = settings.people
    elif settings.crop:
        count = 1
    shapes = _anny_shapes(settings.cache) if settings.anny else None
    return [random_body(rng, shapes) for _ in range(count)]


def motion_library(settings: Settings) -> MotionLibrary:
    cache = settings.cache if settings.motion else None
    return _library(settings.motion, cache, settings.split, settings.permissive, settings.stored_only)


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
    actors = [thing for thing in things if thing]
    for person, role in zip(people, settings.cast or (), strict=False):
        _check_in_view(stage, person, role, [actor for actor in (*people, *actors) if actor is not person])
    return people, actors


def _check_in_view(stage: Stage, person: Person, role: Role, others: list[Actor]) -> None:
    """Planning knows what the room hides, but not what those who plan later will."""
    for action in role.actions:
        spans = runs(person.motion.actions[: stage.traffic.frames] == ACTIONS.index(action))
        shares = []
        for frame in np.linspace(*spans[0], 5) if spans else ():
            image = stage.sight.image_at(frame / RATE)
            for other in others:
                image.draw(other.vertices_at(frame / RATE), other.mesh.faces)
            first_face = image.faces_drawn
            covered = image.draw(person.vertices_at(frame / RATE), person.mesh.faces)
            shares.append(np.count_nonzero(image.face >= first_face) / max(covered, 1))
        if shares and np.median(shares) < LEAST_SHARE_SEEN:
            raise NoRoomError(f"no way to {action} without being hidden")
