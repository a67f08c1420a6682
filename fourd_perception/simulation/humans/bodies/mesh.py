"""A body while it is being built: a mesh in its bind pose, with dense skin weights."""

from dataclasses import dataclass, replace

import numpy as np

from .. import skeleton as sk
from ..body import MATERIALS, Body
from ..labels import PARTS
from ..rotations import unit

# The body part of the flesh that each joint moves.
_PART_OF_JOINT = np.full(len(sk.JOINTS), PARTS.index("torso"))
for _part, _joints in {
    "head": [sk.NECK, sk.HEAD, sk.CROWN],
    "arm": sk.SHOULDER + sk.ELBOW,
    "hand": sk.WRIST + sk.FINGERTIP,
    "leg": sk.HIP + sk.KNEE,
    "foot": sk.ANKLE + sk.TOE,
}.items():
    _PART_OF_JOINT[_joints] = PARTS.index(_part)


@dataclass(frozen=True, eq=False)
class Figure:
    """It stands on z = 0 facing +x, with its legs straight down and its arms held away from its sides."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    weights: np.ndarray  # (V, J)
    materials: np.ndarray  # (F,)
    joints: np.ndarray  # (J, 3)
    orientations: np.ndarray  # (J, 3, 3): the bind pose

    @property
    def height(self) -> float:
        return float(self.joints[sk.CROWN, 2])

    def share(self, joints: list[int]) -> np.ndarray:
        """How much (V,) each vertex belongs to these joints."""
        return self.weights[:, joints].sum(1)

    def normals(self) -> np.ndarray:
        """Vertex normals, weighted by the faces' areas."""
        a, b, c = self.vertices[self.faces.T]
        normals = np.zeros_like(self.vertices)
        np.add.at(normals, self.faces, np.cross(b - a, c - a)[:, None])
        return unit(normals)

    def with_piece(self, vertices: np.ndarray, faces: np.ndarray, weights: np.ndarray, material: str) -> "Figure":
        return replace(
            self,
            vertices=np.concatenate([self.vertices, vertices]),
            faces=np.concatenate([self.faces, faces + len(self.vertices)]),
            weights=np.concatenate([self.weights, np.broadcast_to(weights, (len(vertices), len(sk.JOINTS)))]),
            materials=np.append(self.materials, np.full(len(faces), MATERIALS.index(material))),
        )

    def bound(self) -> Body:
        """Bind the mesh to its skeleton, keeping each vertex's four strongest joints."""
        bones = np.argsort(-self.weights, axis=1)[:, :4]
        weights = np.take_along_axis(self.weights, bones, axis=1)
        anchors = np.einsum("vki,vkij->vkj", self.vertices[:, None] - self.joints[bones], self.orientations[bones])
        offsets = np.einsum("ji,jik->jk", self.joints - self.joints[sk.PARENTS], self.orientations[sk.PARENTS])
        offsets[sk.PELVIS] = 0
        parts = (self.weights @ np.eye(len(PARTS))[_PART_OF_JOINT])[self.faces].sum(1).argmax(1)
        return Body(
            faces=self.faces.astype(np.int32),
            parts=parts.astype(np.int8),
            materials=self.materials.astype(np.int8),
            offsets=offsets,
            bones=bones.astype(np.int32),
            weights=(weights / weights.sum(1, keepdims=True)).astype(np.float32),
            anchors=np.ascontiguousarray(anchors, np.float32),
            scale=float(self.joints[sk.PELVIS, 2] / sk.HIP_HEIGHT),
            height=self.height,
            arm_spread=self._arm_spread(),
        )

    def _arm_spread(self) -> float:
        shoulder, hips = self.joints[sk.SHOULDER[sk.LEFT]], self.joints[sk.PELVIS, 2]
        beside_wrist = (np.abs(self.vertices[:, 2] - hips) < 0.1 * hips) & (self.share(sk.ELBOW + sk.WRIST) < 0.1)
        needed = (self.vertices[beside_wrist, 1].max() + 0.02 - shoulder[1]) / (shoulder[2] - hips)
        return float(np.clip(needed - 0.1, 0, 0.3))  # Motion already holds the arms out by about this much.


def bound_to(joint: int) -> np.ndarray:
    """The weights (J,) of a vertex that one joint moves."""
    return np.eye(len(sk.JOINTS))[joint]


def loft(sections: np.ndarray, around: int, squareness: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and faces of a tube through superellipses, given from the top down as rows of (z, x, depth, width).

    Depth and width are half axes along x and y. A section of no size closes the tube.
    """
    angles = 2 * np.pi * np.arange(around) / around
    cosine, sine = (np.sign(value) * np.abs(value) ** (2 / squareness) for value in (np.cos(angles), np.sin(angles)))
    z, x, depth, width = sections.T[..., None]
    vertices = np.stack(np.broadcast_arrays(x + depth * cosine, width * sine, z), axis=-1).reshape(-1, 3)
    here = np.arange((len(sections) - 1) * around)
    beside = here - here % around + (here + 1) % around
    triangles = [(here, here + around, beside), (beside, here + around, beside + around)]
    return vertices, np.concatenate([np.stack(corners, axis=1) for corners in triangles])
