from dataclasses import replace

import numpy as np
import pytest

from fourd_perception.datasets import seven_scenes
from fourd_perception.simulation.indoor import Footage, Role, Settings, episode, in_real_room, with_real_person
from fourd_perception.types import Frame, Recording

IDEAL = Settings(sensor="ideal", rate_hz=10, jitter=False)


def heights(frame, rows):
    return frame.points[rows] @ frame.up + frame.pose[2, 3]


def test_footage_is_levelled_on_its_floor_and_people_stand_in_it():
    """Simulated frames stand in for real ones, so that the floor's true place is known."""
    empty = list(episode(0, 1, replace(IDEAL, size=(320, 240), people=0, room="hall", camera="robot")).frames())
    footage = Footage("hall", empty)
    assert footage.poses[0, 2, 3] == pytest.approx(empty[0].pose[2, 3], abs=0.02)
    frame = next(in_real_room(footage, 0, 1, replace(IDEAL, cast=(Role(),))).frames())
    assert frame.tracks[0].visible_share > 0.8
    assert heights(frame, frame.track_ids == 1).min() == pytest.approx(0, abs=0.3)
    assert (frame.labels == 1).mean() > 0.5


def test_people_are_seen_in_the_real_kitchen(real):
    footage = Footage("kitchen", seven_scenes.read(real("seven_scenes"), slice(0, seven_scenes.TRAINING_FRAMES, 7)))
    assert 1.2 < footage.poses[0, 2, 3] < 1.6
    frames = list(in_real_room(footage, 1, 3, Settings(people=1)).frames())
    assert max(frame.tracks[0].points for frame in frames) > 200


def test_footage_without_points_or_poses_is_refused():
    with pytest.raises(ValueError, match="needs frames, and points"):
        Footage("nothing", [Frame(np.full((4, 3), np.nan), 0)])
    with pytest.raises(ValueError, match="needs a pose"):
        Footage("unposed", [Frame(np.ones((4, 3)), 0), Frame(np.ones((4, 3)), 1)])


def test_a_recorded_figure_stands_on_the_floor_with_its_own_labels_and_actions():
    rows, columns = np.mgrid[-80:80, -20:20].reshape(2, -1)
    board = 2.8 * np.column_stack([columns / 280, rows / 280, np.ones(len(rows))]).astype(np.float32)  # 1.6 m tall
    labels = np.where(rows < -55, 2, 3).astype(np.uint8)
    clip = [Frame(board, index * 10**8, action="wave", labels=labels, onset=index == 0) for index in range(3)]
    frames = list(with_real_person(Recording("board", lambda: iter(clip)), 280, 0, replace(IDEAL, people=1)).frames())
    assert [(f.stamp_ns, f.tracks[1].action, f.tracks[1].onset) for f in frames] == [
        (frame.stamp_ns, frame.action, frame.onset) for frame in clip
    ]
    frame, figure = frames[0], frames[0].tracks[1]
    assert figure.size[2] == pytest.approx(1.6, rel=0.11)
    assert figure.position @ frame.up + frame.pose[2, 3] == pytest.approx(figure.size[2] / 2, abs=0.03)
    head, torso = (heights(frame, (frame.track_ids == 2) & (frame.labels == label)) for label in (2, 3))
    assert head.mean() > torso.max() - 0.05
    assert np.isnan(frame.velocity[frame.track_ids == 2]).all()
