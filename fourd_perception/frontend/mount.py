"""How a sensor is mounted: its axes, which way is up, and from those the rotation to a model's upright axes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..config import Levelling, NetworkSettings
from ..ops.cloud import axes_rotation, subsample
from ..ops.rigid import homogeneous
from .floor import Floor, find_floor
from .levelling import UP, level_rotation
from .suitability import returns

FLOOR_POINTS = 4096
FORWARD = np.array([1.0, 0.0, 0.0])
USUAL_PITCHES = {"full": np.radians([25, -10]), "roll": np.radians([45, 0])}  # of a camera, downwards
STEEPEST_FLOOR_DEG = 15
RETRY_S = 2.0  # between searches for a floor that has not been found, doubling each time
RECHECK_TILT = np.cos(np.radians(4))  # The floor is found afresh once odometry has tilted the sensor by this much.


@dataclass(frozen=True)
class Mount:
    """What is known of it at one cloud.

    Three sets of axes share the sensor's origin: the cloud's own; body axes, with x along the line of sight, in which
    odometry works; and the model's upright axes, in which the network does.
    """

    axes: str  # the cloud's own
    model_axes: str
    is_camera: bool
    body_up: np.ndarray = field(default_factory=lambda: UP)  # against gravity, in body axes
    source: str = "assumed"  # where up comes from: given, floor, or assumed if the sensor is taken to be upright
    askew: bool = False  # Up is not known, and the scene does not look upright.
    doubt: str = ""  # why an up that was given may be wrong
    level: np.ndarray = field(default_factory=lambda: np.eye(3))  # the levelling rotation, in body axes
    _checked_up: np.ndarray = field(default_factory=lambda: UP)  # as it was when it was last given or looked for
    _retry_at: float = 0.0

    @property
    def up(self) -> np.ndarray:
        """Against gravity, in the cloud's own axes."""
        return self.body_up @ self.to_body

    @property
    def to_body(self) -> np.ndarray:
        """From the cloud's own axes to body axes."""
        return axes_rotation(self.axes, "body")

    @cached_property
    def body_to_model(self) -> np.ndarray:
        """From body axes to the model's upright ones."""
        return (axes_rotation("body", self.model_axes) @ self.level).astype(np.float32)

    @cached_property
    def to_model(self) -> np.ndarray:
        """From the cloud's own axes to the model's upright ones."""
        return self.body_to_model @ self.to_body

    @property
    def upright(self) -> np.ndarray:
        """From the cloud's own axes to levelled body axes, in which z is about up."""
        return (self.level @ self.to_body).astype(np.float32)

    @cached_property
    def model_to_camera(self) -> np.ndarray:
        """From the model's upright axes back to the sensor's optical ones."""
        return axes_rotation("body", "optical") @ self.body_to_model.T

    def pose_of_body(self, pose: np.ndarray | None) -> np.ndarray | None:
        """The pose of the body axes, given that of the cloud's."""
        return None if pose is None else pose @ homogeneous(self.to_body.T)

    def turned(self, turn: np.ndarray) -> "Mount":
        """After the sensor has turned by this 3x3 rotation, in body axes."""
        return self if self.source == "assumed" else replace(self, body_up=self.body_up @ turn)

    def with_given_up(self, up: np.ndarray) -> "Mount":
        """With a unit vector for up, in the cloud's own axes."""
        body_up = self.to_body @ up
        return replace(self, body_up=body_up, source="given", askew=False, _checked_up=body_up)

    def wants_floor(self, time: float) -> bool:
        """Whether it is time to look for the floor again."""
        if self.source == "assumed":
            return time >= self._retry_at
        return bool(self.body_up @ self._checked_up < RECHECK_TILT)

    def with_floor(
        self, points: np.ndarray, far: float, pose: np.ndarray | None, time: float, levelling: Levelling
    ) -> "Mount":
        """Take up from the floor, if it shows among the cloud's points within `far` metres."""
        floor = self._find_floor(points, far, self._expected_ups(pose, levelling))
        if floor.up is not None:
            return replace(self, body_up=floor.up, source="floor", askew=False, _checked_up=floor.up)
        # A stream that began well is not refused for what a later cloud happens to show.
        askew = floor.askew and levelling == "full" and time == 0
        return replace(self, askew=askew, _checked_up=self.body_up, _retry_at=time + max(RETRY_S, time))

    def checked_by_floor(self, points: np.ndarray, far: float) -> "Mount":
        """With a doubt, if the floor is far from level by the up that was given. TF is often a mere placeholder."""
        normal = self._find_floor(points, far, [self.body_up]).up
        degrees = 0.0 if normal is None else np.degrees(np.arccos(min(normal @ self.body_up, 1)))
        if degrees < STEEPEST_FLOOR_DEG:
            return self
        return replace(self, doubt=f"the given up is {degrees:.0f} degrees from the floor's; check TF or extrinsics")

    def levelled(self, settings: NetworkSettings) -> "Mount":
        """With a new levelling rotation, if the last one leaves more tilt than the model is used to."""
        tilts = np.radians(settings.input.camera_tilt_deg if self.is_camera else settings.input.lidar_tilt_deg)
        level = level_rotation(self.body_up, settings.levelling, self.level, tilts)
        return self if level is self.level else replace(self, level=level)

    def _find_floor(self, points: np.ndarray, far: float, expected: list[np.ndarray]) -> Floor:
        sparse = subsample(points, 4 * FLOOR_POINTS)
        sparse = sparse[returns(sparse)] @ self.to_body.T
        sparse = subsample(sparse[np.linalg.norm(sparse, axis=1) < far], FLOOR_POINTS)
        return find_floor(sparse, expected, FORWARD if self.is_camera else None)

    def _expected_ups(self, pose: np.ndarray | None, levelling: Levelling) -> list[np.ndarray]:
        if self.source != "assumed":
            return [self.body_up]
        pitches = USUAL_PITCHES[levelling] if self.is_camera else [0.0]
        expected = [np.array([-np.sin(pitch), 0, np.cos(pitch)]) for pitch in pitches]
        # Most fixed frames have z up, but for those that are a sensor's first pose.
        if pose is not None and not np.allclose(pose[:3, :3], np.eye(3), atol=0.1):
            hint = self.to_body @ pose[2, :3]
            if not self.is_camera or abs(hint[0]) < 0.9:
                expected.append(hint)
        return expected
