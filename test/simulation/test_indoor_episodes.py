import itertools
import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import KDTree

from fourd_perception.simulation.indoor import POINT_CLASSES, Role, Settings, build_scene, episode

IDEAL = Settings(sensor="ideal", rate_hz=15, jitter=False)
CAST = (Role(("wave",), repeats=True), Role(("sit_down",)), Role(("fall",), wait_s=2), Role(("walk",), repeats=True))


def in_world(frame, points):
    return points @ frame.pose[:3, :3].T + frame.pose[:3, 3]


@pytest.fixture(scope="module")
def scripted():
    return list(episode(1, 10, replace(IDEAL, cast=CAST, camera="fixed")).frames())


@pytest.fixture(scope="module")
def driven():
    return list(episode(2, 4, replace(IDEAL, people=4, camera="robot")).frames())


def test_a_seed_fixes_the_episode_in_any_process():
    recording = episode(3, 1, Settings(people=2))
    first, again = list(recording.frames()), list(pickle.loads(pickle.dumps(recording)).frames())
    for one, other in zip(first, again, strict=True):
        np.testing.assert_array_equal(one.points, other.points)
        assert one.stamp_ns == other.stamp_ns
    assert not np.array_equal(next(episode(4, 1, Settings(people=2)).frames()).labels, first[0].labels)


def test_the_scene_is_the_same_at_every_resolution():
    small, large = (next(episode(5, 1, Settings(size=size, people=2)).frames()) for size in ((80, 60), (640, 480)))
    assert (large.points.shape, large.points.dtype, large.height) == ((640 * 480, 3), np.float32, 480)
    np.testing.assert_allclose([p.position for p in small.tracks], [p.position for p in large.tracks], atol=1e-5)


@pytest.mark.parametrize("seed", range(6))
def test_labels_ids_and_counts_agree_under_noise(seed):
    frames = list(episode(seed, 1, Settings(people=3)).frames())
    assert (np.diff([frame.stamp_ns for frame in frames]) > 0).all()
    for frame in frames:
        assert not frame.labels[np.isnan(frame.points[:, 2])].any()
        np.testing.assert_array_equal(frame.track_ids > 0, frame.labels > POINT_CLASSES.index("background"))
        assert [person.points for person in frame.tracks] == [(frame.track_ids == i).sum() for i in (1, 2, 3)]


def test_the_pose_and_up_put_the_floor_at_zero_while_the_camera_moves(driven):
    assert np.ptp([frame.pose for frame in driven], axis=0).max() > 0.1
    for frame in driven[::10]:
        heights = frame.points @ frame.up + frame.pose[2, 3]
        np.testing.assert_allclose(heights, in_world(frame, frame.points)[:, 2], atol=1e-4)
        assert np.nanmin(heights) == pytest.approx(0, abs=0.002)


def test_each_box_holds_its_persons_points(scripted, driven):
    for frame in scripted[::5] + driven[::5]:
        for person in frame.tracks:
            axes = np.array([person.heading, np.cross(frame.up, person.heading), frame.up])
            offsets = (frame.points[frame.track_ids == person.id] - person.position) @ axes.T
            assert (np.abs(offsets) <= person.size / 2 + 1e-3).all()
            assert person.size.max() < 2.6


def test_true_velocities_lead_back_to_the_previous_frame(scripted):
    index = 1 + np.argmax(
        [np.linalg.norm(frame.velocity[frame.track_ids == 4], axis=1).sum() for frame in scripted[1:]]
    )
    before, now = scripted[index - 1], scripted[index]
    walker, earlier = now.track_ids == 4, KDTree(before.points[before.track_ids == 4])
    traced = now.points[walker] - now.velocity[walker] / IDEAL.rate_hz
    assert earlier.query(traced)[0].mean() < 0.7 * earlier.query(now.points[walker])[0].mean()
    torso = now.velocity[walker & (now.labels == POINT_CLASSES.index("torso"))].mean(0)
    assert np.linalg.norm(torso - now.tracks[3].velocity) < 0.4 < np.linalg.norm(torso)


def test_a_scripted_cast_plays_its_parts_in_view(scripted):
    people = list(zip(*(frame.tracks for frame in scripted), strict=True))
    for role, history in zip(CAST, people, strict=True):
        acting = [person for person in history if person.action == role.actions[0]]
        assert np.median([person.visible_share for person in acting]) > 0.5
        assert acting[0].onset
    assert [history[-1].posture for history in people] == ["standing", "sitting", "lying", "standing"]
    assert sum(person.onset for person in people[2] if person.action == "fall") == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_crowd_never_jumps_or_walks_through_things_or_one_another(seed):
    scene = build_scene(seed, 8, Settings(people=6))
    hips = [person.motion.root[:240] for person in scene.people]
    for one, other in itertools.combinations(hips, 2):
        assert np.linalg.norm((one - other)[:, :2], axis=1).min() > 0.3
    for person, course in zip(scene.people, hips, strict=True):
        assert np.linalg.norm(np.diff(course, axis=0), axis=1).max() < 0.25
        walking = np.isin(person.motion.actions[:240], (0, 1))
        for place in course[walking & (scene.room.floor.height(course[:, :2]) > 0), :2]:
            assert min(np.linalg.norm(seat.centre - place) for seat in scene.room.seats) < 0.6  # its own outline


def test_an_empty_room_has_nobody_and_no_action():
    for frame in episode(0, 1, Settings(people=0)).frames():
        assert (frame.tracks, frame.action, frame.track_ids.any()) == ([], "idle", False)


@pytest.mark.parametrize("crop", ["mask", "box"])
def test_a_crop_keeps_the_person_and_no_floor(crop):
    settings = replace(IDEAL, cast=(Role(),), camera="fixed")
    whole, cropped = (next(episode(0, 1, replace(settings, crop=choice)).frames()) for choice in (None, crop))
    kept = np.isfinite(cropped.points[:, 2])
    assert kept[whole.track_ids == 1].all()
    assert (in_world(cropped, cropped.points[kept & (whole.track_ids == 0)])[:, 2] > 0.1).all()
    assert 0 < kept.sum() < 2 * whole.tracks[0].points


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"people": 9}, "number of people must be from 0 to 8"),
        ({"rate_hz": 60}, "rate_hz must be from 5 to 30"),
        ({"sensor": "sonar"}, "sensor must be one of"),
        ({"split": "dev"}, "split must be one of"),
        ({"crop": "mask", "people": 2}, "a crop is of one person"),
        ({"cast": CAST, "people": 2}, "the cast has 4 roles"),
        ({"furniture": "somewhere"}, "need a cache folder"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(ValueError, match=message):
        Settings(**settings)


def test_an_impossible_script_is_explained():
    with pytest.raises(ValueError, match="no way to stand_up while standing"):
        build_scene(0, 3, Settings(cast=(Role(("stand_up",)),), room="corridor"))
