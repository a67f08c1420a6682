"""The node as a real process, over DDS."""

import json
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from fourd_msgs.msg import ActionSegment
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_sensor_data
from std_srvs.srv import Trigger

from fourd_perception.io.pointcloud import read_field, read_points, stamp_ns, to_ns
from fourd_perception.ros.outputs import TOPICS
from fourd_perception.ros.parameters import NodeParameters
from fourd_perception.system.extras import EXTRAS


def test_the_node_agrees_with_the_python_call_and_needs_no_extra(probe, start_node, frames, expected):
    optional = [module for modules in EXTRAS.values() for module in modules]
    process = start_node(prelude=f"import sys; sys.modules |= dict.fromkeys({optional})")
    probe.listen(*TOPICS)
    probe.connect()
    probe.send(frames)
    probe.until(lambda: len(probe.heard["labeled_cloud"]) == len(probe.heard["odometry"]) == len(frames))
    results, segments = expected
    for index, (frame, result) in enumerate(zip(frames, results, strict=True)):
        cloud, action = probe.heard["labeled_cloud"][index], probe.heard["action"][index]
        assert (stamp_ns(cloud), cloud.header.frame_id, cloud.height, cloud.width) == (
            frame.stamp_ns,
            "camera",
            120,
            160,
        )
        np.testing.assert_array_equal(read_points(cloud), frame.points)
        for field, wanted in {"label": result.labels, "confidence": result.confidence, "moving": result.moving}.items():
            np.testing.assert_array_equal(read_field(cloud, field), wanted)
        np.testing.assert_array_equal(action.scores, result.action_scores)
        assert probe.heard["odometry"][index].pose.pose.position.x == result.pose[0, 3]

    assert probe.heard["classes"][0].point_classes[:2] == ["unlabelled", "background"]
    assert probe.heard["static_cloud"][0].width == ((results[0].labels > 0) & ~results[0].moving).sum()
    assert probe.heard["markers"][0].markers[0].text == results[0].action
    assert (
        read_field(probe.heard["scene_tokens"][0], "age").max()
        < 0.1
        < read_field(probe.heard["scene_tokens"][-1], "age").max()
    )

    process.send_signal(signal.SIGINT)  # It must still report the segment that is open.
    probe.until(lambda: len(probe.heard["action_segments"]) == len(segments))
    assert [(m.id, m.label, to_ns(m.start), to_ns(m.end), m.interrupted) for m in probe.heard["action_segments"]] == [
        (number, s.label, s.start_ns, s.end_ns, s.interrupted) for number, s in enumerate(segments)
    ]


def test_a_malformed_cloud_is_dropped_counted_and_explained(probe, start_node, frames, expected):
    start_node()
    probe.listen("action")
    probe.connect()
    probe.send(frames[:3])
    broken = probe.cloud(frames[3])
    broken.data = broken.data[:100]
    probe.publisher.publish(broken)
    status, _ = probe.status(lambda status, values: values["dropped"] == "1")
    assert "100 bytes" in status.message
    probe.send(frames[3:5])
    np.testing.assert_array_equal(probe.heard["action"][-1].scores, expected[0][4].action_scores)


def test_a_rewind_a_gap_and_the_reset_service_each_end_the_stream(probe, start_node, frames, expected):
    start_node()
    probe.listen("action", "action_segments")
    probe.connect()
    probe.send(frames[:10] + frames[:10] + frames[40:50])
    assert probe.call(Trigger, "reset").success
    probe.send(frames[50:51])
    assert [action.stream_id for action in probe.heard["action"]] == [0] * 10 + [1] * 10 + [2] * 10 + [3]
    np.testing.assert_array_equal(probe.heard["action"][19].scores, expected[0][9].action_scores)
    probe.until(lambda: [m.stream_id for m in probe.heard["action_segments"] if m.interrupted] == [0, 1, 2])


def test_a_best_effort_sensor_is_matched_and_its_silence_closes_the_segment(probe, start_node, frames):
    start_node(input_timeout=1)
    probe.listen("action", "action_segments")
    probe.connect(qos_profile_sensor_data)
    probe.send(frames[:8], rows=slice(None, None, 3))
    probe.until(lambda: any(message.interrupted for message in probe.heard["action_segments"]))
    assert "No clouds on /points" in probe.status(lambda status, values: values["rate_hz"] == "0.0")[0].message


def test_a_burst_is_skipped_and_the_newest_cloud_answered(probe, start_node, frames):
    start_node()
    probe.listen("action")
    probe.connect(100)
    for cloud in [probe.cloud(frame) for frame in frames]:
        probe.publisher.publish(cloud)
    probe.until(lambda: frames[-1].stamp_ns in map(stamp_ns, probe.heard["action"]))
    _, values = probe.status(lambda status, values: values["processed"] == str(len(probe.heard["action"])))
    assert int(values["dropped_busy"]) == int(values["received"]) - int(values["processed"]) > 0


def test_lifecycle_and_parameters(probe, start_node, frames):
    def change(transition):
        return change_state(transition=Transition(id=transition)).success

    def set_model(name):
        parameters = [Parameter("model", value=name).to_parameter_msg()]
        return set_parameters(parameters=parameters).results[0].successful

    start_node(autostart="false", model="nobody")
    probe.listen("action")
    change_state = probe.service(ChangeState, "change_state")
    set_parameters = probe.service(SetParameters, "set_parameters")
    assert "folder" in probe.call(DescribeParameters, "describe_parameters", names=["model"]).descriptors[0].description
    assert not change(Transition.TRANSITION_CONFIGURE)
    assert "'nobody' is neither" in probe.status()[0].message
    assert set_model("tabletop")
    for _ in range(2):
        assert change(Transition.TRANSITION_CONFIGURE)
        assert change(Transition.TRANSITION_ACTIVATE)
        assert not set_model("people")
        probe.connect()
        probe.send(frames[:2])
        assert change(Transition.TRANSITION_DEACTIVATE)
        assert change(Transition.TRANSITION_CLEANUP)
    assert [action.stream_id for action in probe.heard["action"]] == [0, 0, 1, 1]


def test_no_lifecycle_request_ends_the_node(probe, start_node):
    start_node()
    change_state = probe.service(ChangeState, "change_state")

    def change(**transition):
        return change_state(transition=Transition(**transition)).success

    steps = [("deactivate", {4, 7}), ("cleanup", {2, 3, 6}), ("shutdown", {1, 5})]
    for label, allowed in steps:
        assert not any(change(id=number) for number in {*range(12), 60, 255} - allowed)
        assert not change(label="nonsense")
        assert change(label=label)
    assert not any(change(id=number) for number in range(12))
    assert probe.call(GetState, "get_state").current_state.label == "finalized"


def test_a_late_consumer_gets_the_recent_segments_even_after_a_cleanup(probe, start_node, frames, expected):
    start_node()
    probe.listen("action")
    probe.connect()
    probe.send(frames)
    for label in ("deactivate", "cleanup"):
        assert probe.call(ChangeState, "change_state", transition=Transition(label=label)).success
    plain = []
    probe.node.create_subscription(ActionSegment, "/fourd_perception/action_segments", plain.append, 10)
    probe.listen("action_segments")
    probe.until(lambda: len(probe.heard["action_segments"]) == len(expected[1]))
    assert [(m.id, m.label) for m in probe.heard["action_segments"]] == list(enumerate(s.label for s in expected[1]))
    assert plain == []  # A consumer that did not ask for the past is not made to act on it.


def test_a_sensor_at_1_hz_that_loses_a_cloud_keeps_its_stream(probe, start_node, frames):
    start_node(input_timeout=NodeParameters().input_timeout)
    probe.listen("action")
    probe.connect()
    stamp = frames[0].stamp_ns
    for step_s in (0, 1.05, 1.0, 2.1):
        probe.pause(step_s * 0.9)
        stamp += round(step_s * 1e9)
        probe.send([replace(frames[0], stamp_ns=stamp)])
    status, values = probe.status(lambda status, values: values["processed"] == "4")
    assert [action.stream_id for action in probe.heard["action"]] == [0] * 4
    assert (status.message, values["lost_on_the_way"]) == ("Running", "1")
    assert float(values["rate_hz"]) > 0


def test_a_wrong_model_ends_the_process_with_its_cause(start_node):
    process = start_node(model="nobody")
    assert "'nobody' is neither a shipped model" in process.communicate(timeout=90)[1]
    assert process.returncode == 1


def test_the_rviz_config_matches_the_nodes_topics(probe, start_node):
    start_node()
    config = yaml.safe_load((Path(__file__).parents[2] / "config/fourd.rviz").read_text())
    for display in config["Visualization Manager"]["Displays"]:
        topic = display["Topic"]
        info = probe.until(lambda topic=topic: probe.node.get_publishers_info_by_topic(topic["Value"]))[0]
        assert info.topic_type.split("/")[-1] == display["Class"].split("/")[-1]
        assert info.qos_profile.reliability.name == topic["Reliability Policy"].upper()


def test_the_demo(tmp_path):
    command = [sys.executable, "-m", "fourd_perception.ros.demo", "--seconds", "4", "--out", str(tmp_path)]
    printed = subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout
    assert " s  " in printed
    assert json.loads((tmp_path / "metrics.json").read_text())["miou"] > 50
    assert "Simulated" in (tmp_path / "report.html").read_text()
