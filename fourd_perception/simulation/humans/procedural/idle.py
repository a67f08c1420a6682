"""People who are still: they sway, glance about, and now and then shift."""

from numpy.random import Generator

from ..labels import IDLE
from ..motion import Motion, Support
from ..pose import Pose
from ..skeleton import ARMS
from . import poses
from .animation import enliven, interpolate, perform
from .poses import pick


def _resting(rng: Generator, pose: Pose, support: Support | None = None, on_feet: bool = False) -> Motion:
    """A few seconds in a pose, with a glance or a small shift partway."""
    shifted = pose.copy()
    if rng.random() < 0.6:
        enliven(shifted, rng, rng.uniform(1.5, 4), on_feet)
        if not on_feet:  # Resting hands stay where they rest.
            shifted.rotations[:, ARMS[0] + ARMS[1]] = pose.rotations[:, ARMS[0] + ARMS[1]]
    keys = [(rng.uniform(0.5, 2), pose), (rng.uniform(0.6, 1.5), shifted), (rng.uniform(0.5, 2), shifted)]
    return perform(rng, IDLE, interpolate(pose, keys), support)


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
    support = Support("bed", height) if height else None
    return perform(rng, IDLE, interpolate(pose, [(rng.uniform(2, 5), pose)], planted=False), support)
