"""Lost clouds and marked actions, from the stamps that drivers really give."""

import numpy as np
import pytest

from fourd_perception.ros.losses import Losses
from fourd_perception.ros.recorder.marks import Marks

MS = 10**6
START_NS = 1_700_000_000 * 10**9


def lost(stamps_ms):
    losses = Losses()
    for stamp in stamps_ms:
        losses.note(START_NS + round(stamp * MS))
    return losses.count


@pytest.mark.parametrize("seed", range(5))
def test_jitter_is_no_loss(seed):
    rng = np.random.default_rng(seed)
    assert lost(33 * np.arange(1632) + rng.uniform(-10.5, 10.5, 1632)) == 0
    assert lost(rng.uniform(12, 54, 1632).cumsum()) == 0


@pytest.mark.parametrize(("period", "jitter"), [(33, 0), (33, 3), (100, 10), (1000, 50)])
def test_each_lost_cloud_is_counted(period, jitter):
    stamps = period * np.arange(1500) + np.random.default_rng(0).uniform(-jitter, jitter, 1500)
    assert lost(np.delete(stamps, np.arange(1, 1490, 20))) == 75


def test_a_long_gap_is_counted_under_heavy_jitter():
    stamps = 33 * np.arange(600) + np.random.default_rng(0).uniform(-10.5, 10.5, 600)
    assert lost(np.delete(stamps, range(300, 310))) == pytest.approx(10, abs=1)


@pytest.mark.parametrize(
    "steps",
    [[130, 1, 1, 1], [14, 52], [66, -33, 66], [0], [-9000], [5000], [100] * 60],
    ids=["held up", "early", "swapped", "repeated", "rewound", "paused", "slower"],
)
def test_an_uneven_stream_that_lacks_nothing_has_no_loss(steps):
    assert lost(np.cumsum([33] * 300 + steps + [33] * 300)) == 0


def marked(stamps_s):
    """A cloud arrives each second, and a mark half way to some of the next."""
    marks = Marks()
    for second, stamp in enumerate(stamps_s):
        marks.add_cloud(round(stamp * 1e9), START_NS + second * 10**9)
        if (label := {0: "wave", 1: "", 3: "clap", 5: ""}.get(second)) is not None:
            marks.add(label, START_NS + second * 10**9 + 500 * MS)
    return marks


@pytest.mark.parametrize("stamps", [[0] * 6, [77] * 6, [5, 6, 7, 5, 6, 7]], ids=["zero", "stuck", "rewound"])
def test_marks_are_timed_by_arrival_where_the_stamps_cannot_time_them(stamps):
    marks = marked(stamps)
    assert marks.by_arrival
    assert marks.spans() == [(0.5, 1.5, "wave"), (3.5, 5.0, "clap")]


def test_marks_follow_stamps_that_run_at_another_pace():
    marks = marked([0, 2, 4, 6, 8, 10])
    assert not marks.by_arrival
    assert marks.spans() == [(0.5, 2.5, "wave"), (6.5, 10.0, "clap")]
