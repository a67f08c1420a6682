"""What a model said about one recording, beside the truth."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..clock import longest_gap_ns, usual_step_ns
from ..config import ModelConfig
from ..io.playback import Outcome, PlaybackLog, PublishedResult
from ..labels.label_file import class_named
from ..labels.runs import Run, runs
from ..ops.cloud import axes_rotation, spread_rows
from ..result import Result
from ..types import IDLE, OTHER, Frame, Segment
from . import metrics
from .track_scores import TrackMatcher

SNAPSHOTS = 60  # At least so many of a long recording are kept, and at most twice as many.
SNAPSHOT_POINTS = 8000


class Snapshot(NamedTuple):
    """Some of one frame's points and their answers, for the report to draw."""

    frame: int
    points: np.ndarray  # float16
    labels: np.ndarray
    moving: np.ndarray


class Scorecard(PlaybackLog):
    """The scorer of one recording. `fourd evaluate`, `fourd replay` and the live node's replay all feed it outcomes.

    `true_classes` are the recording's point classes. If it is `pictured`, it keeps some clouds for the report.
    """

    def __init__(self, name: str, config: ModelConfig, true_classes: Sequence[str] = (), pictured: bool = True) -> None:
        super().__init__(name)
        self.config, self.pictured = config, pictured
        self.upright = axes_rotation(config.axes, "body")  # turns the snapshots so that z is up
        # These have an entry for each frame, dropped or not.
        self.stamps: list[int] = []
        self.actions: list[str] = []
        self.true_actions: list[str | None] = []
        self.true_onsets: list[bool] = []
        self.segment_frames: list[Run] = []  # the frames that each segment covers
        self.snapshots: list[Snapshot] = []
        self._snapshot_every = 1
        self._dropped_frames: set[int] = set()
        # Where the true tracks are known. Each has a card of its own for its actions, and so has each false track.
        self.matcher = TrackMatcher()
        self.track_cards: dict[int, Scorecard] = {}
        self._card_keys: dict[int, list[tuple[int, int]]] = defaultdict(list)  # for each id: stamps, and cards' keys
        # Confusion matrices, with the truth in rows.
        classes = list(config.point_classes)
        self.point_counts = np.zeros((len(classes), len(classes)), np.int64)
        self.moving_counts = np.zeros((2, 2), np.int64)
        # Truth is matched to the model's classes by name. One that the model lacks goes unscored.
        matches = [class_named(name, classes) for name in true_classes[1:]]
        self._class_of = np.array([0, *(classes.index(match) if match else 0 for match in matches), 0])

    def add(self, outcome: Outcome) -> None:
        """Score the next frame. A dropped one keeps the last action, which a consumer would go on believing."""
        frame, result, _ = outcome
        super().add(outcome)
        if isinstance(result, ValueError):
            self._dropped_frames.add(len(self.stamps))
            self.add_action(frame, self.actions[-1] if self.actions else None)
            return
        if self.pictured and (self.answered - 1) % self._snapshot_every == 0:
            self._add_snapshot(frame, result)
        self.add_action(frame, result.action)
        self._add_points(frame, result)
        if self.config.tracks and frame.track_ids is not None and isinstance(result, Result):
            self._add_tracks(frame, result)

    def add_action(self, frame: Frame, action: str | None) -> None:
        """Score a frame's action, and none of its points. `other` counts as `idle`, as label files have only that."""
        self.stamps.append(frame.stamp_ns)
        self.actions.append(IDLE if action in (None, OTHER) else action)
        self.true_actions.append(IDLE if frame.action == OTHER else frame.action)
        self.true_onsets.append(frame.onset)

    def seconds(self) -> np.ndarray:
        """When each frame begins, and the last ends. A rewind or a long gap counts as one usual step."""
        steps_ns = np.diff(self.stamps)
        usual_ns = usual_step_ns(self.stamps) or 1e9 / self.config.rate_hz
        unbroken = (steps_ns > 0) & (steps_ns <= longest_gap_ns(usual_ns))
        return np.cumsum([0, *np.where(unbroken, steps_ns, usual_ns), usual_ns]) / 1e9

    def add_segments(self, segments: Sequence[Segment]) -> None:
        """Take finished segments. Call it before adding a later stream's frames, as stamps repeat after a rewind."""
        super().add_segments(segments)
        self.segment_frames += map(self._frames_of, segments)
        for segment in segments:
            own = self._card_keys.get(segment.track_id, ())
            keys = Counter(key for stamp_ns, key in own if segment.start_ns <= stamp_ns < segment.end_ns)
            for key, _ in keys.most_common(1):
                self.track_cards[key].add_segments([segment])

    def true_runs(self) -> list[Run]:
        """Each true event and idle spell. Frames whose truth is unknown are in none."""
        found = runs([action or "" for action in self.true_actions], self.true_onsets)
        return [run for run in found if run.label]

    def segment_actions(self) -> list[str]:
        """Each frame's action according to the segments."""
        actions = [IDLE] * len(self.stamps)
        for label, start, end in self.segment_frames:
            actions[start:end] = [label] * (end - start)
        return actions

    def _add_points(self, frame: Frame, result: Result | PublishedResult) -> None:
        if frame.labels is not None:
            true = self._class_of.take(frame.labels, mode="clip")
            self.point_counts += metrics.confusion(result.labels, true, len(self.point_counts))
        if frame.velocity is not None:
            squared_speeds = np.einsum("ij,ij->i", frame.velocity, frame.velocity)
            known = np.isfinite(squared_speeds) & result.valid
            truly_moving = squared_speeds[known] > self.config.moving_speed**2
            self.moving_counts += metrics.confusion(result.moving[known], truly_moving, 2)
        elif frame.moving is not None and frame.labels is not None:
            known = (frame.labels > 0) & result.valid
            self.moving_counts += metrics.confusion(result.moving[known], frame.moving[known], 2)

    def _add_tracks(self, frame: Frame, result: Result) -> None:
        for true, track in self.matcher.add(frame, result.tracks, result.track_ids, result.valid):
            key = true.id if true else -track.id  # type: ignore[union-attr]
            if key not in self.track_cards:
                self.track_cards[key] = Scorecard(self.name, self.config, pictured=False)
            truth = replace(frame, action=true.action, onset=true.onset) if true else replace(frame, action=IDLE)
            self.track_cards[key].add_action(truth, track.action if track else None)
            if track:
                self._card_keys[track.id].append((frame.stamp_ns, key))

    def _add_snapshot(self, frame: Frame, result: Result | PublishedResult) -> None:
        rows = spread_rows(len(frame.points), min(len(frame.points), 4 * SNAPSHOT_POINTS))
        labels, moving, valid = _answers_at(result, rows)
        shown = _worth_showing(valid, labels)
        points = frame.points[rows[shown]].astype(np.float16)
        self.snapshots.append(Snapshot(len(self.stamps), points, labels[shown], moving[shown]))
        if len(self.snapshots) > 2 * SNAPSHOTS:  # Memory stays bounded however long the recording is.
            self.snapshots = self.snapshots[::2]
            self._snapshot_every *= 2

    def _frames_of(self, segment: Segment) -> Run:
        """The latest frames that the segment covers. Dropped ones may have any stamp, so they never end the search."""
        covered: list[int] = []  # latest first
        later_ns = math.inf
        for index in reversed(range(len(self.stamps))):
            stamp_ns = self.stamps[index]
            if index not in self._dropped_frames:
                if stamp_ns < segment.start_ns or (covered and stamp_ns >= later_ns):
                    break
                if stamp_ns >= segment.end_ns:
                    covered.clear()  # These were dropped for coming late, after the segment's end.
                later_ns = stamp_ns
            if segment.start_ns <= stamp_ns < segment.end_ns:
                covered.append(index)
        return Run(segment.label, covered[-1], covered[0] + 1) if covered else Run(segment.label, 0, 0)


def _answers_at(result: Result | PublishedResult, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`labels`, `moving` and `valid` for these rows, without making a `Result` build its arrays for every point."""
    if isinstance(result, PublishedResult):
        return result.labels[rows], result.moving[rows], result.valid[rows]
    samples, nearest = result.per_sample, result.nearest_sample[rows]
    return samples.labels[nearest], samples.moving[nearest], nearest < len(samples.labels) - 1


def _worth_showing(valid: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The rows to draw. Each is chosen with odds of one over the root of its class's size, so rare classes show."""
    rows = np.flatnonzero(valid)
    if len(rows) <= SNAPSHOT_POINTS:
        return rows
    odds = np.cumsum(np.bincount(labels[rows])[labels[rows]] ** -0.5)
    return rows[odds.searchsorted(spread_rows(1 << 20, SNAPSHOT_POINTS) * (odds[-1] / (1 << 20)))]
