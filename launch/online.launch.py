"""The live node, and RViz2 if asked for."""

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.substitutions import FindPackageShare

from fourd_perception.ros.launching import CLOCK, TOPIC, arguments, node, values
from fourd_perception.ros.parameters import NodeParameters

RVIZ_FIXED_FRAME = "fourd_view"


def generate_launch_description() -> LaunchDescription:
    rviz = DeclareLaunchArgument("rviz", default_value="false", description="Open RViz2")
    return LaunchDescription([TOPIC, CLOCK, rviz, *arguments(NodeParameters), OpaqueFunction(function=_nodes)])


def _nodes(context: LaunchContext) -> list[Node]:
    parameters, viewers = values(NodeParameters, use_sim_time=bool), []
    if IfCondition(LaunchConfiguration("rviz")).evaluate(context):
        parameters["view_frame"] = RVIZ_FIXED_FRAME
        config = PathJoinSubstitution([FindPackageShare("fourd_perception"), "config", "fourd.rviz"])
        clock = values(use_sim_time=bool)
        viewers.append(Node(package="rviz2", executable="rviz2", arguments=["-d", config], parameters=[clock]))
    return [node("perception_node", parameters, LaunchConfiguration("topic")), *viewers]
