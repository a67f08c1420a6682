"""PointCloud2 to arrays. It reads rclpy's messages and rosbags' alike."""

from typing import Any

import numpy as np

from ..geometry.cloud import MAX_POINTS

DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8", 11: "?"}


def stamp_ns(message: Any) -> int:
    return to_ns(message.header.stamp)


def to_ns(time: Any) -> int:
    return time.sec * 10**9 + time.nanosec


def has_field(cloud: Any, name: str) -> bool:
    return any(field.name == name for field in cloud.fields)


def read_points(cloud: Any, names: tuple[str, str, str] = ("x", "y", "z")) -> np.ndarray:
    """(N, 3). For every common driver this is a view of the message, not a copy."""
    x, y, z = columns = [read_field(cloud, name) for name in names]
    first, second, third = (column.ctypes.data for column in columns)
    if x.dtype == y.dtype == z.dtype and second - first == third - second == x.itemsize and x.base is y.base:
        return np.lib.stride_tricks.as_strided(x, (len(x), 3), (x.strides[0], x.itemsize), writeable=False)
    return np.stack(columns, 1)


def read_field(cloud: Any, name: str) -> np.ndarray:
    """(N,) in the message's order."""
    field = next((field for field in cloud.fields if field.name == name), None)
    if field is None:
        raise ValueError(f"the cloud has no field {name!r}, only {[field.name for field in cloud.fields]}")
    if field.datatype not in DATATYPES:
        raise ValueError(f"field {name!r} has the unknown datatype {field.datatype}")
    dtype = np.dtype(DATATYPES[field.datatype]).newbyteorder(">" if cloud.is_bigendian else "<")
    if field.offset + dtype.itemsize > cloud.point_step:
        raise ValueError(f"field {name!r} at offset {field.offset} runs past the point_step of {cloud.point_step}")
    if not 0 < cloud.height * cloud.width <= MAX_POINTS:
        raise ValueError(f"the cloud is {cloud.width} by {cloud.height} points; it must have 1 to {MAX_POINTS:,}")
    strides = _row_step(cloud), cloud.point_step
    return np.ndarray((cloud.height, cloud.width), dtype, cloud.data, field.offset, strides).reshape(-1)


def _row_step(cloud: Any) -> int:
    packed = cloud.width * cloud.point_step
    if cloud.row_step >= packed and cloud.row_step * cloud.height == len(cloud.data):
        return cloud.row_step
    if packed * cloud.height == len(cloud.data):  # Some drivers leave row_step wrong.
        return packed
    raise ValueError(
        f"its {len(cloud.data)} bytes of data do not make {cloud.height} rows of {cloud.width} points "
        f"with point_step {cloud.point_step} and row_step {cloud.row_step}"
    )
