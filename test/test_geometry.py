import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from fourd_perception.config import NetworkSettings
from fourd_perception.frontend.flow import residual_flow
from fourd_perception.frontend.samplers import sampler_for
from fourd_perception.frontend.samplers.voxels import sample_scan
from fourd_perception.input_config import VoxelSampling
from fourd_perception.ops.cloud import spread_rows, valid_points
from fourd_perception.ops.rigid import deskew
from fourd_perception.simulation import room, street, street_props
from fourd_perception.simulation.camera import Camera, looking_at
from fourd_perception.simulation.renderer import BOX, ELLIPSOID, Solid, placed
from fourd_perception.simulation.tabletop import POINT_CLASSES
from fourd_perception.tracking.moving_objects import group_nearby, rigid_velocity


def ball(seed, centre, radius=0.1, count=2048):
    """The side that faces the sensor."""
    ways = np.random.default_rng(seed).normal(size=(count, 3))
    ways[:, 2] = -np.abs(ways[:, 2])
    return unmarked(centre + radius * ways / np.linalg.norm(ways, axis=1, keepdims=True))


def unmarked(points):
    return torch.tensor(np.pad(points, ((0, 0), (0, 1))), dtype=torch.float32)


def sample_surface(cloud, count):
    return sampler_for(NetworkSettings(samples=count)).sample(cloud[None])


def candidates(frame):
    points, rows = valid_points(frame.points, np.eye(3, dtype=np.float32), 0.1, 4)
    chosen = spread_rows(len(points), 4096)
    return unmarked(points[chosen]), frame.labels[rows[chosen]]


def test_normals_of_a_ball_point_outwards():
    points, normals = sample_surface(ball(0, [0, 0, 1]), 128).surface[0].split(3, 1)
    facing = points[:, 2] < 0.97
    assert ((points - torch.tensor([0, 0, 1])) / 0.1 * normals).sum(1)[facing].min() > 0.98


def test_the_sample_favours_things_over_the_table(frames):
    cloud, labels = candidates(frames[0])
    things = labels > list(POINT_CLASSES).index("table")
    assert things[sample_surface(cloud, 512).indices[0]].mean() > 2 * things.mean()


def test_flow_follows_a_moving_ball_and_ignores_resampling():
    earlier = sample_surface(ball(0, [0, 0, 1]), 256).surface
    still, nearer = (sample_surface(ball(1, [0, 0, z]), 256) for z in (1, 0.97))
    flows = [residual_flow(now.surface[..., :3], now.neighbours[..., :6], earlier, 2) for now in (still, nearer)]
    assert flows[0].norm(dim=-1).mean() < 0.002
    front = nearer.surface[..., 2] < 0.89  # The sides slide along themselves, which points alone do not show.
    np.testing.assert_allclose(flows[1][front].mean(0), [0, 0, -0.03], atol=0.005)


def scanned(bodies, time=0.0, beams=64):
    elevation, azimuth = np.meshgrid(np.radians(np.linspace(2, -24, beams)), np.linspace(-np.pi, np.pi, 2000))
    rays = np.stack([np.cos(elevation) * np.cos(azimuth), np.cos(elevation) * np.sin(azimuth), np.sin(elevation)], -1)
    frame = street.scan(rays.reshape(-1, 3), placed((0, 0, 1.7)), bodies, time, np.random.default_rng(0))
    return frame.points[frame.labels > 0], frame.labels[frame.labels > 0]


GROUND = street.Body([street_props.part(BOX, (99, 99, 1), street_props.GROUND, (0, 0, -1))])


def test_a_cyclist_at_40_m_survives_sampling_in_a_wood():
    rng = np.random.default_rng(0)
    trees = [
        street.Body(street_props.tree(rng) + street_props.bush(rng), placed((*at, 0)))
        for at in rng.uniform([-40, 5], [40, 40], (120, 2))
    ]
    points, labels = scanned([GROUND, *trees, street.road_user("cyclist", placed((40, -3, 0), 1), False, rng)])
    rows, ground = sample_scan(points, 12288, VoxelSampling())
    assert (
        np.count_nonzero(labels[rows] == street_props.PERSON)
        >= 0.5 * np.count_nonzero(labels == street_props.PERSON)
        > 8
    )
    assert (ground == (labels[rows] == street_props.GROUND)).mean() > 0.9


@pytest.mark.parametrize("speed", [1.0, 25.0])
def test_a_car_moves_as_a_whole_at_its_true_velocity(speed):
    car, surfaces = street.Body(street_props.car(np.random.default_rng(1)), placed((12, 4, 0), 0.3), speed), []
    for time in (0, -0.1, -0.3):
        points, labels = scanned([GROUND, car], time)
        sampler = sampler_for(NetworkSettings(sampling="voxels", candidates=4096, samples=4096))
        rows, marked = sampler.draw(points)
        surfaces.append((sampler.sample(torch.from_numpy(marked[None])).surface[0], labels[rows]))
    own = surfaces[0][0][surfaces[0][1] == street_props.VEHICLE]
    group = group_nearby(own[:, :3].contiguous(), torch.ones(len(own), dtype=torch.bool))
    velocity = rigid_velocity(own, group, torch.stack([pair[0] for pair in surfaces[1:]]), torch.tensor([0.1, 0.3]))
    np.testing.assert_allclose(velocity.median(0).values, speed * car.pose[:3, 0], atol=0.3)


def test_deskew_undoes_the_motion_during_a_sweep():
    rng = np.random.default_rng(0)
    world, times = rng.normal(size=(50, 3)) * 10, rng.uniform(-0.1, 0, 50)
    spin, speed = np.array([0, 0, 1.0]), np.array([8.0, 0, 0])
    measured = Rotation.from_rotvec(times[:, None] * spin).inv().apply(world - times[:, None] * speed)
    np.testing.assert_allclose(deskew(measured, times, np.r_[speed, spin]), world, atol=1e-4)


def test_the_budget_goes_to_what_moves_in_a_furnished_room():
    rng = np.random.default_rng(5)
    solids, camera = room.furnish(rng), Camera(160, 120, rng)
    solids.append(Solid(ELLIPSOID, (0.25, 0.3, 0.35), 2, np.ones(3)))  # not the shape of a person
    pose, sampler = (
        looking_at(np.array([-3.0, 0, 1.2]), np.array([0, 0, 1.0]), 0),
        sampler_for(NetworkSettings(sampling="change")),
    )
    for index in range(10):
        poses = np.array([*(solid.pose for solid in solids[:-1]), placed((0, 0.05 * index - 0.2, 1))])
        frame = camera.capture(pose, solids, poses, poses, 0)
        points = frame.points[frame.labels > 0]
        rows, picked = sampler.refine(points, sampler.draw(points), np.eye(3, dtype="f4"), np.eye(4), index / 15)
    moving = frame.labels[frame.labels > 0] == 2
    assert moving[rows[sample_surface(torch.from_numpy(picked), 512).indices[0]]].mean() > 0.4 > 10 * moving.mean()
