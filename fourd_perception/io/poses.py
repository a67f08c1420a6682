"""Frames and their poses over time, from TF messages, Odometry or a file. A pose is never extrapolated."""

import bisect
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from ..clock import REWIND_NS
from .files import read_yaml
from .pointcloud import stamp_ns

KEPT_NS = 10 * 10**9
MAX_POSE_GAP_NS = 15 * 10**8  # between two poses that are interpolated
MAX_CHAIN = 64
Link = tuple[np.ndarray, np.ndarray]  # a translation and a quaternion


class NotYetError(ValueError):
    """The pose may still arrive."""


class PoseTree:
    def __init__(self) -> None:
        self.parents: dict[str, str] = {}
        self.static: dict[str, Link] = {}
        self._tracks: dict[str, list[tuple[int, Link]]] = {}

    def add_transforms(self, transforms: Iterable[Any], static: bool) -> None:
        for item in transforms:
            link = _link(item.transform.translation, item.transform.rotation)
            self.add(item.header.frame_id, item.child_frame_id, link, None if static else stamp_ns(item))

    def add(self, parent: str, child: str, link: Link, time_ns: int | None) -> None:
        child = child.lstrip("/")
        if not (np.isfinite(np.concatenate(link)).all() and link[1].any()) or (
            time_ns is not None and child in self.static
        ):
            return
        self.parents[child] = parent.lstrip("/")
        if time_ns is None:
            self.static[child] = link
            return
        # A new list each time, as another thread may be reading the old one.
        track = self._tracks.get(child, [])
        if track and time_ns < track[-1][0] - REWIND_NS:
            track = []
        oldest, place = (bisect.bisect(track, time, key=_time) for time in (time_ns - KEPT_NS, time_ns))
        self._tracks[child] = [*track[oldest:place], (time_ns, link), *track[place:]]

    def lookup(self, target: str, source: str, time_ns: int) -> np.ndarray:
        """The 4x4 that takes points from `source` into `target` at that time."""
        up, down = self.chain(source), self.chain(target)
        if not (common := next((frame for frame in up if frame in down), None)) and up[0] != down[0]:
            raise NotYetError(f"no transform links {source!r} to {target!r}")
        poses = [np.eye(4), np.eye(4)]
        for side, chain in enumerate((up, down)):
            for child in chain[: chain.index(common or "")]:
                poses[side] = self._at(child, time_ns) @ poses[side]
        return np.linalg.inv(poses[1]) @ poses[0]

    def chain(self, frame: str) -> list[str]:
        """The frame and its ancestors."""
        frames = [frame.lstrip("/")]
        while frames[-1] in self.parents and len(frames) < MAX_CHAIN:
            frames.append(self.parents[frames[-1]])
        return frames

    def _at(self, child: str, time_ns: int) -> np.ndarray:
        if child in self.static:
            return _matrix(self.static[child])
        track, name = self._tracks.get(child, []), f"the pose of {child!r} in {self.parents[child]!r}"
        after = bisect.bisect_left(track, time_ns, key=_time)
        if after == len(track):
            raise NotYetError(f"{name} at the cloud's stamp has not arrived: it is late, or on another clock")
        if track[after][0] == time_ns:
            return _matrix(track[after][1])
        if not after or track[after][0] - track[after - 1][0] > MAX_POSE_GAP_NS:
            raise NotYetError(f"{name} is not known at the cloud's stamp, only later; are they on one clock?")
        (start, (here, first)), (end, (there, second)) = track[after - 1 : after + 1]
        share, turn = (time_ns - start) / (end - start), Rotation.from_quat(first)
        turn = turn * Rotation.from_rotvec(share * (turn.inv() * Rotation.from_quat(second)).as_rotvec())
        return _matrix((here + share * (there - here), turn.as_quat()))


class OdometryTrack(PoseTree):
    """The poses on one Odometry topic."""

    frames: tuple[str, str] | None = None  # the fixed one and the moving one

    def add_message(self, odometry: Any) -> None:
        pose, self.frames = odometry.pose.pose, (odometry.header.frame_id or "odom", odometry.child_frame_id)
        self.add(*self.frames, _link(pose.position, pose.orientation), stamp_ns(odometry))


def read_extrinsics(path: Path) -> PoseTree:
    """A YAML list of `{parent: base_link, child: lidar, xyz: [0, 0, 1], rpy: [0, 0, 0]}`, in metres and radians."""
    tree, entries = PoseTree(), read_yaml(path)
    for number, entry in enumerate(entries if isinstance(entries, list) else [entries], 1):
        try:
            fields = {str(key).lower(): value for key, value in entry.items()}
            parent, child = str(fields.pop("parent")), str(fields.pop("child"))
            xyz, rpy = (np.array(fields.pop(key, (0, 0, 0)), float).reshape(3) for key in ("xyz", "rpy"))
            if (
                fields
                or None in entry.values()
                or not np.isfinite([xyz, rpy]).all()
                or child.lstrip("/") in tree.static
            ):
                raise ValueError
        except (AttributeError, KeyError, TypeError, ValueError):
            raise ValueError(
                f"{path}, entry {number}: expected `parent`, a `child` not given before, and three numbers "
                "for each of `xyz` and `rpy`"
            ) from None
        tree.add(parent, child, (xyz, Rotation.from_euler("xyz", rpy).as_quat()), None)
    return tree


def _time(entry: tuple[int, Link]) -> int:
    return entry[0]


def _link(where: Any, turn: Any) -> Link:
    return np.array([where.x, where.y, where.z]), np.array([turn.x, turn.y, turn.z, turn.w])


def _matrix(link: Link) -> np.ndarray:
    pose = np.eye(4)
    pose[:3, 3], pose[:3, :3] = link[0], Rotation.from_quat(link[1]).as_matrix()
    return pose
