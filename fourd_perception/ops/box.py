"""A box that a user has drawn around something, such as the robot's own body."""

import re
from typing import NamedTuple

import numpy as np

_WORD = re.compile(r"""[^\s,;\[\]()'"]+""")


class Box(NamedTuple):
    """An axis-aligned box in some frame of the robot."""

    low: np.ndarray  # (3,) metres, in the box's own frame
    high: np.ndarray
    from_sensor: np.ndarray = np.eye(4)  # takes the sensor's points into that frame

    def contains(self, points: np.ndarray) -> np.ndarray:
        """(N,) for (N, 3) points in the sensor's frame."""
        inside = np.ones(len(points), bool)
        for row, low, high in zip(self.from_sensor[:3].astype(np.float32), self.low, self.high, strict=True):
            along = points @ row[:3] + row[3]
            inside &= (along >= low) & (along <= high)
        return inside


def parse_box(limits: object, name: str) -> Box:
    """From xmin, xmax, ymin, ymax, zmin and zmax, as six numbers or as text. Errors call it by `name`."""
    words = _WORD.findall(limits) if isinstance(limits, str) else limits
    try:
        low, high = np.array(words, float).reshape(3, 2).T
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be six numbers, 'xmin xmax ymin ymax zmin zmax', not {limits!r}") from None
    if not (low < high).all():
        raise ValueError(f"each of {name}'s minima must be below its maximum")
    return Box(low, high)


def parse_placed_box(text: str, name: str) -> tuple[Box, str]:
    """A box, and the name of its frame if that follows the six numbers."""
    words = _WORD.findall(text)
    if len(words) == 7 and re.match(r"[A-Za-z_/]", words[6]):
        return parse_box(" ".join(words[:6]), name), words[6]
    return parse_box(text, name), ""
