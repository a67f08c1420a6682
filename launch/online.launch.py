"""The live node, and RViz2 if asked for. Each of the node's parameters is a launch argument."""

from dataclasses import fields

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration, PathJoinSubstitution
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import FindPackageShare

from fourd_perception.ros.parameters import NodeParameters

RVIZ_FIXED_FRAME = "fourd_view"


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument("topic", default_value="/points", description="The PointCloud2 topic to read"),
            DeclareLaunchArgument("rviz", default_value="false", description="Open RViz2"),
            DeclareLaunchArgument("use_sim_time", default_value="false", description="Follow /clock"),
            *(
                DeclareLaunchArgument(entry.name, default_value=str(entry.default), **entry.metadata)
                for entry in fields(NodeParameters)
            ),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context: LaunchContext) -> list[Node]:
    clock = {"use_sim_time": ParameterValue(LaunchConfiguration("use_sim_time"), value_type=bool)}
    parameters = {
        entry.name: ParameterValue(LaunchConfiguration(entry.name), value_type=entry.type)
        for entry in fields(NodeParameters)
    }
    viewers = []
    if IfCondition(LaunchConfiguration("rviz")).evaluate(context):
        parameters["view_frame"] = RVIZ_FIXED_FRAME
        config = PathJoinSubstitution([FindPackageShare("fourd_perception"), "config", "fourd.rviz"])
        viewers.append(Node(package="rviz2", executable="rviz2", arguments=["-d", config], parameters=[clock]))
    node = Node(
        package="fourd_perception",
        executable="perception_node",
        parameters=[parameters, clock],
        remappings=[("points", LaunchConfiguration("topic"))],
        output="screen",
        on_exit=Shutdown(),
    )
    return [node, *viewers]
