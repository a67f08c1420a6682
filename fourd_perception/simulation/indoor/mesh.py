"""Triangle meshes with a colour, a material and a class for each face."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np

BACKGROUND = 1


class Material(IntEnum):
    """How a surface returns a depth camera's infrared light, which its visible colour does not tell."""

    MATTE = 0
    GLOSSY = 1
    METAL = 2
    DARK = 3
    SCREEN = 4
    HAIR = 5
    WINDOW = 6  # returns nothing


class Finish(NamedTuple):
    colour: np.ndarray  # (3,) uint8
    material: Material


def random_finish(rng: np.random.Generator, material: Material | None = None) -> Finish:
    """A muted colour. Unless the material is given, most are matte and some are glossy or dark."""
    chance, lightness, *tint = rng.random(5)
    if material is None:
        material = Material.DARK if chance < 0.12 else Material.GLOSSY if chance < 0.27 else Material.MATTE
    lightness = 0.15 if material in (Material.DARK, Material.SCREEN) else 0.3 + 0.7 * lightness
    return Finish((lightness * (150 + 105 * np.array(tint))).astype(np.uint8), material)


@dataclass(frozen=True)
class Mesh:
    """Faces are seen from both sides, so their winding does not matter."""

    vertices: np.ndarray  # (V, 3) float32, metres
    faces: np.ndarray  # (F, 3) int32
    colours: np.ndarray  # (F, 3) uint8
    materials: np.ndarray  # (F,) uint8
    labels: np.ndarray  # (F,) uint8, the point class

    @classmethod
    def painted(cls, vertices: np.ndarray, faces: np.ndarray, finish: Finish) -> "Mesh":
        """Background, in one finish all over."""
        count = len(faces)
        return cls(
            np.ascontiguousarray(vertices, np.float32),
            np.ascontiguousarray(faces, np.int32),
            finish.colour[None].repeat(count, 0),
            np.full(count, int(finish.material), np.uint8),
            np.full(count, BACKGROUND, np.uint8),
        )

    def moved(self, pose: np.ndarray) -> "Mesh":
        return replace(self, vertices=transform(pose, self.vertices))

    def scaled(self, factors: np.ndarray | float) -> "Mesh":
        return replace(self, vertices=(self.vertices * factors).astype(np.float32))

    def bounds(self) -> np.ndarray:
        """(2, 3): the lowest and the highest corner."""
        return np.array([self.vertices.min(0), self.vertices.max(0)])

    def areas(self) -> np.ndarray:
        a, b, c = self.vertices[self.faces.T]
        return np.linalg.norm(np.cross(b - a, c - a), axis=1) / 2


def merge(meshes: Iterable[Mesh]) -> Mesh:
    meshes = list(meshes)
    offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)], dtype=np.int32)
    return Mesh(
        np.concatenate([mesh.vertices for mesh in meshes]),
        np.concatenate([mesh.faces + offset for mesh, offset in zip(meshes, offsets, strict=False)]),
        np.concatenate([mesh.colours for mesh in meshes]),
        np.concatenate([mesh.materials for mesh in meshes]),
        np.concatenate([mesh.labels for mesh in meshes]),
    )


def transform(pose: np.ndarray, points: np.ndarray) -> np.ndarray:
    """(4, 4), (..., 3) -> (..., 3) float32."""
    pose = pose.astype(np.float32)
    return np.asarray(points, np.float32) @ pose[:3, :3].T + pose[:3, 3]


def direction(heading: float | np.ndarray) -> np.ndarray:
    """(...,) radians -> (..., 2) unit vectors on the floor."""
    return np.stack([np.cos(heading), np.sin(heading)], -1)


def heading_of(vector: np.ndarray) -> np.ndarray:
    return np.arctan2(vector[..., 1], vector[..., 0])


def wrapped(angle: float | np.ndarray) -> np.ndarray:
    """The same angle, between -pi and pi."""
    return np.remainder(np.add(angle, np.pi), 2 * np.pi) - np.pi
