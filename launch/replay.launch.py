"""A bag played through a node of its own, in the namespace `fourd_replay`. Both stop when the bag ends."""

from launch import LaunchDescription
from launch_ros.actions import Node
from launch_ros.utilities import prefix_namespace

from fourd_perception.io.input_settings import InputSettings
from fourd_perception.ros.launch_arguments import RVIZ, Arguments, declarations
from fourd_perception.ros.launching import RVIZ_FIXED_FRAME, launch_description, our_node, rviz_node
from fourd_perception.ros.parameters import PERCEPTION_NODE, NodeParameters, PlayerParameters
from fourd_perception.ros.replay_names import REPLAY_NAMESPACE, REPLAY_REMAPPINGS, played


def generate_launch_description() -> LaunchDescription:
    """The entry point that `ros2 launch` calls."""
    declared = [RVIZ, *declarations(PERCEPTION_NODE, PlayerParameters, NodeParameters)]
    # A parent's remappings are written for the live node, and would lead a replay back to its topics.
    return launch_description(declared, _nodes, remappable=False)


def _nodes(arguments: Arguments) -> list[Node]:
    """Both nodes get the parameters that the live node of this namespace and name would."""
    kinds = (PlayerParameters, NodeParameters)
    parameters = arguments.parents_parameters(*kinds) | arguments.parameters(*kinds)
    namespace = prefix_namespace(arguments.namespace, REPLAY_NAMESPACE)
    player_parameters = parameters | {"scored_node": arguments.name}
    player = our_node("bag_player", arguments, player_parameters, namespace=namespace, name="bag_player")

    # The node reads each topic where the player puts it.
    extras = InputSettings(extra_topics=parameters.get("extra_topics", "")).extras
    odometry = parameters.get("odometry_topic", "")
    parameters["extra_topics"] = ",".join(map(played, extras))
    parameters["odometry_topic"] = played(odometry) if odometry else ""
    parameters["camera_info"] = ""
    if "autostart" not in arguments.given:  # The live node's lifecycle manager does not know of this one.
        parameters["autostart"] = True
    viewers = []
    if arguments.is_set("rviz"):
        parameters["view_frame"] = RVIZ_FIXED_FRAME
        viewers.append(rviz_node(namespace, arguments.name, parameters, REPLAY_REMAPPINGS))
    node = our_node("perception_node", arguments, parameters, namespace=namespace, remappings=REPLAY_REMAPPINGS)
    return [player, node, *viewers]
