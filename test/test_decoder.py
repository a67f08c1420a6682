from itertools import combinations, pairwise

import numpy as np
import pytest

from fourd_perception.config import DecoderSettings
from fourd_perception.model.checkpoint import SHIPPED, load_model
from fourd_perception.tracking.segments import SCORE_FLOOR, SegmentDecoder
from fourd_perception.tracking.viterbi import Cut, Trellis

CLASSES = ["a", "b", "idle"]
A, B, IDLE, UNSURE = [0.9, 0.05, 0.05], [0.05, 0.9, 0.05], [0.05, 0.05, 0.9], [0.55, 0.44, 0.01]
DEFAULTS = DecoderSettings()
NO_ONSET = 0.005
every_rate = pytest.mark.parametrize("rate_hz", [1, 10, 15, 30])


@pytest.fixture(scope="module", params=sorted(path.parent.name for path in SHIPPED.glob("*/model.yaml")))
def shipped(request):
    return load_model(request.param)[0].decoder


def decode(spans, rate_hz=10, onsets=(), settings=DEFAULTS, usual_onsets=(NO_ONSET,)):
    """Each segment's name, start, end and whether it was interrupted. An onset lasts 0.15 s, as it does in training."""
    decoder = SegmentDecoder(CLASSES, settings, rate_hz)
    rows = [scores for scores, seconds in spans for _ in range(round(seconds * rate_hz))]
    segments = []
    for index, scores in enumerate(rows):
        stamp_ns = index * 10**9 // rate_hz
        begins = any(0 <= index / rate_hz - start < 0.15 for start in onsets)
        onset = 0.95 if begins else usual_onsets[index % len(usual_onsets)]
        settled = decoder.push(np.array(scores), onset, stamp_ns)
        assert all(stamp_ns - segment.end_ns <= 10**9 for segment in settled)
        segments += settled
    return [
        (s.label, round(s.start_ns / 1e9, 2), round(s.end_ns / 1e9, 2), s.interrupted)
        for s in segments + decoder.flush()
    ]


@pytest.mark.parametrize("rate_hz", [10, 30])
def test_blips_are_absorbed_and_idle_makes_no_segment(rate_hz):
    spans = [(A, 1), (B, 0.2), (A, 0.8), (IDLE, 2), (B, 2)]
    assert decode(spans, rate_hz) == [("a", 0, 2, False), ("b", 4, 6, True)]


@every_rate
def test_two_actions_are_two_segments_without_an_onset(shipped, rate_hz):
    spans = [([0.8, 0.1, 0.1], 10), ([0.1, 0.8, 0.1], 10)]
    boundary = pytest.approx(10, abs=0.1)
    assert decode(spans, rate_hz, settings=shipped) == [("a", 0, boundary, False), ("b", boundary, 20, True)]


@every_rate
def test_an_action_between_idle_spells_is_a_segment_without_an_onset(shipped, rate_hz):
    spans = [([0.1, 0.1, 0.8], 10), ([0.8, 0.1, 0.1], 5), ([0.1, 0.1, 0.8], 10)]
    assert decode(spans, rate_hz, settings=shipped) == [("a", 10, pytest.approx(15, abs=0.1), False)]


@every_rate
@pytest.mark.parametrize("lead", [0.8, 0.6])
def test_evidence_too_weak_for_the_lag_still_ends_a_segment(shipped, rate_hz, lead):
    first, second = decode([([lead, 1 - lead, 0], 10), ([1 - lead, lead, 0], 10)], rate_hz, settings=shipped)
    seconds_to_tell = shipped.max_switch_cost / np.log((lead + SCORE_FLOOR) / (1 - lead + SCORE_FLOOR))
    assert (first[:2], second[0], second[2]) == (("a", 0), "b", 20)
    assert 10 <= first[2] == second[1] <= max(10, 9 + seconds_to_tell)


@every_rate
def test_a_faint_action_after_idle_keeps_its_true_start(shipped, rate_hz):
    spans = [([0.4, 0, 0.6], 20), ([0.6, 0, 0.4], 20)]
    assert decode(spans, rate_hz, settings=shipped) == [("a", 20, 40, True)]


@every_rate
def test_an_onset_splits_two_of_one_action(shipped, rate_hz):
    found = decode([(A, 9), (IDLE, 3)], rate_hz, onsets=[0, 3, 6], settings=shipped)
    assert found == [("a", 0, 3, False), ("a", 3, 6, False), ("a", 6, 9, False)]


@pytest.mark.parametrize("usual_onsets", [[0], [1], [0.4, 0.6]])
def test_an_onset_head_that_is_stuck_or_wavers_splits_nothing(shipped, usual_onsets):
    found = decode([(A, 5), (B, 5)], settings=shipped, usual_onsets=usual_onsets)
    assert found == [("a", 0, 5, False), ("b", 5, 10, True)]


def test_a_segment_is_named_by_evidence_that_comes_after_the_lag():
    assert decode([(UNSURE, 2), (B, 1), (IDLE, 2)]) == [("b", 0, 3, False)]


def test_a_long_segment_is_not_renamed_by_its_last_moments():
    found = decode([(A, 10), ([0.2, 0.6, 0.2], 1.5), (IDLE, 2)], settings=DecoderSettings(max_switch_cost=2))
    assert [segment[0] for segment in found] == ["a"]


def test_an_onset_places_the_boundary_before_the_new_action_is_clear():
    spans = [(A, 2), ([0.35, 0.35, 0.3], 0.5), ([0.4, 0.3, 0.3], 1), (B, 1)]
    assert decode(spans, onsets=[2])[0] == ("a", 0, 2, False)
    assert decode(spans)[0] == ("a", 0, 3.5, False)


def test_a_long_idle_spell_does_not_swallow_the_next_action():
    assert decode([(IDLE, 300), (A, 1), (IDLE, 2)]) == [("a", 300, 301, False)]


def test_a_slow_sensors_segment_comes_with_the_first_frame_after_it():
    decoder = SegmentDecoder(CLASSES, DEFAULTS, 15)
    said = [decoder.push(np.array(scores), 0, index * 1_050_000_000) for index, scores in enumerate([A, A, A, B, B])]
    assert [[segment.end_ns for segment in segments] for segments in said] == [[], [], [], [3_150_000_000], []]


@pytest.mark.parametrize("seed", range(8))
def test_segments_are_on_time_long_enough_and_never_overlap_despite_dropped_frames(seed):
    rng = np.random.default_rng(seed)
    settings = DecoderSettings(max_switch_cost=rng.choice([0.2, 2]), min_duration=rng.choice([0.3, 1.5]))
    decoder = SegmentDecoder(CLASSES, settings, 15)
    end_ns = count = 0
    for index, stamp_ns in enumerate(np.cumsum(rng.choice([1, 2, 9], 900, p=[0.75, 0.23, 0.02])) * 10**9 // 15):
        if index % 20 == 0:
            odds = 0.1 + 3 * rng.dirichlet([0.3] * 3)
        for segment in decoder.push(rng.dirichlet(odds), rng.random() ** 30, int(stamp_ns)):
            assert segment.start_ns >= end_ns
            assert segment.end_ns - segment.start_ns >= settings.min_duration * 1e9
            assert 0 <= stamp_ns - segment.end_ns <= 10**9
            end_ns = segment.end_ns
            count += 1
    assert count > 10


@pytest.mark.parametrize("seed", range(20))
def test_the_trellis_finds_the_path_that_trying_them_all_finds(seed):
    rng, frames, shortest = np.random.default_rng(seed), 9, 2
    totals = np.cumsum(rng.normal(size=(frames + 1, 3)), 0)
    cuts = [Cut(index, rng.uniform(-0.2, 2), totals[index], totals[index]) for index in range(frames)]
    trellis = Trellis(cuts[0], shortest, shortest)
    for cut in cuts[1:]:
        trellis.extend(cut)

    def score(starts):
        evidence = sum((totals[end] - totals[start]).max() for start, end in pairwise([*starts, frames]))
        return evidence - sum(cuts[start].cost for start in starts[1:])

    paths = [(0, *later) for count in range(frames) for later in combinations(range(1, frames), count)]
    best = max((starts for starts in paths if (np.diff(starts) >= shortest).all()), key=score)
    end = (*best, frames)[1]
    first_class, cut = trellis.first_segment(totals[frames])
    assert first_class == (totals[end] - totals[0]).argmax()
    assert (cut.stamp_ns if cut else frames) == end


def test_stillness_is_idle_by_rule():
    decoder = SegmentDecoder(["wave", "idle"], DecoderSettings(idle_after=1.5), 10)
    shares = [0.0] * 5 + [0.2] * 10 + [0.0] * 18 + [0.01] + [0.0] * 3  # The lone flicker is noise.
    said = []
    for index, share in enumerate(shares):
        said.append(decoder.unless_still(np.array([0.9, 0.1]), share, index * 10**8))
        decoder.push(said[-1], 0.5, index * 10**8)
    assert np.argmax(said, 1).tolist() == [1] * 5 + [0] * 24 + [1] * 8
