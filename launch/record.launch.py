"""The recorder. It is a process of its own, so it never holds up a perception node that runs beside it."""

from launch import LaunchDescription
from launch.substitutions import LaunchConfiguration

from fourd_perception.ros.launching import CLOCK, TOPIC, arguments, node, values
from fourd_perception.ros.parameters import RecorderParameters


def generate_launch_description() -> LaunchDescription:
    recorder = node("recorder_node", values(RecorderParameters, use_sim_time=bool), LaunchConfiguration("topic"))
    return LaunchDescription([TOPIC, CLOCK, *arguments(RecorderParameters), recorder])
