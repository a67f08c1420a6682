"""Noisy per-frame scores to segments, by fixed-lag Viterbi.

Only boundaries are settled at the lag. A segment's name is settled when it ends, on all of its evidence, since
actions that begin alike differ only later.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..names import IDLE
from .settings import DecoderSettings

MAX_DELAY_NS = 10**9
EVIDENCE_HALF_LIFE_S = 1.0
SCORE_FLOOR = 0.01
STIRRING, STIR_TIME_S = 0.008, 0.15  # the share of the sample, averaged over this time, from which something moves


@dataclass(frozen=True)
class Segment:
    label: str
    start_ns: int
    end_ns: int  # exclusive
    confidence: float
    interrupted: bool = False  # cut short by a reset or the stream's end
    stream_id: int = field(default=0, compare=False)


class _Pending(NamedTuple):
    stamp_ns: int
    seconds: float
    scores: np.ndarray
    evidence: np.ndarray
    switch_cost: float


class SegmentDecoder:
    # Of the open segment, from its settled frames:
    _start_ns: int | None
    _evidence: np.ndarray
    _score_sum: np.ndarray

    def __init__(self, classes: list[str], settings: DecoderSettings, rate_hz: float) -> None:
        self.classes, self.settings, self.rate_hz = classes, settings, rate_hz
        self._pending: deque[_Pending] = deque()
        self._stir, self._moved_ns = 0.0, -math.inf
        self._open(None)

    def unless_still(self, scores: np.ndarray, moving_share: float, stamp_ns: int) -> np.ndarray:
        """The scores, or `idle` if nothing has moved for long enough, or at all in this stream."""
        if self.settings.idle_after is None or IDLE not in self.classes:
            return scores
        self._stir += (moving_share - self._stir) * -math.expm1(-self._interval(stamp_ns) / STIR_TIME_S)
        if min(self._stir, moving_share) > STIRRING:
            self._moved_ns = stamp_ns
        still = stamp_ns - self._moved_ns >= self.settings.idle_after * 1e9
        return np.array([name == IDLE for name in self.classes], float) if still else scores

    def push(self, scores: np.ndarray, onset: float, stamp_ns: int) -> list[Segment]:
        """`onset` is the probability that an action has just begun. Returns the segments that are now settled."""
        seconds = self._interval(stamp_ns)
        doubt = min(1, -math.log(max(onset, 1e-9)) / 5)
        cost = self.settings.min_switch_cost + doubt * (self.settings.max_switch_cost - self.settings.min_switch_cost)
        self._pending.append(_Pending(stamp_ns, seconds, scores, np.log(scores + SCORE_FLOOR) * seconds, cost))
        # Settle now what would be late at the next frame, even if one is dropped.
        deadline = stamp_ns + 2e9 * seconds - MAX_DELAY_NS
        finished = []
        while len(self._pending) > 1 and self._pending[0].stamp_ns < deadline:
            finished += self._settle_oldest()
        return finished

    def flush(self) -> list[Segment]:
        self._stir, self._moved_ns = 0.0, -math.inf
        if not self._pending:
            return []
        end_ns = self._pending[-1].stamp_ns + round(self._pending[-1].seconds * 1e9)
        finished = []
        while self._pending:
            finished += self._settle_oldest()
        finished += self._close(end_ns, interrupted=True)
        self._open(None)
        return finished

    def _interval(self, stamp_ns: int) -> float:
        return (stamp_ns - self._pending[-1].stamp_ns) / 1e9 if self._pending else 1 / self.rate_hz

    def _settle_oldest(self) -> list[Segment]:
        # The best score of the pending frames, given the class of the oldest.
        ahead = np.zeros(len(self.classes))
        frame = self._pending.popleft()
        for later in reversed(self._pending):
            ahead += later.evidence
            np.maximum(ahead, ahead.max() - later.switch_cost, out=ahead)
        ahead += frame.evidence

        finished = []
        if self._start_ns is None:
            self._open(frame.stamp_ns)
        elif frame.stamp_ns - self._start_ns >= self.settings.min_duration * 1e9:
            staying = (self._evidence + ahead).max()
            if self._evidence.max() + ahead.max() - frame.switch_cost > staying:
                finished = self._close(frame.stamp_ns)
                self._open(frame.stamp_ns)
        fade = 0.5 ** (frame.seconds / EVIDENCE_HALF_LIFE_S)
        self._evidence = self._evidence * fade + frame.evidence
        self._score_sum += frame.scores
        return finished

    def _open(self, start_ns: int | None) -> None:
        self._start_ns = start_ns
        self._evidence = np.zeros(len(self.classes))
        self._score_sum = np.zeros(len(self.classes))

    def _close(self, end_ns: int, interrupted: bool = False) -> list[Segment]:
        best = int(self._evidence.argmax())
        if self.classes[best] == IDLE or self._start_ns is None:
            return []
        confidence = float(self._score_sum[best] / self._score_sum.sum())
        return [Segment(self.classes[best], self._start_ns, end_ns, confidence, interrupted)]
