"""Scoring a Perceiver on recordings."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from ..io.playback import require_frames, run_model
from ..perceiver import Perceiver
from ..result import Result
from ..types import Frame, Recording, Segment
from .report import MAX_RECORDINGS_SHOWN
from .scorecard import Scorecard


def play(
    perceiver: Perceiver,
    recording: Recording,
    on_result: Callable[[Frame, Result], None] = lambda frame, result: None,
    on_end: Callable[[list[Segment]], None] = lambda segments: None,
    posed: bool = True,
    pictured: bool = True,
) -> Scorecard:
    """Score one recording. `on_result` gets each answered frame, and `on_end` the segments that the end cut short."""
    card = Scorecard(recording.name, perceiver.description, recording.point_classes, pictured)
    for outcome in run_model(perceiver, recording, posed):
        card.add(outcome)
        if isinstance(outcome.result, Result):
            on_result(outcome.frame, outcome.result)
    last_segments = perceiver.flush()
    card.finish(recording, last_segments)
    card.upright = perceiver.mount.upright
    on_end(last_segments)
    return card


def play_all(perceiver: Perceiver, recordings: Sequence[Recording], posed: bool = True) -> list[Scorecard]:
    """Score each recording from a fresh state. Raises ValueError if no frame of any can be used."""
    cards = [
        play(perceiver, recording, posed=posed, pictured=index < MAX_RECORDINGS_SHOWN)
        for index, recording in enumerate(recordings)
    ]
    require_frames(cards)
    return cards


def repeated(recording: Recording, times: int) -> Recording:
    """The recording played over and over on one unbroken clock, to show whether the memory drifts."""

    def frames() -> Iterator[Frame]:
        offset = 0
        for _ in range(times):
            stamps: list[int] = []
            for frame in recording.frames():
                yield replace(frame, stamp_ns=frame.stamp_ns + offset, onset=frame.onset or not stamps)
                stamps.append(frame.stamp_ns)
            if len(stamps) > 1:  # The next pass begins one mean step after this one's last frame.
                offset += (stamps[-1] - stamps[0]) * len(stamps) // (len(stamps) - 1)

    return replace(recording, frames=frames)
