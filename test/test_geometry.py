import numpy as np
import torch
from scipy.spatial.transform import Rotation

from fourd_perception.geometry.cloud import candidate_rows, deskew, valid_points
from fourd_perception.geometry.flow import residual_flow
from fourd_perception.geometry.observation import observe
from fourd_perception.geometry.odometry import Odometry
from fourd_perception.geometry.sampling import sample_surface
from fourd_perception.simulation.tabletop import POINT_CLASSES


def ball(seed, centre, radius=0.1, count=2048):
    """The side that faces the sensor."""
    ways = np.random.default_rng(seed).normal(size=(count, 3))
    ways[:, 2] = -np.abs(ways[:, 2])
    return torch.tensor(centre + radius * ways / np.linalg.norm(ways, axis=1, keepdims=True), dtype=torch.float32)


def candidates(frame):
    points, rows = valid_points(frame.points, np.eye(3, dtype=np.float32), 0.1, 4)
    chosen = candidate_rows(len(points), 4096)
    return torch.from_numpy(points[chosen]), frame.labels[rows[chosen]]


def final_pose(clouds):
    odometry = Odometry.initial(512, torch.device("cpu"))
    for cloud in clouds:
        _, odometry = observe(cloud, 512, odometry, None)
    return odometry.pose.numpy()


def test_normals_of_a_ball_point_outwards():
    points, normals = sample_surface(ball(0, [0, 0, 1]), 128).surface.split(3, 1)
    facing = points[:, 2] < 0.97
    assert ((points - torch.tensor([0, 0, 1])) / 0.1 * normals).sum(1)[facing].min() > 0.98


def test_the_sample_favours_things_over_the_table(frames):
    cloud, labels = candidates(frames[0])
    things = labels > list(POINT_CLASSES).index("table")
    assert things[sample_surface(cloud, 512).indices].mean() > 2 * things.mean()


def test_flow_follows_a_moving_ball_and_ignores_resampling():
    earlier = sample_surface(ball(0, [0, 0, 1]), 256).surface[None]
    still, nearer = (sample_surface(ball(1, [0, 0, z]), 256).surface[None, :, :3] for z in (1, 0.97))
    assert residual_flow(still, earlier).norm(dim=-1).mean() < 0.002
    front = nearer[..., 2] < 0.89  # The sides slide along themselves, which points alone do not show.
    np.testing.assert_allclose(residual_flow(nearer, earlier)[front].mean(0), [0, 0, -0.03], atol=0.005)


def test_odometry_follows_the_camera_while_the_hand_moves(frames):
    true = np.linalg.inv(frames[0].pose) @ frames[30].pose
    error = np.linalg.inv(true) @ final_pose(candidates(frame)[0] for frame in frames[:31])
    assert np.linalg.norm(error[:3, 3]) < min(0.02, np.linalg.norm(true[:3, 3]) / 2)


def test_a_lone_moving_thing_is_not_sensor_motion():
    np.testing.assert_array_equal(final_pose(ball(i, [0.02 * i, 0, 2], 0.3) for i in range(5)), np.eye(4))


def test_deskew_undoes_the_motion_during_a_sweep():
    rng = np.random.default_rng(0)
    world, times = rng.normal(size=(50, 3)) * 10, rng.uniform(-0.1, 0, 50)
    spin, speed = np.array([0, 0, 1.0]), np.array([8.0, 0, 0])
    measured = Rotation.from_rotvec(times[:, None] * spin).inv().apply(world - times[:, None] * speed)
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = Rotation.from_rotvec(0.1 * spin).as_matrix(), 0.1 * speed
    np.testing.assert_allclose(deskew(measured, times, motion, 0.1), world, atol=1e-4)
