"""Which way is up, from the TF frames that are level by convention."""

import math
from typing import NamedTuple

import numpy as np

from .frame_names import is_base, is_fixed, is_footprint, is_world
from .poses import PoseTree

Z_UP, OPTICAL_UP = np.array([0.0, 0, 1]), np.array([0.0, -1, 0])
UPRIGHT_DEG = 3.0
SAME_TILT_DEG = 10.0


class Up(NamedTuple):
    """The direction against gravity in a sensor's frame, and where that was learnt."""

    direction: np.ndarray  # (3,) unit vector against gravity
    level_frame: str  # whose z it is


class Posed(NamedTuple):
    """A sensor's pose, and the frame that it is given in."""

    fixed_frame: str
    pose: np.ndarray  # (4, 4) the sensor's, in that frame


class Gravity:
    """Finds up from odom, map or world, or else from the robot's base. It never waits for a transform.

    Many odometry nodes call the sensor's first pose `odom`, however the sensor was tilted, so such a frame may not be
    level. Each is judged once, when it is first seen, so that the source of up does not change from cloud to cloud.
    """

    def __init__(self, tree: PoseTree) -> None:
        self._tree = tree
        self._bases: dict[str, tuple[int, str | None]] = {}  # each with the tree's revision when it was found
        self._verdicts: dict[tuple[str, str, str | None], bool] = {}
        self._last: dict[str, Up] = {}

    def up(self, frame: str, stamp_ns: int, posed: Posed | None = None) -> Up | None:
        """Up in `frame`, or None while nothing links it to a level frame. `posed` is its pose, if that is known."""
        base = self._base(frame)
        if not (posed and is_world(posed.fixed_frame)):
            world = next(filter(is_world, self._tree.chain(frame)), None)
            posed = Posed(world, self._tree.lookup(world, frame, stamp_ns, exact=False)) if world else None
        if posed and self._is_level(posed, frame, base, stamp_ns):
            self._last[frame] = Up(posed.pose[2, :3], posed.fixed_frame)
        elif base:
            self._last[frame] = Up(self._z_of(base, frame, stamp_ns), base)
        return self._last.get(frame)

    def _base(self, frame: str) -> str | None:
        if frame not in self._bases or self._bases[frame][0] != self._tree.revision:
            self._bases[frame] = self._tree.revision, self._find_base(frame)
        return self._bases[frame][1]

    def _find_base(self, frame: str) -> str | None:
        """The robot's base frame. It need not be an ancestor, as a base may hang below a LiDAR."""
        robot = [frame]
        for ancestor in self._tree.chain(frame)[1:]:
            if is_fixed(ancestor):  # Other robots may hang below that.
                break
            robot.insert(0, ancestor)
        bases = list(filter(is_base, [*robot, *self._tree.descendants(robot[0])]))
        return next(filter(is_footprint, bases), bases[0] if bases else None)

    def _is_level(self, posed: Posed, frame: str, base: str | None, stamp_ns: int) -> bool:
        key = frame, posed.fixed_frame, base
        if key not in self._verdicts:
            self._verdicts[key] = not self._seems_first_pose(posed, frame, base, stamp_ns)
        return self._verdicts[key]

    def _seems_first_pose(self, posed: Posed, frame: str, base: str | None, stamp_ns: int) -> bool:
        """Whether the fixed frame is only where a sensor started, and so says nothing of gravity."""
        up = posed.pose[2, :3]
        if base is None:
            # The sensor would seem upright in its own first pose, and under an identity that was published for RViz.
            return min(angle_deg(up, Z_UP), angle_deg(up, OPTICAL_UP)) < UPRIGHT_DEG
        above = self._tree.chain(base)
        if posed.fixed_frame in above and not self._tree.moves(posed.fixed_frame, base):
            return False  # A static transform to the base was measured, as for an arm that is mounted on a wall.
        # If the fixed frame is the first pose of a tilted sensor, the level base seems to lean by that sensor's tilt.
        # So compare the base's lean with the tilt of each frame that is mounted on it.
        lean = angle_deg(up, self._z_of(base, frame, stamp_ns))
        rigid = [part for part in self._tree.descendants(above[-1]) if not self._tree.moves(part, base)]
        mounts = [part for part in {*self._tree.chain(frame), *rigid} if not is_fixed(part)]
        tilts = [angle_deg(self._z_of(base, part, stamp_ns), Z_UP) for part in mounts]
        return lean > UPRIGHT_DEG and any(abs(lean - tilt) < min(lean / 2, SAME_TILT_DEG) for tilt in tilts)

    def _z_of(self, level_frame: str, frame: str, stamp_ns: int) -> np.ndarray:
        return self._tree.lookup(level_frame, frame, stamp_ns, exact=False)[2, :3]


def angle_deg(first: np.ndarray, second: np.ndarray) -> float:
    """The angle between two unit vectors."""
    return math.degrees(math.acos(np.clip(first @ second, -1, 1)))
