"""Depth images to points, and colour images to arrays, raw or compressed. It needs no cv_bridge."""

import io
from typing import Any

import numpy as np
from PIL import Image

from ..ops.cloud import MAX_POINTS
from . import realsense
from .camera import Camera, is_rectified, is_stereo, rays, read_camera

DEPTH_TYPES = {"16UC1": "u2", "mono16": "u2", "32FC1": "f4"}
COLOUR_CHANNELS = {"rgb8": (3, [0, 1, 2]), "bgr8": (3, [2, 1, 0]), "rgba8": (4, [0, 1, 2]), "bgra8": (4, [2, 1, 0])}
COLOUR_CHANNELS |= {"8UC3": COLOUR_CHANNELS["bgr8"], "mono8": (1, [0, 0, 0])}
MILLIMETRE = 0.001  # the unit of 16-bit depth, by REP 118
DEPTH_HEADER_BYTES = 12  # of compressedDepth: a format number, and two floats that undo its inverse depth


def is_depth(image: Any) -> bool:
    """Whether an Image or a CompressedImage has one of the encodings of depth."""
    encoding = image.format.partition(";")[0].strip() if hasattr(image, "format") else image.encoding
    return encoding in DEPTH_TYPES


def read_depth(image: Any) -> np.ndarray:
    """An image's depth: (H, W) whole millimetres or float metres. Raises ValueError if it cannot be read."""
    if hasattr(image, "format"):
        return _unpack_depth(image)
    if image.encoding not in DEPTH_TYPES:
        raise ValueError(f"an image encoded as {image.encoding} is no depth image, which is 16UC1 or 32FC1")
    return _pixels(image, DEPTH_TYPES[image.encoding], 1)[..., 0]


def read_colour(image: Any) -> np.ndarray:
    """An image's colours: (H, W, 3) RGB bytes. Raises ValueError if it cannot be read."""
    if hasattr(image, "format"):
        return np.asarray(_open(image.data).convert("RGB"))
    if image.encoding not in COLOUR_CHANNELS:
        raise ValueError(f"colour encoded as {image.encoding} cannot be read; use {', '.join(COLOUR_CHANNELS)}")
    channels, order = COLOUR_CHANNELS[image.encoding]
    return np.ascontiguousarray(_pixels(image, "u1", channels)[..., order])


def info_topic(image_topic: str) -> str:
    """Where drivers put an image's CameraInfo."""
    if realsense.stream_of(image_topic):
        return realsense.info_topic(image_topic)
    return image_topic.removesuffix("/compressedDepth").removesuffix("/compressed").rpartition("/")[0] + "/camera_info"


def depth_info_topic(image_topic: str, sensor_index: int, camera_info: str) -> str:
    """The CameraInfo topic of one of several sensors. The setting `camera_info` applies to the first alone."""
    return camera_info if camera_info and sensor_index == 0 else info_topic(image_topic)


def depth_is_rectified(info: Any, topic: str) -> bool:
    """Whether the depth images on this topic are free of the distortion that their CameraInfo gives."""
    return is_rectified(topic) or is_stereo(info)


def depth_points(depth: np.ndarray, info: Any, topic: str) -> np.ndarray:
    """(H, W) -> (H * W, 3) in optical axes, and NaN where there was no return. `topic` is the image's."""
    return _along_rays(depth, read_camera(info, depth.shape, depth_is_rectified(info, topic)))


def back_project(depth: np.ndarray, intrinsics: np.ndarray) -> np.ndarray:
    """`depth_points` for a pinhole camera that is given as a 3x3."""
    (fx, _, cx), (_, fy, cy), _ = intrinsics
    return _along_rays(depth, Camera(depth.shape, fx, fy, cx, cy))


def in_metres(depth: np.ndarray, unit: float = MILLIMETRE) -> np.ndarray:
    """Float32 depth in metres. Whole numbers count in `unit` metres, and 0 and 65535 become NaN: no return."""
    metres = depth.astype(np.float32)
    if depth.dtype.kind != "u":
        return metres
    return np.where((metres == 0) | (metres == 65535), np.float32(np.nan), metres * np.float32(unit))


def _along_rays(depth: np.ndarray, camera: Camera) -> np.ndarray:
    with np.errstate(invalid="ignore", over="ignore"):
        return (rays(camera) * in_metres(depth).reshape(-1)).T


def _pixels(image: Any, kind: str, channels: int) -> np.ndarray:
    dtype = np.dtype(kind).newbyteorder(">" if image.is_bigendian else "<")
    _check_size(image.width, image.height)
    if image.step < image.width * channels * dtype.itemsize or image.step * image.height != len(image.data):
        raise ValueError(f"its {len(image.data)} bytes do not make {image.height} rows of {image.width} pixels")
    strides = image.step, channels * dtype.itemsize, dtype.itemsize
    return np.ndarray((image.height, image.width, channels), dtype, image.data, 0, strides)


def _unpack_depth(image: Any) -> np.ndarray:
    if "compressedDepth" not in image.format:
        raise ValueError(f"depth sent as {image.format!r} has been through a colour codec; use compressedDepth or raw")
    if "rvl" in image.format:
        raise ValueError("compressedDepth in the rvl format cannot be read; set its format to png")
    picture = _open(image.data[DEPTH_HEADER_BYTES:])
    if not picture.mode.startswith("I"):
        raise ValueError("its depth has only 8 bits")
    depth = np.asarray(picture).astype(np.uint16)
    if not image.format.startswith("32FC1"):
        return depth
    scale, offset = np.frombuffer(image.data, "<f4", 2, 4)
    with np.errstate(all="ignore"):
        return np.where(depth > 0, scale / (depth - offset), np.nan).astype(np.float32)


def _open(data: Any) -> Image.Image:
    try:
        picture = Image.open(io.BytesIO(data), formats=["JPEG", "PNG"])
        _check_size(*picture.size)
        picture.load()
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"the image is not a whole JPEG or PNG: {error}") from None
    return picture


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= 4 * MAX_POINTS:
        raise ValueError(f"the image is {width} by {height}; it must have 1 to {4 * MAX_POINTS:,} pixels")
