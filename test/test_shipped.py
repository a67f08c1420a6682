"""What the shipped models promise, on simulated scenes that they never saw, and on real data where there is some."""

import functools
from dataclasses import replace

import numpy as np
import pytest
from helpers import fourd, scores

from fourd_perception import Perceiver
from fourd_perception.datasets import msr, rooms, seven_scenes
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.evaluation.playback import play_all
from fourd_perception.evaluation.summary import summarise
from fourd_perception.model.checkpoint import SHIPPED
from fourd_perception.ops.cloud import OPTICAL_TO_BODY
from fourd_perception.simulation import room, street, tabletop

CONFIG = SHIPPED.parents[1] / "config"
SCAN_SIZES = {16: (1800, 16), 64: (1024, 64)}
STREETS = {"one": ([102], 0.5), "four": ([102, 105, 106, 107], 0.4)}  # seeds, and seconds of each
FEW_BEAMS = pytest.mark.xfail(
    strict=True, raises=AssertionError, reason="with 16 beams, a vehicle alongside shows no ends to tell its speed by"
)


def play(perceiver, frames, change=lambda points: points):
    perceiver.reset()
    return [perceiver.step(change(frame.points), frame.stamp_ns) for frame in frames]


@pytest.fixture(scope="module")
def street_errors(lidar):
    """Of the last scans of some simulated streets, pooled. Velocity is judged on the points that truly move."""

    @functools.cache
    def measure(beams, streets):
        seeds, seconds = STREETS[streets]
        scans = []
        for seed in seeds:
            frames = list(street.episode(seed, seconds, size=SCAN_SIZES[beams]).frames())
            result, frame = play(lidar, frames)[-1], frames[-1]
            fields = result.labels, result.moving, result.velocity, frame.labels, frame.velocity
            scans.append([field[result.valid] for field in fields])
        labels, found, velocity, true_labels, true_velocity = map(np.concatenate, zip(*scans, strict=True))
        speeds = np.linalg.norm(true_velocity, axis=1)
        moving = speeds > street.MOVING_SPEED
        return {
            "labels_right": (labels == true_labels).mean(),
            "moving_iou": (found & moving).sum() / (found | moving).sum(),
            "velocity_error": np.linalg.norm(velocity - true_velocity, axis=1)[moving].mean() / speeds[moving].mean(),
        }

    return measure


@pytest.mark.parametrize("streets", STREETS)
@pytest.mark.parametrize("beams", SCAN_SIZES)
def test_lidar_labels_a_street(street_errors, beams, streets):
    assert street_errors(beams, streets)["labels_right"] > 0.9


@pytest.mark.parametrize("streets", STREETS)
@pytest.mark.parametrize("beams", SCAN_SIZES)
def test_lidar_finds_what_moves(street_errors, beams, streets):
    assert street_errors(beams, streets)["moving_iou"] > {"one": 0.45, "four": 0.4}[streets]


@pytest.mark.parametrize("streets", STREETS)
@pytest.mark.parametrize("beams", [pytest.param(16, marks=FEW_BEAMS), 64])
def test_lidar_gives_the_velocity_of_what_moves(street_errors, beams, streets):
    assert street_errors(beams, streets)["velocity_error"] < 0.5


@pytest.fixture(scope="module")
def unseen_clips(msr_folder):
    """A real clip of each of the 20 actions, by the five test subjects in turn. Chance names one of them rightly."""
    recordings = msr.open_split(msr_folder, DataSettings(name="msr_action3d"), "test").recordings
    prefixes = [f"a{action:02}_s{6 + action % 5:02}" for action in range(1, 21)]
    return [list(next(clip for clip in recordings if clip.name >= prefix).frames()) for prefix in prefixes]


def test_people_names_real_actions(people, unseen_clips):
    right = 0
    for frames in unseen_clips:
        segments = [segment for result in play(people, frames) for segment in result.segments] + people.flush()
        right += [segment.label for segment in segments] == [frames[0].action]
    assert right >= 14


def test_msr24_names_real_actions(unseen_clips):
    perceiver = Perceiver.load("msr24", "cpu")
    right = 0
    for frames in unseen_clips:
        start = max(0, len(frames) - 24) // 2
        right += play(perceiver, frames[start : start + 24])[-1].action == frames[0].action
    assert right >= 14


def test_tabletop_names_simulated_actions(perceiver):
    """There is no real recording of its actions, so these episodes are simulated, from seeds that it never saw."""
    found = summarise(play_all(perceiver, [tabletop.episode(seed) for seed in range(4)]))
    assert found["accuracy"] > 85
    assert found["f1@50"] > 85


def test_lidar_ignores_intensity_and_its_mounting_height(lidar):
    frames = list(street.episode(102, 0.2).frames())
    plain = play(lidar, frames)[-1]
    bright = play(lidar, frames, lambda points: np.column_stack([points, np.arange(len(points)) % 255]))[-1]
    np.testing.assert_array_equal(bright.labels, plain.labels)
    assert (play(lidar, frames, lambda points: points + np.array([0, 0, 1.2]))[-1].labels == plain.labels).mean() > 0.93


@pytest.mark.parametrize("seed", [100, 101])
def test_an_empty_room_is_background_idle_and_still(people, seed):
    results = play(people, room.empty_room(seed, 2).frames())
    assert np.mean([(result.labels[result.valid] == 1).mean() for result in results]) > 0.98
    assert np.mean([result.moving.mean() for result in results]) < 0.005
    assert results[-1].action == "idle"
    assert not [segment for result in results for segment in result.segments] + people.flush()


def test_automatic_axes_give_the_same_answers(frames, expected):
    perceiver = Perceiver.load("tabletop", "cpu", "auto")
    for change, axes in ((lambda points: points @ OPTICAL_TO_BODY.T, "body"), (lambda points: points, "optical")):
        np.testing.assert_array_equal(play(perceiver, frames[:3], change)[-1].labels, expected[0][2].labels)
        assert perceiver.axes == axes


def test_input_that_a_model_does_not_suit_is_named(people, frames):
    result = play(people, street.episode(1, 0.1).frames())[0]
    assert "LiDAR" in result.mismatch
    assert not result.confidence.any()
    assert "axes are not optical" in play(people, frames[:1], lambda points: points @ OPTICAL_TO_BODY.T)[0].mismatch
    with pytest.raises(ValueError, match="millimetres"):
        play(people, frames, lambda points: 1000 * points)


def test_a_real_kitchen_stands_still(people, real):
    results = play(people, seven_scenes.read(real("seven_scenes"), slice(30)))
    assert np.mean([result.moving.mean() for result in results]) < 0.005
    assert results[-1].action == "idle"


@pytest.mark.parametrize("rate_hz", [10, 30])
def test_a_still_person_in_a_room_is_found_and_idle(people, msr_folder, rate_hz):
    standing = next(msr.open_split(msr_folder, DataSettings(name="msr_action3d"), "train").recordings[0].frames())
    frames = list(rooms.Stage(3).show(replace(standing, stamp_ns=i * 10**9 // rate_hz) for i in range(2 * rate_hz)))
    results = play(people, frames)
    assert {result.action for result in results} == {"idle"}
    assert (results[-1].labels[frames[-1].labels > 1] > 1).mean() > 0.9


def test_people_in_a_room(msr_folder, tmp_path):
    subject_4 = "--recipe", CONFIG / "people.yaml", "--set", "data.test=[4]", "data.test_rooms=1"
    assert fourd("evaluate", "--data", msr_folder, *subject_4, "--out", tmp_path) == 0
    assert scores(tmp_path)["foreground_iou"] > 85  # a training subject: this guards the path, not the model


@pytest.mark.parametrize("beam_step", [1, 4])
def test_real_scans_in_which_nothing_moves(real, tmp_path, beam_step):
    split = (
        "--recipe",
        CONFIG / "lidar.yaml",
        "--set",
        "data.test=[3]",
        "data.poses=false",
        f"data.beam_step={beam_step}",
    )
    assert fourd("evaluate", "--model", "lidar", "--data", real("semantickitti"), *split, "--out", tmp_path) == 0
    assert scores(tmp_path)["still_called_moving"] < 0.2
    assert scores(tmp_path)["miou"] > 60  # a training sequence
