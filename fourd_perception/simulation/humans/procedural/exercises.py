"""Movement that is none of the named actions, much of it close to one: sport, exercise, chores and talk."""

import numpy as np
from numpy.random import Generator

from ..labels import OTHER
from ..motion import Motion
from ..pose import Pose
from ..rotations import Y, degrees_about, vectors
from ..skeleton import ANKLE, CHEST, HEAD, OUTWARD, PELVIS, SIDES
from . import poses
from .animation import Key, above_floor, clock, interpolate, perform, wander
from .gestures import beats, eased_in, some_sides
from .transitions import to_crouch


def _done(rng: Generator, start: Pose, keys: list[Key], most: int = 1, planted: bool = True) -> Motion:
    """Go through the keys up to `most` times at a random pace, and return to the start."""
    pace = np.exp(rng.uniform(-0.2, 0.4))
    repeated = [(seconds * pace, pose) for seconds, pose in [*keys * int(rng.integers(1, most + 1)), (0.5, start)]]
    return perform(rng, OTHER, above_floor(interpolate(start, repeated, planted)))


def kick(rng: Generator) -> Motion:
    start, height, sideways = poses.standing(rng, loose=0.4), rng.uniform(40, 95), rng.random() < 0.4
    drawn = start.copy().lowered(0, 0.88, 5, 0.07).leg(1, rng.uniform(-20, 50), 8, 0, 80, 20)
    out = start.copy().lowered(0, 0.88, 10 if sideways else -12, 0.09).spine(5, -20 * sideways)
    out.leg(1, 15 if sideways else height - 12, 0.8 * height if sideways else 5, 0, 8, 20)
    for side in SIDES:
        out.arm(side, rng.uniform(-25, 45), rng.uniform(15, 50), 0, rng.uniform(20, 100))
    return _done(rng, start, [(0.4, drawn), (0.32, out), (0.35, drawn), (0.35, start)], 2)


def throw(rng: Generator) -> Motion:
    """Overarm, as in a serve or a hammer blow; or underarm, as in bowling."""
    start = poses.standing(rng, loose=2)
    wound, released, after = (start.copy().lowered(x, 0.87, 60 * x, yaw=250 * x) for x in (-0.06, 0.03, 0.07))
    if rng.random() < 0.7:
        wound.spine(-8, 0, -25).arm(1, rng.uniform(0, 90), 85, 85, 105).arm(0, rng.uniform(10, 100), 20, 0, 30)
        released.arm(1, rng.uniform(95, 140), 35, 10, 30)
        after.spine(rng.uniform(5, 35), 0, 20).arm(1, 45, -12, -40, 25)
    else:
        wound.spine(25, 0, -15).arm(1, -45, 12)
        released.lowered(0, rng.uniform(0.68, 0.85), 25).spine(20).arm(1, 45, 10)
        after.arm(1, rng.uniform(80, 120), 5, 0, 35)
    return _done(rng, start, [(0.6, wound), (0.2, released), (0.25, after)], 2)


def swing(rng: Generator) -> Motion:
    """A racket in one hand, or a club or broom in two."""
    start, level, sides = poses.standing(rng, loose=1.5), rng.uniform(-0.2, 0.3), (1,) if rng.random() < 0.5 else SIDES
    keys = []
    for seconds, turn in ((0.65, -1), (0.22, 0), (0.25, 1)):
        pose = start.copy().lowered(-0.03, 0.86, 12, yaw=22 * turn).spine(10, 0, 35 * turn)
        for side in sides:
            out = -OUTWARD[side] * (-0.25 * turn + (0.25 if len(sides) == 1 else 0))
            pose.touch(side, CHEST, (0.42 - 0.15 * abs(turn), out, level + 0.3 * abs(turn) * (len(sides) - 0.7) - 0.1))
        keys.append((seconds, pose))
    return _done(rng, start, keys, 2)


def punch(rng: Generator) -> Motion:
    start = poses.standing(rng, loose=2)
    guard = start.copy().lowered(0, 0.86, 6)
    for side in SIDES:
        guard.touch(side, CHEST, (0.22, 0.13, 0.25), (0, 0.3, -1))
    keys = [(0.35, guard)]
    for side in rng.integers(2, size=rng.integers(1, 5)).tolist():
        blow = (
            guard.copy().spine(8, 0, -25 * OUTWARD[side]).arm(side, rng.uniform(80, 100), rng.uniform(15, 45), -50, 8)
        )
        keys += [(0.17, blow), (0.25, guard), (rng.uniform(0.05, 0.3), guard)]
    return _done(rng, start, keys)


def squats(rng: Generator) -> Motion:
    start, forward = poses.standing(rng, loose=0.2), rng.uniform(70, 125)
    low = start.copy().lowered(-0.17, rng.uniform(0.42, 0.62), rng.uniform(18, 35)).head(-20)
    for side in SIDES:
        low.arm(side, forward, 5, -30, 10)
    return _done(rng, start, [(0.8, low), (0.8, start)], 3)


def jump(rng: Generator) -> Motion:
    """On the spot, or jumping jacks."""
    start, jacks = poses.standing(rng, loose=0.2), rng.random() < 0.5
    dip = start.copy().lowered(-0.06, 0.84 if jacks else rng.uniform(0.68, 0.8), 8 if jacks else 25)
    air, wide = start.copy().moved(z=0.08 if jacks else rng.uniform(0.1, 0.3)), dip.copy()
    for side in SIDES:
        air.leg(side, 5, 10 * jacks, 0, 10, 25).arm(side, *((10, 90, 60) if jacks else (rng.uniform(0, 60), 15, 0)))
        wide.plant(side, 0, 0.36, 15).arm(side, 15, 155, 80, 30)
    keys = [(0.25, dip), (0.24, air), *([(0.24, wide), (0.24, air)] if jacks else []), (0.22, dip)]
    return _done(rng, start, keys, 4)


def stretch(rng: Generator) -> Motion:
    """Both arms up or out, side bends, twists or a bow."""
    start, kind = poses.standing(rng, loose=0.3), poses.pick(rng, "arms", "bend", "twist", "bow")
    keys = []
    for way in (-1, 1):
        pose = poses.rest_arms(start.copy(), rng, poses.pick(rng, "akimbo", "behind_head", "hang"))
        if kind == "arms":
            out = rng.uniform(80, 165)
            pose.spine(-12).head(-15).arm(0, 5, out, 70, 20).arm(1, 5, out, 70, 20)
        elif kind == "bow":
            pose = start.copy().lowered(-0.08, 0.88, rng.uniform(15, 40)).spine(12) if way < 0 else start
        else:
            pose.spine(0, way * 35 * (kind == "bend"), way * 55 * (kind == "twist"))
        keys += [(0.9, pose), (rng.uniform(0.05, 0.5), pose)]
    return _done(rng, start, keys)


def arm_circles(rng: Generator) -> Motion:
    base, frames = poses.standing(rng), len(clock(rng.uniform(3, 5)))
    pose, phase, size = base.copy(frames), beats(rng, frames, 0.6, 1.2) * rng.choice([-1, 1]), rng.uniform(20, 65)
    for side in some_sides(rng, 0.7):
        pose.arm(side, 15 + size * np.sin(phase), 80 + size * np.cos(phase), 20, 12)
    return perform(rng, OTHER, eased_in(base, pose, 0.6))


def groom(rng: Generator) -> Motion:
    """Hands to the head and body in turn: drinking, scratching, doing one's hair, pulling on a jacket."""
    start, keys = poses.standing(rng), []
    places = [(HEAD, (0.16, 0.05, -0.06)), (HEAD, (0.02, 0.12, 0.12)), (CHEST, (0.14, -0.1, 0.2))]
    places += [(CHEST, (0.17, 0.04, 0.05)), (PELVIS, (0.12, 0.14, 0.08)), (PELVIS, (-0.2, 0.2, 0.12))]
    for _ in range(rng.integers(1, 5)):
        pose = start.copy().spine(rng.normal(4, 6), rng.normal(0, 4), rng.normal(0, 10)).head(rng.normal(8, 15))
        for side in some_sides(rng, 0.5):
            joint, offset = places[rng.integers(len(places))]
            pose.touch(side, joint, offset + rng.normal(0, 0.02, 3), (0.3 if joint == HEAD else -0.5, 0.7, -0.6))
        keys += [(rng.uniform(0.5, 0.9), pose), (rng.uniform(0.05, 0.4), pose)]
    return _done(rng, start, keys)


def gesticulate(rng: Generator) -> Motion:
    """Talking with the hands, or working with them on a counter."""
    base, frames = poses.standing(rng), len(clock(rng.uniform(3, 6)))
    pose, period = base.copy(frames), rng.uniform(1.0, 2.2)
    for side in some_sides(rng, 0.6):
        place = (0.3, 0.2, rng.uniform(-0.12, 0.08)) + wander(rng, frames, period, (3,)) * (0.05, 0.07, 0.06)
        pose.touch(side, CHEST, place).hand(side, 15 * wander(rng, frames, period), 0, rng.uniform(-70, 60))
    pose.spine(rng.uniform(0, 18), 0, 5 * wander(rng, frames, 3))
    return perform(rng, OTHER, eased_in(base, pose, 0.6))


def dance(rng: Generator) -> Motion:
    start, keys = poses.standing(rng, loose=2), []
    for beat in range(rng.integers(4, 9)):
        way = 1 - 2 * (beat % 2)
        pose = start.copy().lowered(0, rng.uniform(0.78, 0.87), rng.uniform(0, 12), 0.08 * way, rng.normal(0, 18))
        pose.spine(rng.normal(3, 6), way * rng.uniform(0, 15), rng.normal(0, 15))
        for side in SIDES:
            pose.arm(side, rng.uniform(-25, 60), rng.uniform(10, 55), rng.uniform(-40, 20), rng.uniform(40, 120))
        keys.append((0.42, pose))
    return _done(rng, start, keys)


def stumble(rng: Generator) -> Motion:
    """Lose one's balance forward or backward, and catch it with a step."""
    start, way = poses.standing(rng), rng.choice([-0.6, 1.0])
    tipping = start.copy().lowered(0.14 * way, 0.86, 22 * way).leg(1, 40 * way, 4, 0, 55)
    caught = start.copy().lowered(0.42 * way, rng.uniform(0.68, 0.8), 12 + 25 * way).spine(15).plant(1, 0.7 * way, 0.14)
    for side in SIDES:
        tipping.arm(side, rng.uniform(0, 60), rng.uniform(20, 50), 0, 40)
        caught.arm(side, rng.uniform(0, 90), rng.uniform(25, 75), 0, 35)
    end = poses.standing(rng, x=0.72 * way, loose=0.3)
    keys = [(0.35, tipping), (0.25, caught), (0.15, caught), (rng.uniform(0.6, 1), end)]
    return perform(rng, OTHER, interpolate(start, keys))


def tie_shoe(rng: Generator) -> Motion:
    start, keys = to_crouch(rng, "one_knee")
    bent = keys[-1][1].copy()
    positions, _ = bent.kinematics()
    shoe = positions[0, ANKLE][positions[0, ANKLE, 0].argmax()]
    bent.lowered(-0.02, 0.45, 35).spine(45).head(15)
    tying = [
        (
            0.4,
            bent.copy()
            .reach(0, shoe + rng.normal((0.05, 0.07, 0.14), 0.02))
            .reach(1, shoe + vectors(0.05, -0.07, 0.14)),
        )
        for _ in range(rng.integers(4, 9))
    ]
    return perform(rng, OTHER, above_floor(interpolate(start, [*keys, *tying, (0.7, keys[-1][1])])))


def crawl(rng: Generator) -> Motion:
    base, frames = poses.crouched(rng, "all_fours"), len(clock(rng.uniform(3, 5)))
    pose, phase = base.copy(frames), beats(rng, frames, 0.6, 0.9)
    positions, _ = base.kinematics()
    for side in SIDES:
        ahead, lift = OUTWARD[side] * np.sin(phase), np.maximum(OUTWARD[side] * np.cos(phase), 0)
        pose.reach(side, vectors(0.5 + 0.12 * ahead, 0.2 * OUTWARD[side], 0.05 + 0.06 * lift))
        pose.step(side, positions[:, ANKLE[side]] + vectors(-0.12 * ahead, 0, 0.02), degrees_about(Y, 150))
    pose = eased_in(base, pose, 0.4)
    moving = np.clip(np.arange(frames), 12, frames - 12)
    pose.root[:, 0] += 0.48 * (phase[moving] - phase[12]) / (2 * np.pi)
    return perform(rng, OTHER, pose)
