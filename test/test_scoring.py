"""From what a model said, and the truth, to the scores."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

from fourd_perception import Perceiver
from fourd_perception.config import DecoderSettings
from fourd_perception.datasets import msr, open_dataset
from fourd_perception.datasets.cache import Preparer
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.evaluation.batched import end_to_end, score_streams
from fourd_perception.evaluation.playback import play, play_all
from fourd_perception.evaluation.report import write_report
from fourd_perception.evaluation.scorecard import Scorecard
from fourd_perception.evaluation.summary import benchmark_scores, summarise
from fourd_perception.io.playback import Outcome
from fourd_perception.types import Frame, Recording, Segment


@pytest.fixture
def scored(untrained):
    def build(events, segments, step_s=0.1):
        """Events are a name and a length in frames; segments a name, a first frame and an end."""
        card, step_ns = Scorecard("made_up", untrained()[0]), round(step_s * 1e9)
        for name, length in events:
            for index in range(length):
                card.add_action(Frame(None, len(card.stamps) * step_ns, action=name, onset=index == 0), name)
        card.add_segments([Segment(name, start * step_ns, end * step_ns, 1) for name, start, end in segments])
        return card

    return build


def drawn(card, folder):
    write_report(folder, [card])
    return json.loads(re.search("const data = (.*);", (folder / "report.html").read_text())[1])["recordings"][0]


def test_delay_and_false_events(scored):
    events = [("idle", 100), ("reach", 300), ("idle", 200)]
    card = scored(events, [("reach", 100, 300), ("grasp", 300, 400), ("grasp", 500, 520)])
    card.actions[100:105] = ["idle"] * 5
    found = summarise([card])
    assert found["detection_delay_s"] == pytest.approx(0.5)
    assert (found["false_events_per_minute"], found["false_events_per_idle_minute"]) == pytest.approx((2, 2))
    assert found["actions"]["reach"]["f1@50"] == 100 > found["actions"]["grasp"]["f1@50"]


@pytest.mark.parametrize(
    ("lengths", "bounds", "edit", "f1", "precision", "recall"),
    [
        ([10, 10], [(0, 10), (10, 20)], 100, 100, 100, 100),
        ([12, 8], [(0, 20)], 50, 200 / 3, 100, 50),  # merged
        ([20], [(0, 12), (12, 20)], 50, 200 / 3, 50, 100),  # split
    ],
)
def test_two_of_one_action_in_a_row_count_as_two(scored, lengths, bounds, edit, f1, precision, recall):
    card = scored([("push", length) for length in lengths], [("push", *bound) for bound in bounds])
    found = summarise([card])
    assert (found["edit"], found["f1@50"], found["segment_accuracy"]) == pytest.approx((edit, f1, 100))
    expected = {"events": len(lengths), "precision": precision, "recall": recall, "f1@50": f1}
    assert found["actions"]["push"] == pytest.approx(expected)
    assert set(benchmark_scores([card]).values()) == {100}


def test_frames_of_unknown_truth_are_cut_out_of_segments(scored):
    card = scored([("push", 5), (None, 30), ("push", 5)], [("push", 0, 15), ("grasp", 15, 20), ("push", 20, 40)])
    found = summarise([card])
    assert (found["edit"], found["f1@50"], found["actions"]["push"]["events"]) == (100, 100, 2)


def test_the_timeline_holds_each_event(scored, tmp_path):
    tracks = dict(drawn(scored([("push", 10), ("push", 10)], [("push", 0, 20)]), tmp_path)["tracks"])
    assert tracks["Truth"] == [["push", 0, 1], ["push", 1, 2]]
    assert tracks["Segments"] == [["push", 0, 2]]


@pytest.mark.parametrize("step_s", [1, 1.05])
def test_a_slow_recording_keeps_its_length(scored, tmp_path, step_s):
    card = scored([("idle", 30), ("push", 30)], [("grasp", 5, 10), ("push", 30, 60)], step_s)
    assert summarise([card])["false_events_per_minute"] == pytest.approx(1 / step_s)
    recording = drawn(card, tmp_path)
    assert recording["seconds"] == pytest.approx(60 * step_s)
    assert dict(recording["tracks"])["Segments"][1] == ["push", 30 * step_s, 60 * step_s]


def test_a_rewind_or_a_long_gap_takes_one_usual_step(scored):
    card = scored([], [])
    for seconds in (10, 11, 13, 14, 60, 61, 0, 1):
        card.add_action(Frame(None, seconds * 10**9), None)
    assert card.seconds().tolist() == [0, 1, 3, 4, 5, 6, 7, 8, 9]


@pytest.mark.parametrize("stamp_ns", [0, 4 * 10**8, 10**18])
def test_a_dropped_frames_stamp_does_not_move_a_segment(scored, stamp_ns):
    card = scored([], [])
    for index in range(10):
        card.add_action(Frame(None, index * 10**8), "push")
        if index in (3, 8):
            card.add(Outcome(Frame(None, stamp_ns), ValueError("it is unreadable")))
    card.add_segments([Segment("push", 2 * 10**8, 7 * 10**8, 1)])
    assert card.segment_frames == [("push", 2, 8)]


@pytest.mark.parametrize("spoil", [lambda points: points[:0], lambda points: 1000 * points], ids=["empty", "unsuited"])
def test_dropped_frames_count_and_keep_the_last_action(perceiver, frames, expected, spoil):
    kept = 20
    spoilt = frames[:kept] + [replace(frame, points=spoil(frame.points)) for frame in frames[kept:]]
    found = summarise([play(perceiver, Recording("spoilt", lambda: iter(spoilt)), posed=False)])
    said = [expected[0][min(index, kept - 1)].action for index in range(len(frames))]
    assert (found["frames"], found["dropped"]) == (kept, len(frames) - kept)
    assert found["accuracy"] == pytest.approx(100 * np.mean(np.array(said) == [frame.action for frame in frames]))
    assert found["segment_accuracy"] < 30  # The segments end where the dropped frames begin.


def test_a_recording_with_nothing_but_dropped_frames_is_refused(perceiver, frames):
    empty = [replace(frame, points=frame.points[:0]) for frame in frames[:3]]
    with pytest.raises(ValueError, match="no cloud could be used"):
        play_all(perceiver, [Recording("empty", lambda: iter(empty))])


def test_an_ablation_applies_the_stillness_rule_as_the_step_does(perceiver, frames):
    """The hand freezes in mid-air, where the network goes on naming an action and the rule says `idle`."""
    frozen = [replace(frames[29], stamp_ns=frame.stamp_ns, action="idle", onset=False) for frame in frames[30:60]]
    recording = Recording("frozen", lambda: iter(frames[:30] + frozen))
    plain = perceiver.description
    ruled = plain.model_copy(update={"decoder": DecoderSettings(idle_after=0.1)})
    dataset = open_dataset(DataSettings(name="tabletop_simulator"), None)
    streams = [Preparer(dataset, plain.network, plain.range_m).prepare(recording)[0]]
    live = summarise([play(Perceiver(ruled, perceiver.network, "cpu"), recording, posed=False)])
    assert score_streams(ruled, perceiver.network, streams)["accuracy"] == pytest.approx(live["accuracy"], abs=2)
    assert abs(score_streams(plain, perceiver.network, streams)["accuracy"] - live["accuracy"]) > 5


def test_stitched_clips_of_one_action_stay_two_events(msr_folder, people, tmp_path):
    dataset = msr.open_split(msr_folder, DataSettings(name="msr_action3d"), "train")
    clips = dataset.recordings[:2]
    frames = list(msr.streams(tmp_path, clips)[0].frames())
    assert len({frame.action for frame in frames}) == 1
    assert [frame.onset for frame in frames].count(True) == 2
    preparer = Preparer(dataset, people.description.network, people.description.range_m)
    prepared = [preparer.prepare(clip)[0] for clip in clips]
    assert np.flatnonzero(end_to_end(prepared, dataset.rate_hz)["onset"]).tolist() == [0, len(prepared[0])]
