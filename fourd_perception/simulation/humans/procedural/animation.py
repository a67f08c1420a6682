"""From key poses to clips: interpolation, planted feet, and the small movements of a living body."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from .. import skeleton as sk
from ..labels import IDLE, STANDING
from ..motion import Motion, Support
from ..pose import Pose
from ..rotations import from_quaternion, from_rotvec, smoothstep, to_quaternion
from ..skeleton import ANKLE, RATE, SIDES

Key = tuple[float, Pose]  # the seconds since the key before, and the pose that is reached then
LEAD = 0.3  # seconds of stillness before and after an action

# Degrees of sway about x, y and z.
_SWAY = np.zeros((len(sk.JOINTS), 3))
_SWAY[[sk.SPINE, sk.CHEST]] = (0.5, 0.8, 1.2)
_SWAY[[sk.NECK, sk.HEAD]] = (1.2, 2.5, 5.0)
_SWAY[sk.SHOULDER] = (0.8, 1.2, 1.5)
_SWAY[sk.ELBOW] = (0, 2.0, 0)
_SWAY[sk.WRIST] = (4.0, 2.0, 5.0)


def clock(seconds: float) -> np.ndarray:
    """The times of a clip's frames."""
    return np.arange(max(round(seconds * RATE), 1)) / RATE


def wander(rng: Generator, frames: int, period: float, shape: tuple[int, ...] = ()) -> np.ndarray:
    """Smooth noise (frames, *shape) of unit variance, which turns around in about `period` seconds."""
    times = np.arange(frames).reshape(-1, *[1] * (len(shape) + 1)) / RATE
    rates, phases = rng.uniform(0.3, 1.7, (*shape, 3)) / period, rng.random((*shape, 3))
    return np.sin(2 * np.pi * (rates * times + phases)).sum(-1) / np.sqrt(1.5)


def envelope(times: np.ndarray, start: float, end: float, ramp: float) -> np.ndarray:
    """0 outside a span of time and 1 within it, easing in and out over `ramp` seconds."""
    return smoothstep(np.minimum(times - start, end - times) / ramp)


def interpolate(first: Pose, keys: Sequence[Key], planted: bool = True) -> Pose:
    """Monotone cubic interpolation (PCHIP) through key poses, with `LEAD` seconds of stillness at each end.

    With `planted`, the ankles are interpolated in the world, so that a foot stays put between keys that agree on
    it, and is lifted when it moves along the floor.
    """
    poses = [first, first, *(pose for _, pose in keys), keys[-1][1]]
    stamps = np.cumsum([0, LEAD, *(seconds for seconds, _ in keys), LEAD])
    key = Pose(np.concatenate([pose.root for pose in poses]), np.concatenate([pose.rotations for pose in poses]))

    def through(values: np.ndarray) -> np.ndarray:
        curve = PchipInterpolator(stamps, values)(clock(stamps[-1]))
        return gaussian_filter1d(curve, 1.2, axis=0, mode="nearest")

    pose = Pose(through(key.root), from_quaternion(through(to_quaternion(key.rotations))))
    if planted:
        positions, orientations = key.kinematics()
        ankles, feet = through(positions[:, ANKLE]), from_quaternion(through(to_quaternion(orientations[:, ANKLE])))
        speed = np.linalg.norm(np.gradient(ankles[..., :2], axis=0), axis=-1) * RATE
        ankles[..., 2] += 0.05 * smoothstep((speed - 0.15) / 0.8)
        for side in SIDES:
            pose.step(side, ankles[:, side], feet[:, side])
    return pose


def above_floor(pose: Pose) -> Pose:
    """Keep a moving body out of the floor: the arms give way, and what still sinks lifts the rest."""
    depth = np.maximum(-pose.clearance(arms=False) - 0.02, 0)
    pose.root[:, 2] += gaussian_filter1d(maximum_filter1d(depth, 3), 1.5, mode="nearest")
    return pose.with_hands_above_floor()


def enliven(pose: Pose, rng: Generator, amount: float | np.ndarray = 1.0, on_feet: bool = False) -> Pose:
    """Add sway and glances. Somebody `on_feet` also shifts their weight."""
    gain = np.reshape(amount, (-1, 1))
    sway = wander(rng, len(pose), rng.uniform(3, 7), _SWAY.shape) * np.radians(_SWAY) * gain[..., None]
    pose.rotations[:] = pose.rotations @ from_rotvec(sway)
    if on_feet:
        before = pose.kinematics()
        pose.root[:, :2] += wander(rng, len(pose), 6, (2,)) * (0.005, 0.009) * gain
        pose.keep_feet(*before)
    return pose


def perform(rng: Generator, action: int, pose: Pose, support: Support | None = None) -> Motion:
    """The clip of one action, which fills the frames between the still lead-in and lead-out."""
    actions = np.full(len(pose), IDLE)
    still = round(LEAD * RATE) + 2
    actions[still:-still] = action
    enliven(pose, rng, rng.uniform(0.3, 1.0))
    return Motion.labelled(pose.root, pose.rotations, actions, "", support)


def hold(motion: Motion, seconds: float, rng: Generator) -> Motion:
    """An idle clip that stays in another's last pose, alive but still, and in the same place."""
    times = clock(seconds)
    still = motion[np.full(len(times), len(motion) - 1)]
    pose = Pose(still.root / still.scale, still.rotations).copy()
    standing = bool(still.postures[0] == STANDING)
    enliven(pose, rng, rng.uniform(0.3 if standing else 0.0, 1.3 if standing else 0.8) * smoothstep(times), standing)
    return replace(
        still,
        root=pose.root * still.scale,
        rotations=pose.rotations.astype(np.float32),
        actions=np.full(len(times), IDLE, np.int8),
        onsets=np.zeros(len(times), bool),
    )
