"""What is known about the people in a simulated frame."""

from dataclasses import dataclass, field

import numpy as np

from ...types import UNLABELLED, Frame
from ..humans import PARTS

POINT_CLASSES = (UNLABELLED, "background", *PARTS)


@dataclass(frozen=True)
class PersonTruth:
    """One person in one frame, seen or not. Vectors are in the sensor's frame."""

    id: int  # from 1, and the same through the episode
    position: np.ndarray  # (3,) the centre of the upright box around the whole body, hidden parts too
    size: np.ndarray  # (3,) along the heading, across it, and up
    heading: np.ndarray  # (3,) level and of unit length: the way that they face, or from head to feet if they lie
    velocity: np.ndarray  # (3,) m/s of the hips without the sway of each step, and without the sensor's motion
    posture: str | None  # None where it is unknown
    action: str | None
    onset: bool  # an event has begun since the last frame
    pixels: int  # how many of the frame's points are theirs
    visible_share: float  # of the pixels that they would have with no occlusion, no holes and no edge to the image
    joints: np.ndarray | None = None  # (J, 3) in the order of `humans.JOINTS`


@dataclass
class IndoorFrame(Frame):
    """Its `action` is that of the nearest person in view who is not idle."""

    person_ids: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint8))  # (N,) 0 for nobody's
    people: list[PersonTruth] = field(default_factory=list)
