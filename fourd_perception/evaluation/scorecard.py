"""What a model said about one recording, beside the truth."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..io.recording import Frame
from ..model.decoder import Segment
from ..model.settings import IDLE, Description
from . import metrics

SNAPSHOTS = 6
SNAPSHOT_POINTS = 40_000


class Snapshot(NamedTuple):
    stamp_ns: int
    points: np.ndarray
    labels: np.ndarray
    action: str | None
    true_action: str | None


class Scorecard:
    def __init__(self, name: str, description: Description, true_classes: Sequence[str] = ()) -> None:
        self.name, self.description = name, description
        self.stamps: list[int] = []
        self.actions: list[str] = []
        self.true_actions: list[str | None] = []
        self.segments: list[Segment] = []
        self.segment_frames: list[metrics.Run] = []
        self.step_ms: list[float] = []
        self.drops = Counter[str]()
        self.first_ns: int | None = None
        self.snapshots: list[Snapshot] = []
        self._snapshot_every = 1
        classes = list(description.point_classes)
        self.point_counts = np.zeros((len(classes),) * 2, np.int64)
        self.moving_counts = np.zeros((2, 2), np.int64)
        # Truth is matched to the model's classes by name. One that the model lacks goes unscored.
        self._class_of = np.array([0, *(classes.index(name) if name in classes else 0 for name in true_classes[1:]), 0])

    def add_frame(
        self, frame: Frame, valid: np.ndarray, labels: np.ndarray, moving: np.ndarray, action: str | None
    ) -> None:
        if len(self.stamps) % self._snapshot_every == 0:
            shown = np.random.default_rng(0).permutation(np.flatnonzero(valid))[:SNAPSHOT_POINTS]
            self.snapshots.append(Snapshot(frame.stamp_ns, frame.points[shown], labels[shown], action, frame.action))
            if len(self.snapshots) > 2 * SNAPSHOTS:  # Memory stays bounded however long the recording is.
                self.snapshots, self._snapshot_every = self.snapshots[::2], 2 * self._snapshot_every
        self.stamps.append(frame.stamp_ns)
        self.actions.append(action or IDLE)
        self.true_actions.append(frame.action)
        if frame.labels is not None:
            true = self._class_of.take(frame.labels, mode="clip")
            self.point_counts += metrics.confusion(labels, true, len(self.point_counts))
        if frame.velocity is not None:
            squares = np.einsum("ij,ij->i", frame.velocity, frame.velocity)
            known = np.isfinite(squares) & valid
            self.moving_counts += metrics.confusion(moving[known], squares[known] > self.description.moving_speed**2, 2)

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

    def segment_actions(self) -> list[str]:
        """Each frame's action according to the segments."""
        actions = [IDLE] * len(self.stamps)
        for label, start, end in self.segment_frames:
            actions[start:end] = [label] * (end - start)
        return actions


def summarise(cards: Sequence[Scorecard]) -> dict[str, Any]:
    """The contents of `metrics.json`. Scores are in percent, and only those that the truth allows are given."""
    description = cards[0].description
    drops = sum((card.drops for card in cards), Counter[str]())
    scores: dict[str, Any] = {"model": description.name, "videos": len(cards)}
    scores |= {"frames": sum(len(card.stamps) for card in cards), "dropped": drops.total()}
    scored = [card for card in cards if description.action_classes and any(card.true_actions)]
    if scored:
        true = [[action for action in card.true_actions if action] for card in scored]
        decoded = [_where_known(card.segment_actions(), card) for card in scored]
        scores["accuracy"] = metrics.accuracy([_where_known(card.actions, card) for card in scored], true)
        scores["segment_accuracy"] = metrics.accuracy(decoded, true)
        scores |= metrics.segment_scores(decoded, true, background=IDLE)
    points = np.sum([card.point_counts for card in cards], 0)
    points[0] = 0
    if points.any():
        ious = metrics.class_ious(points)
        scores["miou"] = float(np.nanmean(ious))
        scores["class_iou"] = {
            name: iou for name, iou in zip(description.point_classes, ious.tolist(), strict=True) if iou >= 0
        }
    moving = np.sum([card.moving_counts for card in cards], 0)
    if moving[1].any():
        scores["moving_iou"] = float(metrics.class_ious(moving)[1])
    if step_ms := [time for card in cards for time in card.step_ms]:
        scores["step_ms"] = {"median": float(np.median(step_ms)), "p99": float(np.percentile(step_ms, 99))}
    if drops:
        scores["drop_reasons"] = dict(drops.most_common(10))
    return scores


def _where_known(actions: list[str], card: Scorecard) -> list[str]:
    return [action for action, true in zip(actions, card.true_actions, strict=True) if true]
