"""The live node, and RViz2 if asked for."""

from launch import LaunchDescription
from launch_ros.actions import Node

from fourd_perception.ros.launch_arguments import RVIZ, TOPIC, Arguments, declarations
from fourd_perception.ros.launching import RVIZ_FIXED_FRAME, launch_description, our_node, rviz_node
from fourd_perception.ros.parameters import PERCEPTION_NODE, NodeParameters


def generate_launch_description() -> LaunchDescription:
    """The entry point that `ros2 launch` calls."""
    return launch_description([TOPIC, RVIZ, *declarations(PERCEPTION_NODE, NodeParameters)], _nodes)


def _nodes(arguments: Arguments) -> list[Node]:
    parameters = arguments.parameters(NodeParameters)
    viewers = []
    if arguments.is_set("rviz"):
        parameters["view_frame"] = RVIZ_FIXED_FRAME
        viewers.append(rviz_node(arguments.namespace, arguments.name, parameters))
    return [our_node("perception_node", arguments, parameters, remappings=[("points", arguments["topic"])]), *viewers]
