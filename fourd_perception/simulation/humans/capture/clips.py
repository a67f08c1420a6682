"""Cuts labelled takes into clips of one action each, and drops the broken ones."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .. import skeleton as sk
from ..editing import smoothed_course
from ..labels import (
    ACTIONS,
    IDLE,
    LIE_DOWN,
    LYING,
    OTHER,
    RUN,
    SITTING,
    STAND_UP,
    STANDING,
    UNKNOWN,
    WALK,
    find_onsets,
    runs,
)
from ..motion import Motion
from ..pose import Pose
from ..skeleton import RATE
from .labelling import find_seat, label
from .sources import Take

CONTEXT = 9  # frames of idle or unknown motion that are kept at each end of an action
MAX_TRACKER_ERROR = 0.036  # metres, on average over a clip
_SHORTEST = {IDLE: 1.2, WALK: 1.0, RUN: 0.7}  # seconds; half a second for the rest
# The postures that an action may begin in and end in. Any will do for the others.
_ENDS = {
    "sit_down": ((STANDING,), (SITTING,)),
    "lie_down": (range(LYING), (LYING,)),
    "fall": (range(LYING), (LYING,)),
    "stand_up": (range(SITTING, LYING + 1), (STANDING,)),
    **dict.fromkeys(("walk", "run", "pick_up"), ((STANDING,), (STANDING,))),
}


def clips_of(take: Take) -> Iterator[Motion]:
    """The take's sound clips, named "action/take" and beginning at the origin."""
    for hint, start, end in take.spans:
        frames = slice(round(start * RATE), round(min(end * RATE, len(take.pose))))
        pose = Pose(take.pose.root[frames], take.pose.rotations[frames])
        if len(pose) < RATE / 2:
            continue
        seat = find_seat(pose) if hint in ("sit_down", "stand_up", "seated", "other", "clap") else None
        motion = Motion.labelled(pose.root, pose.rotations, label(pose, hint), "", seat)
        for action, cut in _cuts(motion.actions):
            clip = replace(motion[cut], name=f"{ACTIONS[action]}/{take.name}", subject=take.subject)
            clip = clip if clip.supported.any() else replace(clip, support=None)
            tracked_well = take.error is None or _tracked_well(clip, take.error[frames][cut], action)
            if tracked_well and _plausible(clip, ACTIONS[action]):
                yield clip.starting_at()
                if ACTIONS[action] == "lie_down" and clip.postures[0] == STANDING:
                    yield _as_getting_up(clip)


def _as_getting_up(clip: Motion) -> Motion:
    """Lying down, played backward: captures of getting up from the floor are few."""
    backward = clip[::-1]
    actions = np.where(backward.actions == LIE_DOWN, STAND_UP, backward.actions).astype(np.int8)
    name = clip.name.replace("lie_down/", "stand_up/reversed_")
    return replace(backward, actions=actions, onsets=find_onsets(actions), name=name)


def _cuts(actions: np.ndarray) -> Iterator[tuple[int, slice]]:
    padding = np.isin(actions, (IDLE, UNKNOWN))
    for action in range(len(ACTIONS)):
        for start, end in runs(actions == action):
            if end - start >= _SHORTEST.get(action, 0.5) * RATE:
                context = 0 if action == IDLE else CONTEXT
                before = np.cumprod(padding[:start][::-1][:context]).sum()
                yield action, slice(start - before, end + np.cumprod(padding[end:][:context]).sum())


def _plausible(clip: Motion, action: str) -> bool:
    """Whether the postures and the amount of movement suit the action, and no joint leaps or sinks into the floor."""
    firsts, lasts = _ENDS.get(action, (range(LYING + 1),) * 2)
    joints = clip.joints()
    if action == "other" and np.linalg.norm(np.ptp(joints, axis=0), axis=1).max() < 0.3:
        return False
    jolt = np.linalg.norm(np.diff(joints, 2, axis=0), axis=-1).max()
    return clip.postures[0] in firsts and clip.postures[-1] in lasts and jolt < 0.3 and joints[..., 2].min() > -0.1


def _tracked_well(clip: Motion, error: np.ndarray, action: int) -> bool:
    """A tracker fails in its own ways: it takes a back for a front, and folds up the legs that it cannot see."""
    if error.mean() > MAX_TRACKER_ERROR or error.max() > 3 * MAX_TRACKER_ERROR:
        return False
    headings, joints = clip.headings, clip.joints()
    if np.abs(np.diff(headings)).max() * RATE > 5 or not _stands_plumb(clip, joints):
        return False
    if action == WALK:
        velocity = np.gradient(smoothed_course(clip.root), axis=0)
        forward = np.cos(np.arctan2(velocity[:, 1], velocity[:, 0]) - headings)
        return bool(np.quantile(forward, 0.15) > 0.8 and clip.root[:, 2].min() > 0.8)
    if action == STAND_UP and clip.support is None:
        return False
    if action >= OTHER:
        return bool((clip.postures == STANDING).all())
    return bool(np.abs(np.diff(joints[:, sk.ANKLE, 2], axis=1)).max() < 0.2)


def _stands_plumb(clip: Motion, joints: np.ndarray) -> bool:
    """Whether they reach their full height, and never stand leaning far back. If not, levelling failed."""
    standing = joints[clip.postures == STANDING]
    trunk = standing[:, sk.NECK] - standing[:, sk.ANKLE].mean(1)
    facing = clip.headings[clip.postures == STANDING]
    lean = trunk[:, 0] * np.cos(facing) + trunk[:, 1] * np.sin(facing)
    return bool(len(standing) and standing[:, sk.NECK, 2].max() > 1.39 and lean.min() > -0.28)
