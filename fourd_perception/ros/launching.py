"""Launch files that can be included: they share no arguments with a parent, and never shut it down."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import launch.logging
import yaml
from ament_index_python import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, EmitEvent, GroupAction, OpaqueFunction
from launch.event_handlers import OnProcessExit, OnShutdown
from launch.events import matches_action
from launch.events.process import ShutdownProcess
from launch.utilities import perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from .inclusion import Inclusion, current_inclusion
from .launch_arguments import Arguments
from .parameters import PERCEPTION_NODE

PACKAGE = "fourd_perception"
RVIZ_FIXED_FRAME = "fourd_view"


def launch_description(
    declared: Sequence[DeclareLaunchArgument], make_nodes: Callable[[Arguments], list[Node]], remappable: bool = True
) -> LaunchDescription:
    """A launch file that runs these nodes. Unless it is `remappable`, a parent's `SetRemap` does not reach them."""
    start = _Start(declared, make_nodes, remappable)
    # The declarations are for `ros2 launch --show-args`. In a group, their defaults do not reach a parent.
    return LaunchDescription([OpaqueFunction(function=start.execute), GroupAction(declared)])


def our_node(executable: str, arguments: Arguments, parameters: dict[str, Any], **options: Any) -> Node:
    """One of this package's nodes, with the name and namespace of the arguments unless `options` gives others."""
    files = [arguments.file.path] if arguments.file else []  # It may also set parameters that ROS itself declares.
    typed = {name: ParameterValue(value, value_type=type(value)) for name, value in parameters.items()}
    options = {"name": arguments.name, "namespace": arguments.namespace} | options
    sources = [*files, typed] if typed else files
    return Node(package=PACKAGE, executable=executable, parameters=sources, output="screen", **options)


def rviz_node(
    namespace: str, name: str, parameters: dict[str, Any], remappings: Sequence[tuple[str, str]] = ()
) -> Node:
    """RViz2, showing the topics of the perception node that has this namespace, name and parameters."""
    config = Path(get_package_share_directory(PACKAGE)) / "config" / "fourd.rviz"
    displays = yaml.safe_load(config.read_bytes())["Visualization Manager"]["Displays"]
    topics = [display["Topic"]["Value"] for display in displays]
    renamed = [(topic, topic.replace(f"/{PERCEPTION_NODE}", name, 1)) for topic in topics]
    clock = [{"use_sim_time": parameters["use_sim_time"]}] if "use_sim_time" in parameters else []
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=namespace,
        arguments=["-d", str(config)],
        parameters=clock,
        remappings=[*renamed, *remappings],
    )


class _Start:
    """Made as the launch file is loaded, which is before its include sets any argument."""

    def __init__(
        self, declared: Sequence[DeclareLaunchArgument], make_nodes: Callable[[Arguments], list[Node]], remappable: bool
    ) -> None:
        self._declared = declared
        self._make_nodes = make_nodes
        self._remappable = remappable
        self._loaded_by = current_inclusion()
        self._parents_arguments = dict(self._loaded_by.context.launch_configurations) if self._loaded_by else {}

    def execute(self, context: LaunchContext) -> list[GroupAction]:
        inclusion = current_inclusion()
        defaults = {entry.name: perform_substitutions(context, entry.default_value) for entry in self._declared}
        names = inclusion.argument_names() & defaults.keys() if inclusion else set()
        given = {name: context.launch_configurations[name] for name in names}
        if inclusion:
            self._restore_parents_arguments(inclusion, names)

        supervisor = _Supervisor(context, is_alone=inclusion is None or inclusion.is_outermost)
        try:
            nodes = self._make_nodes(Arguments(context, given, defaults))
            for node in nodes:
                _check_installed(context, node)
        except Exception as error:  # Any that reached `launch` would shut the parent down.
            supervisor.failure = f"Cannot start: {error}"
            launch.logging.get_logger(PACKAGE).error(supervisor.failure)
            return []
        supervisor.watch(nodes)
        preparations = [] if self._remappable else [OpaqueFunction(function=_forget_remappings)]
        return [GroupAction([*preparations, *nodes])]

    def _restore_parents_arguments(self, inclusion: Inclusion, names: set[str]) -> None:
        """An include sets its arguments in the parent's own scope, over any of the same name."""
        if not self._loaded_by or self._loaded_by.action is not inclusion.action:
            return  # The file was loaded earlier, so what these arguments replaced is not known.
        configurations = inclusion.context.launch_configurations
        for name in names:
            if name in self._parents_arguments:
                configurations[name] = self._parents_arguments[name]
            else:
                del configurations[name]


class _Supervisor:
    """Stops one launch file's nodes when one of ours ends, and gives `ros2 launch` its exit status."""

    def __init__(self, context: LaunchContext, is_alone: bool) -> None:
        self.failure = ""
        self._context = context
        self._nodes: list[Node] = []
        if is_alone:
            context.register_event_handler(OnShutdown(on_shutdown=self._raise_failure), append=True)

    def watch(self, nodes: list[Node]) -> None:
        self._nodes = nodes
        for node in nodes:
            if node.node_package == PACKAGE:
                self._context.register_event_handler(OnProcessExit(target_action=node, on_exit=self._stop_others))

    def _stop_others(self, event: Any, context: LaunchContext) -> list[EmitEvent]:
        if context.is_shutdown or not self._nodes:  # The rest were told to stop, so how they end is no failure.
            return []
        if event.returncode:
            self.failure = f"{event.process_name} ended with status {event.returncode}"
        others = [node for node in self._nodes if node is not event.action]
        self._nodes = []
        return [EmitEvent(event=ShutdownProcess(process_matcher=matches_action(node))) for node in others]

    def _raise_failure(self, event: Any, context: LaunchContext) -> None:
        """`launch` exits with 0 however its processes end, and with 1 after an exception."""
        if self.failure:
            raise RuntimeError(self.failure)


def _check_installed(context: LaunchContext, node: Node) -> None:
    ExecutableInPackage(node.node_executable, node.node_package).perform(context)


def _forget_remappings(context: LaunchContext) -> None:
    context.launch_configurations.pop("ros_remaps", None)
