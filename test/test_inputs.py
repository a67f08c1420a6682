"""Poses, several sensors and depth images, through bags. The node shares this logic."""

import numpy as np
import pytest
from helpers import SENSORS, fourd, in_frame, messages, posed, write_bag
from scipy.spatial.transform import Rotation

from fourd_perception import Perceiver
from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import TF, Bag, typestore
from fourd_perception.io.input_settings import InputSettings
from fourd_perception.io.poses import read_extrinsics
from fourd_perception.io.tf_message import read_transforms
from fourd_perception.simulation.renderer import placed

MS = 10**6
MOUNT = placed((0.5, 0.1, 1.0), 0.3, 0.2)
POINTS = np.random.default_rng(0).uniform(1, 3, (50, 3)).astype("f4")


def driving(time_ns):
    return placed((2e-9 * time_ns, 0, 0), 0.5e-9 * time_ns)


def clouds(topic="/a", frame="a", times=range(1000, 3000, 100), points=POINTS, offset_ns=0):
    return [(topic, ms * MS, SENSORS.points(points, ms * MS + offset_ns, frame)) for ms in times]


def tf(times=range(905, 3100, 20), late_ms=60):
    return [("/tf", (ms + late_ms) * MS, SENSORS.tf("odom", "base", driving(ms * MS), ms * MS)) for ms in times]


def static(child="a", pose=MOUNT, parent="base"):
    return [("/tf_static", 9000 * MS, SENSORS.tf(parent, child, pose))]  # last in the bag


def read(tmp_path, records, **settings):
    source = BagInput(Bag(write_bag(tmp_path / "bag", records)), "/a", InputSettings(**settings))
    return [frame for frame, _ in source.frames()], " ".join(source.notes())


def test_tf_is_interpolated_at_the_clouds_stamp_though_it_comes_late(tmp_path):
    frames, _ = read(tmp_path, clouds() + tf() + static(), fixed_frame="odom")
    np.testing.assert_allclose(
        [f.pose for f in frames], [driving(ms * MS) @ MOUNT for ms in range(1000, 3000, 100)], atol=1e-9
    )


@pytest.mark.parametrize("little_endian", [True, False])
def test_tf_is_read_as_it_was_serialised_whatever_the_lengths_of_its_names(little_endian):
    names = [("p" * parent, "c" * child) for parent in range(9) for child in range(9)]
    message = SENSORS.tf("", "", MOUNT)
    message.transforms = [SENSORS.tf(*pair, MOUNT, 1234 * MS).transforms[0] for pair in names]
    data = bytes(typestore().serialize_cdr(message, TF, little_endian=little_endian))
    link = tuple(MOUNT[:3, 3]), tuple(Rotation.from_matrix(MOUNT[:3, :3]).as_quat())
    assert read_transforms(data) == [(*pair, link, 1234 * MS) for pair in names]
    for length in (0, 7, 21, len(data) - 1):
        with pytest.raises(ValueError, match="damaged"):
            read_transforms(data[:length])


def test_poses_in_a_bag_are_not_used_unasked(tmp_path):
    assert all(frame.pose is None for frame in read(tmp_path, clouds() + tf() + static())[0])


def test_the_latest_pose_never_stands_in_for_a_missing_one(tmp_path):
    frames, _ = read(tmp_path, clouds() + tf(range(905, 2000, 20)) + static(), fixed_frame="odom")
    assert [bool(frame.fault) for frame in frames] == [False] * 10 + [True] * 10
    assert "'base' in 'odom' at the cloud's stamp has not arrived" in frames[-1].fault


def test_tf_starts_afresh_when_a_bag_loops(tmp_path):
    once = clouds() + tf()
    frames, _ = read(tmp_path, once + [(t, at + 3000 * MS, m) for t, at, m in once] + static(), fixed_frame="odom")
    np.testing.assert_allclose([frame.pose for frame in frames[20:]], [frame.pose for frame in frames[:20]])


def test_odometry_with_configured_extrinsics(tmp_path):
    (tmp_path / "mounts.yaml").write_text("- {parent: base, child: a, xyz: [0.5, 0.1, 1], RPY: [0, 0.2, 0.3]}")
    poses = [
        ("/odom", ms * MS, SENSORS.odometry(SENSORS.header(ms * MS, "base"), driving(ms * MS)))
        for ms in range(950, 3100, 70)
    ]
    frames, _ = read(tmp_path, clouds() + poses, odometry_topic="odom", extrinsics=str(tmp_path / "mounts.yaml"))
    np.testing.assert_allclose(frames[7].pose, driving(1700 * MS) @ MOUNT, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "entry 1: expected `parent`"),
        ("- {parent: a}", "entry 1: `child` must be"),
        ("- {parent: a, child: b, xyz: [1, 2]}", "`xyz` must be three numbers"),
        ("- {parent: a, child: b, xyz: [0,5, 0, 1]}", "decimal points"),
        ("- {parent: a, child: b, xyz: [yes, 0, .nan]}", "`xyz` must be three numbers"),
        ("- {parent: a, child: b, ypr: [0, 0, 0]}", "`ypr` is not one of"),
        ("- {parent: a, child: b, rpy: [0, 0, 180]}", "180 looks like degrees"),
        ("- {parent: a, child: b, rpy: [0, -22.5, 0]}", "-22.5 looks like degrees"),
        ("- {parent: a, child: b, rpy: [0, 5, 0]}", "5 looks like degrees"),
        ("- {parent: a, child: b, rpy: 0 1.5 90 deg}", "give each its own"),
        ("- {parent: base_link, child: b, xyz: [120, 0, 800]}", "write `120 mm`"),
        ("- {parent: a, child: b}\n- {parent: c, child: /b}", "entry 2: the child 'b' was given before"),
        ("- {parent: a, child: b}\n- {parent: b, child: a}", "entry 2: it makes 'a' its own ancestor"),
        ("- parent: a\n  child: b\n  parent: a\n  child: c", "line 3: `parent` is given twice"),
    ],
)
def test_faulty_extrinsics_are_named(tmp_path, text, cause):
    (tmp_path / "mounts.yaml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_extrinsics(tmp_path / "mounts.yaml")


@pytest.mark.parametrize(
    "numbers",
    [
        "xyz: [-1.2, 0, 8e-1], rpy: [0, 0.08727, 3.14159]",
        "xyz: -1.2 0 .8, rpy: 0 0.08727 -3.14159",
        "xyz: [-120 cm, 0, 800mm], rpy: [0, 5 deg, 180°]",
        "XYZ: '-1.2 m, 0, 0.8 m', RPY: 0 5 deg 3.14159 rad",
    ],
)
def test_extrinsics_may_be_typed_in_several_ways(tmp_path, numbers):
    (tmp_path / "mounts.yaml").write_text(f"- {{parent: /base_link, child: rear, {numbers}}}", encoding="utf-8")
    found = read_extrinsics(tmp_path / "mounts.yaml").lookup("base_link", "rear", 0)
    np.testing.assert_allclose(found, posed(-1.2, 0, 0.8, (0, 5, 180)), atol=1e-4)


def test_a_fixed_sensor_reports_no_motion(bag, tmp_path):
    assert fourd("replay", bag, "--model", "tabletop", "--fixed-sensor", "--out", tmp_path) == 0
    assert {message.pose.pose.position.x for message in messages(tmp_path / "bag", "/fourd_perception/odometry")} == {0}


def second(times=range(1020, 3000, 100), **options):
    seen = np.vstack([in_frame(MOUNT, POINTS), np.zeros((1, 3))])
    return clouds("/b", "b", times, seen, **options) + static("b", parent="a")


def test_two_sensors_are_merged_in_the_firsts_frame(tmp_path):
    frames, notes = read(tmp_path, clouds() + second(), extra_topics="/b")
    assert (len(frames), notes, frames[3].header.frame_id) == (20, "", "a")
    np.testing.assert_allclose(frames[3].points, np.vstack([POINTS, POINTS, np.full(3, np.nan)]), atol=1e-5)
    np.testing.assert_allclose(frames[3].times[[0, -1]], [0, 0.02])


@pytest.mark.parametrize("silent", ["/a", "/b"])
def test_it_goes_on_without_a_silent_sensor_and_takes_it_back(tmp_path, silent):
    always, paused = range(1000, 5000, 100), [*range(1000, 2000, 100), *range(4000, 5000, 100)]
    records = clouds(times=paused if silent == "/a" else always) + second(paused if silent == "/b" else always)
    frames, notes = read(tmp_path, records, extra_topics="/b")
    assert f"{silent} is silent" in notes
    assert {frame.header.frame_id for frame in frames} == {"a"}
    assert (
        0
        < min(np.diff([frame.stamp_ns for frame in frames]))
        <= max(np.diff([frame.stamp_ns for frame in frames]))
        < 10**9
    )
    assert len(frames[-1].points) == 101 > len(frames[15].points)
    np.testing.assert_allclose(frames[15].points[:50], POINTS, atol=1e-5)


ONE_HERTZ = [1000, 1980, 3030, 4000, 5040, 7010, 8000]  # with jitter, and one cloud lost


def test_two_sensors_at_one_hertz_are_always_merged(tmp_path):
    frames, notes = read(tmp_path, clouds(times=ONE_HERTZ) + second([ms + 20 for ms in ONE_HERTZ]), extra_topics="/b")
    assert [len(frame.points) for frame in frames] == [101] * len(ONE_HERTZ)
    assert not notes


def test_poses_at_one_hertz_are_waited_for_and_may_lose_one(tmp_path):
    slow = tf([500, 1500, 2500, 4500, 5500, 6500, 7500, 8500], late_ms=200)
    frames, _ = read(tmp_path, clouds(times=ONE_HERTZ) + slow + static(), fixed_frame="odom")
    np.testing.assert_allclose([f.pose for f in frames], [driving(ms * MS) @ MOUNT for ms in ONE_HERTZ], atol=1e-9)


def test_inspect_finds_no_fault_in_a_stream_at_one_hertz(tmp_path, capsys):
    assert fourd("inspect", write_bag(tmp_path / "bag", clouds(times=ONE_HERTZ[:5]))) == 0
    assert "No faults found" in capsys.readouterr().out


def test_inspect_names_sensors_that_take_turns(tmp_path, capsys):
    records = clouds(frame="front") + clouds(frame="rear", times=range(1050, 3000, 100))
    assert fourd("inspect", write_bag(tmp_path / "bag", records)) == 0
    assert "2 frames take turns" in capsys.readouterr().out


def test_a_sensor_on_another_clock_is_reported_and_arrival_stamps_mend_it(tmp_path):
    records = clouds() + second(offset_ns=7 * 10**9)
    frames, notes = read(tmp_path, records, extra_topics="/b")
    assert "its clock is +7.0 s" in notes
    assert len(frames) >= 19
    (tmp_path / "again").mkdir()
    assert {
        len(frame.points) for frame in read(tmp_path / "again", records, extra_topics="/b", stamps="arrival")[0]
    } == {101}


def test_a_depth_bag_gives_what_its_clouds_give(frames, expected, tmp_path):
    records = [("/depth/image", frame.stamp_ns, SENSORS.depth(frame)) for frame in frames[:8]]
    path = write_bag(tmp_path / "bag", [*records, ("/depth/camera_info", frames[3].stamp_ns, SENSORS.info(frames[0]))])
    assert fourd("replay", path, "--model", "tabletop", "--out", tmp_path / "out") == 0
    cloud = messages(tmp_path / "out/bag", "/fourd_perception/labeled_cloud")[7]
    assert cloud.height == 120
    assert (cloud.data.view("u4").reshape(19200, -1)[:, 4] == expected[0][7].labels).mean() > 0.98


def test_inspect_names_each_fault_with_its_fix(frames, tmp_path, capsys):
    records = clouds("/mm", points=1000 * frames[0].points, times=[1000, 1100, 1200, 3000]) + static()
    records += clouds("/gazebo", "camera_optical", points=frames[0].points[:, [2, 0, 1]], offset_ns=60 * 10**9)
    records += [("/unstamped", ms * MS, SENSORS.points(POINTS, 0)) for ms in (1000, 1100)]
    assert fourd("inspect", write_bag(tmp_path / "bag", records)) == 0
    printed = capsys.readouterr().out
    for words in (
        "millimetres",
        "gaps of over a second",
        "x-forward",
        "every stamp is zero",
        "its clock is",
        "no transform",
        "10.0 Hz",
        "x f4@0",
    ):
        assert words in printed
    assert printed.count("Fix:") == printed.count("\n- ")


def test_inspect_finds_no_fault_in_a_sound_bag(bag, capsys):
    assert fourd("inspect", bag) == 0
    assert "No faults found" in capsys.readouterr().out


@pytest.mark.parametrize("model", ["tabletop", "lidar"])
def test_a_camera_merged_with_a_lidar_keeps_the_cameras_axes(frames, tmp_path, model):
    around = np.random.default_rng(0).normal(size=(30000, 3)).astype("f4")
    around *= 3.5 / np.linalg.norm(around, axis=1, keepdims=True)
    records = (
        clouds(times=[1000], points=frames[0].points) + clouds("/b", "b", [1010], around) + static("b", parent="a")
    )
    perceiver = Perceiver.load(model, "cpu", "auto")
    result = perceiver.take(read(tmp_path, records, extra_topics="/b")[0][0])
    assert (perceiver.axes, result.mismatch) == ("optical", "")
    assert result.valid[:19200].mean() > 0.8
    assert (result.valid[19200:].mean() > 0.99) == (model == "lidar")
