"""The recorder. It is a process of its own, so it never holds up a perception node that runs beside it."""

from launch import LaunchDescription
from launch_ros.actions import Node

from fourd_perception.ros.launch_arguments import TOPIC, Arguments, declarations
from fourd_perception.ros.launching import launch_description, our_node
from fourd_perception.ros.parameters import RECORDER_NODE, RecorderParameters


def generate_launch_description() -> LaunchDescription:
    """The entry point that `ros2 launch` calls."""
    return launch_description([TOPIC, *declarations(RECORDER_NODE, RecorderParameters)], _nodes)


def _nodes(arguments: Arguments) -> list[Node]:
    parameters = arguments.parameters(RecorderParameters)
    return [our_node("recorder_node", arguments, parameters, remappings=[("points", arguments["topic"])])]
