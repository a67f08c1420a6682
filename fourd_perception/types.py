"""The types that every layer shares: a frame, a recording of them, an action segment and a track."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .ops.box import Box

# Class names with a fixed meaning.
IDLE = "idle"
OTHER = "other"  # movement that a model has no name for
NO_SEGMENT = IDLE, OTHER
UNLABELLED = "unlabelled"
BACKGROUND = "background"


@dataclass(frozen=True)
class TrueTrack:
    """What is known of one person or vehicle in one frame, seen or not. Vectors are in the sensor's frame."""

    id: int  # from 1, and the same through the recording
    label: str
    position: np.ndarray  # (3,) the centre of the upright box around all of it, hidden parts too
    size: np.ndarray  # (3,) along the heading, across it, and up
    heading: np.ndarray  # (3,) level and of unit length
    velocity: np.ndarray  # (3,) m/s without the sensor's motion
    points: int  # how many of the frame's are its own
    visible_share: float = 1.0  # of those that it would have with no occlusion, no holes and no edge to the view
    posture: str | None = None  # None where unknown
    action: str | None = None
    onset: bool = False


@dataclass
class Frame:
    """One cloud, with whatever else is known of it."""

    points: np.ndarray  # (N, 3) metres in the sensor's frame
    stamp_ns: int
    pose: np.ndarray | None = None  # (4, 4) the sensor's pose, where it is known
    action: str | None = None  # None where unknown or to be ignored
    labels: np.ndarray | None = None  # (N,) index into the recording's point classes; 0 where unknown
    velocity: np.ndarray | None = None  # (N, 3) m/s without the sensor's motion; NaN where unknown
    moving: np.ndarray | None = None  # (N,) bool, of the labelled points, where velocities are unknown
    image: np.ndarray | None = None  # (H, W, 3) uint8
    intrinsics: np.ndarray | None = None  # (3, 4) from the sensor's frame to the image's pixels
    times: np.ndarray | None = None  # (N,) each point's seconds from the stamp
    up: np.ndarray | None = None  # (3,) against gravity, in the sensor's frame, where it is known
    body_box: Box | None = None  # around the robot's own body
    first_sensor_points: np.ndarray | None = None  # of a merged cloud: a subsample, which shows that sensor's axes
    header: Any = None  # if it came from a message
    height: int = 1  # rows, if the cloud is organised
    fault: str = ""  # why the message could not be read
    onset: bool = False  # a labelled event begins here, which tells two of one action in a row apart
    tracks: Sequence[TrueTrack] = ()
    track_ids: np.ndarray | None = None  # (N,) the id of each point's track, or 0; None where tracks are unknown


@dataclass
class Recording:
    """A named sequence of frames, from a bag, a data set or a simulator."""

    name: str
    frames: Callable[[], Iterator[Frame]]  # reads lazily, from the start each time
    point_classes: tuple[str, ...] = ()
    group: str = ""  # recordings of one group, such as one person's, may be played one after another
    synthetic: bool = False  # made for training, with noise of its own
    lead_in: int = 0  # frames that only set the scene
    notes: Callable[[], list[str]] = field(default=list)  # what went wrong with the source, once it has been read


@dataclass(frozen=True)
class Segment:
    """One finished action."""

    label: str
    start_ns: int
    end_ns: int  # exclusive
    confidence: float
    interrupted: bool = False  # cut short by a reset or the stream's end
    stream_id: int = field(default=0, compare=False)
    track_id: int = 0  # whose action it is; 0 from a model that names one action for the whole scene


@dataclass(frozen=True)
class Track:
    """A person or a vehicle that is being followed. Vectors are in the sensor's frame."""

    id: int  # from 1, and never reused within a stream
    label: str
    confidence: float
    position: np.ndarray  # (3,) metres: the centre of an upright box around all of it, hidden parts too
    size: np.ndarray  # (3,) metres along the box's axes: its heading, across that, and up
    orientation: np.ndarray  # (4,) of those axes, as a quaternion x, y, z, w
    velocity: np.ndarray  # (3,) m/s, without the sensor's own motion
    visible: bool  # False while it is hidden, and only predicted
    posture: str | None = None  # None from a model without postures
    action: str | None = None  # the best guess now; None from a model without actions
    action_scores: np.ndarray | None = None  # probabilities, in the order of `action_classes`
