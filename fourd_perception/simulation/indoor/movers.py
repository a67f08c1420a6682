"""Things that move by themselves, and are not people: pets, robots, rolling chairs, doors and curtains."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from ..humans import ACTIONS, RATE, Body, Motion
from ..humans.editing import arc_lengths
from ..humans.rotations import Z, about
from ..humans.skeleton import PELVIS
from . import clutter, seating
from .actors import Actor, at_time, pose_at, rigid_actor
from .animals import Pet
from .architecture import Door
from .catalogue import Catalogue
from .floor import along
from .mesh import Mesh, heading_of, random_finish, transform, wrapped
from .noise import Wobble
from .performer import Stage
from .shapes import cylinder
from .traffic import Course


def roam(stage: Stage, radius: float, speed: float) -> np.ndarray | None:
    """(T, 4) x, y, z and heading of something that wanders in view, pauses, and keeps out of everybody's way."""
    rng, traffic, owner = stage.rng, stage.traffic, object()
    spots = rng.choice(stage.spots, 200)
    spots = spots[(stage.floor.clearance(spots) > radius) & (stage.sight.share_seen(spots, (0.2, 0.7), 1.0) > 0)]
    free = spots[traffic.room_at(owner, spots, 0) > radius + 0.5]
    if not len(free):
        return None
    states = np.array([[*free[0], 0, rng.uniform(-np.pi, np.pi)]])
    while len(states) < traffic.frames:
        route = stage.floor.route(states[-1, :2], rng.choice(spots), traffic.places_taken(owner, len(states)))
        if route is not None and len(route) > 5 and stage.floor.clearance(route).min() > 0.7 * radius:
            length = arc_lengths(route)[-1]
            places = along(route, np.linspace(0, length, int(RATE * length / speed / rng.uniform(0.6, 1.3)) + 2))
            headings = np.unwrap(heading_of(np.gradient(places, axis=0)))
            angle = float(wrapped(headings[0] - states[-1, 3]))
            turning = states[-1] + np.outer(np.linspace(0, angle, int(12 * abs(angle)) + 1), [0, 0, 0, 1])
            moving = np.column_stack([places, np.zeros(len(places)), headings - headings[0] + turning[-1, 3]])
            plan = np.vstack([states, turning, moving])
            if traffic.is_free(owner, Course(plan[:, None, :2], np.array([radius])), len(states)):
                states = plan
        states = np.vstack([states, states[[-1] * int(RATE * rng.uniform(0.2, 1.5))]])
    states = gaussian_filter1d(states, 5, axis=0, mode="nearest")
    traffic.courses[owner] = Course(states[:, None, :2], np.array([radius]))
    return states


def roaming_thing(stage: Stage, catalogue: Catalogue) -> Actor | None:
    """A pet, a robot vacuum, a service robot, or furniture on castors."""
    rng = stage.rng
    kind = rng.choice(
        ["pet", "vacuum", "trolley", "office_chair", "apparatus", "balloons"], p=[0.45, 0.13, 0.14, 0.12, 0.12, 0.04]
    )
    if kind == "pet":
        return _pet(stage)
    if kind == "vacuum":
        mesh = cylinder(0.17, 0.09, (0, 0, 0.005), random_finish(rng), 14)
    else:
        mesh = (clutter.balloons(rng) if kind == "balloons" else catalogue.make(kind)).mesh
    states = roam(stage, 0.2 if kind == "vacuum" else 0.36, rng.uniform(0.2, 0.4 if kind == "vacuum" else 1.1))
    return None if states is None else rigid_actor(mesh, states)


def _pet(stage: Stage) -> Actor | None:
    pet = Pet(stage.rng)
    if (states := roam(stage, min(pet.radius, 0.4), stage.rng.uniform(0.4, 1.6))) is None:
        return None
    travelled = arc_lengths(states[:, :2])
    gait = np.column_stack([travelled, RATE * np.gradient(travelled)])

    def vertices_at(time: float) -> np.ndarray:
        distance, speed = at_time(gait, time)
        return transform(pose_at(states, time), pet.vertices(distance, speed, time))

    return Actor(pet.mesh, vertices_at)


def wheelchair_ride(stage: Stage, body: Body) -> tuple[Motion, Actor] | None:
    """Somebody in a powered wheelchair, and the chair. Rolling has no name among the actions, so it is `other`."""
    rng, chair = stage.rng, seating.wheelchair(stage.rng)
    if (states := roam(stage, 0.5, rng.uniform(0.4, 1.1))) is None:
        return None
    seated = stage.library.sample(
        rng, "idle", support="seat", style="upright", height=chair.seats[0].height, scale=body.scale,
        seconds=len(states) / RATE,
    ).supported_at((-0.06, 0), 0)  # fmt: skip
    turns, rotations = about(Z, states[:, 3]), seated.rotations.copy()
    rotations[:, PELVIS] = turns @ rotations[:, PELVIS]
    root = (turns @ seated.root[..., None])[..., 0] + states[:, :3]
    rolling = RATE * np.linalg.norm(np.gradient(states * [1, 1, 1, 0.3], axis=0), axis=1) > 0.1
    actions = np.where(rolling, ACTIONS.index("other"), seated.actions)
    return replace(seated, root=root, rotations=rotations, actions=actions, support=None), rigid_actor(
        chair.mesh, states
    )


def swinging_door(door: Door, stage: Stage) -> Actor:
    """It opens outwards for whoever comes near, and otherwise drifts between shut and ajar."""
    rng, frames = stage.rng, np.arange(stage.traffic.frames)
    drift = Wobble(np.array([0.7]), 0.12, rng)
    angles = np.clip([drift.at(frame / RATE)[0] + 0.3 for frame in frames], 0, 1.6)
    for course in stage.traffic.courses.values():
        near = np.linalg.norm(course.at(frames)[:, 0] - door.centre, axis=1) < 1.3
        angles[maximum_filter1d(near, int(RATE))] = 1.65
    states = np.tile([*door.hinge[:3, 3], heading_of(door.hinge[:, 0])], (len(frames), 1))
    states[:, 3] += gaussian_filter1d(angles, 8, mode="nearest")
    return rigid_actor(door.leaf, states)


def swaying(cloth: Mesh, rng: np.random.Generator) -> Actor:
    """Cloth that hangs from its top edge, in a draught or in still air."""
    heights = cloth.vertices[:, 2:]
    slack = rng.choice([0, rng.uniform(0.02, 0.12)]) * (heights.max() - heights) / np.ptp(heights)
    phases, rates = cloth.vertices @ rng.normal(0, 2, (3, 3)), rng.uniform(1, 3.5, 3)
    return Actor(cloth, lambda time: cloth.vertices + slack * np.sin(rates * time + phases) * [1, 1, 0])
