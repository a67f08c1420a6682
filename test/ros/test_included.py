"""The launch files under `ros2 launch`: inside a parent, and on their own."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers import posed, scores

pytest.importorskip("ros2launch", reason="ROS 2 from PyPI has no `ros2 launch`")

from nav_msgs.msg import Odometry
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from sensor_msgs.msg import PointCloud2

from fourd_perception.datasets import semantickitti
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.io.pointcloud import read_field
from fourd_perception.ros.outputs import LATCHED

LAUNCH = Path(__file__).parents[2] / "launch"
ROS2_LAUNCH = [sys.executable, shutil.which("ros2"), "launch"]

PYTHON_PARENT = f"""
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, LogInfo, TimerAction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import SetParameter, SetParametersFromFile

def include(**arguments):
    source = PythonLaunchDescriptionSource("{LAUNCH}/online.launch.py")
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())

def generate_launch_description():
    return LaunchDescription([
        DeclareLaunchArgument("model"),
        DeclareLaunchArgument("namespace", default_value="parent"),
        SetParametersFromFile("robot.yaml"),
        SetParameter("extra_topics", ["/a", "/b"]),
        include(namespace="front", name="eye", model="lidar", params_file="front.yaml", axes="body"),
        DeclareLaunchArgument("name", default_value="r2"),
        DeclareLaunchArgument("device", default_value="/dev/ttyUSB0"),
        LogInfo(msg=["parent has", *(part for name in ("model", "namespace", "name", "device")
                                     for part in (" ", LaunchConfiguration(name)))]),
        TimerAction(period=0.1, actions=[include()]),
    ])
"""
ROBOT_PARAMETERS = """
/**:
  ros__parameters: {autostart: false, model: tabletop, input_timeout: 7, pose_timeout: 1, use_sim_time: true}
"""
FRONT_PARAMETERS = """
eye:
  ros__parameters: {pose_timeout: 3, axes: optical}
"""
XML_PARENT = f"""
<launch>
  <arg name="prefix" default="parent"/>
  <group>
    <push-ros-namespace namespace="robot"/>
    <include file="{LAUNCH}/record.launch.py">
      <arg name="namespace" value="arm"/>
      <arg name="autostart" value="false"/>
      <arg name="crop" value="[-1, 1.5, -1, 1, 0, 2]"/>
    </include>
  </group>
</launch>
"""
YAML_PARENT = f"""
launch:
- arg: {{name: prefix, default: parent}}
- include:
    file: {LAUNCH}/record.launch.py
    arg:
    - {{name: namespace, value: robot/arm}}
    - {{name: autostart, value: "false"}}
    - {{name: crop, value: "-1 1.5 -1 1 0 2"}}
"""
# Its own process ends only when it is told to by a file, after ours have all ended.
PATIENT_PARENT = f"""
<launch>
  <executable cmd="sh -c 'until test -e done; do sleep 0.1; done; echo the parent lived'" output="screen"/>
  <include file="{LAUNCH}/record.launch.py"><arg name="thin" value="0"/></include>
  <include file="{LAUNCH}/online.launch.py"><arg name="name" value="not a name"/></include>
  <include file="{LAUNCH}/online.launch.py"><arg name="params_file" value="missing.yaml"/></include>
  <include file="{LAUNCH}/replay.launch.py"><arg name="bag" value="missing"/></include>
</launch>
"""


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Starts `ros2 launch` in an empty folder, where its output goes to the file `log`."""
    monkeypatch.chdir(tmp_path)
    processes = []

    def start(*arguments):
        with Path("log").open("w") as output:
            options = {"stdout": output, "stderr": output, "env": os.environ | {"PYTHONUNBUFFERED": "1"}}
            processes.append(subprocess.Popen([*ROS2_LAUNCH, *arguments], start_new_session=True, **options))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGINT)
            process.wait(60)
    print(log())


def log():
    return Path("log").read_text()


def parameters(probe, node, *names):
    values = probe.call(GetParameters, f"{node}/get_parameters", names=names).values
    return tuple(parameter_value_to_python(value) for value in values)


def test_a_parent_and_its_includes_keep_their_own_arguments_and_parameters(probe, launch):
    Path("parent.launch.py").write_text(PYTHON_PARENT)
    Path("robot.yaml").write_text(ROBOT_PARAMETERS)
    Path("front.yaml").write_text(FRONT_PARAMETERS)
    launch("parent.launch.py", "model:=robot.urdf")
    names = ("model", "device", "input_timeout", "pose_timeout", "axes", "extra_topics", "use_sim_time")
    assert parameters(probe, "/front/eye", *names) == ("lidar", "auto", 7, 3, "body", "/a /b", True)
    assert parameters(probe, "/fourd_perception", *names) == ("tabletop", "auto", 7, 1, "auto", "/a /b", True)
    assert "parent has robot.urdf parent r2 /dev/ttyUSB0" in log()


@pytest.mark.parametrize(("name", "text"), [("xml", XML_PARENT), ("yaml", YAML_PARENT)], ids=["xml", "yaml"])
def test_xml_and_yaml_parents_pass_only_what_the_include_names(name, text, probe, launch):
    Path(f"parent.launch.{name}").write_text(text)
    launch(f"parent.launch.{name}")
    assert parameters(probe, "/robot/arm/fourd_recorder", "prefix", "crop") == ("recording", "-1 1.5 -1 1 0 2")


def test_no_failure_of_ours_shuts_a_parent_down(probe, launch):
    Path("parent.launch.xml").write_text(PATIENT_PARENT)
    process = launch("parent.launch.xml")
    probe.until(lambda: log().count("process has died") + log().count("process has finished") >= 3)
    Path("done").touch()
    assert process.wait(60) == 0
    for words in ("thin must be", "'not a name'", "missing.yaml", "] the parent lived"):
        assert words in log()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["online.launch.py", "model:=nobody"], "'nobody' is neither"),
        (["online.launch.py", "input_timeout:=soon"], "input_timeout must be a number"),
        (["replay.launch.py", "bag:=missing"], "bag_player"),
        (["record.launch.py", "crop:=[1, 2]"], "crop must be six numbers"),
    ],
    ids=["node", "argument", "player", "recorder"],
)
def test_a_launch_that_fails_on_its_own_exits_non_zero(arguments, cause, launch):
    assert launch("fourd_perception", *arguments).wait(90) == 1
    assert cause in log()


def test_a_replay_takes_the_live_nodes_parameter_file_and_exits_with_0(launch, bag):
    Path("live.yaml").write_text(
        "/robot/eye:\n  ros__parameters: {model: tabletop, odometry_topic: /truth/odometry, autostart: false}\n"
    )
    arguments = [f"bag:={bag}", "namespace:=robot", "name:=eye", "params_file:=live.yaml", "out:=report", "rate:=2"]
    assert launch("fourd_perception", "replay.launch.py", *arguments).wait(90) == 0
    assert "reading /robot/fourd_replay/points" in log()
    assert scores(Path("report"))["miou"] > 50


def test_the_launch_files_need_nothing_from_pip():
    """`ros2` runs under the system's Python, which has only what ROS itself depends on."""
    code = "import runpy, sys; [runpy.run_path(path) for path in sys.argv[1:]]; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, *LAUNCH.glob("*.py")], text=True).split()
    assert not {"torch", "numba", "scipy", "pydantic", "rosbags"} & set(modules)


def test_the_arguments_are_listed(launch):
    assert launch("fourd_perception", "replay.launch.py", "--show-args").wait(60) == 0
    assert all(f"'{name}':" in log() for name in ("namespace", "name", "params_file", "bag", "model", "rviz"))


ROBOT = f"""
<launch>
  <arg name="model" default="robot.urdf"/>
  <include file="{LAUNCH}/online.launch.py">
    <arg name="namespace" value="roof"/>
    <arg name="model" value="lidar"/>
    <arg name="topic" value="/lidar/points"/>
    <arg name="input_timeout" value="600"/>
  </include>
</launch>
"""


def test_an_included_node_labels_real_scans_from_an_inverted_mount_as_well_as_upright(probe, launch, real):
    settings = DataSettings(name="semantickitti", classes=6, test=(7,))
    scans = list(semantickitti.open_split(real("semantickitti"), settings, "test").recordings[0].frames())[:5]
    Path("robot.launch.xml").write_text(ROBOT)
    launch("robot.launch.xml")
    mounts = {"upright": posed(z=1.7), "inverted": posed(z=1.7, rpy=(180, 0, 0))}
    links = probe.sensors.tf("base_link", "upright", mounts["upright"])
    links.transforms += probe.sensors.tf("base_link", "inverted", mounts["inverted"]).transforms
    probe.advertise(links, "/tf_static", LATCHED).publish(links)
    clouds, paths = [], []
    probe.node.create_subscription(PointCloud2, "/roof/fourd_perception/labeled_cloud", clouds.append, 10)
    probe.node.create_subscription(Odometry, "/roof/fourd_perception/odometry", paths.append, 10)
    probe.connect(topic="/lidar/points")

    right = {}
    for name, mount in mounts.items():
        hits = []
        for scan in scans:
            probe.publisher.publish(probe.sensors.points(scan.points @ mount[:3, :3], 10**9 + scan.stamp_ns, name))
            labels = read_field(probe.until(lambda: clouds).pop(), "label")
            hits.append((labels == scan.labels)[scan.labels > 0])
        right[name] = np.concatenate(hits).mean()
    print(right)
    assert right["inverted"] > 0.99 * right["upright"] > 0.9
    _, values = probe.status(lambda status, values: values.get("processed") == "10")
    assert (values["up_from"], values["odometry"]) == ("given", "ok")
    assert 0 < float(values["position_sigma_m"]) < 0.2
    assert 0 < paths[-1].pose.covariance[0] < 0.2**2
