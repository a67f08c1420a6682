"""Faults of time, transport and state, on the real node. After each it is right again, or says what is wrong."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.qos import qos_profile_sensor_data
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import String
from std_srvs.srv import Trigger

from fourd_perception.io.pointcloud import read_field, stamp_ns, to_ns
from fourd_perception.ops.cloud import OPTICAL_TO_BODY
from fourd_perception.simulation.renderer import placed

# The step fails in each of these ways once, part way through a stream.
SABOTAGE = """
import torch
from fourd_perception.runtime.engine import CpuEngine
WARM_UP = 4
run, calls = CpuEngine.run, []
def sabotaged(self, *arguments):
    calls.append(None)
    if len(calls) == WARM_UP + 10:
        self.state.network.scene.motion.numpy().fill(torch.nan)
    if len(calls) == WARM_UP + 20:
        raise torch.cuda.OutOfMemoryError("CUDA out of memory")
    return run(self, *arguments)
CpuEngine.run = sabotaged
"""

# A stand-in GPU, which fails for good at a stream's tenth cloud.
FAILING_GPU = f"""
import sys, pytest
sys.path.insert(0, {str(Path(__file__).parents[1])!r})
from stand_in_gpu import StandInGpu
StandInGpu(pytest.MonkeyPatch()).fails_after = 9
"""

BROKEN_HANDLER = """
from fourd_perception.ros.pipeline import Pipeline
process, faults = Pipeline.process, [SystemExit(), KeyError("in the handler")]
def broken(self, *arguments):
    if self.health.processed and faults and (len(faults) == 2 or self.health.processed > 1):
        raise faults.pop()
    process(self, *arguments)
Pipeline.process = broken
"""


def says(probe, words):
    return probe.status(lambda status, values: words in status.message)


def test_each_kind_of_silence_is_told_apart(probe, start_node):
    start_node(reliability="reliable")
    probe.node.create_publisher(PointCloud2, "/lidar/points", 1)
    says(probe, "it has no publisher. Cloud topics: /lidar/points")
    cases = [
        (PointCloud2, qos_profile_sensor_data, "incompatible QoS"),
        (PointCloud2, 5, "is silent"),
        (String, 5, "wrong type"),
    ]
    for kind, qos, cause in cases:
        publisher = probe.node.create_publisher(kind, "/points", qos)
        assert says(probe, cause)[0].level == DiagnosticStatus.WARN
        probe.node.destroy_publisher(publisher)


def test_a_looping_bag_and_a_restarted_sensor_give_each_segment_once(probe, start_node, frames, expected):
    start_node()
    probe.listen("action", "action_segments", "stream_id")
    probe.connect()
    probe.send(frames + frames)
    probe.node.destroy_publisher(probe.publisher)
    probe.connect(qos_profile_sensor_data)  # It comes back with another QoS, and its clock at zero.
    probe.send([replace(frames[0], stamp_ns=5)], rows=slice(None, None, 3))
    wanted = [(stream, segment.label, segment.start_ns) for stream in (0, 1) for segment in expected[1]]
    probe.until(lambda: len(probe.heard["action_segments"]) == len(wanted) and len(probe.heard["stream_id"]) == 3)
    assert [(m.stream_id, m.label, to_ns(m.start)) for m in probe.heard["action_segments"]] == wanted
    assert [m.id for m in probe.heard["action_segments"]] == list(range(len(wanted)))
    assert [m.data for m in probe.heard["stream_id"]] == [0, 1, 2]


def test_bad_stamps_a_changed_frame_and_unsuited_input_are_named(probe, start_node, frames, expected):
    start_node()
    probe.listen("action", "labeled_cloud")
    probe.connect()
    probe.send(frames[:5])
    faults = {
        "repeats": frames[4],
        "earlier": frames[3],
        "millimetres": replace(frames[5], points=frames[5].points * 1e3),
    }
    for cause, frame in faults.items():
        probe.publisher.publish(probe.cloud(frame))
        says(probe, cause)
    probe.send([frames[5], frames[8]])
    np.testing.assert_array_equal(probe.heard["action"][5].scores, expected[0][5].action_scores)

    probe.publisher.publish(probe.sensors.points(frames[9].points @ OPTICAL_TO_BODY.T, frames[9].stamp_ns, "body"))
    _, values = probe.status(lambda status, values: values["stream_id"] == "1")
    assert (values["axes"], values["last_reset"]) == ("body", "the frame changed from 'camera' to 'body'")
    assert int(values["lost_on_the_way"]) >= 2

    around = np.random.default_rng(0).normal(size=(999, 3))
    for _ in range(10):
        probe.publisher.publish(probe.sensors.points(around, 1, "lidar"))
        probe.pause(0.2)
    assert says(probe, "as a LiDAR's do")[0].level == DiagnosticStatus.ERROR
    assert not read_field(probe.heard["labeled_cloud"][-1], "confidence").any()


def test_zero_stamps_are_mended_by_arrival_stamps(probe, start_node, frames):
    start_node(stamps="arrival")
    probe.listen("action")
    probe.connect()
    probe.send([replace(frame, stamp_ns=0) for frame in frames[:4]])
    assert np.diff([stamp_ns(action) for action in probe.heard["action"]]).min() > 0


def test_paused_simulated_time_ends_no_stream(probe, start_node, frames):
    start_node(use_sim_time="true", input_timeout=0.3)
    probe.listen("action", "action_segments")
    probe.connect()
    clock = probe.advertise(Clock(), "/clock")
    probe.send(frames[:8])
    probe.pause(1)
    assert probe.status()[1]["stream_id"] == "0"
    clock.publish(Clock(clock=probe.sensors.time(10**9)))
    probe.until(lambda: any(message.interrupted for message in probe.heard["action_segments"]))


def test_it_recovers_from_a_nan_and_from_running_out_of_memory(probe, start_node, frames, expected):
    start_node(prelude=SABOTAGE)
    probe.listen("action", "action_segments")
    probe.connect()
    for cause in ("no longer finite", "OutOfMemoryError: CUDA out of memory"):
        probe.send(frames[:9])
        probe.publisher.publish(probe.cloud(frames[9]))
        says(probe, cause)
    probe.send(frames[:9])
    np.testing.assert_array_equal(probe.heard["action"][-1].scores, expected[0][8].action_scores)
    assert [message.stream_id for message in probe.heard["action_segments"] if message.interrupted] == [0, 1]


def test_under_auto_a_gpu_that_fails_is_left_for_the_cpu(probe, start_node, frames):
    start_node(prelude=FAILING_GPU, device="auto")
    probe.listen("action", "action_segments")
    probe.connect()
    probe.send(frames[:9])
    status, values = probe.status()
    assert (values["device"], "agrees with the CPU" in values["device_note"]) == ("cuda:0", True)
    assert "cuda" not in status.message
    probe.send(frames[9:12])
    status, values = says(probe, "Running on the CPU, as cuda:0 failed: CUDA error: an illegal memory access")
    assert (status.level, values["device"], values["dropped"]) == (DiagnosticStatus.WARN, "cpu", "0")
    assert [message.stream_id for message in probe.heard["action_segments"] if message.interrupted] == [0]


def test_a_named_gpu_that_fails_is_an_error_and_the_node_still_answers(probe, start_node, frames):
    start_node(prelude=FAILING_GPU, device="cuda:1")
    probe.listen("action")
    probe.connect()
    probe.send(frames[:9])
    for count, frame in enumerate(frames[9:11], 1):
        probe.publisher.publish(probe.cloud(frame))
        probe.status(lambda status, values, count=count: values["dropped_unusable"] == str(count))
        assert says(probe, "cuda:1 failed: CUDA error")[0].level == DiagnosticStatus.ERROR
    assert probe.call(Trigger, "reset").success


def test_the_worker_outlives_an_error_and_its_death_is_reported(probe, start_node, frames):
    start_node(prelude=BROKEN_HANDLER)
    probe.listen("action")
    probe.connect()
    for frame, cause in zip(frames, ("KeyError: 'in the handler'", "The worker thread has died"), strict=False):
        probe.send([frame])
        probe.publisher.publish(probe.cloud(frame))
        assert says(probe, cause)[0].level == DiagnosticStatus.ERROR


def test_poses_that_are_late_missing_or_jump(probe, start_node, frames):
    start_node(odometry_topic="/odom", pose_timeout=2)
    probe.listen("odometry")
    probe.connect()
    poses = [(placed((9, 0, 0)) if index > 3 else np.eye(4)) @ frame.pose for index, frame in enumerate(frames[:5])]
    sent = [
        probe.sensors.odometry(probe.sensors.header(f.stamp_ns, "camera"), p)
        for f, p in zip(frames, poses, strict=False)
    ]
    odometry = probe.advertise(sent[0], "/odom")
    probe.status()
    for count, (frame, message) in enumerate(zip(frames, sent, strict=False), 1):
        probe.publisher.publish(probe.cloud(frame))
        probe.pause(0.1)
        odometry.publish(message)
        probe.until(lambda count=count: len(probe.heard["odometry"]) == count)
    assert probe.heard["odometry"][3].pose.pose.position.x == pytest.approx((np.linalg.inv(poses[0]) @ poses[3])[0, 3])
    probe.publisher.publish(probe.cloud(frames[5]))
    _, values = says(probe, "has not arrived")
    assert (values["processed"], values["last_reset"][:15]) == ("5", "the pose jumped")


def test_a_depth_image_is_found_out_and_read(probe, start_node, frames, expected):
    start_node()
    probe.listen("labeled_cloud")
    probe.status(lambda status, values: "received" in values)
    depth = probe.advertise(probe.sensors.depth(frames[0]), "/points")
    info = probe.advertise(probe.sensors.info(frames[0]), "/camera_info")
    probe.status()
    info.publish(probe.sensors.info(frames[0]))
    depth.publish(probe.sensors.depth(frames[0], "16UC1"))
    cloud = probe.until(lambda: probe.heard["labeled_cloud"])[0]
    assert (cloud.height, cloud.width) == (120, 160)
    assert (read_field(cloud, "label") == expected[0][0].labels).mean() > 0.97
