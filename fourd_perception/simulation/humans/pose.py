"""Posing the canonical skeleton by joint angles and by two-bone inverse kinematics."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from . import skeleton as sk
from .rotations import X, Y, Z, about, degrees_about, frame, from_rotvec, inverse, rotate, unit, vectors
from .skeleton import ANKLE, CHEST, ELBOW, HIP, KNEE, OUTWARD, SHOULDER, SIDES, WRIST


@dataclass
class Pose:
    """One frame or many. Methods change it in place and return it; angles are degrees, one or one for each frame.

    A method that takes a side means the same on both: y and sideways angles count outward.
    """

    root: np.ndarray  # (T, 3)
    rotations: np.ndarray  # (T, J, 3, 3)

    @classmethod
    def rest(cls, frames: int = 1) -> "Pose":
        return cls(np.tile(sk.HIP_HEIGHT * Z, (frames, 1)), np.tile(np.eye(3), (frames, len(sk.JOINTS), 1, 1)))

    def __len__(self) -> int:
        return len(self.root)

    def copy(self, repeats: int = 1) -> "Pose":
        return Pose(np.repeat(self.root, repeats, axis=0), np.repeat(self.rotations, repeats, axis=0).astype(float))

    def kinematics(self) -> tuple[np.ndarray, np.ndarray]:
        return sk.forward_kinematics(self.root, self.rotations)

    def joints(self) -> np.ndarray:
        return self.kinematics()[0]

    def at(self, x: ArrayLike, y: ArrayLike, z: ArrayLike) -> "Pose":
        self.root[:] = vectors(x, y, z)
        return self

    def moved(self, x: float = 0, y: float = 0, z: float = 0, yaw: float = 0) -> "Pose":
        """Turn the whole body about the origin, then shift it."""
        turn = degrees_about(Z, yaw)
        self.root[:] = self.root @ turn.T + (x, y, z)
        self.rotations[:, sk.PELVIS] = turn @ self.rotations[:, sk.PELVIS]
        return self

    def hips(self, pitch: ArrayLike = 0, roll: ArrayLike = 0, yaw: ArrayLike = 0, spin: ArrayLike = 0) -> "Pose":
        """Tip the whole body forward and to the right, turn it left, and spin it about its own long axis."""
        turn = degrees_about(Z, yaw) @ degrees_about(Y, pitch) @ degrees_about(X, roll) @ degrees_about(Z, spin)
        self.rotations[:, sk.PELVIS] = turn
        return self

    def spine(self, pitch: ArrayLike = 0, roll: ArrayLike = 0, yaw: ArrayLike = 0) -> "Pose":
        """Bend the back forward and to the right, and twist it left."""
        self.rotations[:, sk.SPINE] = self.rotations[:, CHEST] = from_rotvec(np.radians(vectors(roll, pitch, yaw)) / 2)
        return self

    def head(self, pitch: ArrayLike = 0, roll: ArrayLike = 0, yaw: ArrayLike = 0) -> "Pose":
        half = from_rotvec(np.radians(vectors(roll, pitch, yaw)) / 2)
        self.rotations[:, sk.NECK] = self.rotations[:, sk.HEAD] = half
        return self

    def arm(
        self, side: int, forward: ArrayLike = 0, out: ArrayLike = 8, twist: ArrayLike = 0, elbow: ArrayLike = 12
    ) -> "Pose":
        """Raise the upper arm forward and outward, twist it outward and bend the elbow. The collar rises with it."""
        shrug = degrees_about(X, OUTWARD[side] * np.clip(np.hypot(forward, out) - 60, 0, None) / 5)
        self.rotations[:, sk.COLLAR[side]] = shrug
        self.rotations[:, SHOULDER[side]] = inverse(shrug) @ _ball_joint(side, forward, out, twist)
        self.rotations[:, ELBOW[side]] = degrees_about(-Y, elbow)
        return self

    def hand(self, side: int, flex: ArrayLike = 0, tilt: ArrayLike = 0, twist: ArrayLike = 0) -> "Pose":
        """Bend the wrist toward the palm and toward the thumb, and turn the thumb outward."""
        self.rotations[:, WRIST[side]] = _ball_joint(side, 0, 0, twist) @ _ball_joint(side, tilt, np.negative(flex), 0)
        return self

    def leg(
        self,
        side: int,
        forward: ArrayLike = 0,
        out: ArrayLike = 0,
        twist: ArrayLike = 0,
        knee: ArrayLike = 0,
        ankle: ArrayLike = 0,
    ) -> "Pose":
        """Raise the thigh forward and outward, twist it outward, bend the knee and point the foot."""
        self.rotations[:, HIP[side]] = _ball_joint(side, forward, out, twist)
        self.rotations[:, KNEE[side]] = degrees_about(Y, knee)
        self.rotations[:, ANKLE[side]] = degrees_about(Y, ankle)
        return self

    def reach(self, side: int, target: np.ndarray, elbow: ArrayLike | None = (-0.5, 0.6, -0.7)) -> "Pose":
        """Bring the wrist to a point. The elbow points as given in the chest's axes, or as it did if that is None."""
        positions, orientations = self.kinematics()
        hinge = orientations[:, SHOULDER[side], :, 1]
        if elbow is not None:
            pole = rotate(orientations[:, CHEST], np.multiply(elbow, (1, OUTWARD[side], 1)))
            hinge = np.cross(target - positions[:, SHOULDER[side]], pole)
        self._two_bone_ik(SHOULDER[side], -1, target, hinge, positions, orientations)
        return self

    def touch(self, side: int, joint: int, offset: ArrayLike, elbow: ArrayLike = (-0.5, 0.6, -0.7)) -> "Pose":
        """Bring the wrist to a point that is fixed in a joint's axes."""
        positions, orientations = self.kinematics()
        target = positions[:, joint] + rotate(orientations[:, joint], np.multiply(offset, (1, OUTWARD[side], 1)))
        return self.reach(side, target, elbow)

    def step(self, side: int, ankle: np.ndarray, foot: np.ndarray, hinge: np.ndarray | None = None) -> "Pose":
        """Bring the ankle to a point, with the foot in this orientation. The knee keeps its axis unless given one."""
        positions, orientations = self.kinematics()
        hinge = orientations[:, HIP[side], :, 1] if hinge is None else hinge
        shin = self._two_bone_ik(HIP[side], 1, ankle, hinge, positions, orientations)
        self.rotations[:, ANKLE[side]] = inverse(shin) @ foot
        return self

    def plant(self, side: int, x: ArrayLike, out: ArrayLike, toe_out: ArrayLike = 8, heel: ArrayLike = 0) -> "Pose":
        """Put a foot on the floor, with the heel raised by an angle about the ball of the foot."""
        flat = degrees_about(OUTWARD[side] * Z, toe_out)
        foot, ball = flat @ degrees_about(Y, heel), sk.OFFSETS[sk.TOE[side]]
        ankle = vectors(x, np.multiply(out, OUTWARD[side]), sk.ANKLE_HEIGHT) + (flat - foot) @ ball
        self.rotations[:, sk.TOE[side]] = degrees_about(-Y, heel)
        return self.step(side, ankle, foot, flat[..., 1])

    def keep_feet(self, positions: np.ndarray, orientations: np.ndarray) -> "Pose":
        """Put the feet back where an earlier `kinematics()` had them."""
        for side in SIDES:
            self.step(side, positions[:, ANKLE[side]], orientations[:, ANKLE[side]])
        return self

    def lowered(self, x: ArrayLike, z: ArrayLike, pitch: ArrayLike, y: ArrayLike = 0, yaw: ArrayLike = 0) -> "Pose":
        """Move and tip the hips over feet that stay where they are."""
        before = self.kinematics()
        self.at(x, y, z).hips(pitch, yaw=yaw)
        for side in SIDES:
            foot = before[1][:, ANKLE[side]]
            self.step(side, before[0][:, ANKLE[side]], foot, foot[..., 1])
        return self

    def clearance(self, arms: bool = True) -> np.ndarray:
        """The height (T,) of the body's lowest flesh above the floor."""
        positions, orientations = self.kinematics()
        heels = positions[:, ANKLE] + orientations[:, ANKLE] @ (-0.03, 0, -0.05)
        flesh = positions[..., 2] - sk.RADII
        if not arms:
            flesh[:, ELBOW + WRIST + sk.FINGERTIP] = np.inf
        return np.minimum(flesh.min(1), heels[..., 2].min(1) - 0.02)

    def grounded(self) -> "Pose":
        """Raise or lower each frame until the body touches the floor."""
        self.root[:, 2] -= self.clearance()
        return self

    def with_hands_above_floor(self) -> "Pose":
        joints = self.joints()
        for side in SIDES:
            wrist = joints[:, WRIST[side]]
            sunk = np.maximum(-joints[:, sk.FINGERTIP[side], 2] / 2, 0.03 - wrist[:, 2])
            if sunk.max() > 0:
                self.reach(side, wrist + np.outer(np.maximum(sunk, 0), Z), elbow=None)
        return self

    def _two_bone_ik(
        self, top: int, way: int, target: np.ndarray, hinge: np.ndarray, positions: np.ndarray, orientations: np.ndarray
    ) -> np.ndarray:
        """Solve a limb by the law of cosines, and return its lower bone's orientation. `way` is the bend's sign."""
        upper, lower = -sk.OFFSETS[top + 1, 2], -sk.OFFSETS[top + 2, 2]
        line = target - positions[:, top]
        span = np.clip(np.linalg.norm(line, axis=-1), 0.22 * (upper + lower), 0.9995 * (upper + lower))
        lead = np.arccos((upper**2 + span**2 - lower**2) / (2 * upper * span))
        bend = np.pi - np.arccos((upper**2 + lower**2 - span**2) / (2 * upper * lower))
        bone, joint = frame(-unit(line), hinge) @ about(Y, -way * lead), about(Y, way * bend)
        self.rotations[:, top] = inverse(orientations[:, sk.PARENTS[top]]) @ bone
        self.rotations[:, top + 1] = joint
        return bone @ joint


def _ball_joint(side: int, forward: ArrayLike, out: ArrayLike, twist: ArrayLike) -> np.ndarray:
    """A swing-twist rotation of a bone that hangs down."""
    swung = from_rotvec(np.radians(vectors(np.multiply(out, OUTWARD[side]), np.negative(forward), 0)))
    return swung @ degrees_about(OUTWARD[side] * Z, twist)
