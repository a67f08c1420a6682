"""What a node's process needs before it runs: its parameters as users write them, a log, and shared memory."""

import array
import fcntl
import os

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

import rclpy
from rclpy.parameter import Parameter
from rclpy.serialization import deserialize_message, serialize_message

from fourd_perception.io.messages import XYZ, Messages
from fourd_perception.ros.command_line import quoted_arguments
from fourd_perception.ros.outputs import make_message
from fourd_perception.ros.parameter_files import ParameterFile
from fourd_perception.ros.parameters import NodeParameters, RecorderParameters, read_parameters
from fourd_perception.ros.shared_memory import remove_orphaned_segments

SPELLINGS = [
    (NodeParameters, "extra_topics", "[/a,/b]", "/a /b"),
    (NodeParameters, "extra_topics", "['/a', \"/b\"]", "/a /b"),
    (NodeParameters, "extra_topics", "/a,/b", "/a,/b"),
    (NodeParameters, "extra_topics", "[]", ""),
    (NodeParameters, "body_box", "[-1, 0.5, -1, 1, 0, 2, base_link]", "-1 0.5 -1 1 0 2 base_link"),
    (NodeParameters, "fixed_frame", "", ""),
    (NodeParameters, "model", "1.10", "1.10"),
    (NodeParameters, "input_timeout", "3", 3.0),
    (NodeParameters, "deskew", "'false'", False),
    (RecorderParameters, "crop", "[-1, 1.5, -2, 2, 0, 1e1]", "-1 1.5 -2 2 0 1e1"),
    (RecorderParameters, "crop", "'-1 1 -2 2 0 3'", "-1 1 -2 2 0 3"),
    (RecorderParameters, "prefix", "007", "007"),
    (RecorderParameters, "prefix", "no", "no"),
    (RecorderParameters, "out", "Größe (2), neu", "Größe (2), neu"),
    (RecorderParameters, "thin", "2.0", 2),
]


def read(kind, *arguments, **options):
    context = rclpy.Context()
    with quoted_arguments(["node", "--ros-args", *arguments]) as quoted:
        rclpy.init(args=quoted, context=context)
    node = rclpy.create_node("reader", context=context, **options)
    try:
        return read_parameters(node, kind)
    finally:
        node.destroy_node()
        rclpy.shutdown(context=context)


@pytest.mark.parametrize(("kind", "name", "typed", "wanted"), SPELLINGS)
def test_a_parameter_is_read_however_it_is_spelt(kind, name, typed, wanted, tmp_path):
    file = tmp_path / "parameters.yaml"
    file.write_text(f"/**:\n  ros__parameters:\n    {name}: {typed}\n", encoding="utf-8")
    assert getattr(read(kind, "-p", f"{name}:={typed}"), name) == wanted
    assert getattr(read(kind, "--params-file", str(file)), name) == wanted


def test_a_list_that_is_set_as_an_array_is_read_as_text():
    crop = Parameter("crop", value=[-1.0, 1.0, -2.0, 2.0, 0.0, 3.5])
    assert read(RecorderParameters, parameter_overrides=[crop]).crop == "-1.0 1.0 -2.0 2.0 0.0 3.5"


@pytest.mark.parametrize("rule", ["thin:=2.5", "thin:=[1,2]", "sync_slop:=soon", "autostart:=maybe"])
def test_a_value_of_the_wrong_kind_is_named(rule):
    with pytest.raises(ValueError, match=f"{rule.partition(':')[0]} must be"):
        read(RecorderParameters, "-p", rule)


def test_a_files_sections_are_matched_by_name_and_wildcard(tmp_path):
    file = tmp_path / "parameters.yaml"
    file.write_text(
        "/**: {ros__parameters: {a: 1, b: 1}}\n"
        "front: {eye: {ros__parameters: {b: 2}}}\n"
        "/*/eye: {ros__parameters: {c: [x, 3]}}\n"
    )
    assert ParameterFile(file).values(["/front/eye"], ["a", "b", "c"]) == {"a": "1", "b": "2", "c": "x 3"}
    assert ParameterFile(file).values(["/eye"], ["b", "c"]) == {"b": "1"}


@pytest.mark.parametrize("home", [None, "a file"])
def test_a_node_starts_with_no_home_to_log_in(home, probe, start_node, tmp_path, monkeypatch):
    for name in ("HOME", "ROS_HOME", "ROS_LOG_DIR"):
        monkeypatch.delenv(name, raising=False)
    if home:
        (tmp_path / "home").touch()
        monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    start_node("recorder_node", autostart="false")
    probe.status(lambda status, values: "clouds" in values)
    assert any((tmp_path / f"fourd-{os.getuid()}" / "log").iterdir())


def test_only_segments_whose_process_is_dead_are_removed(tmp_path):
    live, dead, unlocked = (f"fastrtps_{digit * 16}" for digit in "abc")
    kept = {live, f"{live}_el", "fastrtps_port7411", "fastrtps_port7411_el", f"fastrtps_{'d' * 16}_el", "fast_other"}
    for name in (*kept, dead, f"{dead}_el", unlocked):
        (tmp_path / name).touch()
    with (tmp_path / f"{live}_el").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        remove_orphaned_segments(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == kept


def test_a_clouds_buffer_becomes_its_message_without_a_copy():
    data = array.array("B", range(24))
    messages = Messages(make_message)
    cloud = messages.cloud_of_bytes(messages.header(0, "lidar"), np.dtype(XYZ), data)
    assert cloud.data is data
    assert deserialize_message(serialize_message(cloud), type(cloud)).data == data
