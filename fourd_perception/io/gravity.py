"""Which way is up, by the frames of TF that convention makes level."""

import math
from typing import NamedTuple

import numpy as np

from .frame_names import is_base, is_fixed, is_footprint, is_world
from .poses import PoseTree

Z_UP, OPTICAL_UP = np.array([0.0, 0, 1]), np.array([0.0, -1, 0])
UPRIGHT_DEG = 3.0
SAME_TILT_DEG = 10.0


class Up(NamedTuple):
    direction: np.ndarray  # (3,) unit vector against gravity
    level_frame: str  # whose z it is


class Posed(NamedTuple):
    fixed_frame: str
    pose: np.ndarray  # (4, 4) the sensor's, in that frame


class Gravity:
    """Finds up from odom, map or world, or else from the robot's base. It never waits for a transform.

    Many odometry nodes call the sensor's first pose `odom`, however the sensor was tilted. So a world frame is judged
    when it is first seen, and the verdict stands: up must not come and go.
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
        """It need not be an ancestor: a humanoid's footprint hangs below its base, and a base may below a LiDAR."""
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
        up = posed.pose[2, :3]
        if base is None:
            # An upright sensor is what its own first pose would show, or an identity published for RViz.
            return min(angle_deg(up, Z_UP), angle_deg(up, OPTICAL_UP)) < UPRIGHT_DEG
        above = self._tree.chain(base)
        if posed.fixed_frame in above and not self._tree.moves(posed.fixed_frame, base):
            return False  # Somebody measured it, as for an arm on a wall.
        # In the first pose of a tilted sensor, a level base leans by that sensor's tilt, wherever it has driven since.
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
