"""Rate, latency and drops, for `/diagnostics`."""

import statistics
import time
from collections import deque

from diagnostic_msgs.msg import DiagnosticStatus, KeyValue

RECENT_S = 3.0


class Health:
    """The executor and the worker each write their own counters, so no lock is needed."""

    def __init__(self) -> None:
        self.received = self.processed = self.skipped = self.rejected = 0
        self._done: deque[tuple[float, float]] = deque(maxlen=512)
        self._skipped_at = self._rejected_at = -RECENT_S
        self._reason = ""

    def note_arrival(self, skipped_another: bool) -> None:
        self.received += 1
        if skipped_another:
            self.skipped, self._skipped_at = self.skipped + 1, time.monotonic()

    def note_result(self, arrived: float) -> None:
        self.processed += 1
        self._done.append((time.monotonic(), time.monotonic() - arrived))

    def note_rejection(self, reason: str) -> None:
        self.rejected, self._rejected_at, self._reason = self.rejected + 1, time.monotonic(), reason

    def status(self, name: str, topic: str, details: dict[str, object]) -> DiagnosticStatus:
        since = time.monotonic() - RECENT_S
        recent = [entry for entry in self._done.copy() if entry[0] > since]
        latencies = [1e3 * latency for _, latency in recent] or [0.0]
        rate = (len(recent) - 1) / (recent[-1][0] - recent[0][0]) if len(recent) > 1 else 0.0
        level = DiagnosticStatus.WARN
        if self._rejected_at > since:
            level, message = level if recent else DiagnosticStatus.ERROR, f"Dropped a cloud: {self._reason}"
        elif not recent:
            message = f"No clouds on {topic}"
        elif self._skipped_at > since:
            message = "Clouds arrive faster than they are processed; the older ones are skipped"
        else:
            level, message = DiagnosticStatus.OK, "Running"
        values = {
            "rate_hz": f"{rate:.1f}",
            "latency_ms": f"{statistics.median(latencies):.1f}",
            "max_latency_ms": f"{max(latencies):.1f}",
            "received": self.received,
            "processed": self.processed,
            "dropped": self.skipped + self.rejected,
            "dropped_busy": self.skipped,
            "dropped_unusable": self.rejected,
            "last_drop_reason": self._reason,
        }
        pairs = [KeyValue(key=key, value=str(value)) for key, value in (values | details).items()]
        return DiagnosticStatus(level=level, name=name, message=message, hardware_id=topic, values=pairs)
