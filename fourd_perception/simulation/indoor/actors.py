"""Meshes that move: people, and things."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...types import TrueTrack
from ..humans import ACTIONS, MATERIALS, POSTURES, RATE, UNKNOWN, Body, Motion
from ..humans.skeleton import NECK, PELVIS
from ..renderer import placed
from .mesh import BACKGROUND, Material, Mesh, heading_of, random_finish, transform

INSTANT_S = 0.01  # over which velocities are measured


@dataclass
class Actor:
    mesh: Mesh  # for its faces; where its vertices are depends on the time
    vertices_at: Callable[[float], np.ndarray]  # (V, 3) in the world's frame

    def moving_vertices(self, time: float) -> tuple[np.ndarray, np.ndarray]:
        """The vertices, and their velocities."""
        vertices = self.vertices_at(time)
        return vertices, (self.vertices_at(time + INSTANT_S) - vertices) / INSTANT_S


def at_time(samples: np.ndarray, time: float) -> np.ndarray:
    """Interpolate (T, ...) samples at the motion's rate. They are held at their end."""
    frame = min(time * RATE, len(samples) - 1)
    before = int(frame)
    return samples[before] + (frame - before) * (samples[min(before + 1, len(samples) - 1)] - samples[before])


def pose_at(states: np.ndarray, time: float) -> np.ndarray:
    """(T, 4) x, y, z and unwrapped heading -> (4, 4)."""
    x, y, z, heading = at_time(states, time)
    return placed((x, y, z), heading)


def rigid_actor(mesh: Mesh, states: np.ndarray) -> Actor:
    return Actor(mesh, lambda time: transform(pose_at(states, time), mesh.vertices))


class Figure(Actor, ABC):
    """Somebody, simulated or real."""

    def __init__(self, number: int, mesh: Mesh, vertices_at: Callable[[float], np.ndarray]) -> None:
        super().__init__(mesh, vertices_at)
        self.id = number
        # Each vertex's share of the body's surface, to tell how much of it is inside the image.
        areas = np.bincount(mesh.faces.ravel(), mesh.areas().repeat(3), len(mesh.vertices))
        self.vertex_shares = areas / areas.sum()

    @abstractmethod
    def truth(
        self, time: float, since: float, vertices: np.ndarray, to_sensor: np.ndarray, pixels: int, share: float
    ) -> TrueTrack:
        """`vertices` are the body's at that time, and `since` is the time of the frame before."""


def upright_box(
    vertices: np.ndarray, heading: float, to_sensor: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre, the size and the heading's direction, in the sensor's frame, of the box around these vertices."""
    axes = placed((0, 0, 0), heading)[:3, :3]
    local = axes.T @ vertices.T
    low, high = local.min(1), local.max(1)
    return transform(to_sensor, axes @ (low + high) / 2), high - low, to_sensor[:3, :3] @ axes[:, 0]


class Person(Figure):
    def __init__(self, number: int, body: Body, motion: Motion, rng: np.random.Generator) -> None:
        self.body, self.motion = body, motion
        fixed = {"skin": Material.MATTE, "hair": Material.HAIR}
        finishes = [
            random_finish(rng, fixed.get(name, Material.DARK if rng.random() < 0.2 else Material.MATTE))
            for name in MATERIALS
        ]
        colours, materials = (np.array(column, np.uint8)[body.materials] for column in zip(*finishes, strict=True))
        labels = (BACKGROUND + 1 + body.parts).astype(np.uint8)
        mesh = Mesh(body.pose(motion, 0)[0], body.faces, colours, materials, labels)
        super().__init__(number, mesh, lambda time: body.pose_at(motion, time)[0])
        self.joints = body.kinematics(motion)[0]
        hips = gaussian_filter1d(self.joints[:, PELVIS], 0.15 * RATE, axis=0, mode="nearest")
        self.velocities = RATE * np.gradient(hips, axis=0)
        self.headings = motion.headings

    def truth(
        self, time: float, since: float, vertices: np.ndarray, to_sensor: np.ndarray, pixels: int, share: float
    ) -> TrueTrack:
        frame, earlier = (min(round(moment * RATE), len(self.motion) - 1) for moment in (time, since))
        joints, posture = at_time(self.joints, time), POSTURES[self.motion.postures[frame]]
        heading = heading_of(joints[PELVIS] - joints[NECK]) if posture == "lying" else self.headings[frame]
        action = self.motion.actions[frame]
        return TrueTrack(
            self.id,
            "person",
            *upright_box(vertices, float(heading), to_sensor),
            velocity=to_sensor[:3, :3] @ at_time(self.velocities, time),
            posture=posture,
            action=None if action == UNKNOWN else ACTIONS[action],
            onset=bool(self.motion.onsets[max(earlier + 1, 0) : frame + 1].any()),
            points=pixels,
            visible_share=share,
        )
