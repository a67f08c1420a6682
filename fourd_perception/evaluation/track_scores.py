"""Tracks beside the true ones: who was found, their ids, boxes and postures, and whose action is whose.

A track and a true one match in a frame if their points have an IoU of a half or more.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..types import Frame, Track, TrueTrack

MATCHING_IOU = 0.5
# Somebody of whom less shows is neither missed nor wrongly found.
MIN_VISIBLE_SHARE, MIN_POINT_SHARE = 0.15, 1e-3


class Match(NamedTuple):
    """In one frame."""

    true: TrueTrack | None  # None for a false track
    track: Track | None  # None for somebody who was missed


class TrackMatcher:
    """Of one recording."""

    def __init__(self) -> None:
        # For each frame: the true ids, the ids that were reported, and the IoU of each pair.
        self.frames: list[tuple[list[int], list[int], np.ndarray]] = []
        self.errors: dict[str, list[float]] = defaultdict(list)  # of the matched tracks
        self.postures = Counter[tuple[str, str | None]]()  # each pair of a true one and a reported one

    def add(self, frame: Frame, tracks: Sequence[Track], track_ids: np.ndarray, valid: np.ndarray) -> list[Match]:
        """Score a frame that has true tracks. Returns a match for each that is in sight, and for each false track."""
        assert frame.track_ids is not None
        shown = [track for track in tracks if track.visible]
        rows = np.flatnonzero(((frame.track_ids > 0) | (track_ids > 0)) & valid)
        theirs, ours = _masks(frame.tracks, frame.track_ids[rows]), _masks(shown, track_ids[rows])
        shared, true_sizes, sizes = theirs @ ours.T, theirs.sum(1), ours.sum(1)
        ious = shared / np.maximum(true_sizes[:, None] + sizes - shared, 1)

        in_sight = true_sizes >= MIN_POINT_SHARE * len(valid)
        in_sight &= np.array([true.visible_share >= MIN_VISIBLE_SHARE for true in frame.tracks], bool)
        counted = shared[~in_sight].sum(0) <= sizes / 2
        wanted = [true for true, kept in zip(frame.tracks, in_sight, strict=True) if kept]
        shown, ious = [track for track, kept in zip(shown, counted, strict=True) if kept], ious[in_sight][:, counted]
        self.frames.append(([true.id for true in wanted], [track.id for track in shown], ious))

        matches = []
        for true, own in zip(wanted, ious, strict=True):
            matches.append(Match(true, shown[own.argmax()] if own.max(initial=0) >= MATCHING_IOU else None))
            if track := matches[-1].track:
                self._compare(true, track)
        matched = {track.id for _, track in matches if track}
        return matches + [Match(None, track) for track in shown if track.id not in matched]

    def _compare(self, true: TrueTrack, track: Track) -> None:
        self.errors["position_error_m"].append(float(np.linalg.norm(track.position - true.position)))
        self.errors["velocity_error_m_s"].append(float(np.linalg.norm(track.velocity - true.velocity)))
        if true.posture and track.posture:
            self.postures[true.posture, track.posture] += 1


def track_scores(matchers: Sequence[TrackMatcher]) -> dict[str, Any]:
    """In percent, but for the mean errors. They are pooled over the recordings."""
    frames = [frame for matcher in matchers for frame in matcher.frames]
    wanted, reported = (sum(len(frame[side]) for frame in frames) for side in (0, 1))
    found = sum(int((ious >= MATCHING_IOU).any(1).sum()) for _, _, ious in frames)
    scores: dict[str, Any] = {"false_tracks_per_frame": (reported - found) / len(frames)}
    if not wanted:
        return scores
    scores |= {"detection_f1": 200 * found / (wanted + reported), "detection_recall": 100 * found / wanted}
    scores["idf1"] = 200 * sum(map(_identity_hits, matchers)) / (wanted + reported)
    for name in {name for matcher in matchers for name in matcher.errors}:
        scores[name] = float(np.mean([error for matcher in matchers for error in matcher.errors[name]]))
    if postures := sum((matcher.postures for matcher in matchers), Counter()):
        right = sum(count for (true, reported), count in postures.items() if true == reported)
        scores["posture_accuracy"] = 100 * right / postures.total()
    return scores


def _identity_hits(matcher: TrackMatcher) -> int:
    """IDTP (Ristani et al., 2016): the matches that remain once each true track is paired with at most one id."""
    import motmetrics

    accumulator = motmetrics.MOTAccumulator(auto_id=True)
    for true_ids, ids, ious in matcher.frames:
        accumulator.update(true_ids, ids, np.where(ious >= MATCHING_IOU, 1 - ious, np.nan))
    if not any(true_ids for true_ids, _, _ in matcher.frames):
        return 0
    return int(motmetrics.metrics.create().compute(accumulator, metrics=["idtp"], return_dataframe=False)["idtp"])


def _masks(tracks: Sequence[Track | TrueTrack], ids: np.ndarray) -> np.ndarray:
    """(tracks, N) ones at each one's points."""
    return (np.array([track.id for track in tracks], int)[:, None] == ids).astype(np.float32)
