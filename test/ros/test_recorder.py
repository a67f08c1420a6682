"""The recorder as a real process."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from helpers import messages

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

from rosbags.highlevel import AnyReader
from std_msgs.msg import String
from std_srvs.srv import Trigger

from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import Bag
from fourd_perception.io.input_settings import InputSettings
from fourd_perception.io.pointcloud import read_points
from fourd_perception.labels.label_file import read_labels
from fourd_perception.labels.labelled_bags import Truth, bag_recording

# A limit on the size of files, which shared memory must then keep to as well.
FULL_DISK = """
import os, resource
os.environ["FASTDDS_BUILTIN_TRANSPORTS"] = "DEFAULT"
resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, 4_000_000))
"""


def connect(probe, frames):
    probe.publisher = probe.advertise(probe.cloud(frames[0]), "/points")
    probe.status(lambda status, values: "clouds" in values)


def stream(probe, frames, also=lambda frame: None):
    for frame in frames:
        probe.publisher.publish(probe.cloud(frame))
        also(frame)
        probe.pause(1 / 15)


def test_start_stop_and_marks(probe, start_node, frames, tmp_path):
    start_node("recorder_node", out=tmp_path, autostart="false")
    connect(probe, frames)
    marks, said = probe.advertise(String(), "/fourd_recorder/mark"), {5: "=wave", 12: "", 15: "point"}
    assert not probe.call(Trigger, "/fourd_recorder/stop").success
    for count in (20, 2):
        assert probe.call(Trigger, "/fourd_recorder/start").success
        for index, frame in enumerate(frames[:count]):
            stream(probe, [frame])
            if index in said:
                marks.publish(String(data=said[index]))
        assert f"clouds {count}, dropped 0" in probe.call(Trigger, "/fourd_recorder/stop").message

    first, second = sorted(tmp_path.iterdir())
    with AnyReader([first]) as reader:  # another reader than ours
        assert reader.topics["/points"].msgcount == 20
    np.testing.assert_array_equal(read_points(messages(second, "/points")[1]), frames[1].points)
    spans = read_labels(first / "labels.csv", [first.name])[first.name]
    assert [span.label for span in spans] == ["=wave", "point"]
    assert 4 / 15 <= spans[0].start_s < spans[0].end_s <= spans[1].start_s


def test_marks_fall_on_the_right_clouds_when_every_stamp_is_zero(probe, start_node, frames, tmp_path):
    start_node("recorder_node", out=tmp_path)
    connect(probe, frames)
    marks = probe.advertise(String(), "/fourd_recorder/mark")
    for count, label in enumerate(["wave", "", "clap", "", ""], 1):
        stream(probe, [replace(frames[0], stamp_ns=0)] * 3)
        probe.status(lambda status, values, count=count: values["clouds"] == str(3 * count))
        marks.publish(String(data=label))
        probe.pause(0.3)
    assert "--stamps arrival" in probe.call(Trigger, "/fourd_recorder/stop").message
    bag = Bag(next(tmp_path.iterdir()))
    recording = bag_recording(BagInput(bag, None, InputSettings(stamps="arrival")), Truth(None, [bag], None))
    wanted = [label for label in ("idle", "wave", "idle", "clap", "idle") for _ in range(3)]
    assert [frame.action for frame in recording.frames()] == wanted


def test_a_killed_recorders_shared_memory_is_reclaimed_by_the_next(probe, start_node, frames, tmp_path):
    process = start_node("recorder_node", autostart="false")
    connect(probe, frames)
    locks = [link.resolve() for link in Path(f"/proc/{process.pid}/fd").iterdir()]
    segments = [Path(str(lock).removesuffix("_el")) for lock in locks if re.fullmatch(r"fast\w+_\w{16}_el", lock.name)]
    if not segments:
        pytest.skip("this middleware uses no Fast DDS shared memory")
    process.kill()
    process.communicate()
    start_node("recorder_node", out=tmp_path)
    probe.status(lambda status, values: any(tmp_path.iterdir()))
    assert not any(segment.exists() for segment in segments)


def test_all_but_the_last_second_survives_kill_9(probe, start_node, frames, tmp_path):
    process = start_node("recorder_node", out=tmp_path, crop="[-9, 9, -9, 9, 0, 1.0]", thin=4)
    connect(probe, frames)
    stream(probe, frames[:40])
    process.kill()
    process.communicate()
    clouds = messages(next(tmp_path.iterdir()), "/points")
    assert len(clouds) >= 25
    assert read_points(clouds[0])[:, 2].max() <= 1
    assert clouds[0].width == pytest.approx((frames[0].points[:, 2] <= 1).sum() / 4, rel=0.05)


def test_a_full_disk_stops_the_recording_and_keeps_it(probe, start_node, frames, tmp_path):
    start_node("recorder_node", FULL_DISK, out=tmp_path)
    connect(probe, frames)
    stream(probe, frames[:25])
    probe.status(lambda status, values: "Recording stopped" in status.message)
    assert Bag(next(tmp_path.iterdir())).counts["/points"] >= 12


def test_rgb_is_matched_and_never_holds_up_a_cloud(probe, start_node, frames, tmp_path):
    pytest.importorskip("message_filters", reason="ROS 2 from PyPI has no message_filters")
    start_node("recorder_node", out=tmp_path, rgb_topic="/rgb/image")
    connect(probe, frames)

    def pair(frame):
        header = probe.sensors.header(frame.stamp_ns + 5 * 10**6, "camera")
        return probe.sensors.image(header, frame.image, "rgb8"), probe.sensors.camera_info(
            header, frame.intrinsics, (120, 160)
        )

    publishers = [
        probe.advertise(*item) for item in zip(pair(frames[0]), ("/rgb/image", "/rgb/camera_info"), strict=True)
    ]
    probe.status()
    stream(probe, frames[:10], lambda frame: [p.publish(m) for p, m in zip(publishers, pair(frame), strict=True)])
    stream(probe, frames[10:20])
    assert "match_rate 0.500, skew_ms 5.0" in probe.call(Trigger, "/fourd_recorder/stop").message
    counts = Bag(next(tmp_path.iterdir())).counts
    assert (counts["/points"], counts["/rgb/image"], counts["/fourd_recorder/skew"]) == (20, 10, 10)
