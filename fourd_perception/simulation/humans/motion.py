"""A labelled clip of one person's motion, on the canonical skeleton."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from .labels import LYING, SITTING, find_onsets, find_postures
from .rotations import Z, about, blend
from .skeleton import OFFSETS, OPPOSITE, PELVIS, RATE, forward_kinematics

FRAME_FIELDS = ("root", "rotations", "actions", "onsets", "postures")
_REFLECTION = np.array([1, -1, 1])


@dataclass(frozen=True)
class Support:
    """The seat or bed that a clip needs.

    `x` and `y` lie under the hips of the person at rest. On a seat, `yaw` is the way that they face. On a bed it
    points from the head to the feet, and `edge` is how far to the left of that line (negative: to the right) the side
    is that they get in or out by; 0 if they do neither.
    """

    kind: str  # "seat" or "bed"
    height: float
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0
    edge: float = 0.0

    def surface_under(self, points: np.ndarray) -> np.ndarray:
        """The support's height under those of the points (T, 3) that are over it, and 0 under the others."""
        distance = np.hypot(points[:, 0] - self.x, points[:, 1] - self.y)
        return np.where(distance < (0.25 if self.kind == "seat" else 0.45), self.height, 0.0)


@dataclass(frozen=True, eq=False)
class Motion:
    """Frames at 30 Hz, in metres with z up and the floor at 0. Operations return a new clip and change nothing.

    Lengths are those of a body whose legs are `scale` times as long as the canonical ones. Call
    `scaled(body.scale)` before placing a clip in a room, so that its metres are the room's.
    """

    root: np.ndarray  # (T, 3): midway between the hip joints
    rotations: np.ndarray  # (T, J, 3, 3): each joint relative to its parent
    actions: np.ndarray  # (T,): indices into ACTIONS, or UNKNOWN
    onsets: np.ndarray  # (T,): whether an event begins at this frame
    postures: np.ndarray  # (T,): indices into POSTURES
    name: str = ""
    source: str = "procedural"
    subject: str = ""
    permissive: bool = True  # whether the source's terms allow commercial use
    support: Support | None = None
    scale: float = 1.0

    @classmethod
    def labelled(
        cls, root: np.ndarray, rotations: np.ndarray, actions: np.ndarray, name: str, support: Support | None = None
    ) -> "Motion":
        """A canonical clip whose onsets follow from its actions, and whose postures from its geometry."""
        surface = support.surface_under(root) if support else np.zeros(len(root))
        postures = find_postures(
            forward_kinematics(root, rotations)[0], surface, bool(support and support.kind == "bed")
        )
        actions = actions.astype(np.int8)
        return cls(root, rotations.astype(np.float32), actions, find_onsets(actions), postures, name, support=support)

    def __len__(self) -> int:
        return len(self.root)

    def __getitem__(self, frames: slice | np.ndarray) -> "Motion":
        """The clip of a slice, or an array, of frames."""
        clip = replace(self, **{field: getattr(self, field)[frames] for field in FRAME_FIELDS})
        if not len(clip):
            raise ValueError(f"{frames} selects none of the clip's {len(self)} frames")
        return clip

    @property
    def seconds(self) -> float:
        return len(self) / RATE

    @property
    def supported(self) -> np.ndarray:
        """For each frame, whether the person rests on the seat or bed."""
        if self.support is None:
            return np.zeros(len(self), bool)
        return np.isin(self.postures, (SITTING, LYING)) & (self.root[:, 2] > self.support.height)

    @property
    def headings(self) -> np.ndarray:
        """The yaw (T,) that the hips face, unwrapped. It means little for somebody who lies on their side."""
        left = self.rotations[:, PELVIS, :, 1].astype(float)
        return np.unwrap(np.arctan2(-left[:, 0], left[:, 1]))

    def joints(self) -> np.ndarray:
        """Joint positions (T, J, 3) of the canonical skeleton at this clip's scale."""
        return forward_kinematics(self.root, self.rotations, OFFSETS * self.scale)[0]

    def scaled(self, scale: float) -> "Motion":
        """The clip in the metres of a body of this scale."""
        ratio, support = scale / self.scale, self.support
        if support:
            height, x, y, edge = (ratio * length for length in (support.height, support.x, support.y, support.edge))
            support = Support(support.kind, height, x, y, support.yaw, edge)
        return replace(self, root=self.root * ratio, support=support, scale=scale)

    def mirrored(self) -> "Motion":
        """Left and right swapped, across the plane y = 0."""
        rotations = self.rotations[:, OPPOSITE] * np.outer(_REFLECTION, _REFLECTION).astype(np.float32)
        support = self.support
        if support:
            support = replace(support, y=-support.y, yaw=-support.yaw, edge=-support.edge)
        return replace(self, root=self.root * _REFLECTION, rotations=rotations, support=support)

    def retimed(self, speed: float) -> "Motion":
        """The clip played `speed` times as fast."""
        if not speed > 0:
            raise ValueError(f"speed must be positive, not {speed}")
        times = np.arange(0, len(self) - 1 + 1e-6, speed)
        before = times.astype(int)
        after, weight = np.minimum(before + 1, len(self) - 1), (times - before)[:, None]
        nearest = np.rint(times).astype(int)
        return replace(
            self[nearest],
            root=(1 - weight) * self.root[before] + weight * self.root[after],
            rotations=blend(self.rotations[before], self.rotations[after], weight).astype(np.float32),
            onsets=np.diff(np.cumsum(self.onsets)[nearest], prepend=0) > 0,
        )

    def placed(self, yaw: float = 0.0, offset: ArrayLike = (0.0, 0.0)) -> "Motion":
        """Turned by `yaw` radians about the origin, then moved by (x, y)."""
        turn, shift = about(Z, yaw), np.append(offset, 0.0)
        rotations, support = self.rotations.copy(), self.support
        rotations[:, PELVIS] = turn @ rotations[:, PELVIS]
        if support:
            x, y, _ = turn @ (support.x, support.y, 0) + shift
            support = replace(support, x=x, y=y, yaw=support.yaw + yaw)
        return replace(self, root=self.root @ turn.T + shift, rotations=rotations, support=support)

    def starting_at(self, position: ArrayLike = (0.0, 0.0), yaw: float = 0.0) -> "Motion":
        """Placed so that the first frame's hips are over (x, y) and face `yaw`."""
        return self.placed(0.0, -self.root[0, :2]).placed(yaw - self.headings[0], position)

    def supported_at(self, position: ArrayLike, yaw: float) -> "Motion":
        """Placed so that its seat or bed is at (x, y), with this yaw."""
        if self.support is None:
            raise ValueError(f"{self.name} uses no seat or bed")
        return self.placed(0.0, (-self.support.x, -self.support.y)).placed(yaw - self.support.yaw, position)
