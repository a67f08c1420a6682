"""Any mount gives the upright labels: by the up that is given, or else by the floor."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import scenes
from helpers import SENSORS, posed
from scenes import play, remounted

from fourd_perception import Perceiver
from fourd_perception.datasets import msr, rooms, semantickitti
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.frontend.suitability import guess_axes, sparse_returns
from fourd_perception.model.checkpoint import SHIPPED
from fourd_perception.ops.cloud import OPTICAL_TO_BODY
from fourd_perception.simulation import street
from fourd_perception.types import Frame


def right(frames, results):
    pairs = [(result.labels == frame.labels)[frame.labels > 0] for frame, result in zip(frames, results, strict=True)]
    return np.concatenate(pairs).mean()


@pytest.fixture(scope="module")
def street_scans():
    return list(street.episode(102, 0.2, size=(1024, 32)).frames())


@pytest.fixture(scope="module")
def real_scans(real):
    settings = DataSettings(name="semantickitti", classes=6, test=(7,))
    return list(semantickitti.open_split(real("semantickitti"), settings, "test").recordings[0].frames())[:2]


@pytest.mark.parametrize("source", ["street_scans", "real_scans"])
@pytest.mark.parametrize(
    ("rpy", "up"),
    [((0, 30, 0), False), ((25, -20, 0), False), ((180, 0, 0), False), ((180, 0, 0), True), ((0, 90, 40), True)],
)
def test_a_lidar_on_any_mount_gives_the_upright_labels(lidar, request, source, rpy, up):
    frames = request.getfixturevalue(source)
    upright = right(frames, play(lidar, frames))
    turned = [remounted(frame, rpy) for frame in frames]
    assert right(turned, play(lidar, turned, up=up)) > 0.97 * upright
    assert lidar.mount.source == ("given" if up else "floor")
    assert lidar.mount.up @ turned[-1].pose[2, :3] > np.cos(np.radians(5))


def test_velocities_and_poses_stay_in_the_sensors_own_axes(lidar, street_scans):
    upright, mount = play(lidar, street_scans, up=True)[-1], posed(rpy=(180, 0, 0))
    inverted = play(lidar, [remounted(frame, (180, 0, 0)) for frame in street_scans], up=True)[-1]
    both = upright.moving & inverted.moving
    assert both.sum() > 50
    np.testing.assert_allclose(mount @ inverted.pose @ mount.T, upright.pose, atol=0.03)
    assert np.median(np.linalg.norm((inverted.velocity @ mount[:3, :3].T - upright.velocity)[both], axis=1)) < 0.5


@pytest.mark.parametrize("rpy", [(0, 0, 90), (0, 0, 180), (35, 0, 0)])
def test_a_real_person_seen_by_a_turned_camera_keeps_their_body_parts(people, msr_folder, rpy):
    clip = list(msr.open_split(msr_folder, DataSettings(name="msr_action3d"), "train").recordings[0].frames())[:12]
    stage = rooms.Stage(4)
    for frames in (
        [replace(f, pose=rooms.UPRIGHT) for f in clip],
        [replace(f, pose=stage.pose) for f in stage.show(clip)],
    ):
        turned = [remounted(frame, rpy) for frame in frames]
        scores = []
        for shown in (frames, turned):
            result, person = play(people, shown, up=True)[-1], frames[-1].labels > 1
            scores.append((result.labels == frames[-1].labels)[person].mean())
        assert scores[1] > 0.95 * scores[0] > 0.6


@pytest.mark.parametrize("roll", [30, 90, 180])
def test_a_rolled_camera_is_levelled_by_the_floor_that_somebody_stands_on(people, roll):
    frames = [remounted(frame, (0, 0, roll)) for frame in scenes.drive(1, 0.1, walkers=1, start=posed(-1))]
    play(people, frames)
    assert people.mount.up @ frames[0].pose[2, :3] > np.cos(np.radians(3))


def test_the_level_follows_a_head_that_tilts(lidar):
    poses = [posed(z=1.5, rpy=(0, 3 * index, 0)) for index in range(12)]
    frames = scenes.scans(scenes.still_street(2), lambda _: scenes.spinning(-40, 40, 48, 512), poses)
    results = play(lidar, frames)
    assert right(frames[-1:], results[-1:]) > 0.97 * right(frames[:1], results[:1])
    assert max(result.moving.mean() for result in results) < 0.002


def test_a_tilt_that_cannot_be_told_is_a_mismatch_unless_up_is_given(lidar):
    across = np.random.default_rng(0).uniform(-6, 6, (8000, 2))
    wall = (np.column_stack([np.full(8000, 3), across]) @ posed(rpy=(0, 35, 0))[:3, :3]).astype("f4")
    wall *= np.float32([1, 1, np.sign(wall[:, 2].mean())])  # It leans over the sensor, so it is no floor.
    lidar.reset()
    assert "up cannot be told" in lidar.step(wall, 0).mismatch
    assert not lidar.step(wall, 0, up=[0, 0, 9.8]).mismatch


def test_an_up_that_the_floor_contradicts_gets_a_warning(lidar, street_scans):
    pitched = remounted(street_scans[0], (0, 30, 0))
    lidar.reset()
    assert "30 degrees from the floor" in lidar.step(pitched.points, 0, up=[0, 0, 1]).warnings[0]
    assert not play(lidar, [pitched], up=True)[0].warnings


@pytest.mark.parametrize("up", [[0, 0, 0], [0, 1], [0, np.nan, 1]])
def test_an_unsound_up_is_refused(perceiver, frames, up):
    with pytest.raises(ValueError, match="up must be"):
        perceiver.step(frames[0].points, 0, up=up)


def test_a_model_of_an_earlier_format_is_not_levelled(tmp_path):
    folder = shutil.copytree(SHIPPED / "lidar", tmp_path / "model")
    text = (folder / "model.yaml").read_text().replace("format_version: 3", "format_version: 2")
    (folder / "model.yaml").write_text(text.replace("  levelling: full\n", ""))
    assert Perceiver.load(folder, "cpu").description.network.levelling == "none"


@pytest.mark.parametrize("seed", range(8))
def test_domes_and_narrow_lidars_are_told_from_cameras(seed, frames):
    rng = np.random.default_rng(seed)
    wide_camera = np.column_stack([rng.uniform(-1.2, 1.2, (999, 2)), np.ones(999)])
    dome = street.scan(scenes.scattered(0, 90, 6400, rng), posed(z=0.4), scenes.hall(seed), 0, rng).points
    even_dome = np.abs(rng.normal(size=(999, 1))) * [0, 0, 1] + rng.normal(size=(999, 3)) * [1, 1, 0]
    narrow = 20 * scenes.lidar_rays(rng.uniform(-19, 19, 999), rng.uniform(-0.33, 0.33, 999))
    assert [guess_axes(sparse_returns(points)) for points in (dome, even_dome, narrow)] == ["body"] * 3
    assert [guess_axes(sparse_returns(points)) for points in (wide_camera, frames[seed].points)] == ["optical"] * 2


def test_a_camera_model_names_a_dome_lidar(people):
    rng = np.random.default_rng(0)
    people.reset()
    dome = street.scan(scenes.scattered(0, 90, 6400, rng), posed(z=0.4), scenes.hall(1), 0, rng).points
    assert "LiDAR" in people.step(dome, 0).mismatch


@pytest.mark.parametrize("offset_s", [5, -5])
def test_automatic_axes_are_judged_again_for_each_stream(frames, expected, offset_s):
    perceiver = Perceiver.load("tabletop", "cpu", "auto")
    for frame in frames[:2]:
        perceiver.step(frame.points @ OPTICAL_TO_BODY.T, frame.stamp_ns)
    result = perceiver.step(frames[0].points, frames[0].stamp_ns + offset_s * 10**9)
    np.testing.assert_array_equal(result.labels, expected[0][0].labels)


def test_a_refused_cloud_in_another_frame_changes_nothing(perceiver, frames, expected):
    def take(points, index, name):
        return perceiver.take(Frame(points, frames[index].stamp_ns, header=SENSORS.header(0, name)))

    take(frames[0].points, 0, "camera")
    with pytest.raises(ValueError, match="only 0 of 0"):
        take(np.empty((0, 3)), 1, "other")
    result = take(frames[1].points, 1, "camera")
    assert result.stream_id == 0
    np.testing.assert_array_equal(result.action_scores, expected[0][1].action_scores)


def test_a_cloud_that_is_mostly_out_of_range_is_labelled_as_far_as_it_can_be_and_named(lidar, street_scans):
    lidar.reset()
    result = lidar.step(street_scans[0].points + np.float32([110, 0, 0]), 0)
    assert "beyond the model's 100 m" in result.warnings[0]
    assert result.valid.any()
