"""Playing a recording through a Perceiver, frame by frame, as the live node would."""

import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from tqdm import tqdm

from ..io.recording import Frame, Recording
from ..perceiver import Perceiver, Result, Segment
from .scorecard import Scorecard


def play(
    perceiver: Perceiver,
    recording: Recording,
    on_result: Callable[[Frame, Result], None] = lambda frame, result: None,
    on_end: Callable[[list[Segment]], None] = lambda segments: None,
    posed: bool = False,
) -> Scorecard:
    perceiver.reset()
    card = Scorecard(recording.name, perceiver.description, recording.point_classes)
    for frame in tqdm(recording.frames(), recording.name, unit="frame", leave=False, disable=None):
        card.first_ns = frame.stamp_ns if card.first_ns is None else card.first_ns
        start = time.perf_counter()
        try:
            if frame.fault:
                raise ValueError(frame.fault)
            result = perceiver.step(frame.points, frame.stamp_ns, frame.pose if posed else None)
        except ValueError as error:
            card.drops[str(error)] += 1
            continue
        card.step_ms.append(1e3 * (time.perf_counter() - start))
        card.add_segments(result.segments)
        card.add_frame(frame, result.valid, result.labels, result.moving, result.action)
        on_result(frame, result)
    segments = perceiver.flush()
    card.add_segments(segments)
    on_end(segments)
    return card


def require_frames(cards: list[Scorecard]) -> None:
    if not any(card.stamps for card in cards):
        reason = next((reason for card in cards for reason, _ in card.drops.most_common(1)), "there are none")
        raise ValueError(f"no cloud could be used: {reason}")


def repeated(recording: Recording, times: int) -> Recording:
    """The recording played over and over on one unbroken clock, to show whether the memory drifts."""

    def frames() -> Iterator[Frame]:
        offset = 0
        for _ in range(times):
            stamps = []
            for frame in recording.frames():
                stamps.append(frame.stamp_ns)
                yield replace(frame, stamp_ns=frame.stamp_ns + offset)
            offset += (stamps[-1] - stamps[0]) * len(stamps) // max(len(stamps) - 1, 1)

    return replace(recording, frames=frames)
