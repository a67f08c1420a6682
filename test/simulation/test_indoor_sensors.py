from dataclasses import fields, replace

import numpy as np
import pytest

from fourd_perception.simulation.camera import looking_at
from fourd_perception.simulation.indoor.mesh import Material, merge, random_finish
from fourd_perception.simulation.indoor.noise import NoiseField
from fourd_perception.simulation.indoor.rasteriser import Pinhole, ZBuffer
from fourd_perception.simulation.indoor.sensor import DepthSensor
from fourd_perception.simulation.indoor.sensor_models import REAL_SENSORS, SensorModel, random_sensor_model
from fourd_perception.simulation.indoor.shapes import box
from fourd_perception.simulation.renderer import BOX, Solid, cast, placed

CAMERA = Pinhole(160, 120, 150.0)
FAULTLESS = replace(
    SensorModel(*[0.0] * len(fields(SensorModel))), farthest=20, reach=1000, speckle=99, hole_grain=0.01
)


def measure(model, depth, material=Material.MATTE, frames=1):
    sensor = DepthSensor(CAMERA, model, np.random.default_rng(0))
    depth = np.broadcast_to(depth, (120, 160)).ravel().astype(np.float32)
    images = (1 / depth, np.ones_like(depth), np.full(len(depth), material))
    results = [sensor.measure(*images, index / 15) for index in range(frames)]
    return results[0] if frames == 1 else results


def panel_before_wall():
    depth = np.full((120, 160), 3.0)
    depth[:, 60:100] = 1.0
    return depth


@pytest.mark.parametrize("seed", range(5))
def test_the_rasteriser_agrees_with_ray_casting_even_on_faces_that_pass_behind_the_camera(seed):
    rng = np.random.default_rng(seed)
    sizes = np.vstack([rng.uniform(0.1, 0.6, (8, 3)), [20, 20, 0.1]])
    poses = np.array([*(placed(rng.uniform(-2, 2, 3), *rng.normal(size=2)) for _ in range(8)), placed((0, 0, -2))])
    eye = looking_at(np.array([-3.5, 0, 0.5]), np.zeros(3), 0.2)
    mesh = merge(
        box(2 * size, (0, 0, 0), random_finish(rng)).moved(pose) for size, pose in zip(sizes, poses, strict=True)
    )
    image = ZBuffer(CAMERA, eye)
    image.draw(mesh.vertices, mesh.faces)
    hits = cast(CAMERA.rays.astype(float), eye, [Solid(BOX, size, 1, np.ones(3)) for size in sizes], poses)
    assert np.isclose(image.inverse_depth, 1 / hits.depth, atol=1e-4).mean() > 0.999
    hit = np.isfinite(hits.depth)
    assert np.isclose(image.facing[hit], hits.facing[hit], atol=1e-3).mean() > 0.995


def test_velocity_is_interpolated_across_faces_and_hidden_pixels_still_count_as_covered():
    wall = box((4, 4, 0.1), (0, 0, 3), random_finish(np.random.default_rng(0))).moved(placed((0, 0, 0), pitch=0.3))
    image = ZBuffer(CAMERA, np.eye(4))
    covered = image.draw(wall.vertices, wall.faces, np.cross([0, 0, 1], wall.vertices))
    seen = image.face >= 0
    points = CAMERA.rays[seen] / image.inverse_depth[seen, None]
    np.testing.assert_allclose(image.velocity[seen], np.cross([0, 0, 1], points), atol=1e-4)
    assert image.draw(2 * wall.vertices, wall.faces) == covered == seen.sum()
    assert image.face.max() < len(wall.faces)


def test_noise_fields_keep_unit_variance_and_forget_with_time():
    field = NoiseField(CAMERA, 0.02, 1.0, np.random.default_rng(0))
    first, soon, late = field.at(0), field.at(0.1), field.at(10)
    assert late.std() == pytest.approx(1, abs=0.1)
    assert np.corrcoef(first[1:], first[:-1])[0, 1] > 0.8
    assert np.corrcoef(first, soon)[0, 1] == pytest.approx(np.exp(-0.1), abs=0.03)
    assert abs(np.corrcoef(first, late)[0, 1]) < 0.1


def test_the_projector_casts_a_shadow_on_one_side_as_wide_as_the_step_in_disparity():
    depth = measure(replace(FAULTLESS, baseline=0.08), panel_before_wall()).depth.reshape(120, 160)
    lost = np.isnan(depth).all(0)
    assert sorted([lost[:60].sum(), lost[100:].sum()]) == [0, round(0.08 * 150 * (1 / 1 - 1 / 3))]
    assert not lost[60:100].any()


def test_stereo_noise_grows_with_the_square_of_range():
    model = replace(FAULTLESS, waviness=0.004, wave_grain=0.02)
    near, far = (np.nanstd(measure(model, depth).depth) for depth in (2.0, 4.0))
    assert far / near == pytest.approx(4, rel=0.05)


def test_fattened_edges_name_the_surface_that_they_report():
    truth = panel_before_wall().ravel()
    result = measure(replace(FAULTLESS, fattening=0.02), truth.reshape(120, 160))
    assert (result.depth == 1).sum() > 1.08 * (truth == 1).sum()
    valid = np.isfinite(result.depth)
    np.testing.assert_allclose(result.depth[valid], truth[result.source[valid]])


def test_flying_pixels_lie_between_the_surfaces_and_are_marked_as_stray():
    result = measure(replace(FAULTLESS, flying=0.9), panel_before_wall())
    between = (result.depth > 1.11) & (result.depth < 2.89)
    assert between.sum() > 50
    assert result.stray[between].all()


@pytest.mark.parametrize("kind", REAL_SENSORS)
def test_screens_flicker_and_windows_return_nothing_where_a_wall_is_whole(kind):
    model = replace(random_sensor_model(kind, np.random.default_rng(1)), border=0, corners=0)
    wall, screen, window = (
        np.array([np.isnan(result.depth) for result in measure(model, 1.5, material, frames=6)])
        for material in (Material.MATTE, Material.SCREEN, Material.WINDOW)
    )
    assert wall.mean() < 0.01
    assert (screen[1:] != screen[:-1]).mean() > 0.02
    assert window.mean() > 0.97
