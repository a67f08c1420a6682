"""The sensor's own motion, as the Python call reports it."""

from dataclasses import replace

import numpy as np
import pytest
import scenes
from helpers import posed
from scenes import play, position_errors

from fourd_perception.datasets import semantickitti
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.frontend.suitability import is_lone_body, sparse_returns
from fourd_perception.simulation import room, street
from fourd_perception.simulation.camera import Camera, looking_at
from fourd_perception.simulation.renderer import BOX, ELLIPSOID, Solid, placed


def drift(perceiver, frames):
    """Metres of error at the end, and metres between the ends."""
    perceiver.reset()
    result = [perceiver.step(frame.points, frame.stamp_ns) for frame in frames][-1]
    true = np.linalg.inv(frames[0].pose) @ frames[-1].pose
    return np.linalg.norm(result.pose[:3, 3] - true[:3, 3]), np.linalg.norm(true[:3, 3])


def test_a_swaying_camera_is_followed_while_a_hand_moves(perceiver, frames):
    error, way = drift(perceiver, frames[:31])
    assert error < min(0.02, way / 2)


def test_a_robot_driving_through_a_room(people):
    error, way = drift(people, list(room.empty_room(103, 1.5).frames()))
    assert error < 0.05 * way


def test_a_car_that_is_at_speed_from_the_first_scan(lidar):
    error, way = drift(lidar, list(street.episode(102, 0.5).frames()))
    assert way > 3
    assert error < 0.01 * way


@pytest.mark.parametrize(("wall", "distance"), [(False, 3), (False, 1.3), (True, 2.5), (True, None)])
def test_a_lone_person_or_a_flat_wall_is_not_sensor_motion(people, wall, distance):
    camera, pose = Camera(160, 120, np.random.default_rng(0)), looking_at(np.zeros(3), np.array([1.0, 0, 0]), 0)
    solids = [Solid(BOX, (0.1, 9, 9), 1, np.ones(3), placed((3.5, 0, 0)))] * wall
    solids += [Solid(ELLIPSOID, (0.14, 0.26, 0.88), 2, np.ones(3))] * bool(distance)
    people.reset()
    for index in range(30):
        poses = np.array([placed((distance, 0.02 * index - 0.3, 0)) if s.label == 2 else s.pose for s in solids])
        result = people.step(camera.capture(pose, solids, poses, poses, 0).points, index * 10**9 // 15)
    assert np.abs(result.pose - np.eye(4)).max() < 0.03


def test_a_pose_that_jumps_ends_the_stream(perceiver, frames):
    jump = placed((5, 0, 0))
    results = [
        perceiver.step(f.points, f.stamp_ns, (jump if i > 4 else np.eye(4)) @ f.pose) for i, f in enumerate(frames[:8])
    ]
    assert [result.stream_id for result in results] == [0] * 5 + [1] * 3
    assert "pose jumped" in perceiver.last_break


def test_a_picture_as_wide_as_the_probes_stride_is_not_taken_for_a_lone_body():
    rays = Camera(256, 256, np.random.default_rng(0)).rays.astype("f4")
    assert not is_lone_body(sparse_returns(2 * rays))


@pytest.mark.parametrize(("seed", "spin"), [(1, 0.5), (3, 0.5), (12, 1.5)])
def test_a_robot_that_turns_on_the_spot_sees_nothing_move(people, seed, spin):
    frames = scenes.drive(seed, 3, spin=spin)
    results = play(people, frames)
    assert position_errors(frames, results).max() < 0.2
    np.testing.assert_allclose(results[-1].pose[:3, :3], (frames[0].pose.T @ frames[-1].pose)[:3, :3], atol=0.04)
    assert not scenes.segments(people, results)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_fixed_camera_stays_put_while_people_pass(people, seed):
    frames = scenes.drive(seed, 3, walkers=4, start=posed(-1))
    results = play(people, frames)
    assert position_errors(frames, results).max() < 0.03
    assert not any(result.lost for result in results)


def test_sixteen_beams_near_the_ground_do_not_lock_on_to_standing_still(lidar):
    poses = [posed(0.3 * index, 0, 0.7) for index in range(10)]
    frames = scenes.scans(scenes.still_street(3), lambda _: scenes.spinning(-15, 15, 16, 1800), poses)
    results = play(lidar, frames)
    assert position_errors(frames, results)[-1] < 0.1
    assert np.mean([result.moving.mean() for result in results]) < 0.005


def test_a_stream_at_1_hz_is_followed(lidar):
    poses = [posed(1.2 * index, 0, 0.9, (0, 0, 25 * index)) for index in range(5)]
    frames = scenes.scans(scenes.still_street(1), lambda _: scenes.spinning(-15, 15, 32, 900), poses, rate_hz=0.95)
    results = play(lidar, frames)
    assert results[-1].stream_id == 0
    assert position_errors(frames, results)[-1] < 0.05


@pytest.mark.parametrize("speed", [0, 4])
def test_half_turns_of_a_rotor(lidar, speed):
    poses = [posed(speed * index / 20, 0, 1.8) for index in range(12)]
    halves = [scenes.spinning(-25, 15, 32, 450, first, first + np.pi) for first in (0, -np.pi)]
    frames = scenes.scans(scenes.still_street(3), lambda index: halves[index % 2], poses, 20)
    results = play(lidar, frames)
    assert position_errors(frames, results)[2 * bool(speed) :].max() < 0.05
    assert max(result.moving.mean() for result in results) < 0.005


def test_two_sensors_under_one_frames_name_give_the_first_ones_path(lidar):
    rng, mounts = np.random.default_rng(0), [posed(-0.4, 0, 0.4, (0, 0, 180)), posed(0.4, 0, 0.4)]
    poses = [posed(0.03 * index) @ mounts[index % 2] for index in range(13)]
    frames = scenes.scans(scenes.hall(2), lambda _: scenes.scattered(-7, 52, 20000, rng), poses, 20)
    results = play(lidar, frames)
    assert position_errors(frames[::2], results[::2]).max() < 0.03
    assert max(result.moving.mean() for result in results) < 0.005


@pytest.mark.parametrize("cut", ["narrow", "halves"])
def test_real_scans_cut_down(lidar, real, cut):
    settings = DataSettings(name="semantickitti", test=(4,))
    frames = list(semantickitti.open_split(real("semantickitti"), settings, "test").recordings[0].frames())
    for index, frame in enumerate(frames):
        x, y, z = frame.points.T
        narrow = (np.abs(y) < 0.344 * x) & (np.abs(z) < 0.344 * x)
        frame.points = frame.points[narrow if cut == "narrow" else (y > 0) == index % 2]
    assert position_errors(frames, play(lidar, frames))[-1] < 0.03 * 11.8


def test_while_it_is_lost_nothing_moves_and_no_action_begins(people):
    """The camera is carried to another room between two frames, and then to a third."""
    frames = [frame for seed in (1, 4, 6) for frame in scenes.drive(seed, 0.6, speed=0.3)]
    results = play(people, [replace(frame, stamp_ns=index * 10**9 // 15) for index, frame in enumerate(frames)])
    lost = [index for index, result in enumerate(results) if result.lost]
    assert lost[0] == 9
    assert not results[-1].lost
    assert all("odometry is lost" in results[index].warnings[0] for index in lost)
    assert not any(results[index].moving.any() for index in lost)
    assert {result.action for result in results} == {"idle"}
    assert results[9].pose_covariance.trace() > 10 * results[8].pose_covariance.trace()


def test_the_covariance_grows_along_a_bare_wall_and_not_across_it(people):
    camera, pose = Camera(160, 120, np.random.default_rng(0)), looking_at(np.zeros(3), np.array([1.0, 0, 0]), 0)
    wall = Solid(BOX, (0.1, 9, 9), 1, np.ones(3), placed((2.5, 0, 0)))
    frames = [camera.capture(pose, [wall], wall.pose[None], wall.pose[None], i * 10**8) for i in range(10)]
    right, down, ahead = np.sqrt(play(people, frames)[-1].pose_covariance.diagonal()[:3])
    assert min(right, down) > 0.1 > 0.01 > ahead > 0
    assert not play(people, frames, pose=True)[-1].pose_covariance.any()
