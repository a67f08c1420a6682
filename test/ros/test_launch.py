"""The launch files, with our cloud read back by ROS's own reader."""

from pathlib import Path

import numpy as np
import pytest
from helpers import scores

REASON = "ROS 2 from PyPI has no launch_pytest or sensor_msgs_py"
launch_pytest = pytest.importorskip("launch_pytest", reason=REASON)
point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2", reason=REASON)

from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import SetRemap
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from fourd_perception.io.bag.reader import Bag
from fourd_perception.ros.outputs import LATCHED


def launched(name, **arguments):
    source = PythonLaunchDescriptionSource(str(Path(__file__).parents[2] / "launch" / name))
    settings = {"model": "tabletop", "device": "cpu"} | arguments
    include = IncludeLaunchDescription(source, launch_arguments=settings.items())
    return LaunchDescription([include, launch_pytest.actions.ReadyToTest()])


def names_outside(observer, namespace):
    """What the nodes of a namespace publish or serve outside it, besides ROS's own topics."""
    nodes = [node for node in observer.get_node_names_and_namespaces() if node[1] == namespace]
    assert len(nodes) == 2
    listings = (observer.get_publisher_names_and_types_by_node, observer.get_service_names_and_types_by_node)
    names = {name for node in nodes for listing in listings for name, _ in listing(*node)}
    return {name for name in names if not name.startswith(f"{namespace}/")} - {"/rosout", "/parameter_events"}


@launch_pytest.fixture
def online():
    return launched("online.launch.py", topic="/my/cloud", view_frame="view", input_timeout="600")


@launch_pytest.fixture
def replay(bag, tmp_path):
    options = {"topic": "/camera/points", "odometry_topic": "/truth/odometry", "out": str(tmp_path / "out")}
    parent = launched("replay.launch.py", bag=str(bag), labels=str(bag / "labels.csv"), view_frame="view", **options)
    for_the_live_node = [SetRemap("points", "/camera/points"), SetRemap("~/action_segments", "/robot/segments")]
    return LaunchDescription([*for_the_live_node, *parent.entities])


@launch_pytest.fixture
def record(tmp_path):
    return launched("record.launch.py", topic="/my/cloud", out=str(tmp_path))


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
def test_replay(probe, expected, tmp_path):
    probe.listen("action_segments", node="/fourd_replay/fourd_perception")
    probe.until(lambda: probe.heard["action_segments"])
    assert names_outside(probe.node, "/fourd_replay") == set()
    probe.until(lambda: any(message.interrupted for message in probe.heard["action_segments"]))
    assert probe.heard["action_segments"][-1].label == expected[1][-1].label
    probe.until(lambda: not probe.node.count_publishers("/fourd_replay/diagnostics"))  # The launch ends with the bag.
    assert scores(tmp_path / "out")["frames"] + scores(tmp_path / "out")["dropped"] == len(expected[0])
    assert scores(tmp_path / "out")["accuracy"] > 60


@pytest.mark.launch(fixture=record)
def test_record(probe, frames, tmp_path):
    mount = probe.sensors.tf("base", "camera", np.eye(4))
    probe.advertise(mount, "/tf_static", LATCHED).publish(mount)
    clouds = probe.advertise(probe.cloud(frames[0]), "/my/cloud")
    for service in ("stop", "start"):  # The static transform, sent once, must reach the second recording too.
        assert probe.call(Trigger, f"/fourd_recorder/{service}").success
    clouds.publish(probe.cloud(frames[0]))
    assert probe.call(Trigger, "/fourd_recorder/stop").success
    assert Bag(max(tmp_path.iterdir())).counts == {"/my/cloud": 1, "/tf_static": 1}
