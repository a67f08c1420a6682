"""Frames and their poses over time, from TF messages, Odometry or a file. A pose is never extrapolated."""

import bisect
import functools
import math
from collections.abc import Iterable
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..clock import REWIND_NS, longest_gap_ns, usual_step_ns
from .extrinsics import read_mounts
from .pointcloud import stamp_ns
from .tf_message import Link, Transform

KEPT_NS = 10 * 10**9
MAX_POSE_GAP_NS = 15 * 10**8  # between two poses that are interpolated, unless their source is slow
MAX_CHAIN = 64
History = list[tuple[int, Link]]  # in the order of time
_time = itemgetter(0)


class NotYetError(ValueError):
    """A pose or a CameraInfo is missing, but may still arrive."""


class PoseTree:
    """A TF tree with no ROS: static links, and the last ten seconds of the rest. Use it from one thread at a time."""

    def __init__(self) -> None:
        self.parents: dict[str, str] = {}
        self.static: dict[str, Link] = {}
        self.configured: set[str] = set()  # frames that a file has placed, whatever TF says of them
        self.revision = 0  # rises when a frame is added or gets another parent
        self._histories: dict[str, History] = {}

    def add_transforms(self, transforms: Iterable[Transform], static: bool) -> None:
        """Take the transforms of one TF message."""
        for parent, child, link, time_ns in transforms:
            self.add(parent, child, link, None if static else time_ns)

    def add(self, parent: str, child: str, link: Link, time_ns: int | None) -> None:
        """Take the child's pose at one time, or with None for all time. An invalid one is ignored."""
        parent, child = parent.lstrip("/"), child.lstrip("/")
        translation, quaternion = link
        is_valid = math.isfinite(sum(translation) + sum(quaternion)) and any(quaternion) and parent != child
        # The extrinsics file overrides static TF, and any static link overrides one that moves.
        is_overridden = child in (self.configured if time_ns is None else self.static)
        if not is_valid or is_overridden:
            return
        if self.parents.get(child) != parent:
            self.parents[child] = parent
            self._histories[child] = []
            self.revision += 1
        if time_ns is None:
            self.static[child] = link
        else:
            _insert(self._histories[child], time_ns, link)

    def lookup(self, target: str, source: str, time_ns: int, exact: bool = True) -> np.ndarray:
        """The 4x4 that takes points from `source` into `target` at that time.

        Unless it must be `exact`, a link that is not known at that time takes the nearest value that is.
        """
        up, down = self.chain(source), self.chain(target)
        common = next((frame for frame in up if frame in down), None)
        if common is None:
            raise NotYetError(f"no transform links {source!r} to {target!r}")
        source_pose = self._compose(up[: up.index(common)], time_ns, exact)
        target_pose = self._compose(down[: down.index(common)], time_ns, exact)
        return np.linalg.inv(target_pose) @ source_pose

    def chain(self, frame: str) -> list[str]:
        """The frame and its ancestors."""
        frames = [frame.lstrip("/")]
        while frames[-1] in self.parents and len(frames) < MAX_CHAIN:
            frames.append(self.parents[frames[-1]])
        return frames

    def descendants(self, frame: str) -> list[str]:
        """The frames below this one, nearest first."""
        below = [child for child in self.parents if frame in self.chain(child)[1:]]
        return sorted(below, key=lambda child: (len(self.chain(child)), child))

    def moves(self, first: str, second: str) -> bool:
        """Whether any link between two connected frames changes with time."""
        between = set(self.chain(first)) ^ set(self.chain(second))
        return not between <= self.static.keys()

    def _compose(self, chain: list[str], time_ns: int, exact: bool) -> np.ndarray:
        """The pose of the chain's first frame in the parent of its last."""
        pose = np.eye(4)
        for child in chain:
            pose = self._at(child, time_ns, exact) @ pose
        return pose

    def _at(self, child: str, time_ns: int, exact: bool) -> np.ndarray:
        if child in self.static:
            return _matrix(self.static[child])
        history = self._histories[child]
        after = bisect.bisect_left(history, time_ns, key=_time)
        if after < len(history) and history[after][0] == time_ns:
            return _matrix(history[after][1])
        if 0 < after < len(history) and _is_unbroken(history, after):
            return _interpolated(history[after - 1], history[after], time_ns)
        if not exact:
            return _matrix(_nearest(history, after, time_ns))
        name = f"the pose of {child!r} in {self.parents[child]!r}"
        if after == len(history):
            raise NotYetError(f"{name} at the cloud's stamp has not arrived: it is late, or on another clock")
        raise NotYetError(f"{name} is not known at the cloud's stamp, only later; are they on one clock?")


class OdometryPoses(PoseTree):
    """The poses on one Odometry topic."""

    frames: tuple[str, str] | None = None  # the fixed one and the moving one

    def add_message(self, odometry: Any) -> None:
        """Take the next Odometry message."""
        where, turn = odometry.pose.pose.position, odometry.pose.pose.orientation
        self.frames = odometry.header.frame_id.lstrip("/") or "odom", odometry.child_frame_id.lstrip("/")
        self.add(*self.frames, ((where.x, where.y, where.z), (turn.x, turn.y, turn.z, turn.w)), stamp_ns(odometry))


def read_extrinsics(path: Path) -> PoseTree:
    """A tree that begins with the fixed transforms in a YAML file."""
    tree = PoseTree()
    for mount in read_mounts(path):
        turn = Rotation.from_euler("xyz", mount.rpy).as_quat()
        tree.add(mount.parent, mount.child, (tuple(mount.xyz), tuple(turn)), None)
        tree.configured.add(mount.child)
    return tree


def _insert(history: History, time_ns: int, link: Link) -> None:
    if not history or time_ns > history[-1][0]:
        history.append((time_ns, link))
    elif time_ns == history[-1][0]:  # Stamps that stand still must not fill the memory.
        history[-1] = time_ns, link
    elif time_ns < history[-1][0] - REWIND_NS:
        history[:] = [(time_ns, link)]
    else:
        bisect.insort(history, (time_ns, link), key=_time)
    if history[0][0] < time_ns - KEPT_NS - 10**9:  # Old poses are deleted a second at a time, which is cheaper.
        del history[: bisect.bisect(history, time_ns - KEPT_NS, key=_time)]


def _is_unbroken(history: History, after: int) -> bool:
    """Whether the step to this entry is short enough to interpolate across."""
    gap_ns = history[after][0] - history[after - 1][0]
    return gap_ns <= MAX_POSE_GAP_NS or gap_ns <= longest_gap_ns(usual_step_ns([time for time, _ in history]))


def _nearest(history: History, after: int, time_ns: int) -> Link:
    if time_ns < history[0][0] - MAX_POSE_GAP_NS:  # TF is on another clock, so its newest is the best guess.
        return history[-1][1]
    return min(history[max(after - 1, 0) : after + 1], key=lambda entry: abs(entry[0] - time_ns))[1]


def _interpolated(before: tuple[int, Link], after: tuple[int, Link], time_ns: int) -> np.ndarray:
    """Linear interpolation of the position, and spherical (slerp) of the rotation."""
    share = (time_ns - before[0]) / (after[0] - before[0])
    start, end = _matrix(before[1]), _matrix(after[1])
    turn = Rotation.from_matrix(start[:3, :3].T @ end[:3, :3]).as_rotvec()
    pose = start + share * (end - start)
    pose[:3, :3] = start[:3, :3] @ Rotation.from_rotvec(share * turn).as_matrix()
    return pose


@functools.lru_cache(64)
def _matrix(link: Link) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat(link[1]).as_matrix()
    pose[:3, 3] = link[0]
    pose.flags.writeable = False
    return pose
