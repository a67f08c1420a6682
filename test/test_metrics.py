"""Cases worked out on paper. Each letter is one frame."""

import numpy as np
import pytest

from fourd_perception.evaluation import metrics


def test_accuracy_is_pooled_over_frames():
    assert metrics.accuracy(["aab", "b"], ["abb", "b"]) == 75


@pytest.mark.parametrize(
    ("predicted", "true", "edit"),
    [("aaabbc", "abbbcc", 100), ("aabaab", "aaabbb", 50), ("cccccc", "aabbcc", 100 / 3), ("bbaa", "aabb", 0)],
)
def test_edit(predicted, true, edit):
    assert metrics.segment_scores([predicted], [true])["edit"] == pytest.approx(edit)


def test_f1_at_each_overlap():
    # The IoUs of a, b and c are 1/5, 3/8 and 2/3.
    scores = metrics.segment_scores(["abbbbbbbccc"], ["aaaaabbbbcc"])
    assert [scores[f"f1@{k}"] for k in (10, 25, 50)] == pytest.approx([100, 200 / 3, 100 / 3])


def test_a_true_segment_is_claimed_once():
    # One hit and two false alarms: precision 1/3, recall 1.
    assert metrics.segment_scores(["aabaa"], ["aaaaa"])["f1@25"] == pytest.approx(50)


def test_f1_is_pooled_and_edit_averaged():
    scores = metrics.segment_scores(["abc", "bbb"], ["abc", "aaa"])
    assert (scores["f1@50"], scores["edit"]) == (75, 50)


def test_background_runs_are_not_segments():
    assert metrics.segment_scores(["..bb.."], ["..aa.."], background=".")["f1@10"] == 0


def test_an_onset_begins_a_new_run_of_the_same_label():
    assert metrics.runs("aaab", [True, False, True, False]) == [("a", 0, 2), ("a", 2, 3), ("b", 3, 4)]
    assert metrics.runs("aaab") == [("a", 0, 3), ("b", 3, 4)]
    assert metrics.runs("") == []


def test_iou_leaves_out_absent_classes():
    counts = metrics.confusion(np.array([0, 0, 1, 1, 2]), np.array([0, 0, 0, 1, 1]), 3)
    np.testing.assert_allclose(metrics.class_ious(counts), [200 / 3, 100 / 3, np.nan])
