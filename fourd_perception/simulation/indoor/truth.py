"""What is known about the people in a simulated frame."""

from dataclasses import dataclass, field

import numpy as np

from ...types import UNLABELLED, Frame, TrueTrack
from ..humans import PARTS

POINT_CLASSES = (UNLABELLED, "background", *PARTS)


@dataclass
class IndoorFrame(Frame):
    """It has a track for everybody, seen or not. One who lies has a heading from head to feet.

    Its `action` is that of the nearest person in view who is not idle.
    """

    track_ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))  # (N,) 0 for nobody's
    tracks: list[TrueTrack] = field(default_factory=list)
