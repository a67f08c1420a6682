"""Up, the robot's body and registered clouds, from a bag's TF. The node shares this logic."""

import numpy as np
import pytest
from helpers import SENSORS, fourd, in_frame, posed, scores, write_bag

from fourd_perception.frontend.suitability import returns
from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import Bag
from fourd_perception.io.input_settings import InputSettings
from fourd_perception.io.messages import XYZ, with_points

MS = 10**6
TIMES = range(1000, 3000, 100)
MOUNT = posed(0.3, 0.1, 0.9, (10, 30, 40))
OPTICAL = posed(rpy=(-90, 0, -90))
AROUND = np.random.default_rng(0).uniform(-6, 6, (400, 3)).astype("f4")
AHEAD = np.random.default_rng(0).uniform((-1, -1, 2), (1, 1, 3), (400, 3)).astype("f4")  # in optical axes


def driving(ms):
    """On level ground, far from the origin."""
    return posed(110 + ms / 500, -40, 0, (0, 0, ms / 40))


def rocking(ms):
    return driving(ms) @ posed(rpy=(0, (ms - 1000) / 100, 0))


def clouds(frame="sensor", points=lambda ms: AROUND):
    return [("/points", ms * MS, SENSORS.points(points(ms), ms * MS, frame)) for ms in TIMES]


def fixed(parent, child, pose, topic="/tf_static"):
    return [(topic, 0, SENSORS.tf(parent, child, pose))]


def moving(parent, child, pose, times=range(900, 3100, 20), late_ms=-30, offset_ms=0):
    return [("/tf", (ms + late_ms) * MS, SENSORS.tf(parent, child, pose(ms), (ms + offset_ms) * MS)) for ms in times]


def odometry(parent, child, pose):
    sent = [(ms, SENSORS.odometry(SENSORS.header(ms * MS, child), pose(ms))) for ms in range(900, 3100, 20)]
    for _, message in sent:
        message.header.frame_id = parent
    return [("/odom", ms * MS, message) for ms, message in sent]


@pytest.fixture
def read(tmp_path):
    def frames(records, **settings):
        source = BagInput(Bag(write_bag(tmp_path / "bag", records)), None, InputSettings(**settings))
        found = [frame for frame, _ in source.frames()]
        assert [frame.fault for frame in found] == [""] * len(TIMES)
        return found

    return frames


def assert_up(frames, pose, atol=1e-6):
    """`pose` gives that of the points' frame in a level one."""
    np.testing.assert_allclose([frame.up for frame in frames], [pose(ms)[2, :3] for ms in TIMES], atol=atol)


@pytest.mark.parametrize("level", ["base_link", "/base_link", "robot1/base_link", "r2_base_footprint", "world", "map"])
def test_up_comes_from_a_level_frame_with_no_option(read, level):
    frames = read(clouds() + fixed(level, "mast", MOUNT) + fixed("mast", "sensor", OPTICAL))
    assert_up(frames, lambda ms: MOUNT @ OPTICAL)
    assert all(frame.pose is None for frame in frames)


@pytest.mark.parametrize("root", ["camera_link", "os_sensor", "velodyne_base_link", "fourd_odom", "camera_init"])
def test_a_drivers_own_tree_says_nothing_of_up(read, root):
    assert all(frame.up is None for frame in read(clouds() + fixed(root, "sensor", MOUNT)))


def test_an_identity_published_for_rviz_says_nothing_of_up(read):
    assert all(frame.up is None for frame in read(clouds() + fixed("map", "sensor", np.eye(4))))


def test_extrinsics_give_up_and_go_before_tf(read, tmp_path):
    (tmp_path / "mounts.yaml").write_text("- {parent: base_link, child: sensor, rpy: [10 deg, 30 deg, 40 deg]}")
    frames = read(clouds() + fixed("base_link", "sensor", np.eye(4)), extrinsics=str(tmp_path / "mounts.yaml"))
    assert_up(frames, lambda ms: MOUNT)


def test_up_follows_a_head_that_tilts_on_a_base_that_rocks(read):
    def head(ms):
        return posed(z=1, rpy=(0, ms / 50, ms / 30))

    frames = read(clouds() + moving("odom", "base_link", rocking) + moving("base_link", "sensor", head))
    assert_up(frames, lambda ms: rocking(ms) @ head(ms))
    assert all(frame.pose is None for frame in frames)


def test_a_footprint_below_the_base_is_level(read):
    lean = posed(rpy=(0, 15, 0))
    links = fixed("base_link", "sensor", MOUNT) + fixed("base_link", "base_footprint", np.linalg.inv(lean))
    assert_up(read(clouds() + links), lambda ms: lean @ MOUNT)


def test_an_arm_on_a_wall_takes_up_from_the_world(read):
    wall = posed(rpy=(90, 0, 0))
    links = fixed("world", "base_link", wall) + fixed("base_link", "sensor", OPTICAL)
    assert_up(read(clouds() + links), lambda ms: wall @ OPTICAL)


@pytest.mark.parametrize(
    "trouble", [{"late_ms": 400}, {"times": range(900, 1500, 20)}, {"offset_ms": 10**6}, {"times": [1300, 2900]}]
)
def test_tf_that_is_late_stops_or_is_on_another_clock_still_gives_up_for_every_cloud(read, trouble):
    links = moving("odom", "base_link", driving, **trouble) + moving("base_link", "sensor", lambda ms: MOUNT, **trouble)
    assert_up(read(clouds() + links), lambda ms: MOUNT)


def test_up_comes_from_poses_that_are_asked_for(read):
    records = clouds() + odometry("odom", "base_link", rocking) + fixed("base_link", "sensor", MOUNT)
    assert_up(read(records, odometry_topic="/odom"), lambda ms: rocking(ms) @ MOUNT)


def test_a_tilted_sensor_straight_below_odom_has_up(read):
    frames = read(clouds() + moving("odom", "sensor", lambda ms: driving(ms) @ MOUNT), fixed_frame="odom")
    assert_up(frames, lambda ms: MOUNT)


def test_odometry_from_the_sensors_first_pose_never_gives_up(read):
    def from_first(ms):
        return np.linalg.inv(driving(1000) @ MOUNT) @ driving(ms) @ MOUNT

    frames = read(clouds() + moving("odom", "sensor", from_first), fixed_frame="odom")
    assert all(frame.up is None for frame in frames)


def test_the_base_gives_up_where_odom_is_a_first_pose_from_long_ago(read):
    links = moving("odom", "base_link", lambda ms: np.linalg.inv(MOUNT) @ driving(ms))
    assert_up(read(clouds() + links + fixed("base_link", "sensor", MOUNT)), lambda ms: MOUNT)


def test_another_robots_tf_is_left_out(read):
    own = [("/a/points", *record[1:]) for record in clouds()] + fixed("base_link", "sensor", MOUNT, "/a/tf_static")
    other = [("/b/tf_static", 5, SENSORS.tf("base_link", "sensor", OPTICAL))]
    assert_up(read(own + other), lambda ms: MOUNT)


@pytest.mark.parametrize("axes", [np.eye(4), np.linalg.inv(OPTICAL)], ids=["optical", "gazebo"])
def test_up_and_the_pose_are_in_the_axes_of_the_points(read, axes):
    links = moving("odom", "base_link", driving) + fixed("base_link", "camera_optical", MOUNT @ OPTICAL)
    frames = read(clouds("camera_optical", lambda ms: in_frame(axes, AHEAD)) + links, fixed_frame="odom")
    assert_up(frames, lambda ms: MOUNT @ OPTICAL @ axes)
    np.testing.assert_allclose(frames[0].pose, driving(1000) @ MOUNT @ OPTICAL @ axes, atol=1e-6)


def test_a_depth_image_that_names_its_cameras_body_frame_is_still_optical(read, frames):
    pitched = posed(rpy=(0, 25, 0))
    depth = [SENSORS.image(SENSORS.header(ms * MS, "camera"), np.ones((120, 160), "f4"), "32FC1") for ms in TIMES]
    records = [("/depth/image", ms * MS, image) for ms, image in zip(TIMES, depth, strict=True)]
    records += [("/depth/camera_info", 0, SENSORS.info(frames[0])), *fixed("base_link", "camera", pitched)]
    assert_up(read(records), lambda ms: pitched @ OPTICAL)


@pytest.mark.parametrize(("suffix", "to_box"), [("", np.eye(4)), (" base_link", MOUNT)])
def test_the_body_box_is_placed_in_its_frame(read, suffix, to_box):
    box = read(clouds() + fixed("base_link", "sensor", MOUNT), body_box=f"-3 3 -2 2 0 4{suffix}")[0].body_box
    inside = (np.abs(in_frame(np.linalg.inv(to_box), AROUND) - (0, 0, 2)) <= (3, 2, 2)).all(1)
    assert inside.any()
    np.testing.assert_array_equal(box.contains(AROUND), inside)


@pytest.mark.parametrize("text", ["1 2 3", "0 1 0 1 0 1 2", "1 0 0 1 0 1 base_link", "0 1 0 1 0 base_link"])
def test_a_faulty_body_box_is_named(text):
    with pytest.raises(ValueError, match="body_box"):
        InputSettings(body_box=text)


def test_a_body_box_in_an_unknown_frame_is_named(tmp_path):
    source = BagInput(Bag(write_bag(tmp_path / "bag", clouds())), None, InputSettings(body_box="0 1 0 1 0 1 torso"))
    assert "body_box cannot be placed: no transform links 'sensor' to 'torso'" in next(source.frames())[0].fault


CAMERA_MOUNT = posed(0.5, 0, 0.4) @ OPTICAL
ROBOT = [
    *moving("odom", "base_link", driving, late_ms=60),
    *fixed("base_link", "os_sensor", MOUNT),
    *fixed("os_sensor", "os_lidar", np.eye(4)),
    *fixed("base_link", "laser", np.eye(4)),
    *fixed("base_link", "camera_depth_optical_frame", CAMERA_MOUNT),
]


def registered(points, mount=MOUNT):
    return lambda ms: in_frame(np.linalg.inv(driving(ms) @ mount), points)


@pytest.mark.parametrize(
    ("sensor", "mount", "points"), [("os_lidar", MOUNT, AROUND), ("camera_depth_optical_frame", CAMERA_MOUNT, AHEAD)]
)
def test_a_cloud_in_odom_is_put_back_into_the_sensor_that_saw_it(read, sensor, mount, points):
    frames = read(clouds("odom", registered(points, mount)) + ROBOT)
    assert {frame.header.frame_id for frame in frames} == {sensor}
    np.testing.assert_allclose([frame.points for frame in frames], [points] * len(TIMES), atol=1e-4)
    np.testing.assert_allclose([frame.pose for frame in frames], [driving(ms) @ mount for ms in TIMES], atol=1e-6)
    assert_up(frames, lambda ms: mount)


def test_a_cloud_in_a_map_that_jumps_has_its_pose_in_odom(read):
    def correction(ms):
        return posed(5 * (ms >= 2000))

    in_map = clouds("map", lambda ms: registered(AROUND)(ms) + correction(ms)[:3, 3])
    frames = read(in_map + ROBOT + moving("map", "odom", correction))
    np.testing.assert_allclose(frames[-1].points, AROUND, atol=1e-4)
    np.testing.assert_allclose(frames[-1].pose, driving(TIMES[-1]) @ MOUNT, atol=1e-6)


def test_sensor_frame_overrides_the_choice(read):
    frames = read(clouds("odom", registered(AROUND, np.eye(4))) + ROBOT, sensor_frame="laser")
    assert frames[0].header.frame_id == "laser"
    np.testing.assert_allclose(frames[0].points, AROUND, atol=1e-4)


@pytest.mark.parametrize(("poses", "settings"), [(moving, {}), (odometry, {"odometry_topic": "/odom"})])
def test_a_lio_nodes_cloud_is_put_back_by_its_tf_or_its_odometry(read, poses, settings):
    records = clouds("camera_init", registered(AROUND)) + poses("camera_init", "body", lambda ms: driving(ms) @ MOUNT)
    frame = read(records, **settings)[-1]
    assert (frame.header.frame_id, frame.up) == ("body", None)
    np.testing.assert_allclose(frame.points, AROUND, atol=1e-4)


def test_a_registered_cloud_keeps_its_returns_and_is_not_deskewed_twice(read):
    records = []
    for ms in TIMES:
        points = registered(np.vstack([AROUND, np.zeros((1, 3))]))(ms)  # a missing return, registered with the rest
        points[:2] = [[0, 0, 0], [np.nan] * 3]
        rows = with_points(points, np.dtype([*XYZ, ("time", "<f4")]))
        rows["time"] = np.linspace(0, 0.1, len(rows))
        records.append(("/points", ms * MS, SENSORS.cloud(SENSORS.header(ms * MS, "odom"), rows)))
    frame = read(records + ROBOT)[-1]
    np.testing.assert_array_equal(returns(frame.points), returns(points))
    assert np.linalg.norm(frame.points[-1]) < 0.05
    assert frame.times is None


def test_a_registered_cloud_without_tf_is_named(tmp_path, capsys):
    bag = write_bag(tmp_path / "bag", clouds("odom")[:2])
    assert fourd("replay", bag, "--model", "lidar", "--out", tmp_path / "out") == 0
    assert "in the fixed frame 'odom'" in scores(tmp_path / "out")["notes"][0]
    capsys.readouterr()
    assert fourd("inspect", bag) == 0
    assert "in the fixed frame 'odom'" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("records", "words"),
    [
        (clouds(), "up        not given by TF"),
        (
            clouds() + fixed("base_link", "sensor", posed(rpy=(180, 0, 0))),
            "the sensor is tilted 180 degrees",
        ),
        (clouds("odom", registered(AROUND)) + ROBOT, "sensor    'os_lidar'"),
        (clouds("odom", registered(AROUND)) + ROBOT, "'odom' in TF; the sensor is tilted 31 degrees"),
    ],
)
def test_inspect_says_where_up_comes_from(tmp_path, capsys, records, words):
    assert fourd("inspect", write_bag(tmp_path / "bag", records)) == 0
    printed = capsys.readouterr().out
    assert words in printed
    assert "No faults found" in printed
