"""Bags of the RealSense SDK and Viewer. They are ROS 1 bags, with topics, depth units and an Image of their own."""

import re
import struct

_IMAGE_TOPIC = re.compile(r"/device_\d+/sensor_\d+/(?P<stream>[A-Za-z]+)_\d+/image/data")


def stream_of(topic: str) -> str | None:
    """Depth, Color, Infrared and so on, for a topic of the SDK's images."""
    match = _IMAGE_TOPIC.fullmatch(topic)
    return match["stream"] if match else None


def info_topic(image_topic: str) -> str:
    """Where the SDK puts a stream's CameraInfo."""
    return image_topic.removesuffix("/image/data") + "/info/camera_info"


def units_topics(image_topic: str) -> list[str]:
    """Where the SDK's versions put the sensor's metres for each unit of depth, as a Float32."""
    sensor = image_topic.rsplit("/", 3)[0]
    return [f"{sensor}/option/{name}/value" for name in ("Depth Units", "Depth_Units")]


def split_image(data: bytes) -> tuple[bytes, float]:
    """A standard ROS 1 Image, and the depth units that newer SDKs append to it, or 0."""
    end = 0
    # Skip the three fields of variable length: the frame's name, the encoding and the pixels. Each comes after some
    # fields of fixed size, and begins with its length.
    for fixed in (12, 8, 5):
        end += fixed + 4 + int.from_bytes(data[end + fixed : end + fixed + 4], "little")
    if len(data) != end + 4:
        return data, 0.0
    return data[:end], struct.unpack_from("<f", data, end)[0]
