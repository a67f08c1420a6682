"""Keyframed falls, for when no rag doll has been simulated."""

from numpy.random import Generator

from ..labels import FALL
from ..motion import Motion
from ..pose import Pose
from ..skeleton import SIDES
from . import poses
from .animation import above_floor, interpolate, perform
from .poses import pick


def _flailing(pose: Pose, rng: Generator, forward: float, thigh: float, knee: float) -> Pose:
    """Throw the arms out, and set the legs unevenly."""
    for side in SIDES:
        pose.arm(side, forward + rng.normal(0, 25), rng.uniform(15, 60), 0, rng.uniform(10, 70))
        pose.leg(side, thigh + rng.normal(0, 12), rng.uniform(0, 12), 0, max(knee + rng.normal(0, 15), 3), 10)
    return pose


def fall(rng: Generator) -> Motion:
    """Topple forward, backward or sideways, or crumple on the spot."""
    kind, start = pick(rng, "forward", "backward", "sideways", "collapse"), poses.standing(rng)
    if kind == "forward":
        tipping = _flailing(Pose.rest().at(0.2, 0, 0).hips(28).spine(12), rng, 55, 25, 30)
        impact = _flailing(Pose.rest().at(0.55, 0, 0).hips(65).head(-25), rng, 95, 35, 60)
        end = poses.lying(rng, pick(rng, "prone", "prone", "side")).moved(0.8, yaw=180 + rng.normal(0, 12))
    elif kind == "backward":
        tipping = _flailing(Pose.rest().at(-0.18, 0, 0).hips(-12).spine(15), rng, 50, 25, 40)
        impact = _flailing(Pose.rest().at(-0.5, 0, 0).hips(-42).spine(28).head(20), rng, 10, 65, 45)
        end = poses.lying(rng, pick(rng, "supine", "supine", "side")).moved(-0.6, yaw=rng.normal(0, 12))
    elif kind == "sideways":
        tipping = _flailing(Pose.rest().at(0, 0.2, 0).hips(8, -20).spine(10, 10), rng, 30, 22, 35)
        impact = _flailing(Pose.rest().at(-0.05, 0.5, 0).hips(5, -60).spine(15, 22), rng, 50, 40, 60)
        end = poses.lying(rng, pick(rng, "side", "curled", "supine")).moved(-0.05, 0.62, yaw=-90 + rng.normal(0, 12))
    else:
        tipping = start.copy().lowered(-0.03, 0.66, 12).spine(25).head(35)
        impact = _flailing(Pose.rest().at(-0.1, 0.15, 0).hips(5, -35).spine(35, -10).head(30), rng, 15, 75, 125)
        end = poses.lying(rng, pick(rng, "side", "curled")).moved(-0.1, 0.28, yaw=-90 + rng.normal(0, 25))
    pace = rng.uniform(0.85, 1.25) * (1.3 if kind == "collapse" else 1)
    keys = [(0.45 * pace, tipping.grounded()), (0.32 * pace, impact.grounded()), (0.3 * pace, end)]
    return perform(rng, FALL, above_floor(interpolate(start, [*keys, (0.2, end)], planted=kind == "collapse")))
