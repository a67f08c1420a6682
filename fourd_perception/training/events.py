"""Class-balanced sampling of events from users' long recordings. The order in which they were recorded is not kept."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..datasets import Dataset
from ..datasets.cache import open_clip, pieces_of
from ..datasets.records import IGNORE
from ..labels.runs import runs
from ..types import IDLE
from .idleness import LEAST_IDLE_SHARE, idle_share

CONTEXT_S = 1.2  # the most that is kept on either side of an event
LONGEST_S = 8.0  # of an event; a longer one is cut
IDLE_SHARE = 0.15  # the odds of drawing idle time, against those of all actions together
STILL = 0.08  # metres and radians within which a sensor counts as fixed


class Events:
    """The labelled events in prepared recordings. With no actions to learn, an event is a run of labelled frames."""

    def __init__(self, clips: list[Path], dataset: Dataset, chunk: int) -> None:
        self.rate_hz, self.chunk, self.joined = dataset.rate_hz, chunk, dataset.new_actions
        self.idle = [*dataset.action_classes, IDLE].index(IDLE)
        self._events: dict[int, list[tuple[Path, int, int]]] = defaultdict(list)
        pose_change = 0.0
        for path in clips:
            classes, onsets = [], []
            for piece in pieces_of(path):
                labelled = np.where(piece["label"].any(1), 0, IGNORE)
                classes += (piece["action"] if self.joined else labelled).tolist()
                onsets += (piece["onset"] & self.joined).tolist()
                pose_change = max(pose_change, np.abs(piece["pose"] - np.eye(4)).max())
            if not self.joined and max(classes) == IGNORE:  # Replay data has no labels, and is a class of its own.
                classes = [1] * len(classes)
            for kind, start, end in runs(classes, onsets):
                self._events[int(kind)].append((path, start, end))
        self._events.pop(IGNORE, None)
        if not self._events:
            raise ValueError("no frame is labelled; are the label times seconds from each bag's first cloud?")
        self.fixed_sensor = pose_change < STILL and dataset.from_camera
        self.lacks_idle = self.joined and self.fixed_sensor and idle_share(clips, dataset) < LEAST_IDLE_SHARE
        actions = max(1, len(self._events) - 1)
        odds = [IDLE_SHARE * actions if self.joined and kind == self.idle else 1 for kind in self._events]
        self._odds = np.array(odds) / sum(odds)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
        """A random event with a little context, as (views, frames), and whether it starts just as the event begins."""
        kind = rng.choice(list(self._events), p=self._odds)
        own = self._events[kind]
        lengths = np.array([end - start if kind == self.idle else 1 for _, start, end in own])
        path, start, end = own[rng.choice(len(own), p=lengths / lengths.sum())]
        if not self.joined:
            last = max(int(rng.integers(start, end)) + 1, 2 * self.chunk)
            return np.array(open_clip(path)[:, last - 2 * self.chunk : last]), False
        longest, began = round(LONGEST_S * self.rate_hz / (2 if kind == self.idle else 1)), start
        if end - start > longest:
            start += max(0, int(rng.integers(-longest, end - start - longest + 1)))
            end = start + longest
        before, after = (rng.uniform(0, CONTEXT_S * self.rate_hz, 2) * (rng.random(2) < 0.6)).astype(int)
        first = max(0, start - before)
        clip = np.array(open_clip(path)[:, first : end + after])
        context = clip["action"][:, : start - first]
        context[context != self.idle] = IGNORE  # An action cannot be told from its end alone.
        return clip, first == began
