"""Playing a recording through a Perceiver, frame by frame, as the live node would."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from tqdm import tqdm

from ..frontend.suitability import UnsuitedError
from ..perceiver import Perceiver, Result, Segment
from ..types import Frame, Recording
from .report import MAX_RECORDINGS_SHOWN
from .scorecard import Scorecard, tally


def play(
    perceiver: Perceiver,
    recording: Recording,
    on_result: Callable[[Frame, Result], None] = lambda frame, result: None,
    on_end: Callable[[list[Segment]], None] = lambda segments: None,
    posed: bool = True,
    pictured: bool = True,
) -> Scorecard:
    perceiver.reset()
    card = Scorecard(recording.name, perceiver.description, recording.point_classes, pictured)
    for frame in tqdm(recording.frames(), recording.name, unit="frame", leave=False, disable=None):
        if card.first_ns is None and (frame.header or not frame.fault):
            card.first_ns = frame.stamp_ns
        start = time.perf_counter()
        try:
            result = perceiver.take(frame if posed else replace(frame, pose=None))
        except ValueError as error:
            card.add_dropped(frame, str(error))
            if isinstance(error, UnsuitedError):
                tally(card.unsuited, str(error))
            continue
        card.step_ms.append(1e3 * (time.perf_counter() - start))
        if result.mismatch:
            tally(card.unsuited, result.mismatch)
        for warning in result.warnings:
            tally(card.warnings, warning)
        card.add_segments(result.segments)
        card.add_frame(frame, result.valid, result.labels, result.moving, result.action)
        on_result(frame, result)
    segments = perceiver.flush()
    card.add_segments(segments)
    on_end(segments)
    card.upright = perceiver.mount.upright
    card.notes = [*recording.notes(), *(f"In {count} clouds: {text}" for text, count in card.warnings.items())]
    return card


def play_all(perceiver: Perceiver, recordings: Sequence[Recording], posed: bool = True) -> list[Scorecard]:
    cards = [
        play(perceiver, recording, posed=posed, pictured=index < MAX_RECORDINGS_SHOWN)
        for index, recording in enumerate(recordings)
    ]
    require_frames(cards)
    return cards


def require_frames(cards: list[Scorecard]) -> None:
    if not any(card.answered or card.unsuited for card in cards):
        reasons = [reason for card in cards for reason in [*dict(card.drops.most_common(1)), *card.notes]]
        reason = next(iter(reasons), "there are none")
        raise ValueError(f"no cloud could be used: {reason}")


def repeated(recording: Recording, times: int) -> Recording:
    """The recording played over and over on one unbroken clock, to show whether the memory drifts."""

    def frames() -> Iterator[Frame]:
        offset = 0
        for _ in range(times):
            stamps: list[int] = []
            for frame in recording.frames():
                yield replace(frame, stamp_ns=frame.stamp_ns + offset, onset=frame.onset or not stamps)
                stamps.append(frame.stamp_ns)
            offset += (stamps[-1] - stamps[0]) * len(stamps) // max(len(stamps) - 1, 1) if stamps else 0

    return replace(recording, frames=frames)
