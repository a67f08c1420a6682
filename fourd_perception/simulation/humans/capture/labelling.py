"""Frame labels for recorded motion. The publisher's name says what happens, and the kinematics say when.

A frame that fits no rule is unknown. So is all of an action that the kinematics do not bear out.
"""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_closing, binary_dilation, binary_opening, gaussian_filter1d
from scipy.signal import find_peaks

from .. import skeleton as sk
from ..editing import smoothed_course
from ..labels import ACTIONS, IDLE, OTHER, RUN, UNKNOWN, WALK, runs
from ..motion import Support
from ..pose import Pose
from ..skeleton import RATE

# Besides the actions: `gait` is walking and running in one take, `travelling` is `other` that covers ground, and
# `seated` is idle on a seat.
HINTS = (*ACTIONS, "gait", "travelling", "seated")
DOUBT = 3  # frames that are unknown on each side of an event


@dataclass
class Kinematics:
    """What the rules look at, for each frame."""

    joints: np.ndarray  # (T, J, 3)
    speeds: np.ndarray  # (T, J), m/s
    travel: np.ndarray  # (T,): the speed of the hips over the floor, without the sway of steps
    wrists: np.ndarray  # (T, 2, 3), from the chest and in its axes

    @classmethod
    def of(cls, pose: Pose) -> "Kinematics":
        joints, orientations = pose.kinematics()
        travel = np.linalg.norm(np.gradient(smoothed_course(pose.root), axis=0), axis=-1) * RATE
        wrists = (joints[:, sk.WRIST] - joints[:, [sk.CHEST]]) @ orientations[:, sk.CHEST]
        return cls(joints, np.linalg.norm(_velocity(joints), axis=-1), travel, wrists)

    @property
    def still(self) -> np.ndarray:
        calm = (self.speeds[:, sk.WRIST + sk.ANKLE].max(1) < 0.25) & (
            self.speeds[:, [sk.PELVIS, sk.NECK]].max(1) < 0.14
        )
        return _lasting(calm, 8)

    @property
    def striding(self) -> np.ndarray:
        feet = gaussian_filter1d(self.speeds[:, sk.ANKLE].max(1), 5, mode="nearest")
        upright = (self.joints[:, sk.PELVIS, 2] > 0.68) & (self.joints[:, sk.NECK, 2] > 1.1)
        return _lasting(_bridged((self.travel > 0.28) & (feet > 0.45), 20) & upright, 15)


def label(pose: Pose, hint: str) -> np.ndarray:
    """The action (T,) of each frame of a recording that is said to show `hint`."""
    body = Kinematics.of(pose)
    actions = np.where(body.still, IDLE, UNKNOWN)
    if hint in ("walk", "run"):
        actions[body.striding] = ACTIONS.index(hint)
    elif hint in ("idle", "seated"):
        actions[body.speeds[:, sk.WRIST + sk.ANKLE].max(1) < 0.7] = IDLE
    elif hint in ("other", "travelling"):
        actions[_bridged(~body.still, 20)] = OTHER
        actions[body.striding & (body.travel > 0.5) & (hint == "other")] = UNKNOWN
    else:
        actions[body.striding & (body.travel < 1.7)] = WALK
        actions[body.striding & (body.travel > 2.1)] = RUN
    if hint in _FINDERS:
        event = _FINDERS[hint](body)
        if not event.any():
            return np.full(len(pose), UNKNOWN)
        actions[binary_dilation(event, iterations=DOUBT)] = UNKNOWN
        actions[event] = ACTIONS.index(hint)
    return actions


def find_seat(pose: Pose) -> Support | None:
    """The seat under somebody who stays with their hips low, well behind their feet, and their trunk up."""
    joints, orientations = pose.kinematics()
    hips, ahead = joints[:, sk.PELVIS], joints[:, sk.KNEE].mean(1) - joints[:, sk.PELVIS]
    seated = (hips[:, 2] > 0.36) & (hips[:, 2] < min(0.69, hips[[0, -1], 2].min() + 0.05))
    seated &= (np.linalg.norm(ahead[:, :2], axis=1) > 0.27) & (joints[:, sk.NECK, 2] - hips[:, 2] > 0.35)
    seated &= np.linalg.norm((joints[:, sk.ANKLE].mean(1) - hips)[:, :2], axis=1) > 0.15
    if seated.sum() < 4 or not (seated[:4].any() or seated[-4:].any()):
        return None
    (x, y, z), left = np.median(hips[seated], axis=0).tolist(), orientations[seated, sk.PELVIS, :, 1].mean(0)
    return Support("seat", z - sk.SEAT_TO_HIP, x, y, float(np.arctan2(-left[0], left[1])))


def _velocity(points: np.ndarray) -> np.ndarray:
    return np.gradient(gaussian_filter1d(points, 1.5, axis=0, mode="nearest"), axis=0) * RATE


def _bridged(mask: np.ndarray, frames: int) -> np.ndarray:
    """With gaps of fewer frames than this filled."""
    return binary_closing(np.pad(mask, frames), np.ones(frames))[frames:-frames]


def _lasting(mask: np.ndarray, frames: int) -> np.ndarray:
    """Without the stretches of fewer frames than this."""
    return binary_opening(mask, np.ones(frames))


def _around(mask: np.ndarray, frame: int | np.integer) -> np.ndarray:
    """The one stretch of the mask that holds a frame."""
    kept = np.zeros_like(mask)
    for start, end in runs(mask):
        kept[start:end] = start <= frame < end
    return kept


def _change_of_level(body: Kinematics, way: int, least: float, gap: int) -> np.ndarray:
    """The trunk's movement around its fastest rise (`way` 1) or descent (-1), if the neck goes `least` metres."""
    heights = body.joints[:, [sk.PELVIS, sk.NECK], 2]
    rise = _velocity(heights)
    leaning = np.linalg.norm(_velocity(body.joints[:, sk.NECK] - body.joints[:, sk.PELVIS]), axis=1)
    moving = (np.abs(rise).max(1) > 0.1) | (leaning > 0.17)
    moving &= ~(body.striding & (heights[:, 0] > 0.8) & (heights[:, 1] > 1.33))
    event = _around(_bridged(moving, gap), (way * rise.sum(1)).argmax())
    return event & bool(event.any() and way * (heights[event, 1][-1] - heights[event, 1][0]) > least)


def _pick_up(body: Kinematics) -> np.ndarray:
    neck = body.joints[:, sk.NECK, 2]
    lowest = neck.argmin()
    before, after = neck[: lowest + 1].max(), neck[lowest:].max()
    event = _around(neck < np.where(np.arange(len(neck)) < lowest, before, after) - 0.05, lowest)
    whole = min(before, after) > max(1.2, neck[lowest] + 0.3)
    return binary_dilation(event, iterations=2) & (whole and body.joints[event][:, sk.WRIST, 2].min() < 0.55)


def _arm_action(body: Kinematics, core: np.ndarray) -> np.ndarray:
    """The frames of `core`, with the arm's way up before them and down after."""
    moving = np.linalg.norm(_velocity(body.wrists), axis=-1).max(1) > 0.3
    near = binary_dilation(core, iterations=round(0.5 * RATE))
    return _around(_bridged(core | (moving & near), 8), core.argmax())


def _wave(body: Kinematics) -> np.ndarray:
    raised = body.wrists[..., 2] > 0.08
    side = raised.sum(0).argmax()
    hand = body.joints[:, sk.FINGERTIP[side]] - body.joints[:, sk.SHOULDER[side]]
    turns = max(
        sum(raised[find_peaks(way * axis, prominence=0.07)[0], side].sum() for way in (1, -1)) for axis in hand.T
    )
    return _arm_action(body, _bridged(raised[:, 0] | raised[:, 1], 25)) & (turns >= 2)


def _clap(body: Kinematics) -> np.ndarray:
    gap = np.linalg.norm(body.wrists[:, 0] - body.wrists[:, 1], axis=1)
    claps = find_peaks(-gap, height=-0.28, prominence=0.035)[0]
    core = np.zeros(len(gap), bool)
    core[claps] = True
    return _arm_action(body, _bridged(core, 35)) & (len(claps) >= 2)


def _reach(body: Kinematics) -> np.ndarray:
    arms = body.joints[:, sk.WRIST] - body.joints[:, sk.SHOULDER]
    out = (np.linalg.norm(arms, axis=-1) > 0.36) & (arms[..., 2] > -0.3)
    return _arm_action(body, _bridged(out.any(1), 15))


_FINDERS = {
    "sit_down": lambda body: _change_of_level(body, -1, 0.2, 10),
    "stand_up": lambda body: _change_of_level(body, 1, 0.2, 12),
    "lie_down": lambda body: _change_of_level(body, -1, 0.4, 30),
    "fall": lambda body: _change_of_level(body, -1, 0.6, 10),
    "pick_up": _pick_up,
    "wave": _wave,
    "clap": _clap,
    "reach": _reach,
}
