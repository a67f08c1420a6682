"""People who are still: they sway, glance about, and now and then shift."""

import numpy as np
from numpy.random import Generator

from ..labels import IDLE
from ..motion import Motion, Support
from ..pose import Pose
from ..rotations import from_rotvec, smoothstep
from ..skeleton import ARMS, ELBOW, WRIST
from . import poses
from .animation import enliven, interpolate, perform, wander
from .poses import pick


def _resting(rng: Generator, pose: Pose, support: Support | None = None, on_feet: bool = False) -> Motion:
    """A few seconds in a pose, with a glance or a small shift partway."""
    shifted = pose.copy()
    if rng.random() < 0.6:
        enliven(shifted, rng, rng.uniform(1.5, 4), on_feet)
        if not on_feet:  # Resting hands stay where they rest.
            shifted.rotations[:, ARMS[0] + ARMS[1]] = pose.rotations[:, ARMS[0] + ARMS[1]]
    keys = [(rng.uniform(0.5, 2), pose), (rng.uniform(0.6, 1.5), shifted), (rng.uniform(0.5, 2), shifted)]
    resting = interpolate(pose, keys)
    return perform(rng, IDLE, _fidgeting(resting, rng) if rng.random() < 0.35 else resting, support)


def _fidgeting(pose: Pose, rng: Generator) -> Pose:
    """Small, quick movements of the forearms and hands, as in typing, writing or fiddling with something."""
    bouts = smoothstep(0.5 + wander(rng, len(pose), 4, (4, 1)))
    degrees = np.array([[1.5], [1.5], [6], [6]]) * bouts * wander(rng, len(pose), rng.uniform(0.5, 1.2), (4, 3))
    pose.rotations[:, ELBOW + WRIST] = pose.rotations[:, ELBOW + WRIST] @ from_rotvec(np.radians(degrees))
    return pose


def stand(rng: Generator) -> Motion:
    arms = "hang" if rng.random() < 0.35 else pick(rng, *poses.ARM_RESTS)
    return _resting(rng, poses.standing(rng, arms), on_feet=True)


def lean(rng: Generator) -> Motion:
    return _resting(rng, poses.leaning(rng), on_feet=True)


def sit(rng: Generator, height: float, style: str) -> Motion:
    return _resting(rng, poses.seated(rng, height, style), Support("seat", height))


def sit_on_floor(rng: Generator) -> Motion:
    return _resting(rng, poses.on_floor(rng, pick(rng, "cross_legged", "legs_out", "knees_up")))


def crouch(rng: Generator) -> Motion:
    return _resting(rng, poses.crouched(rng, pick(rng, "squat", "squat", "kneel", "on_heels", "one_knee", "all_fours")))


def lie(rng: Generator, height: float = 0.0, style: str = "supine") -> Motion:
    pose = poses.lying(rng, style, int(rng.choice([-1, 1]))).moved(z=height)
    if height and style == "supine":  # on one pillow, or propped on several
        pose.spine(min(rng.exponential(10), 35)).head(rng.uniform(5, 25), 0, rng.normal(0, 20))
        poses.rest_arms(pose, rng, pick(rng, "lap", "clasped", "crossed", "texting", "behind_head"))
    support = Support("bed", height) if height else None
    return perform(rng, IDLE, interpolate(pose, [(rng.uniform(2, 5), pose)], planted=False), support)
