"""A bag played through the live node, which stops when the bag ends. It takes the arguments of online.launch.py too."""

from launch import LaunchContext, LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription, OpaqueFunction
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import ThisLaunchFileDir
from launch_ros.actions import SetRemap

from fourd_perception.io.input_settings import InputSettings
from fourd_perception.ros.launching import arguments, node, values
from fourd_perception.ros.parameters import NodeParameters, PlayerParameters, played


def generate_launch_description() -> LaunchDescription:
    player = node("bag_player", values(PlayerParameters, InputSettings, model=str), played("points"))
    return LaunchDescription(
        [*arguments(PlayerParameters), *arguments(NodeParameters), player, OpaqueFunction(function=_online)]
    )


def _online(context: LaunchContext) -> list[GroupAction]:
    """The node reads each topic where the player puts it."""
    given, topics = context.launch_configurations, {"topic": played("points"), "camera_info": ""}
    for key in ("extra_topics", "odometry_topic"):
        topics[key] = ",".join(map(played, given[key].replace(",", " ").split()))
    online = PythonLaunchDescriptionSource([ThisLaunchFileDir(), "/online.launch.py"])
    remaps = [SetRemap(topic, played(topic)) for topic in ("/tf", "/tf_static")]
    return [GroupAction([*remaps, IncludeLaunchDescription(online, launch_arguments=topics.items())])]
