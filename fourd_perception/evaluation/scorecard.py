"""What a model said about one recording, beside the truth."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..geometry.cloud import candidate_rows
from ..io.labels import canonical
from ..io.recording import Frame
from ..model.decoder import Segment
from ..model.settings import Description
from ..names import IDLE
from . import metrics

SNAPSHOTS = 60  # At least so many of a long recording are kept, and at most twice as many.
SNAPSHOT_POINTS = 8000


class Snapshot(NamedTuple):
    frame: int
    points: np.ndarray  # float16
    labels: np.ndarray
    moving: np.ndarray


class Scorecard:
    def __init__(
        self, name: str, description: Description, true_classes: Sequence[str] = (), pictured: bool = True
    ) -> None:
        self.name, self.description, self.pictured = name, description, pictured
        self.axes: str = description.axes
        self.notes: list[str] = []
        self.stamps: list[int] = []
        self.actions: list[str] = []
        self.true_actions: list[str | None] = []
        self.segments: list[Segment] = []
        self.segment_frames: list[metrics.Run] = []
        self.step_ms: list[float] = []
        self.drops, self.unsuited = Counter[str](), Counter[str]()
        self.answered = 0
        self.first_ns: int | None = None
        self.snapshots: list[Snapshot] = []
        self._snapshot_every = 1
        classes = list(description.point_classes)
        self.point_counts = np.zeros((len(classes),) * 2, np.int64)
        self.moving_counts = np.zeros((2, 2), np.int64)
        # Truth is matched to the model's classes by name. One that the model lacks goes unscored.
        numbers = {canonical(name): number for number, name in enumerate(classes)}
        self._class_of = np.array([0, *(numbers.get(canonical(name), 0) for name in true_classes[1:]), 0])

    def add_frame(
        self, frame: Frame, valid: np.ndarray, labels: np.ndarray, moving: np.ndarray, action: str | None
    ) -> None:
        if self.pictured and len(self.stamps) % self._snapshot_every == 0:
            shown = _worth_showing(valid, labels)
            self.snapshots.append(
                Snapshot(len(self.stamps), frame.points[shown].astype(np.float16), labels[shown], moving[shown])
            )
            if len(self.snapshots) > 2 * SNAPSHOTS:  # Memory stays bounded however long the recording is.
                self.snapshots, self._snapshot_every = self.snapshots[::2], 2 * self._snapshot_every
        self.add_action(frame, action)
        self.answered += 1
        if frame.labels is not None:
            true = self._class_of.take(frame.labels, mode="clip")
            self.point_counts += metrics.confusion(labels, true, len(self.point_counts))
        if frame.velocity is not None:
            squares = np.einsum("ij,ij->i", frame.velocity, frame.velocity)
            known = np.isfinite(squares) & valid
            self.moving_counts += metrics.confusion(moving[known], squares[known] > self.description.moving_speed**2, 2)
        elif frame.moving is not None and frame.labels is not None:
            known = (frame.labels > 0) & valid
            self.moving_counts += metrics.confusion(moving[known], frame.moving[known], 2)

    def add_action(self, frame: Frame, action: str | None) -> None:
        self.stamps.append(frame.stamp_ns)
        self.actions.append(action or IDLE)
        self.true_actions.append(frame.action)

    def seconds(self) -> np.ndarray:
        """When each frame begins, and the last ends. Rewinds and long gaps take no time."""
        steps, usual = np.diff(self.stamps) / 1e9, 1 / self.description.rate_hz
        return np.cumsum([0, *np.where((steps > 0) & (steps <= 1), steps, usual), usual])

    def add_segments(self, segments: Sequence[Segment]) -> None:
        """Call it before adding a later stream's frames: stamps may repeat after a rewind."""
        for segment in segments:
            end = len(self.stamps)
            while end and self.stamps[end - 1] >= segment.end_ns:
                end -= 1
            start = end
            while start and segment.start_ns <= self.stamps[start - 1] < (self.stamps[start] if start < end else 2**63):
                start -= 1
            self.segments.append(segment)
            self.segment_frames.append(metrics.Run(segment.label, start, end))

    def segment_rows(self) -> list[tuple[str, float, float, str, float]]:
        """For a label file."""
        first_ns = self.first_ns or 0
        return [
            (self.name, (item.start_ns - first_ns) / 1e9, (item.end_ns - first_ns) / 1e9, item.label, item.confidence)
            for item in self.segments
        ]

    def segment_actions(self) -> list[str]:
        """Each frame's action according to the segments."""
        actions = [IDLE] * len(self.stamps)
        for label, start, end in self.segment_frames:
            actions[start:end] = [label] * (end - start)
        return actions


def tally(reasons: Counter[str], reason: str) -> None:
    """Reasons that differ only in their numbers count as one, so that a long recording keeps a short list."""
    shape = re.sub(r"[\d.,e+]*\d", "", reason)
    alike = next((known for known in reasons if re.sub(r"[\d.,e+]*\d", "", known) == shape), None)
    reasons[alike or (reason if len(reasons) < 20 else "other causes")] += 1


def _worth_showing(valid: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Some rows, with more than their share for the rare classes."""
    rows = candidate_rows(len(valid), min(len(valid), 4 * SNAPSHOT_POINTS))
    rows = rows[valid[rows]]
    if len(rows) <= SNAPSHOT_POINTS:
        return rows
    odds = np.cumsum(np.bincount(labels[rows])[labels[rows]] ** -0.5)
    return rows[odds.searchsorted(candidate_rows(1 << 20, SNAPSHOT_POINTS) * (odds[-1] / (1 << 20)))]
