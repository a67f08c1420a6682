"""Instances, the tracker and track scores, on made-up detections."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import posed

from fourd_perception.config import TrackSettings
from fourd_perception.evaluation.track_scores import TrackMatcher, track_scores
from fourd_perception.model.object_head import Votes
from fourd_perception.tracking.instances import Detection, find_objects
from fourd_perception.tracking.tracker import Tracker
from fourd_perception.tracking.visibility import Sight, look_for
from fourd_perception.types import Frame, Track, TrueTrack

SETTINGS = TrackSettings(classes={"person": ("torso",)}, postures=("standing", "lying"))
RATE_HZ = 15


def wall(x, half_width=4.0):
    y, z = np.meshgrid(np.arange(-half_width, half_width, 0.08), np.arange(-1, 1.5, 0.08))
    return np.column_stack([np.full(y.size, x), y.ravel(), z.ravel()]).astype(np.float32)


def detection(centre, velocity=(0, 0, 0), confidence=0.97, points=150, yaw=0.0, height=1.7):
    centre, heading = np.array(centre, float), np.array([np.cos(yaw), np.sin(yaw), np.cos(2 * yaw), np.sin(2 * yaw)])
    size, postures = np.array([0.4, 0.6, height]), np.array([0.9, 0.1])
    return Detection(
        "person", np.arange(points), confidence, centre, centre, 0.05, size, heading, np.array(velocity), postures
    )


def follow(detections_at, seconds, scene=None, pose_at=lambda time: np.eye(4)):
    """Each frame's (id, visible) pairs, and the last frame's tracks."""
    tracker, seen, scene = Tracker(SETTINGS), [], wall(7) if scene is None else scene
    for time in np.arange(0, seconds, 1 / RATE_HZ):
        tracks = tracker.update(detections_at(time), scene, pose_at(time), time)
        seen.append([(track.id, track.visible) for track in tracks])
    return seen, tracks


@pytest.mark.parametrize("seed", range(5))
def test_votes_tell_people_apart_who_stand_shoulder_to_shoulder(seed):
    rng, centres = np.random.default_rng(seed), np.array([[3, 0, 0], [3, 0.55, 0], [6, -2, 0]])
    owner = np.r_[np.repeat([0, 1, 2], [300, 200, 25]), [-1] * 503]
    points = np.where(owner[:, None] < 0, rng.uniform(-5, 5, (len(owner), 3)), centres[owner])
    points = (points + rng.normal(size=points.shape) * [0.1, 0.15, 0.45]).astype(np.float32)
    membership = np.where(owner >= 0, 0.9, 0.1).astype(np.float32)
    membership[-3:] = 0.6  # Stray points make no object.
    offsets = (centres[owner] - points) * (owner >= 0)[:, None] + rng.normal(0, 0.06, points.shape)
    votes = Votes.unpack(torch.tensor(np.pad(np.tile(offsets, 2), ((0, 0), (0, 9))), dtype=torch.float32))
    found = find_objects(points, membership[None], votes, np.zeros_like(points), SETTINGS)
    found.sort(key=lambda own: -len(own.rows))
    np.testing.assert_allclose([own.centre for own in found], centres, atol=0.06)
    assert all((owner[own.rows] == index).mean() > 0.98 for index, own in enumerate(found))


def test_no_members_make_no_objects():
    points = wall(3)
    votes = Votes.unpack(torch.zeros(len(points), 15))
    assert find_objects(points, np.zeros((1, len(points)), np.float32), votes, points, SETTINGS) == []


def test_a_sure_detection_is_a_track_at_once_and_a_doubtful_one_must_last():
    seen, _ = follow(lambda time: [detection((3, 0, 0)), detection((5, 2, 0), confidence=0.85, points=20)], 1)
    assert (seen[0], seen[-1]) == ([(1, True)], [(1, True), (2, True)])
    assert not any(follow(lambda time: [detection((3, 0, 0), confidence=0.6)], 2)[0])
    assert not any(follow(lambda time: [detection((3, 0, 0), confidence=0.85)] * int(time % 1 < 0.1), 3)[0])


def test_people_who_cross_keep_their_ids_and_get_their_velocities():
    rng = np.random.default_rng(0)

    def crossing(time):
        first = detection(rng.normal([3, time - 2, 0], 0.04), (0, 1, 0))
        second = detection(rng.normal([3.6, 2 - time, 0], 0.04), (0, -1, 0))
        return [first] if abs(time - 2) < 0.4 else [first, second][:: 1 if time < 2 else -1]

    seen, tracks = follow(crossing, 4)
    assert (seen[2 * RATE_HZ], seen[-1]) == ([(1, True), (2, False)], [(1, True), (2, True)])
    np.testing.assert_allclose([track.filter.velocity for track in tracks], [[0, 1, 0], [0, -1, 0]], atol=0.15)


def test_a_hidden_person_keeps_their_id_and_one_who_has_gone_does_not():
    def away_for_a_while(time):
        return [] if 1 < time < 4 else [detection((5, 0, 0))]

    assert follow(away_for_a_while, 5, scene=wall(3))[0][-1] == [(1, True)]
    seen, _ = follow(away_for_a_while, 5, scene=wall(7))
    assert (seen[3 * RATE_HZ], seen[-1]) == ([], [(2, True)])


def test_the_sensors_own_motion_moves_and_turns_nobody():
    def pose_at(time):
        return posed(0.5 * time, rpy=(0, 0, 20 * time))

    def still_person(time):
        return [detection((np.linalg.inv(pose_at(time)) @ [4, 1, 0, 1])[:3], yaw=2.5 - np.radians(20 * time))]

    _, (track,) = follow(still_person, 2, pose_at=pose_at)
    np.testing.assert_allclose(track.filter.state, [[4, 1, 0], [0, 0, 0]], atol=1e-6)
    assert track.yaw(np.eye(4)) == pytest.approx(2.5)


def test_why_somebody_is_not_seen():
    places = [[5, 0, 0], [2, 0, 0], [-2, 0, 0]]
    assert [look_for(np.array(place), wall(3)) for place in places] == [Sight.BLOCKED, Sight.CLEAR, Sight.OUT_OF_VIEW]


def test_scores_count_a_changed_id_a_miss_and_a_false_track_but_not_a_glimpse():
    zero, true_ids = np.zeros(3), np.repeat([0, 1, 2], 10)
    person = TrueTrack(1, "person", zero, zero, zero, zero, 10, posture="standing")
    frame = Frame(np.zeros((30, 3)), 0, tracks=[person, replace(person, id=2, visible_share=0.05)], track_ids=true_ids)
    matcher = TrackMatcher()
    # The ids that are given to the background, to the person, and to the one who is barely in sight.
    for ids in [[0, 5, 0]] * 5 + [[0, 6, 9]] * 3 + [[0, 0, 0], [7, 6, 0]]:
        posture = "lying" if ids[1] == 6 else "standing"
        tracks = [Track(own, "person", 1, np.eye(3)[0] / 10, zero, zero, zero, True, posture) for own in ids if own]
        matcher.add(frame, tracks, np.repeat(ids, 10), np.ones(30, bool))
    assert track_scores([matcher]) == pytest.approx(
        {
            "false_tracks_per_frame": 0.1, "detection_f1": 90, "detection_recall": 90, "idf1": 50,
            "position_error_m": 0.1, "velocity_error_m_s": 0, "posture_accuracy": 500 / 9,
        }
    )  # fmt: skip
