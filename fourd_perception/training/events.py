"""Cuts from users' long recordings, in which every action comes up equally often, and in no telling order."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from ..datasets import Dataset
from ..datasets.cache import open_clip, pieces_of
from ..datasets.records import IGNORE
from ..labels.runs import runs
from ..types import IDLE
from .idleness import LEAST_IDLE_SHARE, idle_share

CONTEXT_S, LONGEST_S = 1.2, 8.0
IDLE_SHARE = 0.15
STILL = 0.08  # metres and radians within which a sensor counts as fixed


class Events:
    """With no actions to learn, an event is a frame whose points are labelled."""

    def __init__(self, clips: list[Path], dataset: Dataset, chunk: int) -> None:
        self.rate_hz, self.chunk, self.joined = dataset.rate_hz, chunk, dataset.new_actions
        self.idle = [*dataset.action_classes, IDLE].index(IDLE)
        self._events: dict[int, list[tuple[Path, int, int]]] = defaultdict(list)
        wander = 0.0
        for path in clips:
            marks, onsets = [], []
            for piece in pieces_of(path):
                labelled = np.where(piece["label"].any(1), 0, IGNORE)
                marks += (piece["action"] if self.joined else labelled).tolist()
                onsets += (piece["onset"] & self.joined).tolist()
                wander = max(wander, np.abs(piece["pose"] - np.eye(4)).max())
            if not self.joined and max(marks) == IGNORE:  # It is there for its motion.
                marks = [1] * len(marks)
            for mark, start, end in runs(marks, onsets):
                self._events[int(mark)].append((path, start, end))
        self._events.pop(IGNORE, None)
        if not self._events:
            raise ValueError("no frame is labelled; are the label times seconds from each bag's first cloud?")
        self.fixed_sensor = wander < STILL and dataset.from_camera
        self.lacks_idle = self.joined and self.fixed_sensor and idle_share(clips, dataset) < LEAST_IDLE_SHARE
        actions = max(1, len(self._events) - 1)
        odds = [IDLE_SHARE * actions if self.joined and mark == self.idle else 1 for mark in self._events]
        self._odds = np.array(odds) / sum(odds)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, bool]:
        """(views, frames), and whether it opens just as its event begins."""
        mark = rng.choice(list(self._events), p=self._odds)
        own = self._events[mark]
        lengths = np.array([end - start if mark == self.idle else 1 for _, start, end in own])
        path, start, end = own[rng.choice(len(own), p=lengths / lengths.sum())]
        if not self.joined:
            last = max(int(rng.integers(start, end)) + 1, 2 * self.chunk)
            return np.array(open_clip(path)[:, last - 2 * self.chunk : last]), False
        longest, began = round(LONGEST_S * self.rate_hz / (2 if mark == self.idle else 1)), start
        if end - start > longest:
            start += max(0, int(rng.integers(-longest, end - start - longest + 1)))
            end = start + longest
        before, after = (rng.uniform(0, CONTEXT_S * self.rate_hz, 2) * (rng.random(2) < 0.6)).astype(int)
        first = max(0, start - before)
        clip = np.array(open_clip(path)[:, first : end + after])
        lead = clip["action"][:, : start - first]
        lead[lead != self.idle] = IGNORE  # The end of an action, without its beginning, may tell nothing.
        return clip, first == began
