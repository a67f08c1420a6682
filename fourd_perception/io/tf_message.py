"""A serialised TFMessage as plain tuples.

TF is read whether or not poses are asked for, and a robot may send thousands of transforms a second. A general
deserialiser builds six objects for each of them, which costs as much as a small model's step.
"""

import struct

Link = tuple[tuple[float, ...], tuple[float, ...]]  # a translation and a quaternion
Transform = tuple[str, str, Link, int]  # the parent, the child, the child's pose, and the stamp in nanoseconds

_PREAMBLE = 4  # bytes that give the byte order. CDR aligns each number from their end.
_LAYOUTS = {order: [struct.Struct(order + form) for form in ("I", "iII", "7d")] for order in "<>"}


def read_transforms(cdr: bytes) -> list[Transform]:
    """The transforms in a serialised TFMessage. Raises ValueError if it is cut short or damaged."""
    length, stamp_and_length, pose = _LAYOUTS[">" if cdr[:2] == b"\0\0" else "<"]
    body, offset, transforms = bytes(cdr[_PREAMBLE:]), length.size, []
    try:
        for _ in range(length.unpack_from(body)[0]):
            seconds, nanoseconds, size = stamp_and_length.unpack_from(body, offset)
            offset += stamp_and_length.size
            parent = body[offset : offset + size - 1].decode()  # A string's size counts its closing zero.
            offset = _aligned(offset + size, 4)
            (size,) = length.unpack_from(body, offset)
            offset += length.size
            child = body[offset : offset + size - 1].decode()
            offset = _aligned(offset + size, 8)
            numbers = pose.unpack_from(body, offset)
            offset += pose.size
            transforms.append((parent, child, (numbers[:3], numbers[3:]), seconds * 10**9 + nanoseconds))
    except (struct.error, UnicodeDecodeError):
        raise ValueError("a TF message is damaged") from None
    return transforms


def _aligned(offset: int, size: int) -> int:
    """The next offset that is a multiple of `size`."""
    return offset + -offset % size
