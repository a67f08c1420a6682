"""Noisy per-frame scores to segments, by fixed-lag Viterbi.

Only boundaries are settled at the lag. A segment's name is settled when it ends, on all of its evidence, since
actions that begin alike differ only later.

A settled boundary is final, and the search starts again from it, so later decisions agree with it. Having found no
boundary is not final: the paths that have one stay in the search, and gather evidence for as long as it takes. If one
wins after the lag, its boundary moves up to the earliest frame that can still be reported in time.
"""

import math
from collections import deque

import numpy as np

from ..config import DecoderSettings
from ..types import IDLE, NO_SEGMENT, Segment
from .viterbi import Cut, Trellis

MAX_DELAY_NS = 10**9
SCORE_FLOOR = 0.03  # Added to each probability, as a network can be sure and wrong.
NO_ONSET = math.exp(-5)  # At or below this probability, a switch has its full cost.
QUIET_ONSET, SURE_ONSET = 0.2, 0.5  # A rise from below the one to above the other splits even two of one action.
STIRRING, STIR_TIME_S = 0.008, 0.15  # the share of the sample, averaged over this time, from which something moves


class SegmentDecoder:
    """Follows one stream at a time: `push` each frame, and `flush` at its end."""

    # Of the open segment, once the stream has a frame:
    _start: Cut
    _trellis: Trellis

    def __init__(self, classes: list[str], settings: DecoderSettings, rate_hz: float) -> None:
        self.classes = classes
        self.settings = settings
        self.rate_hz = rate_hz
        self._reset()

    def _reset(self) -> None:
        self._recent: deque[Cut] = deque()  # where a segment can end and still be reported in time
        self._evidence = np.zeros(len(self.classes))  # seconds times log-probability, summed over the stream
        self._scores = np.zeros(len(self.classes))  # probability, summed over the stream
        self._step_s = 1 / self.rate_hz
        self._onset_was_quiet = False
        self._stir = 0.0
        self._moved_ns = -math.inf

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
        self._step_s = self._interval(stamp_ns)
        cut = Cut(stamp_ns, self._switch_cost(onset), self._evidence, self._scores)
        if not QUIET_ONSET <= onset <= SURE_ONSET:
            self._onset_was_quiet = onset < QUIET_ONSET
        self._evidence = self._evidence + np.log(scores + SCORE_FLOOR) * self._step_s
        self._scores = self._scores + scores
        if self._recent:
            self._trellis.extend(cut)
        else:
            self._open(cut, cut)
        self._recent.append(cut)
        # The previous frame always stays, as a slow sensor has no sooner chance to end a segment there.
        while len(self._recent) > 2 and stamp_ns - self._recent[0].stamp_ns > MAX_DELAY_NS:
            self._recent.popleft()
        # Settle now what would be late at the next frame, even if one is dropped.
        return self._settle(due_ns=stamp_ns + round(2e9 * self._step_s) - MAX_DELAY_NS)

    def flush(self) -> list[Segment]:
        """End the stream, and return its remaining segments."""
        finished = []
        if self._recent:
            end = Cut(self._recent[-1].stamp_ns + round(self._step_s * 1e9), 0, self._evidence, self._scores)
            finished = self._settle(due_ns=end.stamp_ns)
            last_class, _ = self._trellis.first_segment(self._evidence)
            finished += self._close(last_class, end, interrupted=True)
        self._reset()
        return finished

    def _interval(self, stamp_ns: int) -> float:
        return (stamp_ns - self._recent[-1].stamp_ns) / 1e9 if self._recent else 1 / self.rate_hz

    def _switch_cost(self, onset: float) -> float:
        least, most = self.settings.min_switch_cost, self.settings.max_switch_cost
        # Only the rise counts, so an onset that lingers splits once, and a head that merely wavers never does.
        if self._onset_was_quiet and onset > SURE_ONSET:
            return -least
        doubt = math.log(max(onset, NO_ONSET)) / math.log(NO_ONSET)
        return least + doubt * (most - least)

    def _settle(self, due_ns: int) -> list[Segment]:
        """Fix the best path's boundaries before `due_ns`, and return the segments that they end."""
        finished: list[Segment] = []
        while True:
            ended_class, found = self._trellis.first_segment(self._evidence)
            if found is None or found.stamp_ns >= due_ns:
                return finished
            # Nobody waits for the end of `idle`, so an action's start can be as far back as it was found.
            overdue = found.stamp_ns < self._recent[0].stamp_ns and self.classes[ended_class] not in NO_SEGMENT
            reported = self._recent[0] if overdue else found
            finished += self._close(ended_class, reported)
            self._open(found, reported)

    def _open(self, found: Cut, reported: Cut) -> None:
        """Search again, given a boundary. The new segment's evidence counts from where that was found."""
        min_duration_ns = max(1, round(self.settings.min_duration * 1e9))
        self._start = reported
        self._trellis = Trellis(found, reported.stamp_ns + min_duration_ns, min_duration_ns)
        for cut in self._recent:
            self._trellis.extend(cut)

    def _close(self, index: int, end: Cut, interrupted: bool = False) -> list[Segment]:
        if self.classes[index] in NO_SEGMENT:
            return []
        scores = end.scores - self._start.scores
        confidence = float(scores[index] / scores.sum())
        return [Segment(self.classes[index], self._start.stamp_ns, end.stamp_ns, confidence, interrupted)]
