"""PointCloud2 to arrays. It reads rclpy's messages and rosbags' alike."""

import warnings
from typing import Any

import numpy as np

from ..ops.cloud import MAX_POINTS

DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8", 9: "i8", 10: "u8", 11: "?"}
TIME_FIELDS = ("time", "t", "timestamp", "time_stamp", "offset_time", "timestamps")
SWEEP_S = (0.005, 0.35)  # the least and the most that one sweep takes


def stamp_ns(message: Any) -> int:
    """The stamp in a message's header, in nanoseconds."""
    return to_ns(message.header.stamp)


def to_ns(time: Any) -> int:
    """A `builtin_interfaces/Time` in nanoseconds."""
    return time.sec * 10**9 + time.nanosec


def has_field(cloud: Any, name: str) -> bool:
    """Whether a cloud has a field of this name."""
    return any(field.name == name for field in cloud.fields)


def read_points(cloud: Any, names: tuple[str, str, str] = ("x", "y", "z")) -> np.ndarray:
    """Three fields as (N, 3). For every common driver this is a view of the message, not a copy."""
    x, y, z = columns = [read_field(cloud, name) for name in names]
    first, second, third = (column.ctypes.data for column in columns)
    are_adjacent = second - first == third - second == x.itemsize and x.strides[0] >= 3 * x.itemsize
    if are_adjacent and x.dtype == y.dtype == z.dtype:
        return np.lib.stride_tricks.as_strided(x, (len(x), 3), (x.strides[0], x.itemsize), writeable=False)
    return np.stack(columns, 1)


def read_times(cloud: Any) -> np.ndarray | None:
    """Each point's seconds from the stamp, or None if the cloud does not give times that span about one sweep.

    A field of one name may hold seconds or nanoseconds, from the stamp or from an epoch, depending on the driver. So
    the unit is taken to be the one in which the times span a plausible sweep.
    """
    if not (name := next((name for name in TIME_FIELDS if has_field(cloud, name)), None)):
        return None
    raw = read_field(cloud, name).astype(np.float64)
    known = np.isfinite(raw) & (raw != 0)  # Cells with no return are often left at zero.
    if not known.any():
        return None
    first, last = raw.min(initial=np.inf, where=known), raw.max(initial=-np.inf, where=known)
    unit = next((unit for unit in (1, 1e-3, 1e-6, 1e-9) if SWEEP_S[0] <= (last - first) * unit <= SWEEP_S[1]), None)
    if unit is None:
        return None
    origin = 0.0
    if max(abs(first), abs(last)) * unit > 2 * SWEEP_S[1]:
        origin = stamp_ns(cloud) * 1e-9 / unit
        if abs(first - origin) * unit > 2 * SWEEP_S[1]:  # The points are on the sensor's clock, and the stamp is not.
            origin = first
    return np.where(known, (raw - origin) * unit, 0)


def read_colours(cloud: Any) -> np.ndarray | None:
    """(H, W, 3) of an organised cloud with packed colour, whose bits must never pass through a float."""
    name = next((name for name in ("rgb", "rgba") if has_field(cloud, name)), None)
    if not name or min(cloud.height, cloud.width) < 16 or (packed := read_field(cloud, name)).itemsize != 4:
        return None
    bits = packed.view(packed.dtype.str[0] + "u4").astype("<u4")
    return bits.view("u1").reshape(cloud.height, cloud.width, 4)[..., 2::-1].copy()


def check_byte_order(points: np.ndarray) -> None:
    """Raise ValueError if the points were read in the wrong byte order, which gives floats of absurd sizes."""
    with np.errstate(all="ignore"):
        sizes = np.abs(points[:: len(points) // 64 + 1].astype(np.float64))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    if np.count_nonzero((sizes < 1e-9) | (sizes > 1e9)) > len(sizes) / 3:
        raise ValueError("its coordinates are absurd; most likely is_bigendian is set on little-endian data")


def read_field(cloud: Any, name: str) -> np.ndarray:
    """One field as (N,), in the message's order. Raises ValueError if the cloud lacks it or is malformed."""
    if not 0 < cloud.height * cloud.width <= MAX_POINTS:
        raise ValueError(f"the cloud is {cloud.width} by {cloud.height} points; it must have 1 to {MAX_POINTS:,}")
    field = next((field for field in cloud.fields if field.name == name), None)
    if field is None:
        raise ValueError(f"the cloud has no field {name!r}, only {[field.name for field in cloud.fields]}")
    if field.datatype not in DATATYPES:
        raise ValueError(f"field {name!r} has the unknown datatype {field.datatype}")
    dtype = np.dtype(DATATYPES[field.datatype]).newbyteorder(">" if cloud.is_bigendian else "<")
    if field.offset + dtype.itemsize > cloud.point_step:
        raise ValueError(f"field {name!r} at offset {field.offset} runs past the point_step of {cloud.point_step}")
    strides = _row_step(cloud), cloud.point_step
    return np.ndarray((cloud.height, cloud.width), dtype, cloud.data, field.offset, strides).reshape(-1)


def _row_step(cloud: Any) -> int:
    packed = cloud.width * cloud.point_step
    if cloud.row_step >= packed and cloud.row_step * cloud.height == len(cloud.data):
        return cloud.row_step
    if packed * cloud.height == len(cloud.data):
        warnings.warn("a cloud's row_step disagrees with its data, whose rows are taken as packed", stacklevel=1)
        return packed
    raise ValueError(
        f"its {len(cloud.data)} bytes of data do not make {cloud.height} rows of {cloud.width} points "
        f"with point_step {cloud.point_step} and row_step {cloud.row_step}"
    )
