"""How clouds and poses are taken in. The node has these as parameters, and the commands as options."""

from dataclasses import dataclass, field
from typing import Any

from ..ops.box import parse_placed_box


def described(default: Any, description: str) -> Any:
    """A dataclass field with the description that `--help` and `ros2 param describe` show."""
    return field(default=default, metadata={"description": description})


@dataclass(frozen=True)
class InputSettings:
    """Which topics are merged, and where their poses and stamps come from. Raises ValueError if they conflict."""

    extra_topics: str = described("", "More clouds or depth images to merge with the first, separated by commas")
    camera_info: str = described("", "The first topic's CameraInfo, if it is a depth image and that is not beside it")
    fixed_frame: str = described("", "Take the sensor's pose in this frame from TF")
    odometry_topic: str = described("", "Take the sensor's pose from this Odometry topic")
    fixed_sensor: bool = described(False, "The sensor never moves, so its motion is not estimated")
    extrinsics: str = described("", "A YAML file of fixed transforms, for those that TF lacks")
    sensor_frame: str = described("", "The frame to put a registered cloud back into, if not the one found in TF")
    body_box: str = described("", "The robot's body, as 'xmin xmax ymin ymax zmin zmax' and optionally a frame")
    sync_slop: float = described(0.06, "Seconds by which the stamps of merged clouds may differ")
    stamps: str = described("header", "header, or arrival for a driver whose stamps are zero or on another clock")
    deskew: bool = described(True, "Use each point's time; turn it off if the cloud is deskewed already")

    def __post_init__(self) -> None:
        if bool(self.fixed_frame) + bool(self.odometry_topic) + self.fixed_sensor > 1:
            raise ValueError("set only one of fixed_frame, odometry_topic and fixed_sensor")
        if self.stamps not in ("header", "arrival"):
            raise ValueError(f"stamps must be header or arrival, not {self.stamps!r}")
        if not 0 < self.sync_slop <= 0.5:
            raise ValueError("sync_slop must be above 0, and at most 0.5")
        if self.body_box:
            parse_placed_box(self.body_box, "body_box")

    @property
    def extras(self) -> list[str]:
        """The names in `extra_topics`."""
        return self.extra_topics.replace(",", " ").split()

    @property
    def needs_tf(self) -> bool:
        """Whether a setting asks for exact transforms. TF is read in any case, for up."""
        return bool(self.fixed_frame or self.odometry_topic or self.extras)
