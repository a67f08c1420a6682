"""tf2 and message_filters in the live node."""

import numpy as np
import pytest
from helpers import in_frame

REASON = "ROS 2 from PyPI has no tf2_ros, tf_transformations or message_filters"
pytest.importorskip("tf2_ros", reason=REASON)
pytest.importorskip("tf_transformations", reason=REASON)
pytest.importorskip("message_filters", reason=REASON)

from fourd_perception.io.pointcloud import read_points
from fourd_perception.ros.outputs import LATCHED
from fourd_perception.simulation.renderer import placed

MOUNT = placed((0.2, 0.1, 0), 0.4, 0.1)


def test_tf_that_is_late_loops_and_goes_missing(probe, start_node, frames):
    start_node(fixed_frame="odom", pose_timeout=2)
    probe.listen("odometry")
    probe.connect()
    mount = probe.sensors.tf("base", "camera", MOUNT)
    probe.advertise(mount, "/tf_static", LATCHED).publish(mount)
    moving = probe.advertise(mount, "/tf")
    probe.status()
    played = [(frame, offset_ns) for offset_ns in (10**11, 0) for frame in frames[:4]]
    for count, (frame, offset_ns) in enumerate(played, 1):
        probe.publisher.publish(probe.sensors.points(frame.points, frame.stamp_ns + offset_ns))
        probe.pause(0.05)
        moving.publish(probe.sensors.tf("odom", "base", frame.pose @ np.linalg.inv(MOUNT), frame.stamp_ns + offset_ns))
        probe.until(lambda count=count: len(probe.heard["odometry"]) == count)
    true = (np.linalg.inv(frames[0].pose) @ frames[3].pose)[0, 3]
    assert [probe.heard["odometry"][index].pose.pose.position.x for index in (3, 7)] == pytest.approx([true] * 2)
    probe.publisher.publish(probe.cloud(frames[4]))
    assert probe.status(lambda status, values: "TF has no pose" in status.message)[1]["processed"] == "8"


def test_two_sensors_through_a_rewind_and_a_silence(probe, start_node, frames, tmp_path):
    (tmp_path / "mounts.yaml").write_text("- {parent: camera, child: side, xyz: [0.2, 0.1, 0], rpy: [0, 0.1, 0.4]}")
    start_node(extra_topics="/side", extrinsics=tmp_path / "mounts.yaml")
    probe.listen("labeled_cloud")
    probe.connect()
    side, heard = probe.advertise(probe.cloud(frames[0]), "/side"), probe.heard["labeled_cloud"]
    probe.status()

    def play(some, both=True):
        heard.clear()
        for frame in some:
            probe.publisher.publish(probe.sensors.points(frame.points[::2], frame.stamp_ns))
            if both:
                side.publish(probe.sensors.points(in_frame(MOUNT, frame.points[1::2]), frame.stamp_ns + 10**7, "side"))
            probe.pause(1 / 15)
        return read_points(probe.until(lambda: heard)[-1]), len(heard)

    for _ in range(2):
        points, count = play(frames[:30])
        assert count > 15
        assert any(np.allclose(points[9600:], frame.points[1::2], atol=1e-5, equal_nan=True) for frame in frames[20:30])
    assert len(play(frames[30:55], both=False)[0]) == 9600
    probe.status(lambda status, values: "/side is silent" in status.message)
    assert len(play(frames[55:])[0]) == 19200
