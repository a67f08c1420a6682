import subprocess
import sys

import numpy as np
import pytest
import torch

from fourd_perception import Perceiver
from fourd_perception.ops.cloud import OPTICAL_TO_BODY

SECOND = 10**9


def play(perceiver, frames, offset_ns=0):
    return [perceiver.step(frame.points, frame.stamp_ns + offset_ns) for frame in frames]


def assert_same(first, second):
    for name in ("labels", "confidence", "moving", "velocity", "pose", "action_scores"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_the_shipped_model_understands_an_unseen_episode(frames, expected):
    pairs = list(zip(expected[0], frames, strict=True))
    assert np.mean([result.action == frame.action for result, frame in pairs]) > 0.7
    assert np.mean([result.labels == frame.labels for result, frame in pairs]) > 0.95
    true = np.concatenate([frame.velocity for frame in frames])
    found = np.concatenate([result.velocity for result in expected[0]])
    speeds = np.linalg.norm(true, axis=1)
    assert np.linalg.norm(found - true, axis=1)[speeds > 0.1].mean() < 0.6 * speeds[speeds > 0.1].mean()
    assert np.concatenate([result.moving for result in expected[0]])[speeds == 0].mean() < 0.02


def test_invalid_points_keep_their_rows(perceiver, frames):
    points = np.column_stack([frames[0].points, np.full(len(frames[0].points), np.nan)])
    points[:5, :3] = [[0, 0, 0], [np.inf, 0, 1], [0, np.nan, 1], [0, 0, 1e300], [0, 0, 50]]
    result = perceiver.step(points, 0)
    valid = np.linalg.norm(points[5:, :3], axis=1) < 4
    assert result.velocity.shape == (len(points), 3)
    assert not np.any([result.labels[:5], result.confidence[:5], result.moving[:5]])
    np.testing.assert_array_equal(result.labels[5:] > 0, valid)


def test_reset_repeats_exactly_and_results_outlive_later_steps(perceiver, frames, expected):
    play(perceiver, frames[40:50])
    perceiver.reset()
    for result, wanted in zip(play(perceiver, frames[:10]), expected[0], strict=False):
        assert_same(result, wanted)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"points": np.zeros((0, 3))}, "only 0 of 0"),
        ({"points": np.full((99, 3), np.nan)}, "only 0 of 99"),
        ({"points": np.ones((99, 2))}, "shape"),
        ({"points": np.broadcast_to(1.0, (10**8, 3))}, "the limit"),
        ({"pose": np.zeros((4, 4))}, "rotation"),
        ({"pose": np.eye(3)}, "4x4"),
        ({"times": np.zeros(3)}, "each point"),
        ({"points": np.ones((1, 3))}, "only 1 of 1"),
        ({"points": np.full((99, 3), 1e15)}, "from their frame"),
        ({"back": 1}, "repeats"),
        ({"back": 2}, "earlier"),
    ],
)
def test_an_unusable_frame_raises_and_changes_nothing(perceiver, frames, expected, change, cause):
    play(perceiver, frames[:5])
    arguments = {"points": frames[5].points, **change}
    with pytest.raises(ValueError, match=cause):
        perceiver.step(stamp_ns=frames[5 - arguments.pop("back", 0)].stamp_ns, **arguments)
    assert_same(play(perceiver, frames[5:6])[0], expected[0][5])


@pytest.mark.parametrize("offset_ns", [0, -100 * SECOND, 10 * SECOND])
def test_a_rewind_or_a_gap_closes_the_segment_and_clears_the_memory(perceiver, frames, expected, offset_ns):
    reported = [segment for result in play(perceiver, frames) for segment in result.segments]
    first, second = play(perceiver, frames[:2], offset_ns)
    assert reported + first.segments == expected[1]
    assert first.stream_id == second.stream_id == 1
    assert_same(second, expected[0][1])


def test_segments_arrive_in_order_within_a_second(frames, expected):
    results, segments = expected
    for frame, result in zip(frames, results, strict=True):
        assert all(0 <= frame.stamp_ns - segment.end_ns <= SECOND for segment in result.segments)
    edges = [edge for segment in segments for edge in (segment.start_ns, segment.end_ns)]
    assert edges == sorted(edges)


def test_body_axes_give_the_same_answers_in_body_axes(frames, expected):
    perceiver = Perceiver.load("tabletop", "cpu", axes="body")
    result = [perceiver.step(frame.points @ OPTICAL_TO_BODY.T, frame.stamp_ns) for frame in frames[:10]][-1]
    wanted = expected[0][9]
    np.testing.assert_array_equal(result.labels, wanted.labels)
    np.testing.assert_allclose(result.velocity, wanted.velocity @ OPTICAL_TO_BODY.T, atol=1e-6)
    np.testing.assert_allclose(result.pose[:3, 3], OPTICAL_TO_BODY @ wanted.pose[:3, 3], atol=1e-9)


def test_given_poses_are_reported_from_the_first_cloud(perceiver, frames):
    far = np.eye(4)
    far[:3, 3] = 4e6
    result = [perceiver.step(frame.points, frame.stamp_ns, far @ frame.pose) for frame in frames[:5]][-1]
    np.testing.assert_allclose(result.pose, np.linalg.inv(frames[0].pose) @ frames[4].pose, atol=1e-6)


def test_degenerate_clouds_leave_the_memory_sound(perceiver, frames):
    line = np.linspace([0, 0, 0.5], [0, 0, 2], 50)
    for index, points in enumerate([np.ones((20, 3)), line, frames[0].points, np.ones((16, 3), int), frames[1].points]):
        result = perceiver.step(points, index * SECOND // 15)
        assert all(np.isfinite(values).all() for values in (result.action_scores, result.pose, result.velocity))


def test_inference_imports_neither_ros_nor_training():
    code = "import sys, fourd_perception as f; f.Perceiver.load(); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "fourd_perception.runtime.engine" in modules
    assert not [name for name in modules if name.startswith(("rclpy", "fourd_perception.training"))]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_the_cuda_graph_agrees_with_the_cpu(frames, expected):
    pairs = list(zip(play(Perceiver.load("tabletop", "cuda"), frames), expected[0], strict=True))
    assert np.mean([ours.labels == theirs.labels for ours, theirs in pairs]) > 0.98
    assert np.mean([ours.action == theirs.action for ours, theirs in pairs]) > 0.9


def test_a_state_that_is_not_finite_is_cleared_and_no_segment_is_lost(perceiver, frames, expected):
    reported = [segment for result in play(perceiver, frames) for segment in result.segments]
    perceiver._engine.state.network.scene.geometry.numpy().fill(np.nan)
    with pytest.raises(ValueError, match="no longer finite"):
        perceiver.step(frames[0].points, frames[-1].stamp_ns + SECOND // 15)
    first, second = play(perceiver, frames[:2], 6 * SECOND)
    assert reported + first.segments == expected[1]
    assert_same(second, expected[0][1])
