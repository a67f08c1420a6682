"""The clock, the pose and the focus of one unbroken run of frames."""

from dataclasses import dataclass, field

import numpy as np

from .clock import MAX_GAP_NS, REWIND_NS
from .geometry.cloud import ValidPoints, deskew, scaled_motion
from .geometry.focus import Focus
from .geometry.observation import Observer, Picks

MAX_RATE_HZ = 1000
# A given pose has jumped, as a map frame does on a loop closure, if no robot could have got there.
MAX_SPEED, MAX_ACCELERATION, POSE_NOISE = 100.0, 30.0, 0.3
COASTING_SPEED = 2.0
MAX_SPIN = 8.0  # radians a second


@dataclass
class Stream:
    """Poses here are in the model's axes."""

    observer: Observer
    first_ns: int
    last_ns: int
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))
    motion: np.ndarray = field(default_factory=lambda: np.eye(4))  # over the last interval
    interval: float = 0.0  # seconds; 0 until there has been one
    focus: Focus = field(default_factory=Focus)
    origin: np.ndarray | None = None  # from the fixed frame of given poses to the stream's own

    def break_before(self, stamp_ns: int, pose: np.ndarray | None) -> str:
        """Why this frame cannot go on with the stream; empty if it can. Raises for one that is late or repeated."""
        step = stamp_ns - self.last_ns
        if step > MAX_GAP_NS:
            return f"a gap of {step / 1e9:.1f} s in the stamps"
        if step < -REWIND_NS or (step < 0 and stamp_ns <= self.first_ns):
            return f"the stamps went back by {-step / 1e9:.1f} s"
        if step == 0:
            raise ValueError("its stamp repeats the last frame's; if the driver leaves it empty, set stamps to arrival")
        if step < 0:
            raise ValueError("its stamp is earlier than the last frame's")
        if step < 10**9 / MAX_RATE_HZ:
            raise ValueError(f"it follows the last frame by {step / 1e6:.3g} ms; the limit is {MAX_RATE_HZ} Hz")
        if pose is None or self.origin is None:
            return ""
        surprise, seconds = np.linalg.inv(self._coasted(stamp_ns, 1)) @ self.origin @ pose, step / 1e9
        distance, angle = np.linalg.norm(surprise[:3, 3]), np.arccos(np.clip((surprise.trace() - 2) / 2, -1, 1))
        reach = POSE_NOISE + seconds * (MAX_ACCELERATION * seconds if self.interval else MAX_SPEED)
        if distance > reach or angle > 0.2 + MAX_SPIN * seconds:
            return f"the pose jumped by {distance:.1f} m and {np.degrees(angle):.0f} degrees"
        return ""

    def locate(self, stamp_ns: int, given: np.ndarray | None) -> np.ndarray:
        """The given pose in the stream's frame, or else a guess."""
        if given is None:
            # Where the scene shows no motion, as in a tunnel, a fast sensor coasts on and a slow one comes to rest.
            fast = np.linalg.norm(self.motion[:3, 3]) > COASTING_SPEED * self.interval
            return self._coasted(stamp_ns, 1 if fast else self.observer.tuning.coasting)
        if self.origin is None:
            self.origin = self._coasted(stamp_ns, 1) @ np.linalg.inv(given)
        return self.origin @ given

    def deskew(self, valid: ValidPoints, times: np.ndarray | None, stamp_ns: int, pose: np.ndarray) -> ValidPoints:
        if times is None or stamp_ns == self.last_ns:
            return valid
        motion, interval = np.linalg.inv(self.pose) @ pose, (stamp_ns - self.last_ns) / 1e9
        return valid._replace(points=deskew(valid.points, times, motion, interval))

    def pick(self, points: np.ndarray, stamp_ns: int, pose: np.ndarray, given: bool) -> tuple[Picks, np.ndarray, bool]:
        """The candidates, the pose to go by, and whether that pose is final."""
        picks = self.observer.pick(points, self.focus, pose, self.seconds(stamp_ns))
        return picks, self.pose if picks.lone and not given else pose, given or picks.lone

    def seconds(self, stamp_ns: int) -> float:
        return (stamp_ns - self.first_ns) / 1e9

    def advance(self, stamp_ns: int, pose: np.ndarray) -> None:
        if stamp_ns > self.last_ns:
            self.motion, self.interval = np.linalg.inv(self.pose) @ pose, (stamp_ns - self.last_ns) / 1e9
        self.last_ns, self.pose = stamp_ns, pose

    def _coasted(self, stamp_ns: int, share: float) -> np.ndarray:
        """Where the sensor is by then, if it keeps this share of its last velocity."""
        if not self.interval:
            return self.pose
        return self.pose @ scaled_motion(self.motion, share * (stamp_ns - self.last_ns) / 1e9 / self.interval)
