"""Cuts from the runs of single people's frames, in which every action comes up about equally often."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..datasets.cache import open_clip, pieces_of
from ..datasets.records import IGNORE
from ..labels.runs import runs

BEFORE_S, AFTER_S, LONGEST_EVENT_S = 2.5, 1.5, 4.0
MAX_GAP_S = 2.0  # for which a track may be hidden, and still go on in one cut


class _Event(NamedTuple):
    path: Path
    start: int
    end: int
    first: int  # the rows of the unbroken run of frames that it lies in
    last: int


class TrackEvents:
    """Each cut shows one event, with what came before and after it."""

    def __init__(self, clips: list[Path], odds: dict[int, float]) -> None:
        """`odds` are of the actions that are to come up more or less often than the rest."""
        self._events: dict[int, list[_Event]] = defaultdict(list)
        for path in clips:
            fields = [piece[["chain", "time", "action", "onset"]].tolist() for piece in pieces_of(path)]
            if not fields:
                continue
            chain, time, action, onset = map(np.array, zip(*(row for piece in fields for row in piece), strict=True))
            breaks = np.r_[False, np.diff(time) > MAX_GAP_S]
            for _, first, last in runs(chain.tolist(), breaks.tolist()):
                for mark, start, end in runs(action[first:last].tolist(), onset[first:last].tolist()):
                    if mark != IGNORE and end - start > 1:
                        self._events[int(mark)].append(_Event(path, first + start, first + end, first, last))
        if not self._events:
            raise ValueError("nobody was in view during any labelled action")
        weights = np.array([odds.get(mark, 1.0) for mark in self._events])
        self._odds = weights / weights.sum()

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """(views, frames)."""
        own = self._events[rng.choice(list(self._events), p=self._odds)]
        event = own[rng.integers(len(own))]
        clip = open_clip(event.path)[:, event.first : event.last]
        times, (start, end) = clip["time"][0], (event.start - event.first, event.end - event.first - 1)
        begins = times[start] + rng.uniform(0, max(0, times[end] - times[start] - LONGEST_EVENT_S))
        ends = min(times[end], begins + LONGEST_EVENT_S)
        first, last = times.searchsorted([begins - rng.uniform(0, BEFORE_S), ends + rng.uniform(0, AFTER_S)])
        return np.array(clip[:, first : last + 1])
