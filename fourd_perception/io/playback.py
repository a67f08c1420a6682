"""Playing a recording through a Perceiver as the live node would, and keeping count of what comes of each frame."""

import re
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ..frontend.suitability import UnsuitedError
from ..perceiver import Perceiver
from ..result import Result
from ..types import Frame, Recording, Segment

MAX_REASONS = 20


class PublishedResult(NamedTuple):
    """As much of a `Result` as a subscriber learns from the node's labelled cloud and action."""

    labels: np.ndarray
    moving: np.ndarray
    valid: np.ndarray
    action: str | None
    segments: Sequence[Segment] = ()
    mismatch: str = ""
    warnings: tuple[str, ...] = ()


class Outcome(NamedTuple):
    """What came of one frame: a result, or the error for which it was dropped."""

    frame: Frame
    result: Result | PublishedResult | ValueError
    latency_ms: float | None = None


def run_model(perceiver: Perceiver, recording: Recording, posed: bool = True) -> Iterator[Outcome]:
    """Reset the perceiver, and step it through the recording. Unless `posed`, the frames' own poses are withheld.

    The last segments stay in the perceiver, for the caller to `flush`.
    """
    perceiver.reset()
    for frame in tqdm(recording.frames(), recording.name, unit="frame", leave=False, disable=None):
        start = time.perf_counter()
        try:
            result = perceiver.take(frame if posed else replace(frame, pose=None))
        except ValueError as error:
            yield Outcome(frame, error)
        else:
            yield Outcome(frame, result, 1e3 * (time.perf_counter() - start))


class PlaybackLog:
    """The segments that a model found in one recording, and the frames that it answered, dropped or did not suit."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.answered = 0
        self.segments: list[Segment] = []
        self.step_ms: list[float] = []
        # The number of frames for each reason.
        self.drops = Counter[str]()
        self.unsuited = Counter[str]()
        self.warnings = Counter[str]()
        self.notes: list[str] = []

    def add(self, outcome: Outcome) -> None:
        """Take the next frame's outcome."""
        result = outcome.result
        if isinstance(result, ValueError):
            _tally(self.drops, str(result))
            if isinstance(result, UnsuitedError):
                _tally(self.unsuited, str(result))
            return
        self.answered += 1
        if outcome.latency_ms is not None:
            self.step_ms.append(outcome.latency_ms)
        if result.mismatch:
            _tally(self.unsuited, result.mismatch)
        for warning in result.warnings:
            _tally(self.warnings, warning)
        self.add_segments(result.segments)

    def add_segments(self, segments: Sequence[Segment]) -> None:
        """Take segments that have just been finished."""
        self.segments += segments

    def finish(self, recording: Recording, last_segments: Sequence[Segment]) -> None:
        """Take the segments that the recording's end cut short, and note what was wrong with the recording."""
        self.add_segments(last_segments)
        self.notes = [*recording.notes(), *(f"In {count} clouds: {text}" for text, count in self.warnings.items())]


def require_frames(logs: Sequence[PlaybackLog]) -> None:
    """Raise ValueError, with the commonest cause, if every frame was unusable."""
    if any(log.answered or log.unsuited for log in logs):
        return
    reasons = [reason for log in logs for reason in [*dict(log.drops.most_common(1)), *log.notes]]
    raise ValueError(f"no cloud could be used: {reasons[0] if reasons else 'there are none'}")


def _tally(reasons: Counter[str], reason: str) -> None:
    """Reasons that differ only in their numbers count as one, so that a long recording keeps a short list."""
    alike = next((known for known in reasons if _without_numbers(known) == _without_numbers(reason)), None)
    reasons[alike or (reason if len(reasons) < MAX_REASONS else "other causes")] += 1


def _without_numbers(text: str) -> str:
    return re.sub(r"[\d.,e+]*\d", "", text)
