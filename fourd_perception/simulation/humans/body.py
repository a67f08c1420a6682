"""A skinned mesh on the canonical skeleton, and posing it by linear blend skinning."""

from dataclasses import dataclass

import numpy as np

from ...ops.jit import fast
from .motion import Motion
from .rotations import X, about, blend
from .skeleton import ELBOW, OUTWARD, RATE, SHOULDER, forward_kinematics

MATERIALS = ("skin", "hair", "top", "bottom", "shoes", "coat", "hat", "bag")


@dataclass(frozen=True, eq=False)
class Body:
    """One dressed person."""

    faces: np.ndarray  # (F, 3): vertex indices, anticlockwise from outside
    parts: np.ndarray  # (F,): indices into PARTS
    materials: np.ndarray  # (F,): indices into MATERIALS
    offsets: np.ndarray  # (J, 3): this body's bones
    bones: np.ndarray  # (V, 4): the joints that move each vertex
    weights: np.ndarray  # (V, 4)
    anchors: np.ndarray  # (V, 4, 3): the vertex in the axes of each of those joints
    scale: float  # the length of its legs over the canonical ones'
    height: float  # standing, in metres
    arm_spread: float  # radians further out that the arms must hang, to clear the hips

    def pose(self, motion: Motion, frame: float) -> tuple[np.ndarray, np.ndarray]:
        """Vertices (V, 3) and joint positions (J, 3) at a frame, which may be fractional and is held at the ends.

        Flesh and cloth that would sink into the floor are pressed flat on it.
        """
        frame = min(max(frame, 0), len(motion) - 1)
        index, fraction = int(frame), frame % 1
        root, rotations = motion.root[index], motion.rotations[index]
        if fraction > 1e-3:
            root = root + fraction * (motion.root[index + 1] - root)
            rotations = blend(rotations, motion.rotations[index + 1], fraction)
        joints, orientations = self._kinematics(root[None] / motion.scale, rotations[None])
        return _skin(joints[0], orientations[0], self.bones, self.weights, self.anchors), joints[0]

    def pose_at(self, motion: Motion, seconds: float) -> tuple[np.ndarray, np.ndarray]:
        """As `pose`, at a time since the clip's start."""
        return self.pose(motion, seconds * RATE)

    def kinematics(self, motion: Motion) -> tuple[np.ndarray, np.ndarray]:
        """Joint positions (T, J, 3) and orientations (T, J, 3, 3) through a clip, to hang carried things on."""
        return self._kinematics(motion.root / motion.scale, motion.rotations)

    def _kinematics(self, root: np.ndarray, rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.arm_spread:
            # Only a hanging forearm is moved, so that hands still meet in a clap.
            shoulders, rotations = rotations[:, SHOULDER], rotations.copy()
            hanging = np.clip((shoulders @ rotations[:, ELBOW])[..., 2, 2], 0, 1)
            rotations[:, SHOULDER] = about(X, self.arm_spread * hanging * OUTWARD) @ shoulders
        return forward_kinematics(root * self.scale, rotations, self.offsets)


@fast
def _skin(
    joints: np.ndarray, orientations: np.ndarray, bones: np.ndarray, weights: np.ndarray, anchors: np.ndarray
) -> np.ndarray:
    vertices = np.zeros((len(bones), 3), np.float32)
    for vertex in range(len(bones)):
        for k in range(bones.shape[1]):
            joint, weight = bones[vertex, k], weights[vertex, k]
            if weight > 0:
                for row in range(3):
                    moved = joints[joint, row]
                    for column in range(3):
                        moved += orientations[joint, row, column] * anchors[vertex, k, column]
                    vertices[vertex, row] += weight * moved
        vertices[vertex, 2] = max(vertices[vertex, 2], 0.002)
    return vertices
