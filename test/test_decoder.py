import numpy as np
import pytest

from fourd_perception.model.decoder import SegmentDecoder
from fourd_perception.model.settings import DecoderSettings

CLASSES = ["a", "b", "idle"]
A, B, IDLE, UNSURE = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9], [0.55, 0.44, 0.01]


def decode(spans, rate_hz=10, onsets=()):
    decoder = SegmentDecoder(CLASSES, DecoderSettings(max_switch_cost=0.8), rate_hz)
    rows = [scores for scores, seconds in spans for _ in range(round(seconds * rate_hz))]
    segments = []
    for index, scores in enumerate(rows):
        segments += decoder.push(np.array(scores), float(index / rate_hz in onsets), index * 10**9 // rate_hz)
    return [
        (s.label, round(s.start_ns / 1e9, 2), round(s.end_ns / 1e9, 2), s.interrupted)
        for s in segments + decoder.flush()
    ]


@pytest.mark.parametrize("rate_hz", [10, 30])
def test_blips_are_absorbed_and_idle_makes_no_segment(rate_hz):
    spans = [(A, 1), (B, 0.2), (A, 0.8), (IDLE, 2), (B, 2)]
    assert decode(spans, rate_hz) == [("a", 0, 2, False), ("b", 4, 6, True)]


def test_a_segment_is_named_by_evidence_that_comes_after_the_lag():
    assert decode([(UNSURE, 2), (B, 1), (IDLE, 2)]) == [("b", 0, 3, False)]


def test_an_onset_places_the_boundary_before_the_new_action_is_clear():
    spans = [(A, 2), ([0.3, 0.4, 0.3], 1.5), (B, 1)]
    assert decode(spans, onsets=[2])[0] == ("a", 0, 2, False)
    assert decode(spans)[0][2] > 2


def test_a_long_idle_spell_does_not_swallow_the_next_action():
    assert decode([(IDLE, 300), (A, 1), (IDLE, 2)]) == [("a", 300, 301, False)]


@pytest.mark.parametrize("seed", range(5))
def test_segments_are_on_time_and_never_overlap_despite_dropped_frames(seed):
    rng, decoder = np.random.default_rng(seed), SegmentDecoder(CLASSES, DecoderSettings(max_switch_cost=0.2), 15)
    end_ns = count = 0
    for stamp_ns in np.cumsum(rng.choice([1, 1, 1, 2], 400)) * 10**9 // 15:
        for segment in decoder.push(rng.dirichlet([0.2] * 3), rng.random(), int(stamp_ns)):
            assert end_ns <= segment.start_ns < segment.end_ns >= stamp_ns - 10**9
            end_ns, count = segment.end_ns, count + 1
    assert count > 10


def test_stillness_is_idle_by_rule():
    decoder = SegmentDecoder(["wave", "idle"], DecoderSettings(idle_after=1.5), 10)
    shares = [0.0] * 5 + [0.2] * 10 + [0.0] * 18 + [0.01] + [0.0] * 3  # The lone flicker is noise.
    said = []
    for index, share in enumerate(shares):
        said.append(decoder.unless_still(np.array([0.9, 0.1]), share, index * 10**8))
        decoder.push(said[-1], 0.5, index * 10**8)
    assert np.argmax(said, 1).tolist() == [1] * 5 + [0] * 24 + [1] * 8
