"""Counts the clouds that were lost on the way, from the gaps that they leave in the stamps."""

import statistics

import numpy as np

from ..clock import MAX_SLOW_GAP_NS, REWIND_NS, longest_gap_ns

WINDOW = 256  # steps that are judged together
NEIGHBOURS = 7  # steps on each side that tell the rate at one place
JITTER_MARGIN = 1.75


class Losses:
    """Counts lost clouds. A gap that jitter could explain is not counted, so under heavy jitter the count errs low.

    The newest steps are judged again as more is learnt of the jitter, so the count can fall.
    """

    def __init__(self) -> None:
        self._settled = 0
        self._last_ns: int | None = None
        self._steps: list[int] = []

    def note(self, stamp_ns: int) -> None:
        """Take the stamp of a cloud that arrived."""
        step = 0 if self._last_ns is None else stamp_ns - self._last_ns
        self._last_ns = stamp_ns
        if step and -REWIND_NS <= step <= MAX_SLOW_GAP_NS:
            self._steps.append(step)
        if len(self._steps) == 2 * WINDOW:
            self._settled += sum(_missing(self._steps)[:WINDOW])
            del self._steps[:WINDOW]

    @property
    def count(self) -> int:
        """The clouds that have been lost so far."""
        return self._settled + sum(_missing(self._steps))


def _missing(steps: list[int]) -> list[int]:
    """How many clouds each step leaves out."""
    missing = [0] * len(steps)
    forward = [step for step in steps if step > 0]
    if not forward:
        return missing
    usual = statistics.median_low(forward)
    # A loss only ever lengthens a step, so the short steps show the jitter alone.
    jitter = max(0.0, usual - float(np.percentile(forward, 2)))
    for index, step in enumerate(steps):
        if step < 1.5 * usual:
            continue
        nearby = steps[max(0, index - NEIGHBOURS) : index + NEIGHBOURS + 1]
        period = max(usual, statistics.median_low(nearby))  # The sensor may have been slower for a while.
        if period + JITTER_MARGIN * jitter < step <= longest_gap_ns(period):
            missing[index] = max(0, round((step - _made_up(steps, index, period)) / period) - 1)
    return missing


def _made_up(steps: list[int], index: int, period: int) -> int:
    """By how much the very short steps on either side fall short of the period.

    A cloud that is only early or late leaves a long step and short ones that cancel, and is no loss.
    """
    total = 0
    for side in (reversed(steps[:index]), steps[index + 1 :]):
        for step in side:
            if step > period / 2:
                break
            total += period - step
    return total
