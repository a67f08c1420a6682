"""Making longer and richer motion out of clips: joining, looping, bending along a path, layering and reseating."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d

from .labels import IDLE, RUN, UNKNOWN, WALK
from .motion import FRAME_FIELDS, Motion
from .pose import Pose
from .rotations import Z, about, blend, cross_fade, inverse, rotate, smoothstep
from .skeleton import ANKLE, ARMS, CHEST, PELVIS, RATE, SEAT_TO_HIP, SIDES, SPINE, WRIST, forward_kinematics

NOTICEABLE = 0.12  # A change of pose by more than this `mismatch` is too large to be called idle.


def fit_yaw(fixed: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The yaw that best turns one pose's joints (..., J, 3) about their hips onto another's (2D Procrustes analysis),
    and the root mean square distance that is left."""
    a, b = (joints[..., :2] - joints[..., :1, :2] for joints in (fixed, moving))
    cosine, sine = (a * b).sum((-1, -2)), (a[..., 1] * b[..., 0] - a[..., 0] * b[..., 1]).sum(-1)
    squares = (a**2).sum((-1, -2)) + (b**2).sum((-1, -2)) - 2 * np.hypot(sine, cosine)
    squares = squares + ((fixed[..., 2] - moving[..., 2]) ** 2).sum(-1)
    return np.arctan2(sine, cosine), np.sqrt(np.maximum(squares, 0) / fixed.shape[-2])


def mismatch(first: Motion, second: Motion) -> float:
    """How far, in canonical metres, the second clip's first pose is from the first clip's last."""
    return float(fit_yaw(first[-1:].joints()[0] / first.scale, second[:1].joints()[0] / second.scale)[1])


def aligned(first: Motion, second: Motion) -> Motion:
    """The second clip, scaled and placed to carry on from the first; on the same seat or bed if both are on one."""
    second = second.scaled(first.scale)
    before, after = first.support, second.support
    if before and after and before.kind == after.kind and first.supported[-1] and second.supported[0]:
        return second.supported_at((before.x, before.y), before.yaw)
    yaw, _ = fit_yaw(first[-1:].joints()[0], second[:1].joints()[0])
    if first.root[-1, 2] > 0.6 * first.scale:  # Upright, the hips say more than swinging limbs do.
        yaw = first[-1:].headings[0] - second[:1].headings[0]
    second = second.placed(0.0, -second.root[0, :2]).placed(float(yaw))
    # Slowing from one speed to the other covers some ground, and without it the hips would overshoot and come back.
    before_step, after_step = _step(first[-2:]), _step(second[:2])
    return second.placed(0.0, (first.root[-1] + before_step + 3 * (before_step - after_step))[:2])


def _step(pair: Motion) -> np.ndarray:
    return pair.root[-1] - pair.root[0]


def join(first: Motion, second: Motion, fade: float | None = None, align: bool = True) -> Motion:
    """One clip after the other, with every frame of both. The first is left as it is.

    The first clip's last pose coasts to a stop, and is cross-faded into the second over `fade` seconds: by default,
    longer the more the poses differ. With `align` false the second clip stays where it was placed.
    Idle frames that the fade moves noticeably become unknown.
    """
    second = aligned(first, second) if align else second.scaled(first.scale)
    distance = mismatch(first, second)
    fade = min(0.25 + 3 * distance, 1.2) if fade is None else fade
    count = min(max(round(fade * RATE), 1), len(second))
    steps = np.arange(1, count + 1)[:, None]
    weight = smoothstep(steps / (count + 1))
    coasted = blend(first[-2:].rotations[:1], first.rotations[-1:], 1 + 3 * (1 - np.exp(-steps / 3)))
    drifted = first.root[-1] + _step(first[-2:]) * 8 * (1 - np.exp(-steps / 8)) * (1, 1, 0)

    frames: dict[str, Any] = {
        field: np.concatenate([getattr(first, field), getattr(second, field)]) for field in FRAME_FIELDS
    }
    faded = slice(len(first), len(first) + count)
    root = ((1 - weight) * drifted + weight * second.root[:count]) / first.scale
    pose = Pose(root, cross_fade(coasted, second.rotations[:count], weight))
    # Midway between two poses that rest on the floor is often one that sinks into it.
    pose.root[:, 2] += np.maximum(-pose.clearance(arms=False) - 0.06, 0) * 4 * (weight * (1 - weight))[:, 0]
    frames["root"][faded], frames["rotations"][faded] = pose.root * first.scale, pose.rotations
    if distance > NOTICEABLE:
        frames["actions"][faded][second.actions[:count] == IDLE] = UNKNOWN
    if first.actions[-1] == second.actions[0] and first.actions[-1] in (WALK, RUN):
        frames["onsets"][len(first)] = False
    joined = replace(first, **frames, name=second.name, support=second.support or first.support)
    return _credited(joined, second)


def smoothed_course(points: np.ndarray, sigma: float = 8) -> np.ndarray:
    """The (x, y) of points (T, 2 or 3) without the sway of each step. The ends stay where they are."""
    margin = round(4 * sigma)
    extended = np.pad(points[:, :2], ((margin, margin), (0, 0)), "reflect", reflect_type="odd")
    return gaussian_filter1d(extended, sigma, axis=0)[margin:-margin]


def as_path(points: ArrayLike) -> np.ndarray:
    """The points as a polyline (N, 2), checked."""
    path = np.asarray(points, float)
    if path.ndim != 2 or path.shape[1] != 2 or not 0 < arc_lengths(path)[-1] < np.inf:
        raise ValueError("a path is two or more different (x, y) points")
    return path


def along(motion: Motion, path: ArrayLike) -> Motion:
    """Bend a forward walk or run along a polyline (N, 2), with its corners rounded. It ends where either does."""
    corners = as_path(path)
    lengths = arc_lengths(corners)
    stations = np.linspace(0, lengths[-1], int(lengths[-1] / 0.03) + 2)
    line = np.stack([np.interp(stations, lengths, corners[:, axis]) for axis in range(2)], axis=1)
    line = smoothed_course(line, 6)
    tangent, stations = np.gradient(line, axis=0), arc_lengths(line)
    bearings = np.unwrap(np.arctan2(tangent[:, 1], tangent[:, 0]))

    course = smoothed_course(motion.root)
    distance = arc_lengths(course)
    facing = gaussian_filter1d(motion.headings, 15, mode="reflect")
    turn = about(Z, gaussian_filter1d(np.interp(distance, stations, bearings), 3, mode="nearest") - facing)
    root = rotate(turn, motion.root - np.pad(course, ((0, 0), (0, 1))))
    root[:, :2] += np.stack([np.interp(distance, stations, line[:, axis]) for axis in range(2)], axis=1)
    rotations = motion.rotations.copy()
    rotations[:, PELVIS] = turn @ rotations[:, PELVIS]
    return replace(motion, root=root, rotations=rotations)[: np.searchsorted(distance, stations[-1] + 0.02)]


def layer(base: Motion, upper: Motion, start: int = 0, sides: tuple[int, ...] | None = None) -> Motion:
    """Play one clip's arms on another's body from frame `start`, fading in and out; as much of it as fits.

    Only the arms that move are taken, unless `sides` names them. The upper clip's actions replace the base's, except
    where it is idle.
    """
    if not 0 <= start < len(base):
        raise ValueError(f"frame {start} is outside the clip's {len(base)}")
    upper = upper[: len(base) - start]
    span, count = slice(start, start + len(upper)), np.arange(len(upper))
    weight = smoothstep(np.minimum(count, count[::-1]) / (0.4 * RATE))[:, None]
    arms = [joint for side in (moving_arms(upper) if sides is None else sides) for joint in ARMS[side]]
    back = [SPINE, CHEST]
    leaning = base.rotations[span, back] @ inverse(upper.rotations[0, back]) @ upper.rotations[:, back]

    rotations, actions, onsets = base.rotations.copy(), base.actions.copy(), base.onsets.copy()
    rotations[span, arms] = cross_fade(base.rotations[span, arms], upper.rotations[:, arms], weight)
    rotations[span, back] = cross_fade(base.rotations[span, back], leaning, 0.7 * weight)
    acting = start + np.flatnonzero(upper.actions != IDLE)
    if len(acting):
        actions[acting], onsets[acting] = upper.actions[acting - start], upper.onsets[acting - start]
        if (resumed := acting[-1] + 1) < len(base):
            onsets[resumed] |= actions[resumed] in (WALK, RUN)
    return _credited(replace(base, rotations=rotations, actions=actions, onsets=onsets), upper)


def moving_arms(motion: Motion) -> tuple[int, ...]:
    """The sides whose wrist travels, relative to the chest, at least half as far as the busier one."""
    positions, orientations = forward_kinematics(motion.root, motion.rotations)
    wrists = (positions[:, WRIST] - positions[:, [CHEST]]) @ orientations[:, CHEST]
    ranges = np.linalg.norm(np.ptp(wrists, axis=0), axis=-1)
    return tuple(side for side in SIDES if ranges[side] >= 0.5 * ranges.max())


def reseated(motion: Motion, height: float) -> Motion:
    """The clip on a seat or bed of another height. Feet on the floor stay there, or dangle if the legs are short."""
    if motion.support is None:
        raise ValueError(f"{motion.name} uses no seat or bed")
    pose = Pose(motion.root / motion.scale, motion.rotations).copy()
    positions, orientations = pose.kinematics()
    old, new = motion.support.height / motion.scale, height / motion.scale
    above = pose.root[:, 2] - old - SEAT_TO_HIP
    share = np.interp(above, (-old, -0.03, 0.05, max(0.78 - old, 0.06)), (0, 1, 1, 0))
    lift = (new - old) * share
    pose.root[:, 2] += lift
    dangle = np.maximum(new - 0.5, 0) * share
    raised = smoothstep((positions[:, ANKLE, 2] - 0.15) / 0.2)
    positions[:, ANKLE, 2] += raised * lift[:, None] + (1 - raised) * dangle[:, None]
    pose.keep_feet(positions, orientations)
    support = replace(motion.support, height=height)
    return replace(motion, root=pose.root * motion.scale, rotations=pose.rotations.astype(np.float32), support=support)


def arc_lengths(points: np.ndarray) -> np.ndarray:
    """The distance (N,) along a polyline to each of its points."""
    return np.append(0.0, np.cumsum(np.linalg.norm(np.diff(points, axis=0), axis=1)))


def _credited(motion: Motion, other: Motion) -> Motion:
    """A clip that holds some of another is under the terms of both."""
    sources = dict.fromkeys([*motion.source.split("+"), *other.source.split("+")])
    return replace(motion, source="+".join(sources), permissive=motion.permissive and other.permissive)
