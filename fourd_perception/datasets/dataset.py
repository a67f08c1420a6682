"""What training and evaluation need to know of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..config import UNLABELLED_COLOUR
from ..model.colours import distinct_colours
from ..ops.cloud import Axes
from ..types import UNLABELLED, Recording


@dataclass
class Dataset:
    """One split's recordings, with their classes and what kind of sensor made them."""

    recordings: list[Recording]
    rate_hz: float
    credit: str
    source: str  # tells this data from any other in the cache
    point_classes: dict[str, str] = field(default_factory=lambda: {UNLABELLED: UNLABELLED_COLOUR})  # name -> colour
    action_classes: list[str] = field(default_factory=list)
    axes: Axes = "optical"
    forward_view: bool = False
    sensor_axes: str | None = None  # as for a Perceiver
    events: bool = False  # long recordings with a few labelled events, from which training cuts and balances streams
    new_actions: bool = False  # whether those events are actions, or frames with point labels
    base: str | None = None  # a model whose answers stand in for the truth that the data lacks
    clips: bool = False  # one action each, from a fixed sensor: training joins them into streams
    posed: bool = False  # its poses are given to the step, in training and evaluation alike
    merges_repeats: bool = False  # Its benchmark counts two of one action in a row as one segment.
    moving_speed: float = 0.3  # m/s above which a point counts as moving
    track_classes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # as in `TrackSettings`
    postures: tuple[str, ...] = ()
    per_track: bool = False  # Training takes each track's own points and action, and not whole frames.
    origin: str = ""  # `source` without its revision: a run can be resumed on data of the same origin

    @property
    def teaches_tracks(self) -> bool:
        """Whether a network that trains on it learns to find its objects."""
        return bool(self.track_classes) and not self.per_track

    @property
    def from_camera(self) -> bool:
        """Whether its clouds are a depth camera's, and not a LiDAR's."""
        return self.axes == "optical"


def coloured(names: Sequence[str]) -> dict[str, str]:
    """Point classes for these names: `unlabelled` and then each name, with a colour of its own."""
    return {UNLABELLED: UNLABELLED_COLOUR} | distinct_colours(names)
