"""A bag played through the live node, which stops when the bag ends. It takes the arguments of online.launch.py too."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription, Shutdown
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration, ThisLaunchFileDir
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

PLAYED_TOPIC = "/fourd_replay/points"  # not the bag's own, on which a real sensor may be publishing


def generate_launch_description() -> LaunchDescription:
    kinds = {"bag": str, "topic": str, "rate": float}
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A rosbag2 folder or file"),
            DeclareLaunchArgument("topic", default_value="", description="The bag's cloud topic, if it has several"),
            DeclareLaunchArgument("rate", default_value="1.0", description="Playback speed"),
            Node(
                package="fourd_perception",
                executable="bag_player",
                parameters=[{key: ParameterValue(LaunchConfiguration(key), value_type=kinds[key]) for key in kinds}],
                remappings=[("points", PLAYED_TOPIC)],
                output="screen",
                on_exit=Shutdown(),
            ),
            IncludeLaunchDescription(
                PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/online.launch.py"]),
                launch_arguments=[("topic", PLAYED_TOPIC)],
            ),
        ]
    )
