"""The arguments that our launch files share, and the node's name and parameters that follow from them."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import launch.logging
from launch import LaunchContext
from launch.actions import DeclareLaunchArgument
from launch_ros.utilities import make_namespace_absolute, prefix_namespace
from rclpy.validate_namespace import validate_namespace
from rclpy.validate_node_name import validate_node_name

from .parameter_files import ParameterFile
from .parameter_values import converted, text_of_argument
from .parameters import parameter_types

TOPIC = DeclareLaunchArgument("topic", default_value="/points", description="A PointCloud2 or depth image topic")
RVIZ = DeclareLaunchArgument("rviz", default_value="false", description="Open RViz2")


def declarations(node_name: str, *kinds: Any) -> list[DeclareLaunchArgument]:
    """The arguments that every launch file has, and one for each field of these dataclasses."""
    shared = [
        ("namespace", "", "The node's namespace, within any that a parent has pushed"),
        ("name", node_name, "The node's name"),
        ("params_file", "", "A YAML file of parameters; launch arguments override it"),
        ("use_sim_time", "false", "Follow /clock"),
    ]
    own = [(entry.name, str(entry.default), entry.metadata["description"]) for kind in kinds for entry in fields(kind)]
    return [DeclareLaunchArgument(name, default_value=value, description=text) for name, value, text in shared + own]


class Arguments:
    """What one of our launch files was given. A default is never passed on, as it would override a parameter file."""

    def __init__(self, context: LaunchContext, given: Mapping[str, str], defaults: Mapping[str, str]) -> None:
        self.given = given
        self._defaults = defaults
        self._parents_parameters = context.launch_configurations.get("global_params", [])
        pushed = context.launch_configurations.get("ros_namespace")
        self.namespace = make_namespace_absolute(prefix_namespace(pushed, self["namespace"]) or "/")
        self.name = self["name"]
        validate_namespace(self.namespace)
        validate_node_name(self.name)
        self.full_name = f"{self.namespace.rstrip('/')}/{self.name}"
        self.file = ParameterFile(Path(self["params_file"]).expanduser()) if self["params_file"] else None
        if self.file and not self.file.node_names:
            raise ValueError(f"{self.file.path} has no `ros__parameters` under a node's name or `/**`")

    def __getitem__(self, name: str) -> str:
        return self.given.get(name) or self._defaults[name]

    def is_set(self, name: str) -> bool:
        """Whether a true-or-false argument is true."""
        return converted(name, bool, self[name])

    def parameters(self, *kinds: Any) -> dict[str, Any]:
        """The parameters that `params_file` and the arguments set, of `use_sim_time` and these dataclasses' fields."""
        types = _types(kinds)
        values = {}
        if self.file:
            # A section headed by the bare name serves in any namespace that has none of its own.
            has_section = self.full_name in self.file.node_names
            values = self.file.values([self.full_name] if has_section else [self.full_name, f"/{self.name}"], types)
            if not values:
                logger = launch.logging.get_logger(self.name)
                logger.warning(f"{self.file.path} sets nothing for {self.full_name}; it names {self.file.node_names}")
        values |= {name: text_of_argument(value) for name, value in self.given.items() if name in types}
        return {name: converted(name, types[name], value) for name, value in values.items()}

    def parents_parameters(self, *kinds: Any) -> dict[str, Any]:
        """Those that a parent's `SetParameter` and `SetParametersFromFile` set for a node of this name."""
        types = _types(kinds)
        values: dict[str, Any] = {}
        for entry in self._parents_parameters:
            if not isinstance(entry, tuple):
                values |= ParameterFile(Path(entry)).values([self.full_name], types)
            elif entry[0] in types:
                values[entry[0]] = entry[1]
        return {name: converted(name, types[name], value) for name, value in values.items()}


def _types(kinds: tuple[Any, ...]) -> dict[str, Any]:
    return parameter_types(*kinds) | {"use_sim_time": bool}
