"""What the name of a TF frame says about it, by REP 103, 105 and 120 and by the habits of common drivers."""

import re

# A prefix counts only as a namespace. `velodyne_base_link` is a sensor's housing, and `fourd_odom` its first pose.
_WORLD = re.compile(r"(^|/)(odom|map|world)$")
_FOOTPRINT = re.compile(r"(^|[/_])base_footprint$")
_BASE_LINK = re.compile(r"(^|/)base_link$")
_ODOMETRY_ORIGIN = re.compile(r"(^|/)(camera_init|odom_(lidar|combined|frame)|\w+_odom)$")
_LIDAR = re.compile(r"lidar|velodyne|livox|ouster|hesai|pandar|(^|/)os\d?_sensor", re.IGNORECASE)


def is_world(frame: str) -> bool:
    """Whether it is one of the fixed frames whose z points up by convention."""
    return bool(_WORLD.search(frame))


def is_fixed(frame: str) -> bool:
    """Whether it stands still while the robot moves, be it level or not."""
    return is_world(frame) or bool(_ODOMETRY_ORIGIN.search(frame))


def is_footprint(frame: str) -> bool:
    """Whether it is a robot's projection on the floor."""
    return bool(_FOOTPRINT.search(frame))


def is_base(frame: str) -> bool:
    """Whether it is a robot's base, which is level or near it."""
    return is_footprint(frame) or bool(_BASE_LINK.search(frame))


def is_optical(frame: str) -> bool:
    """Whether it is a camera's frame with z forward and y down."""
    return "optical" in frame.lower()


def is_lidar(frame: str) -> bool:
    """Whether it is named as the drivers of 3D LiDARs name theirs."""
    return bool(_LIDAR.search(frame))
