"""The clock and the pose of one unbroken run of frames."""

from dataclasses import dataclass, field

import numpy as np

from .geometry.cloud import deskew

MAX_GAP_NS = 10**9
MAX_LATENESS_NS = 5 * 10**8  # A frame this little behind the last is merely late; further back is a rewind.
MAX_SWEEP_S = 1.0


@dataclass
class Stream:
    """Poses here are in the model's axes."""

    first_ns: int
    last_ns: int
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    motion: np.ndarray = field(default_factory=lambda: np.eye(4))  # over the last interval
    interval: float = 1.0
    origin: np.ndarray | None = None  # from the fixed frame of given poses to the stream's own

    def is_continued_by(self, stamp_ns: int) -> bool:
        """False after a rewind or a long gap. Raises for a frame that is late or repeated."""
        step = stamp_ns - self.last_ns
        if step > MAX_GAP_NS or step < -MAX_LATENESS_NS or (step < 0 and stamp_ns <= self.first_ns):
            return False
        if step == 0:
            raise ValueError("its stamp repeats the last frame's; does the driver fill in the header?")
        if step < 0:
            raise ValueError("its stamp is earlier than the last frame's")
        return True

    def localise(self, pose: np.ndarray) -> np.ndarray:
        if self.origin is None:
            self.origin = self.pose @ np.linalg.inv(pose)
        return self.origin @ pose

    def deskew(self, points: np.ndarray, times: np.ndarray) -> np.ndarray:
        return deskew(points, times, self.motion, self.interval)

    def advance(self, stamp_ns: int, pose: np.ndarray) -> None:
        if stamp_ns > self.last_ns:
            self.motion, self.interval = np.linalg.inv(self.pose) @ pose, (stamp_ns - self.last_ns) / 1e9
        self.last_ns, self.pose = stamp_ns, pose


def checked_pose(pose: np.ndarray) -> np.ndarray:
    pose = np.asarray(pose, np.float64)
    if pose.shape != (4, 4) or not np.isfinite(pose).all():
        raise ValueError(f"pose must be a finite 4x4 matrix; this one has shape {pose.shape}")
    rotation = pose[:3, :3]
    if np.abs(rotation.T @ rotation - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0 or pose[3, :3].any():
        raise ValueError("pose must be a rotation and a translation, with the translation in the last column")
    return pose


def checked_times(times: np.ndarray, count: int, rows: np.ndarray) -> np.ndarray:
    """The times of the valid points."""
    times = np.asarray(times, np.float64)
    if times.shape != (count,) or not (np.abs(times[rows]) <= MAX_SWEEP_S).all():
        raise ValueError(f"times must give each point's seconds from the stamp, at most {MAX_SWEEP_S:g} either way")
    return times[rows]
