"""The launch files, with our cloud read back by ROS's own reader."""

from pathlib import Path

import numpy as np
import pytest

REASON = "ROS 2 from PyPI has no launch_pytest or sensor_msgs_py"
launch_pytest = pytest.importorskip("launch_pytest", reason=REASON)
point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2", reason=REASON)

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from tf2_msgs.msg import TFMessage

from fourd_perception.ros.outputs import LATCHED


def launched(name, **arguments):
    source = PythonLaunchDescriptionSource(str(Path(__file__).parents[2] / "launch" / name))
    settings = {"model": "tabletop", "device": "cpu"} | arguments
    include = IncludeLaunchDescription(source, launch_arguments=settings.items())
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


@launch_pytest.fixture
def online():
    return launched("online.launch.py", topic="/my/cloud", view_frame="view", input_timeout="600")


@launch_pytest.fixture
def replay(bag):
    return launched("replay.launch.py", bag=str(bag), topic="/camera/points")


@pytest.mark.launch(fixture=online)
def test_online(probe, frames, expected):
    transforms = []
    probe.node.create_subscription(TFMessage, "/tf_static", transforms.append, LATCHED)
    probe.listen("action", "labeled_cloud", "classes")
    probe.connect(topic="/my/cloud")
    probe.send(frames[:3])
    probe.until(lambda: len(probe.heard["labeled_cloud"]) == 3 and transforms)
    points = point_cloud2.read_points(probe.heard["labeled_cloud"][2])
    assert points.dtype.names == ("x", "y", "z", "rgb", "label", "confidence", "moving")
    np.testing.assert_array_equal(points["z"], frames[2].points[:, 2])
    np.testing.assert_array_equal(points["label"], expected[0][2].labels)
    red = np.array([round(255 * colour.r) for colour in probe.heard["classes"][0].point_colors])
    np.testing.assert_array_equal(points["rgb"].copy().view("u4") >> 16, red[points["label"]])
    assert (transforms[0].transforms[0].header.frame_id, transforms[0].transforms[0].child_frame_id) == (
        "camera",
        "view",
    )


@pytest.mark.launch(fixture=replay)
def test_replay(probe, expected):
    probe.listen("action_segments")
    probe.until(lambda: any(message.interrupted for message in probe.heard["action_segments"]))
    assert probe.heard["action_segments"][-1].label == expected[1][-1].label
    probe.until(lambda: not probe.node.count_publishers("/diagnostics"))  # The launch ends with the bag.
