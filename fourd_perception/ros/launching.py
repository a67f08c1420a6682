"""What the launch files share: each of a node's parameters is a launch argument."""

from dataclasses import fields
from typing import Any

from launch.actions import DeclareLaunchArgument, Shutdown
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from .tuning import transport_environment

TOPIC = DeclareLaunchArgument("topic", default_value="/points", description="A PointCloud2 or depth image topic")
CLOCK = DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock")


def arguments(kind: Any) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(entry.name, default_value=str(entry.default), **entry.metadata) for entry in fields(kind)
    ]


def values(*kinds: Any, **types: type) -> dict[str, Any]:
    types |= {entry.name: entry.type for kind in kinds for entry in fields(kind)}  # type: ignore[misc]
    return {name: ParameterValue(LaunchConfiguration(name), value_type=kind) for name, kind in types.items()}


def node(executable: str, parameters: dict[str, Any], topic: Any) -> Node:
    """It reads or writes `points` on that topic, and ends the launch when it ends."""
    return Node(
        package="fourd_perception",
        executable=executable,
        parameters=[parameters],
        remappings=[("points", topic)],
        additional_env=transport_environment(),
        output="screen",
        on_exit=Shutdown(),
    )
