"""Viterbi's forward pass over segments, in which any class may follow any other, or itself, at a cost.

A path is a chain of boundaries. Its score is the evidence for each segment's class over that segment's frames, less
the cost of each boundary. Evidence is kept as running totals, so a frame takes the same work however old the stream is.
"""

from collections import deque
from typing import NamedTuple

import numpy as np


class Cut(NamedTuple):
    """The moment just before a frame, where a boundary could go."""

    stamp_ns: int
    cost: float  # of a boundary here; negative where one is wanted even between two segments of one class
    evidence: np.ndarray  # (classes,) the total over the stream's earlier frames
    scores: np.ndarray  # (classes,) likewise


class Boundary(NamedTuple):
    """Where one segment of a path ends and the next begins."""

    cut: Cut
    ended_class: int  # of the segment that ends here
    previous: "Boundary | None"  # the back-pointer; None if that segment is the trellis's first


class _Survivors:
    """For each class, the best path whose last segment has that class."""

    def __init__(self, offsets: np.ndarray) -> None:
        self._offsets = offsets.copy()  # Adding the stream's total evidence gives each path's score.
        self._last_boundaries: list[Boundary | None] = [None] * len(offsets)

    def offer(self, offsets: np.ndarray, boundary: Boundary) -> None:
        """Let the paths that begin a segment at `boundary` replace those that they beat."""
        for index in (offsets > self._offsets).nonzero()[0].tolist():
            self._last_boundaries[index] = boundary
        np.maximum(self._offsets, offsets, out=self._offsets)

    def best(self, evidence: np.ndarray) -> tuple[float, int, Boundary | None]:
        """The best path's score, last class and last boundary, given the stream's total evidence."""
        totals = self._offsets + evidence
        index = int(totals.argmax())
        return totals[index], index, self._last_boundaries[index]


class Trellis:
    """The best paths from `origin` on. The first segment lasts until `first_end_ns` at least."""

    def __init__(self, origin: Cut, first_end_ns: int, min_duration_ns: int) -> None:
        self._first_end_ns = first_end_ns
        self._min_duration_ns = min_duration_ns
        self._all = _Survivors(-origin.evidence)
        self._may_end = _Survivors(-origin.evidence)  # those whose last segment has lasted its minimum
        self._too_short: deque[tuple[np.ndarray, Boundary]] = deque()

    def extend(self, cut: Cut) -> None:
        """Consider a boundary at `cut`, which is later than any before."""
        if cut.stamp_ns < self._first_end_ns:
            return
        while self._too_short and cut.stamp_ns - self._too_short[0][1].cut.stamp_ns >= self._min_duration_ns:
            self._may_end.offer(*self._too_short.popleft())
        score, ended_class, previous = self._may_end.best(cut.evidence)
        boundary = Boundary(cut, ended_class, previous)
        offsets = score - cut.cost - cut.evidence
        self._all.offer(offsets, boundary)
        self._too_short.append((offsets, boundary))

    def first_segment(self, evidence: np.ndarray) -> tuple[int, Cut | None]:
        """The class of the best path's first segment, and its end if it has one, given the stream's total evidence."""
        _, last_class, boundary = self._all.best(evidence)
        if boundary is None:
            return last_class, None
        while boundary.previous is not None:
            boundary = boundary.previous
        return boundary.ended_class, boundary.cut
