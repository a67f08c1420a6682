"""What a standing person does with their hands: waving, clapping, reaching, picking up and carrying."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..labels import CLAP, PICK_UP, REACH, WAVE
from ..motion import Motion
from ..pose import Pose
from ..rotations import cross_fade, unit, vectors
from ..skeleton import ARMS, CHEST, ELBOW, KNEE, OUTWARD, RATE, SHOULDER, SIDES
from . import poses
from .animation import LEAD, above_floor, clock, envelope, interpolate, perform, wander
from .poses import pick

# Where each wrist is in the chest's axes. One offset means one hand.
CARRIES = {
    "box": [(0.3, 0.19, -0.08)] * 2,
    "tray": [(0.33, 0.17, 0.0)] * 2,
    "push": [(0.4, 0.22, -0.12)] * 2,
    "bag": [(0.0, 0.29, -0.27)],
    "cup": [(0.27, 0.14, -0.02)],
}


def some_sides(rng: Generator, both: float) -> tuple[int, ...]:
    """Both sides with this probability, and otherwise one."""
    return SIDES if rng.random() < both else (int(rng.integers(2)),)


def eased_in(base: Pose, active: Pose, ramp: float) -> Pose:
    """Blend from a base pose into an active one and back, between the lead-in and the lead-out."""
    times = np.arange(len(active)) / RATE
    weight = np.tile(envelope(times, LEAD, times[-1] - LEAD, ramp)[:, None], active.rotations.shape[1])
    weight[:, ELBOW] **= 0.6  # The elbow leads on the way up and trails on the way down.
    return Pose(active.root, cross_fade(base.rotations, active.rotations, weight))


def beats(rng: Generator, frames: int, low: float, high: float) -> np.ndarray:
    """The phase (T,) of a slightly uneven rhythm of between `low` and `high` cycles a second."""
    rate = rng.uniform(low, high) * (1 + 0.06 * wander(rng, frames, 2))
    return 2 * np.pi * (np.cumsum(rate) / RATE + rng.random())


def wave(rng: Generator) -> Motion:
    """From the elbow, the wrist or the shoulder; beside the head, overhead, or out in front."""
    style = pick(rng, "elbow", "elbow", "elbow", "wrist", "overhead", "overhead", "front")
    frames = len(clock(rng.uniform(2.4, 5.0)))
    base = poses.standing(rng)
    pose, sides = base.copy(frames), some_sides(rng, 0.45 if style == "overhead" else 0.15)
    phase = beats(rng, frames, *{"overhead": (0.7, 1.6), "front": (0.7, 1.8), "wrist": (2, 3.2)}.get(style, (1.2, 2.6)))
    size, height, parallel = rng.uniform(0.6, 1.3), rng.random(), rng.random() < 0.3
    for side in sides:
        swing, trail = (size * np.sin(phase + np.pi * side * parallel - lag) for lag in (0, 0.8))
        if style == "overhead":
            pose.arm(side, 25, 105 + 30 * height + 26 * swing, 75, 38 + 24 * trail)
        elif style == "front":
            pose.arm(side, 60 + 40 * height, 20 + 30 * swing, 10 + 15 * swing, 40 - 14 * trail)
        else:
            pose.arm(side, 20 + 35 * height, 15 + 50 * height)
            lean = np.radians(8 + (9 if style == "wrist" else 27) * swing)
            elbow = pose.joints()[:, ELBOW[side]]
            forearm = unit(vectors(0.55 - 0.35 * height, OUTWARD[side] * np.sin(lean), np.cos(lean)))
            pose.reach(side, elbow + 0.25 * forearm, (0.2 + 0.3 * height, 0.2 + 0.7 * height, -1))
        palm_forward = {"overhead": 0, "front": -60}.get(style, -70 + 45 * height)
        pose.hand(side, -10, -(30 if style == "wrist" else 14) * trail, palm_forward)
    if len(sides) == 1:
        pose.spine(0, OUTWARD[sides[0]] * (4 * height + size * np.sin(phase)))
    return perform(rng, WAVE, eased_in(base, pose, rng.uniform(0.4, 0.75)))


def clap(rng: Generator) -> Motion:
    """Quick small applause to slow wide claps, from the waist to over the head."""
    frames = len(clock(rng.uniform(2.2, 5.0)))
    base, vigour = poses.standing(rng), rng.random()
    pose = base.copy(frames)
    gap = (0.05 + 0.2 * vigour**2) * np.abs(
        np.sin(beats(rng, frames, 3.2 - 2.2 * vigour, 4.2 - 2.4 * vigour) / 2)
    ) ** 1.4
    height = rng.uniform(0.5, 0.65) if rng.random() < 0.08 else rng.uniform(-0.03, 0.27)
    ahead, share, slant = rng.uniform(0.24, 0.4) - 0.3 * (height > 0.4) / 3, rng.uniform(0.6, 1.4), rng.normal(0, 0.3)
    for side in SIDES:
        out = gap * (share if side else 2 - share)
        pose.touch(side, CHEST, vectors(ahead - 0.2 * out, 0.03 + out, height + OUTWARD[side] * slant * out))
        pose.hand(side, -28 + 60 * out, 10)
    return perform(rng, CLAP, eased_in(base, pose, rng.uniform(0.35, 0.6)))


def reach(rng: Generator) -> Motion:
    """Stretch a hand out to something between table and top-shelf height, stay a moment, and bring it back."""
    start, sides = poses.standing(rng, loose=0.6), some_sides(rng, 0.15)
    rise = np.radians(rng.uniform(-35, 62))
    bearing = OUTWARD[sides[0]] * np.radians(rng.uniform(-20, 65)) * (len(sides) == 1)
    way = vectors(np.cos(rise) * np.cos(bearing), np.cos(rise) * np.sin(bearing), np.sin(rise))
    lean = rng.uniform(0, 28) * np.clip(1 - 1.3 * way[2], 0, 1.2)
    extended = start.copy().lowered(rng.uniform(-0.02, 0.04), start.root[0, 2] - 0.002, 0.5 * lean, start.root[0, 1])
    twist = 0.4 * np.degrees(bearing) - OUTWARD[sides[0]] * rng.uniform(5, 20) * (len(sides) == 1)
    extended.spine(0.6 * lean - 6 * way[2], 0, twist).head(
        -0.5 * np.degrees(rise), 0, 0.6 * np.degrees(bearing) - twist
    )
    lifted, stayed = start.copy(), extended.copy()
    for side in sides:
        lifted.arm(side, 25 + 25 * way[2], 12, 0, 75 + 30 * way[2])
        shoulder, length = extended.joints()[:, SHOULDER[side]], rng.uniform(0.48, 0.56)
        for pose in (extended, stayed):
            pose.arm(side, 90 + np.degrees(rise)).reach(side, shoulder + length * way + rng.normal(0, 0.012, 3))
            pose.hand(side, 0, 0, rng.uniform(-70, 0))
    pace = rng.uniform(0.8, 1.6)
    keys = [(0.35 * pace, lifted), (0.4 * pace, extended), (rng.uniform(0.15, 0.9), stayed)]
    return perform(rng, REACH, interpolate(start, [*keys, (0.45 * pace, lifted), (0.4 * pace, start)]))


def pick_up(rng: Generator) -> Motion:
    """Stoop or squat to something on the floor, with one hand or two, and straighten again."""
    start, sides, squat = poses.standing(rng, loose=1.5), some_sides(rng, 0.35), rng.random()
    low = start.copy().lowered(-0.15, 0.8 - 0.45 * squat, 72 - 38 * squat).head(rng.uniform(-25, 10))
    low.spine(rng.uniform(42, 58) - 12 * squat, 0, -18 * OUTWARD[sides[0]] * (len(sides) == 1))
    halfway = start.copy().lowered(-0.09, 0.85 - 0.22 * squat, 36 - 12 * squat).spine(25).head(10)
    end, spot = start.copy(), vectors(rng.uniform(0.25, 0.45), rng.normal(0, 0.07), rng.uniform(0.14, 0.3))
    kept = rng.random() < 0.5
    for side in SIDES:
        if side in sides:
            halfway.arm(side, 55, 8, -10, 20)
            low.reach(side, spot + vectors(0, OUTWARD[side] * (0.17 if len(sides) == 2 else 0.08), 0))
            if kept:
                end.touch(side, CHEST, (0.27, 0.16, -0.08))
        elif rng.random() < 0.5:
            low.touch(side, KNEE[side], (0.05, 0.02, 0.1), (-0.5, 1, 0))
        else:
            low.arm(side, rng.uniform(-20, 60), 18, 0, 30)
    pace = np.exp(rng.uniform(-0.2, 0.55))
    keys = [(0.45 * pace, halfway), (0.45 * pace, low), (rng.uniform(0.05, 0.6), low), (0.45 * pace, halfway)]
    return perform(rng, PICK_UP, above_floor(interpolate(start, [*keys, (0.5 * pace, end)])))


def carrying(motion: Motion, rng: Generator, style: str, side: int = 1) -> Motion:
    """The clip, under the same labels, with the arms held as in one of `CARRIES` or `poses.ARM_RESTS`.

    `side` is the hand of a one-handed carry. The arms take 0.4 s at each end to get there and back.
    """
    pose = Pose.rest()
    if style in CARRIES:
        sides = SIDES if len(CARRIES[style]) == 2 else (side,)
        for arm, offset in zip(sides, CARRIES[style], strict=True):
            pose.touch(arm, CHEST, offset + rng.normal(0, 0.015, 3), (-0.8, 0.4, -0.6))
    elif style in poses.ARM_RESTS:
        joint, place, elbow, both = poses.ARM_RESTS[style]
        sides = SIDES if both else (side,)
        for arm in sides:
            pose.touch(arm, joint, place + rng.normal(0, 0.012, 3), elbow)
    else:
        raise ValueError(f"no way of carrying is called {style!r}; there are {sorted({*CARRIES, *poses.ARM_RESTS})}")
    arms, rotations = [joint for arm in sides for joint in ARMS[arm]], motion.rotations.copy()
    weight = 0.93 * envelope(clock(motion.seconds), 0, motion.seconds, 0.4)  # A little of the swing is left.
    rotations[:, arms] = cross_fade(rotations[:, arms], pose.rotations[:, arms], weight[:, None])
    return replace(motion, rotations=rotations)
