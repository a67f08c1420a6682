"""The sensor's own motion, as the Python call reports it."""

import numpy as np
import pytest

from fourd_perception.geometry.suitability import glance, is_lone_body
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
    assert not is_lone_body(glance(2 * rays))
