from collections import defaultdict
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from fourd_perception.labels.label_file import read_labels
from fourd_perception.labels.runs import runs
from fourd_perception.simulation import tabletop
from fourd_perception.simulation.truth import write_recording
from fourd_perception.types import Recording


def in_world(frame):
    return frame.points @ frame.pose[:3, :3].T + frame.pose[:3, 3]


def test_a_seed_fixes_the_episode(frames):
    again, other = (next(tabletop.episode(seed, 5).frames()) for seed in (7, 8))
    np.testing.assert_array_equal(again.points, frames[0].points)
    assert (other.labels != frames[0].labels).mean() > 0.05


def test_poses_put_the_table_at_height_zero(frames):
    for frame in frames[::20]:
        assert np.median(np.abs(in_world(frame)[frame.labels == 2, 2])) < 0.003


def test_true_velocity_leads_back_to_the_previous_frame(frames):
    index = 1 + np.argmax([np.linalg.norm(frame.velocity, axis=1).sum() for frame in frames[1:]])
    before, now = frames[index - 1], frames[index]
    moving = np.linalg.norm(now.velocity, axis=1) > 0.1
    earlier, points = KDTree(in_world(before)[before.labels > 2]), in_world(now)[moving]
    traced = points - now.velocity[moving] @ now.pose[:3, :3].T / tabletop.RATE_HZ
    assert earlier.query(traced)[0].mean() < 0.6 * earlier.query(points)[0].mean()


def test_neither_the_clock_nor_the_duration_tells_the_action():
    episodes = [[frame.action for frame in tabletop.episode(seed, 10, size=(16, 16)).frames()] for seed in range(30)]
    best_guess = np.mean([max(map(moment.count, moment)) for moment in zip(*episodes, strict=True)]) / len(episodes)
    assert best_guess < 0.35
    lengths = defaultdict(list)
    for run in (run for episode in episodes for run in runs(episode)[1:-1]):
        lengths[run.label].append(run.end - run.start)
    assert set(lengths) == set(tabletop.ACTIONS)
    assert all(max(found) > 1.3 * min(found) for found in lengths.values())


def test_each_move_after_the_first_has_one_onset(frames):
    onsets = [index for index, frame in enumerate(frames) if frame.onset]
    assert onsets == [run.start for run in runs([frame.action for frame in frames])[1:]]
    assert len(onsets) >= 3


def test_two_of_one_action_in_a_row_are_two_rows_of_the_label_file(frames, tmp_path):
    twice = [replace(frame, action="push", onset=index == 3) for index, frame in enumerate(frames[:6])]
    write_recording(Recording("twice", lambda: iter(twice)), tmp_path / "bag", tabletop.POINT_CLASSES, tabletop.ACTIONS)
    spans = read_labels(tmp_path / "bag/labels.csv", ["bag"])["bag"]
    assert [(span.start_s, span.end_s, span.label) for span in spans] == [(0, 0.2, "push"), (0.2, 0.4, "push")]


def test_unusual_episodes_with_nobody_are_idle_and_still():
    frames = [next(tabletop.episode(seed, unusual=True).frames()) for seed in range(8)]
    empty = [frame for frame in frames if 3 not in frame.labels]
    assert 0 < len(empty) < 8
    assert all(frame.action == "idle" and not frame.velocity.any() for frame in empty)
