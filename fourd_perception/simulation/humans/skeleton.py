"""The canonical skeleton: an adult of 1.72 m, facing +x with z up. At rest the limbs hang straight, palms inward."""

import numpy as np

from ...ops.jit import fast

RATE = 30.0  # frames a second, of every motion
LEFT, RIGHT = SIDES = (0, 1)
OUTWARD = (1, -1)  # the sign of y on each side

# Name, parent, offset from the parent, and the radius of the flesh around the joint.
_TRUNK = [
    ("pelvis", "", (0, 0, 0), 0.10),
    ("spine", "pelvis", (-0.01, 0, 0.10), 0.09),
    ("chest", "spine", (0, 0, 0.15), 0.10),
    ("neck", "chest", (-0.01, 0, 0.30), 0.06),
    ("head", "neck", (0.02, 0, 0.10), 0.08),
    ("crown", "head", (0.01, 0, 0.17), 0.02),
]
_LEFT_LIMBS = [
    ("collar", "chest", (0, 0.03, 0.24), 0.06),
    ("shoulder", "collar", (0, 0.15, 0), 0.045),
    ("elbow", "shoulder", (0, 0, -0.28), 0.035),
    ("wrist", "elbow", (0, 0, -0.25), 0.025),
    ("fingertip", "wrist", (0, 0, -0.17), 0.0),
    ("hip", "pelvis", (0, 0.09, 0), 0.08),
    ("knee", "hip", (0, 0, -0.42), 0.05),
    ("ankle", "knee", (0, 0, -0.41), 0.05),
    ("toe", "ankle", (0.13, 0, -0.05), 0.02),
]
_ROWS = _TRUNK + [
    (f"{side}_{name}", parent if parent in ("chest", "pelvis") else f"{side}_{parent}", (x, sign * y, z), radius)
    for side, sign in (("left", 1), ("right", -1))
    for name, parent, (x, y, z), radius in _LEFT_LIMBS
]

JOINTS = tuple(row[0] for row in _ROWS)
PARENTS = np.array([JOINTS.index(row[1]) if row[1] else -1 for row in _ROWS])
OFFSETS = np.array([row[2] for row in _ROWS], float)
RADII = np.array([row[3] for row in _ROWS])

PELVIS, SPINE, CHEST, NECK, HEAD, CROWN = range(len(_TRUNK))
# Each of these holds the left joint and the right one.
COLLAR, SHOULDER, ELBOW, WRIST, FINGERTIP, HIP, KNEE, ANKLE, TOE = (
    [JOINTS.index(f"left_{row[0]}"), JOINTS.index(f"right_{row[0]}")] for row in _LEFT_LIMBS
)
ARMS = tuple([joint[side] for joint in (COLLAR, SHOULDER, ELBOW, WRIST, FINGERTIP)] for side in SIDES)
OPPOSITE = np.array([*range(len(_TRUNK)), *range(COLLAR[RIGHT], len(JOINTS)), *range(COLLAR[LEFT], COLLAR[RIGHT])])

LEG_LENGTH = 0.83  # from the hip to the ankle
ANKLE_HEIGHT = 0.07
HIP_HEIGHT = LEG_LENGTH + ANKLE_HEIGHT
SEAT_TO_HIP = 0.09  # how far above a seat the hip joints are


def forward_kinematics(
    root: np.ndarray, rotations: np.ndarray, offsets: np.ndarray = OFFSETS
) -> tuple[np.ndarray, np.ndarray]:
    """Joint positions (T, J, 3) and orientations (T, J, 3, 3) from the root (T, 3) and relative rotations."""
    root, rotations, offsets = (np.array(array, np.float64, order="C") for array in (root, rotations, offsets))
    positions, orientations = np.zeros(rotations.shape[:3]), np.zeros(rotations.shape)
    positions[:, 0], orientations[:, 0] = root, rotations[:, 0]
    _chain(rotations, offsets, PARENTS, positions, orientations)
    return positions, orientations


def relative_rotations(orientations: np.ndarray) -> np.ndarray:
    """Each joint's rotation relative to its parent, from orientations (T, J, 3, 3) in the world."""
    rotations = np.swapaxes(orientations[:, PARENTS], -1, -2) @ orientations
    rotations[:, PELVIS] = orientations[:, PELVIS]
    return rotations


@fast
def _chain(
    rotations: np.ndarray, offsets: np.ndarray, parents: np.ndarray, positions: np.ndarray, orientations: np.ndarray
) -> None:
    for t in range(rotations.shape[0]):
        for joint in range(1, len(parents)):
            parent = parents[joint]
            for row in range(3):
                positions[t, joint, row] = positions[t, parent, row]
                for k in range(3):
                    entry = orientations[t, parent, row, k]
                    positions[t, joint, row] += entry * offsets[joint, k]
                    for column in range(3):
                        orientations[t, joint, row, column] += entry * rotations[t, joint, k, column]
