"""Lenses that distort, and depth in other units than millimetres."""

import struct

import numpy as np
import pytest
from helpers import SENSORS, fourd, write_bag
from rosbags import rosbag1
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import CAMERA_INFO, CLOUD, IMAGE, Bag, decode, typestore
from fourd_perception.io.bag.storage import Topic
from fourd_perception.io.pointcloud import read_points
from fourd_perception.labels.labelled_bags import bag_recording
from fourd_perception.ros.recorder.reduction import Reducer

SHAPE = 120, 160
K = np.array([[130.0, 0, 81], [0, 128, 58], [0, 0, 1]])
P = np.array([[110.0, 0, 79, 0], [0, 110, 60, 0], [0, 0, 1, 0]])
LENSES = {
    "plumb_bob": [-0.28, 0.07, 0.002, -0.003, 0.001],
    "rational_polynomial": [5.2, 3.4, 1e-4, -1e-4, 0.17, 5.5, 5.1, 0.92],
    "equidistant": [-0.01, 0.04, -0.04, 0.007],
}
HEADER = SENSORS.header(10**9, "camera_optical")


def camera_info(model="plumb_bob"):
    info = SENSORS.camera_info(HEADER, P, SHAPE)
    info.k, info.distortion_model, info.d = K.ravel(), model, np.array(LENSES[model])
    return info


def project(points, model):
    """(N, 2) columns and rows, by the formulas that calibration tools fit."""
    x, y = (points[:, :2] / points[:, 2:]).T.astype(float)
    r2 = x * x + y * y
    if model == "equidistant":
        angle = np.arctan(np.sqrt(r2))
        bent = angle * (1 + sum(k * angle ** (2 * n) for n, k in enumerate(LENSES[model], 1)))
        seen = np.stack([x, y]) * bent / np.maximum(np.sqrt(r2), 1e-12)
    else:
        k1, k2, p1, p2, k3, k4, k5, k6 = [*LENSES[model], 0, 0, 0][:8]
        gain = (1 + k1 * r2 + k2 * r2**2 + k3 * r2**3) / (1 + k4 * r2 + k5 * r2**2 + k6 * r2**3)
        seen = np.stack(
            [x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x), y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)]
        )
    return seen.T * K.diagonal()[:2] + K[:2, 2]


def pixels(shape=SHAPE):
    return np.indices(shape).reshape(2, -1)[::-1].T


def wall(shape=SHAPE, value=2000):
    return SENSORS.image(HEADER, np.full(shape, value, "u2"), "16UC1")


def depth_bag(tmp_path, image, info, topic="/depth/image_raw"):
    return write_bag(tmp_path / "bag", [(topic, 1, image), ("/depth/camera_info", 0, info)])


def first_frame(path):
    return next(BagInput(Bag(path)).frames())[0]


@pytest.mark.parametrize("model", LENSES)
def test_each_point_of_a_raw_image_projects_back_to_its_pixel(tmp_path, model):
    points = first_frame(depth_bag(tmp_path, wall(), camera_info(model))).points
    np.testing.assert_allclose(project(points, model), pixels(), atol=0.02)
    np.testing.assert_allclose(points[:, 2], 2)


def test_a_binned_window_of_a_raw_image(tmp_path):
    info = camera_info()
    info.binning_x = info.binning_y = 2
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 40, 20, 120, 80
    points = first_frame(depth_bag(tmp_path, wall((40, 60)), info)).points
    np.testing.assert_allclose(project(points, "plumb_bob"), 2 * pixels((40, 60)) + (40.5, 20.5), atol=0.02)


@pytest.mark.parametrize(("topic", "turn"), [("/depth/image_rect_raw", 0), ("/depth/image", 0.01)])
def test_rectified_and_stereo_depth_is_not_undistorted_again(tmp_path, topic, turn):
    info = camera_info()
    info.r = Rotation.from_rotvec([0, turn, 0]).as_matrix().ravel()
    points = first_frame(depth_bag(tmp_path, wall(), info, topic)).points
    np.testing.assert_allclose(points @ P[:2, :3].T / 2, pixels(), atol=1e-3)


def test_a_player_sends_a_rectified_images_camera_info_without_distortion(tmp_path):
    source = BagInput(Bag(depth_bag(tmp_path, wall(), camera_info(), "/depth/image_rect")))
    ((topic, _, data),) = source.bag.records(["/depth/camera_info"])
    played = decode(topic, source.playable(topic, data))
    assert not played.d.any()
    np.testing.assert_array_equal(played.p, P.ravel())


def test_pixels_beyond_a_lens_models_reach_stay_returns(tmp_path):
    info = camera_info()
    info.d = np.array([-0.6, 0, 0, 0, 0])
    assert np.abs(first_frame(depth_bag(tmp_path, wall(), info)).points).max() == pytest.approx(2)


def test_an_unknown_lens_is_named(tmp_path):
    info = camera_info()
    info.distortion_model = "double_sphere"
    assert "(double_sphere) cannot be undone" in first_frame(depth_bag(tmp_path, wall(), info)).fault


@pytest.mark.parametrize("topic", ["/depth/image_raw", "/depth/image_rect"])
def test_the_recorder_crops_the_points_that_a_bag_gives(tmp_path, topic):
    points = first_frame(depth_bag(tmp_path, wall(), camera_info(), topic)).points
    reduce = Reducer("[-1, 0.5, -9, 9, 0, 9]", 1, topic)
    cloud = decode(Topic("", CLOUD, "cdr"), reduce(IMAGE, camera_info(), typestore().serialize_cdr(wall(), IMAGE)))
    np.testing.assert_array_equal(read_points(cloud), points[(points[:, 0] >= -1) & (points[:, 0] <= 0.5)])


def test_a_point_projects_onto_its_own_colour_in_a_raw_image(tmp_path):
    points = np.random.default_rng(0).uniform((-0.55, -0.4, 1), (0.55, 0.4, 1), (200, 3))
    colours = np.pad(pixels(), ((0, 0), (0, 1))).astype("u1").reshape(*SHAPE, 3)  # Each pixel says where it was.
    records = [
        ("/points", 1, SENSORS.points(points, 10**9, "camera_optical")),
        ("/colour/image_raw", 1, SENSORS.image(HEADER, colours, "rgb8")),
        ("/colour/camera_info", 1, camera_info()),
    ]
    frame = next(bag_recording(BagInput(Bag(write_bag(tmp_path / "bag", records))), pictured=True).frames())
    columns, rows = np.rint(points @ frame.intrinsics[:2, :3].T).astype(int).T
    np.testing.assert_allclose(frame.image[rows, columns, :2], project(points, "plumb_bob"), atol=1.1)


def sdk_bag(path, unit, appended, option):
    """A wall at 3 m, and 16-bit infrared, laid out as the RealSense SDK records them."""
    sensor, store = "/device_0/sensor_0", get_typestore(Stores.ROS1_NOETIC)
    info = SENSORS.camera_info(HEADER, P, SHAPE)
    info.distortion_model, info.p, info.r = "Brown Conrady", np.zeros(12), np.zeros(9)
    image = SENSORS.image(HEADER, np.full(SHAPE, round(3 / unit), "u2"), "mono16")

    def as_ros1(message, kind):
        return bytes(typestore().cdr_to_ros1(typestore().serialize_cdr(message, kind), kind))

    pixels_and_unit = as_ros1(image, IMAGE) + (b"" if appended is None else struct.pack("<f", appended))
    with rosbag1.Writer(path) as writer:
        for topic, kind, data in [
            (f"{sensor}/option/{option}/value", "std_msgs/msg/Float32", struct.pack("<f", unit)),
            (f"{sensor}/Depth_0/info/camera_info", CAMERA_INFO, as_ros1(info, CAMERA_INFO)),
            (f"{sensor}/Depth_0/image/data", IMAGE, pixels_and_unit),
            (f"{sensor}/Infrared_1/image/data", IMAGE, pixels_and_unit),
        ]:
            writer.write(writer.add_connection(topic, kind, typestore=store), 1, data)
    return path


@pytest.mark.parametrize(
    ("unit", "appended", "option"),
    [
        (0.001, None, "Depth Units"),
        (0.0001, None, "Depth Units"),
        (0.00025, 0, "Depth_Units"),
        (0.00025, 0.00025, "Exposure"),
        (0.001, 0.001, "Depth_Units"),
    ],
)
def test_a_realsense_sdk_bag_is_read_in_metres_with_no_options(tmp_path, capsys, unit, appended, option):
    path = sdk_bag(tmp_path / "sdk.bag", unit, appended, option)
    np.testing.assert_allclose(first_frame(path).points[:, 2], 3, rtol=1e-5)
    assert fourd("inspect", path) == 0
    assert "No faults found" in capsys.readouterr().out


@pytest.mark.parametrize(("value", "named"), [(12000, True), (30, True), (3000, False)])
def test_inspect_names_depth_in_other_units(tmp_path, capsys, value, named):
    info = SENSORS.camera_info(HEADER, P, SHAPE)
    assert fourd("inspect", depth_bag(tmp_path, wall(value=value), info)) == 0
    assert ("seems to be in other units" in capsys.readouterr().out) == named
