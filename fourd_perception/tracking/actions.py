"""The action of a whole scene, or of one track: its name now, and its segments."""

from dataclasses import replace

import numpy as np

from ..config import ModelConfig
from ..types import IDLE, Segment
from .segments import SegmentDecoder


class ActionStream:
    """Follows one stream of scores. `track_id` is 0 for a whole scene."""

    def __init__(self, config: ModelConfig, track_id: int = 0) -> None:
        self._classes, self._track_id = config.action_classes, track_id
        self._decoder = SegmentDecoder(self._classes, config.decoder, config.rate_hz)
        self.action: str | None = None  # the best guess now
        self.scores: np.ndarray | None = None

    def push(self, onset_and_actions: np.ndarray, moving_share: float, stamp_ns: int, lost: bool) -> list[Segment]:
        """Take a frame's probabilities, and return the segments that can no longer change."""
        onset, scores = float(onset_and_actions[0]), onset_and_actions[1:].astype(float)
        if lost and self.action:  # An action may go on or end, but what seems to begin may be the sensor's motion.
            scores = (scores + 1e-9) * [name in (self.action, IDLE) for name in self._classes]
            scores, onset = scores / scores.sum(), 0.0
        scores = self._decoder.unless_still(scores, moving_share, stamp_ns)
        self.action, self.scores = self._classes[scores.argmax()], scores.astype(np.float32)
        return self._own(self._decoder.push(scores, onset, stamp_ns))

    def flush(self) -> list[Segment]:
        """End the stream, and return its remaining segments."""
        self.action = self.scores = None
        return self._own(self._decoder.flush())

    def _own(self, segments: list[Segment]) -> list[Segment]:
        return [replace(segment, track_id=self._track_id) for segment in segments]


def surely_idle(classes: list[str]) -> np.ndarray:
    """Scores for a scene with nobody in it, or a person who has long been hidden."""
    return np.array([name == IDLE for name in classes], np.float32)
