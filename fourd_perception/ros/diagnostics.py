"""Rate, latency and drops, for `/diagnostics`."""

import statistics
import time
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from .losses import Losses

if TYPE_CHECKING:  # The recorder reports its health too, and has no use for PyTorch.
    from ..result import Result

RECENT_S = 3.0  # Longer than the longest gap that a stream may have.


def diagnosis(node: Node, level: bytes, message: str, values: dict[str, object], topic: str = "") -> DiagnosticArray:
    """A `/diagnostics` message with one status, for this node and its input `topic`."""
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    name = node.get_fully_qualified_name()
    report = DiagnosticArray(
        status=[DiagnosticStatus(level=level, name=name, message=message, hardware_id=topic, values=pairs)]
    )
    report.header.stamp = node.get_clock().now().to_msg()
    return report


class Health:
    """The node's counts and timings. The executor and the worker each write their own, so no lock is needed."""

    def __init__(self) -> None:
        self.received = self.processed = self.skipped = self.rejected = 0
        self._done = deque[tuple[float, float]](maxlen=512)  # when each cloud was answered, and its latency
        self._losses = Losses()
        self._arrived_at = self._skipped_at = self._rejected_at = self._warned_at = -RECENT_S
        self._reason = self._mismatch = self._failure = ""
        self._warnings: tuple[str, ...] = ()
        self._lost, self._lost_clouds, self._variances = False, 0, np.zeros(6)

    def note_arrival(self, stamp_ns: int, skipped_another: bool) -> None:
        """Count a cloud that has come, and whether it took the place of one that was still waiting."""
        self._losses.note(stamp_ns)
        self.received, self._arrived_at = self.received + 1, time.monotonic()
        if skipped_another:
            self.skipped, self._skipped_at = self.skipped + 1, time.monotonic()

    def note_result(self, arrived: float, result: "Result") -> None:
        """Count a cloud that has been answered. It `arrived` at that time of the monotonic clock."""
        self.processed, self._mismatch = self.processed + 1, result.mismatch
        self._failure = ""
        self._lost, self._variances = result.lost, result.pose_covariance.diagonal()
        self._lost_clouds += result.lost
        if result.warnings:
            self._warnings, self._warned_at = result.warnings, time.monotonic()
        self._done.append((time.monotonic(), time.monotonic() - arrived))

    def note_rejection(self, reason: str) -> None:
        """Count a cloud that could not be used."""
        self.rejected, self._rejected_at, self._reason = self.rejected + 1, time.monotonic(), reason

    def note_failure(self, failure: str) -> None:
        """Note a fault of the node's own, and not of a cloud. It is reported until a cloud is answered."""
        self._failure = failure

    def verdict(self, explain_silence: Callable[[], str], notes: list[str]) -> tuple[bytes, str]:
        """The status's level and message: the gravest thing that has happened lately, or else the input's `notes`."""
        since, recent = time.monotonic() - RECENT_S, self._recent()
        if self._failure:
            return DiagnosticStatus.ERROR, self._failure
        if self._mismatch and recent:
            return DiagnosticStatus.ERROR, f"The model does not suit the input: {self._mismatch}"
        if self._rejected_at > since:
            return DiagnosticStatus.WARN if recent else DiagnosticStatus.ERROR, f"Dropped a cloud: {self._reason}"
        if not recent:
            return DiagnosticStatus.WARN, explain_silence() if self._arrived_at <= since else "Working on a cloud"
        if self._warned_at > since:
            notes = [*notes, *self._warnings]
        if self._skipped_at > since:
            notes = [*notes, "Clouds arrive faster than they are processed; the older ones are skipped"]
        return (DiagnosticStatus.WARN, "; ".join(notes)) if notes else (DiagnosticStatus.OK, "Running")

    def figures(self) -> dict[str, object]:
        """The status's keys and values."""
        recent = self._recent()
        latencies = [1e3 * latency for _, latency in recent] or [0.0]
        # After a slow sensor loses a cloud, only one result may be recent.
        timed = self._recent(2 * RECENT_S) if len(recent) == 1 else recent
        rate = (len(timed) - 1) / (timed[-1][0] - timed[0][0]) if len(timed) > 1 else 0.0
        return {
            "rate_hz": f"{rate:.1f}",
            "latency_ms": f"{statistics.median(latencies):.1f}",
            "max_latency_ms": f"{max(latencies):.1f}",
            "received": self.received,
            "processed": self.processed,
            "dropped": self.skipped + self.rejected,
            "dropped_busy": self.skipped,
            "dropped_unusable": self.rejected,
            "lost_on_the_way": self._losses.count,
            "last_drop_reason": self._reason,
            "odometry": "lost" if self._lost else "ok",
            "odometry_lost_clouds": self._lost_clouds,
            "position_sigma_m": f"{np.sqrt(self._variances[:3].sum()):.3f}",
            "orientation_sigma_deg": f"{np.degrees(np.sqrt(self._variances[3:].sum())):.2f}",
        }

    def _recent(self, seconds: float = RECENT_S) -> list[tuple[float, float]]:
        return [entry for entry in self._done.copy() if entry[0] > time.monotonic() - seconds]
