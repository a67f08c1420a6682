"""Lasting ids for detected objects: a Kalman filter for each, and the Hungarian algorithm to assign detections.

As in ByteTrack, a doubtful detection can carry a track on, but cannot begin one. Tracks live in the stream's frame.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from ..config import TrackSettings
from ..ops.rigid import inverse, transformed
from .instances import Detection
from .kalman import Kalman
from .visibility import Sight, look_for

GATE = 14.0  # the most that an assignment may cost: a squared Mahalanobis distance, and the terms beside it
FORBIDDEN = 1e6
POSITION_NOISE_M, VELOCITY_NOISE = 0.05, 0.5
HIDDEN_SLOWING_S = 2.0  # the time constant with which a hidden object is expected to come to rest
HIDDEN_SPREAD_M = 0.6  # Its position grows no more doubtful than this, or it would claim every newcomer.
SMOOTHING_S = 0.2  # of size, heading, posture and confidence
STATURE_SPREAD = 0.08  # between two measurements of one upright object's height, as a share of it


class Hypothesis:
    """A track, or with an `id` of 0 something that may become one."""

    def __init__(self, detection: Detection, pose: np.ndarray, time: float) -> None:
        self.id, self.label, self.detection = 0, detection.label, detection
        self.filter = Kalman(*_measurement(detection, pose))
        self.size, self.postures, self.confidence = detection.size, detection.postures, detection.confidence
        self.heading = _turned(detection.heading, _yaw(pose))
        self.centroid_offset = pose[:3, :3] @ (detection.centroid - detection.centre)
        self.first_seen = self.last_seen = time
        self.missed_s = 0.0  # for how long it has gone undetected where the sensor should have seen it
        self.visible = True

    def update(self, detection: Detection, pose: np.ndarray, time: float) -> None:
        """Take this frame's detection of it."""
        self.filter.update(*_measurement(detection, pose))
        share = -math.expm1((self.last_seen - time) / SMOOTHING_S)
        self.size = self.size + share * (detection.size - self.size)
        self.postures = self.postures + share * (detection.postures - self.postures)
        self.heading = self.heading + share * (_turned(detection.heading, _yaw(pose)) - self.heading)
        self.confidence += share * (detection.confidence - self.confidence)
        self.centroid_offset = pose[:3, :3] @ (detection.centroid - detection.centre)
        self.detection, self.last_seen, self.missed_s, self.visible = detection, time, 0.0, True

    def cost(self, detection: Detection, pose: np.ndarray) -> float:
        """Twice the negative log-likelihood that the detection is of this object, from 0 for a perfect fit."""
        if detection.label != self.label:
            return FORBIDDEN
        position, _, (noise, _) = _measurement(detection, pose)
        variance = min(self.filter.covariance[0, 0], HIDDEN_SPREAD_M**2) + noise
        distance = np.square(position - self.filter.position).sum() / variance
        stature = (math.log(detection.size[2] / self.size[2]) / STATURE_SPREAD) ** 2
        # A height changes with the posture, so it can only count for so much.
        return float(distance + 2 * math.log(max(variance / 0.04, 1)) + min(stature, 4.0))

    def yaw(self, pose: np.ndarray) -> float:
        """Its heading in the frame at `pose`. The doubled angle gives the box's axis, and the plain one its front."""
        cosine, sine, double_cosine, double_sine = _turned(self.heading, -_yaw(pose))
        axis = math.atan2(double_sine, double_cosine) / 2
        return axis if cosine * math.cos(axis) + sine * math.sin(axis) >= 0 else axis + math.pi


class Tracker:
    """Follows one stream. Ids count from 1."""

    def __init__(self, settings: TrackSettings) -> None:
        self.settings, self._ids, self._time = settings, itertools.count(1), 0.0
        self._hypotheses: list[Hypothesis] = []

    def update(
        self, detections: Sequence[Detection], points: np.ndarray, pose: np.ndarray, time: float
    ) -> list[Hypothesis]:
        """Take a frame's detections, and its (S, 3) sampled points, whose frame is at `pose`. Returns the tracks."""
        seconds, self._time = time - self._time, time
        for hypothesis in self._hypotheses:
            kept = 1.0 if hypothesis.visible else math.exp(-seconds / HIDDEN_SLOWING_S)
            hypothesis.filter.predict(seconds, self.settings.acceleration, kept)
            hypothesis.visible = False
        # Tracks choose first, so that a stray detection cannot take a person over from theirs.
        left = list(detections)
        for confirmed in (True, False):
            left = self._assign([own for own in self._hypotheses if bool(own.id) == confirmed], left, pose)
        self._hypotheses = [own for own in self._hypotheses if own.visible or self._lasts(own, points, pose, seconds)]
        self._hypotheses += [Hypothesis(detection, pose, time) for detection in left]
        for hypothesis in self._hypotheses:
            if not hypothesis.id and hypothesis.visible and self._is_proven(hypothesis):
                hypothesis.id = next(self._ids)
        return sorted((own for own in self._hypotheses if own.id), key=lambda own: own.id)

    def _assign(self, hypotheses: list[Hypothesis], detections: list[Detection], pose: np.ndarray) -> list[Detection]:
        """Update those that match, and return the detections that are left."""
        if not hypotheses or not detections:
            return detections
        costs = np.array([[own.cost(detection, pose) for detection in detections] for own in hypotheses])
        pairs = zip(*linear_sum_assignment(np.minimum(costs, GATE)), strict=True)
        matched = {column: row for row, column in pairs if costs[row, column] < GATE}
        for column, row in matched.items():
            hypotheses[row].update(detections[column], pose, self._time)
        return [detection for column, detection in enumerate(detections) if column not in matched]

    def _lasts(self, hypothesis: Hypothesis, points: np.ndarray, pose: np.ndarray, seconds: float) -> bool:
        """Whether one that has no detection in this frame is kept."""
        hidden_s, settings = self._time - hypothesis.last_seen, self.settings
        if not hypothesis.id:
            return hidden_s < settings.confirm_s
        expected = transformed(inverse(pose), hypothesis.filter.position + hypothesis.centroid_offset)
        if look_for(expected, points) != Sight.BLOCKED:
            hypothesis.missed_s += seconds
        return hidden_s < settings.max_hidden_s and hypothesis.missed_s < settings.max_missed_s

    def _is_proven(self, hypothesis: Hypothesis) -> bool:
        settings, points = self.settings, len(hypothesis.detection.rows)
        if hypothesis.confidence > settings.sure_confidence and points >= settings.sure_points:
            return True
        lasting = self._time - hypothesis.first_seen >= settings.confirm_s
        return lasting and hypothesis.confidence > settings.min_confidence and points >= 2 * settings.min_points


def _measurement(detection: Detection, pose: np.ndarray) -> tuple[np.ndarray, np.ndarray, tuple[float, float]]:
    """Its position and velocity in the stream's frame, and their variances. Few or scattered votes are less sure."""
    noise = POSITION_NOISE_M**2 + detection.spread**2 / 2 + 0.3 / len(detection.rows)
    return transformed(pose, detection.centre), pose[:3, :3] @ detection.velocity, (noise, VELOCITY_NOISE**2)


def _yaw(pose: np.ndarray) -> float:
    return math.atan2(pose[1, 0], pose[0, 0])


def _turned(heading: np.ndarray, angle: float) -> np.ndarray:
    """A heading as in `Votes`, turned about z."""
    once, twice = complex(*heading[:2]) * np.exp(1j * angle), complex(*heading[2:]) * np.exp(2j * angle)
    return np.array([once.real, once.imag, twice.real, twice.imag])
