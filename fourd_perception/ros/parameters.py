"""Parameters are declared once, as the fields of a dataclass, and read back as one."""

from dataclasses import dataclass, fields
from typing import Any, TypeVar

from rcl_interfaces.msg import ParameterDescriptor
from rclpy.node import Node

from ..io.input_settings import InputSettings, described
from .parameter_values import converted

Parameters = TypeVar("Parameters")
PERCEPTION_NODE = "fourd_perception"
RECORDER_NODE = "fourd_recorder"
RELIABILITIES = ("auto", "reliable", "best_effort")


@dataclass(frozen=True)
class NodeParameters(InputSettings):
    """The perception node's parameters."""

    model: str = described("people", "A shipped model's name, or a model's folder")
    device: str = described("auto", "auto, cpu, cuda or cuda:N")
    axes: str = described("auto", "The clouds' axes: auto, optical (z forward), body (x forward), or model for its own")
    reliability: str = described("auto", "Of the input: reliable, best_effort, or auto to match the publishers")
    # Long enough for a sensor at 1 Hz to lose a cloud, as `clock.longest_gap_ns` allows.
    input_timeout: float = described(2.5, "Seconds without a usable cloud, after which the stream ends")
    pose_timeout: float = described(0.2, "Seconds that a cloud may wait for its pose, before it is dropped")
    view_frame: str = described("", "If set, an upright TF child of the cloud's frame with this name, for RViz")
    autostart: bool = described(True, "Configure and activate at once, without a lifecycle manager")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.reliability not in RELIABILITIES:
            raise ValueError(f"reliability must be one of {', '.join(RELIABILITIES)}")
        if not self.input_timeout > 0 or not 0 <= self.pose_timeout <= 5:
            raise ValueError("input_timeout must be above 0, and pose_timeout from 0 to 5")


@dataclass(frozen=True)
class PlayerParameters:
    """The bag player's parameters, besides the `InputSettings`."""

    bag: str = described("", "A bag's folder or file")
    topic: str = described("", "The bag's cloud or depth topic, if it has several")
    rate: float = described(1.0, "Playback speed")
    labels: str = described("", "True labels, to score the node by")
    out: str = described("", "A new folder for the report on the live node")


@dataclass(frozen=True)
class RecorderParameters:
    """The recorder's parameters."""

    out: str = described("recordings", "The folder in which each recording gets a folder of its own")
    prefix: str = described("recording", "The start of each recording's name; the date and time follow")
    rgb_topic: str = described("", "Colour images, raw or compressed, for labelling and for the teacher")
    camera_info: str = described("", "Their CameraInfo, if it is not beside them")
    odometry_topic: str = described("", "Poses to record besides TF")
    sync_slop: float = described(0.04, "Seconds by which an image's stamp may differ from its cloud's")
    crop: str = described("", "Keep the points within 'xmin xmax ymin ymax zmin zmax', in the sensor's frame")
    thin: int = described(1, "Keep one point in so many")
    autostart: bool = described(True, "Record at once, without waiting for ~/start")


def parameter_types(*kinds: Any) -> dict[str, Any]:
    """The type of each field of these dataclasses, by its name."""
    return {entry.name: entry.type for kind in kinds for entry in fields(kind)}


def declare_parameters(node: Node, kind: Any) -> None:
    """Declare each of a dataclass's fields that the node does not have yet."""
    for entry in fields(kind):
        if not node.has_parameter(entry.name):
            # Dynamic typing lets a user write 2 for 2.0, and a list or a number for text.
            descriptor = ParameterDescriptor(description=entry.metadata["description"], dynamic_typing=True)
            node.declare_parameter(entry.name, entry.default, descriptor)


def read_parameters(node: Node, kind: type[Parameters]) -> Parameters:
    """The node's parameters as this dataclass. Raises ValueError for one that is wrong."""
    declare_parameters(node, kind)
    types = parameter_types(kind)
    return kind(**{name: converted(name, types[name], node.get_parameter(name).value) for name in types})
