"""The clock and the sensor's path through one unbroken run of clouds."""

import itertools
from collections import deque
from dataclasses import dataclass, replace

import numpy as np

from ..clock import REWIND_NS, longest_gap_ns
from ..ops.rigid import inverse
from .interleaving import same_view
from .odometry.estimator import Odometry

MAX_RATE_HZ = 1000
# A given pose has jumped, as a map frame does on a loop closure, if no robot could have got there.
MAX_SPEED, MAX_ACCELERATION, POSE_NOISE = 100.0, 30.0, 0.3
MAX_SPIN = 8.0  # radians a second
RECENT = 6  # clouds, among which the next one's predecessor is looked for


@dataclass
class Link:
    """A cloud in a chain: a run of clouds that show one view, and whose motion from each to the next is known.

    A network compares a cloud only with earlier ones of its chain. Most streams are one chain. Clouds that take
    turns make one each, and a new one begins whenever odometry is lost.
    """

    view: np.ndarray  # its fingerprint
    odometry: Odometry
    chain: int
    leading: bool = True  # Of several chains, one gives the pose that is reported.


class Stream:
    """Poses here are those of the sensor's body axes, in the frame of the stream's first cloud."""

    def __init__(self, first_ns: int) -> None:
        self.first_ns = self.last_ns = first_ns
        self.odometry = Odometry(0.0)  # of the leading chain
        self._usual_ns = 0.0
        self._origin: np.ndarray | None = None  # from the fixed frame of given poses to the stream's own
        self._recent: deque[Link] = deque(maxlen=RECENT)
        self._chains = itertools.count()

    def seconds(self, stamp_ns: int) -> float:
        """Since the stream's first cloud."""
        return (stamp_ns - self.first_ns) / 1e9

    def break_before(self, stamp_ns: int, pose: np.ndarray | None) -> str:
        """Why this frame cannot go on with the stream; empty if it can. Raises for one that is late or repeated."""
        step = stamp_ns - self.last_ns
        if step > longest_gap_ns(self._usual_ns):
            return f"a gap of {step / 1e9:.1f} s in the stamps"
        if step < -REWIND_NS or (step < 0 and stamp_ns <= self.first_ns):
            return f"the stamps went back by {-step / 1e9:.1f} s"
        if step == 0:
            raise ValueError("its stamp repeats the last frame's; if the driver leaves it empty, set stamps to arrival")
        if step < 0:
            raise ValueError("its stamp is earlier than the last frame's")
        if step < 10**9 / MAX_RATE_HZ:
            raise ValueError(f"it follows the last frame by {step / 1e6:.3g} ms; the limit is {MAX_RATE_HZ} Hz")
        if pose is None or self._origin is None:
            return ""
        seconds = step / 1e9
        surprise = inverse(self.odometry.predict(self.seconds(stamp_ns))) @ self._origin @ pose
        distance = np.linalg.norm(surprise[:3, 3])
        angle = np.arccos(np.clip((surprise.trace() - 2) / 2, -1, 1))
        reach = POSE_NOISE + seconds * (MAX_SPEED if self.odometry.twist is None else MAX_ACCELERATION * seconds)
        if distance > reach or angle > 0.2 + MAX_SPIN * seconds:
            return f"the pose jumped by {distance:.1f} m and {np.degrees(angle):.0f} degrees"
        return ""

    def in_own_frame(self, stamp_ns: int, given: np.ndarray) -> np.ndarray:
        """A pose that was given in some fixed frame."""
        if self._origin is None:
            self._origin = self.odometry.predict(self.seconds(stamp_ns)) @ np.linalg.inv(given)
        return self._origin @ given

    def predecessor(self, view: np.ndarray) -> Link:
        """The cloud that one with this fingerprint follows on from."""
        if not self._recent:
            return Link(view, self.odometry, next(self._chains))
        index = same_view(view, [link.view for link in self._recent])
        found = self._recent[index]
        for skipped in itertools.islice(self._recent, index + 1, None):
            if skipped.chain == found.chain or (skipped.leading and found.leading):
                # It was taken for the next of this view, and now turns out to show another.
                skipped.odometry = replace(skipped.odometry, key=None, twist=None, pose=found.odometry.pose)
                skipped.chain, skipped.leading = next(self._chains), False
                found = replace(found, chain=next(self._chains))
        if not any(link.leading for link in self._recent):  # The sensor that led has fallen silent.
            return Link(view, replace(self.odometry, key=None), next(self._chains))
        return found

    def advance(self, stamp_ns: int, predecessor: Link, view: np.ndarray, odometry: Odometry) -> Link:
        """Add a cloud, with what odometry made of it."""
        if step := stamp_ns - self.last_ns:
            self._usual_ns += (step - self._usual_ns) * (0.2 if self._usual_ns else 1)
        self.last_ns = stamp_ns
        link = Link(view, odometry, next(self._chains) if odometry.lost else predecessor.chain, predecessor.leading)
        self._recent.append(link)
        if link.leading:
            self.odometry = odometry
        return link
