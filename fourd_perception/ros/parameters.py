"""Parameters are declared once, as the fields of a dataclass, and read back as one."""

from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

Parameters = TypeVar("Parameters")


def described(default: Any, description: str) -> Any:
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class NodeParameters:
    model: str = described("people", "A shipped model's name, or a model's folder")
    device: str = described("auto", "auto, cpu, cuda or cuda:N")
    axes: str = described("model", "The clouds' axes: optical (z forward), body (x forward), or model for its own")
    reliability: str = described("auto", "Of the input: reliable, best_effort, or auto to match the publishers")
    input_timeout: float = described(2.0, "Seconds without a usable cloud, after which the stream ends")
    view_frame: str = described("", "If set, an upright TF child of the cloud's frame with this name, for RViz")
    autostart: bool = described(True, "Configure and activate at once, without a lifecycle manager")


def read_parameters(node: Node, kind: type[Parameters]) -> Parameters:
    values = {}
    for entry in fields(kind):  # type: ignore[arg-type]
        convert: Any = entry.type
        if not node.has_parameter(entry.name):
            # Dynamic typing lets a user write 2 for 2.0.
            descriptor = ParameterDescriptor(description=entry.metadata["description"], dynamic_typing=convert is float)
            node.declare_parameter(entry.name, entry.default, descriptor)
        values[entry.name] = convert(node.get_parameter(entry.name).value)
    return kind(**values)
