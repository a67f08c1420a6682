"""Random still poses: standing, seated, on the floor and lying. The hips are over the origin."""

import numpy as np
from numpy.random import Generator

from ..pose import Pose
from ..rotations import X, Z, degrees_about, inverse, swing, vectors
from ..skeleton import (
    ANKLE,
    CHEST,
    ELBOW,
    HEAD,
    HIP,
    HIP_HEIGHT,
    KNEE,
    LEG_LENGTH,
    PELVIS,
    SEAT_TO_HIP,
    SHOULDER,
    SIDES,
    WRIST,
)

# Where the wrist rests: a joint, an offset in its axes, the way the elbow points, and whether both arms do it.
ARM_RESTS = {
    "crossed": (CHEST, (0.17, -0.08, 0.02), (0.4, 0.7, -0.6), True),
    "pockets": (PELVIS, (0.06, 0.17, 0.03), (-1, 0.5, 0), True),
    "akimbo": (PELVIS, (0.0, 0.19, 0.14), (-0.4, 1, 0), True),
    "behind": (PELVIS, (-0.15, 0.07, 0.04), (-0.6, 0.8, 0), True),
    "clasped": (PELVIS, (0.16, 0.07, 0.07), (-0.3, 1, -0.2), True),
    "texting": (CHEST, (0.27, 0.07, 0.02), (-0.2, 0.4, -1), True),
    "behind_head": (HEAD, (-0.08, 0.11, 0.02), (0.4, 1, 0.3), True),
    "phone": (HEAD, (0.06, 0.11, -0.09), (0.6, 0.4, -1), False),
    "chin": (HEAD, (0.14, 0.03, -0.15), (0.4, 0.2, -1), False),
    "cup": (CHEST, (0.26, 0.12, -0.02), (-0.3, 0.3, -1), False),
    "strap": (CHEST, (0.15, 0.12, 0.12), (0, 0.3, -1), False),
}


def pick(rng: Generator, *options: str) -> str:
    return options[rng.integers(len(options))]


def rest_arms(pose: Pose, rng: Generator, style: str) -> Pose:
    """Put the arms in one of `ARM_RESTS`, or let them `hang`, or lay the hands in the `lap`."""
    for side in SIDES:
        pose.arm(side, rng.uniform(-6, 8), rng.uniform(6, 13), rng.uniform(-30, 0), rng.uniform(6, 28))
        pose.hand(side, rng.uniform(0, 20), 0, rng.uniform(-30, 5))
        if style == "lap":
            offset = (0.1, rng.uniform(-0.05, 0.05), -rng.uniform(0.1, 0.3))
            pose.touch(side, HIP[side], offset, (-0.7, 0.6, -0.3)).hand(side, -15, 0, -70)
    if style in ARM_RESTS:
        joint, offset, elbow, both = ARM_RESTS[style]
        for side in SIDES if both else (int(rng.integers(2)),):
            pose.touch(side, joint, offset + rng.normal(0, 0.012, 3), elbow)
    if style == "texting":
        pose.head(rng.uniform(20, 45))
    return pose


def standing(rng: Generator, arms: str = "hang", x: float = 0.0, loose: float = 1.0) -> Pose:
    """Upright. `loose` scales how unevenly the weight and the feet are set."""
    shift, stoop = loose * rng.uniform(-1, 1), rng.exponential(5)
    pose = Pose.rest().at(x, 0.04 * shift, HIP_HEIGHT - 0.04)
    pose.hips(rng.uniform(-2, 3), 4 * shift).spine(stoop - 2, -6 * shift, loose * rng.normal(0, 4))
    pose.head(rng.normal(3, 6) - stoop / 2, rng.normal(0, 3), loose * rng.normal(0, 12))
    for side in SIDES:
        pose.plant(side, x - 0.02 + loose * rng.normal(0, 0.04), rng.uniform(0.07, 0.16), rng.uniform(2, 20))
    return rest_arms(_drawn_up(pose), rng, arms)


def _drawn_up(pose: Pose) -> Pose:
    """Raise the hips until one knee is straight."""
    positions, orientations = pose.kinematics()
    legs = positions[0, HIP] - positions[0, ANKLE]
    pose.root[:, 2] += (np.sqrt((0.999 * LEG_LENGTH) ** 2 - (legs[:, :2] ** 2).sum(1)) - legs[:, 2]).min()
    return pose.keep_feet(positions, orientations)


def leaning(rng: Generator) -> Pose:
    """Standing against a wall or over a table."""
    pose = standing(rng)
    if rng.random() < 0.5:
        pose.at(0, 0, 0.86).hips(-rng.uniform(5, 12)).spine(rng.uniform(4, 14))
        pose.plant(0, 0.22, 0.08).plant(1, 0.28, rng.uniform(-0.15, 0.15))
        return rest_arms(_drawn_up(pose), rng, pick(rng, "crossed", "pockets", "texting", "phone", "behind"))
    pose.at(0, 0, 0.893).hips(rng.uniform(20, 38)).spine(rng.uniform(5, 20)).head(rng.uniform(-25, 15))
    for side in SIDES:
        pose.plant(side, rng.uniform(0, 0.1), 0.13).reach(side, vectors(0.45, 0.25 - 0.5 * side, 0.8))
    return pose


def seated(rng: Generator, height: float, style: str = "upright") -> Pose:
    """On a seat: `upright`, `slouched`, `forward` (elbows on the knees), at a `desk`, or `legs_crossed`."""
    tilt, bend, feet = {
        "upright": ((-14, 2), (2, 18), (0.28, 0.5)),
        "slouched": ((-42, -24), (12, 28), (0.45, 0.72)),
        "forward": ((8, 22), (22, 38), (0.28, 0.45)),
        "desk": ((-5, 12), (10, 30), (0.15, 0.55)),
        "legs_crossed": ((-25, -8), (8, 22), (0.38, 0.48)),
    }[style]
    pitch, flex = rng.uniform(*tilt), rng.uniform(*bend)
    pose = Pose.rest().at(0, 0, height + SEAT_TO_HIP).hips(pitch).spine(flex, rng.normal(0, 4), rng.normal(0, 6))
    pose.head(rng.normal(8, 8) - 0.7 * (pitch + flex), rng.normal(0, 4), rng.normal(0, 15))
    for side in SIDES:
        x, out = rng.uniform(*feet), rng.uniform(0.06, 0.22)
        pose.plant(side, x - max(height - 0.55, 0), out, 100 * out - 5, 25 * (x < 0.25))
    if style == "legs_crossed":
        top = int(rng.integers(2))
        if rng.random() < 0.7:
            pose.leg(top, 104 + pitch, -24, 8, rng.uniform(70, 90), 20)
        else:
            pose.leg(top, 102 + pitch, 18, 65, 105, 10)
    if style not in ("desk", "forward"):
        arms = pick(rng, "lap", "lap", "lap", "crossed", "texting", "phone", "chin", "cup", "clasped", "behind_head")
        return rest_arms(pose, rng, arms)
    for side in SIDES:
        level = height + (0.32 if style == "desk" else 0.2)
        wrist = vectors(rng.uniform(0.38, 0.52), (1 - 2 * side) * rng.uniform(0.04, 0.22), level)
        pose.reach(side, wrist).hand(side, 0, 0, -70)
    if rng.random() < 0.3:
        pose.touch(int(rng.integers(2)), *ARM_RESTS["chin"][:3])
    return pose


def on_floor(rng: Generator, style: str) -> Pose:
    """Sitting on the floor: `cross_legged`, `legs_out` or `knees_up`."""
    pitch = rng.uniform(-38, -22) if style != "cross_legged" else rng.uniform(-20, -5)
    pose = Pose.rest().at(0, 0, 0.1).hips(pitch).spine(rng.uniform(15, 38)).head(rng.normal(5, 10))
    for side in SIDES:
        if style == "cross_legged":
            sign = 1 - 2 * side
            hinge = vectors(-0.3 * sign, 0.3, -sign * rng.uniform(0.6, 1.2))
            foot = degrees_about(Z, -60 * sign) @ degrees_about(X, -70 * sign)
            pose.step(side, vectors(0.24 + 0.1 * side, -0.1 * sign, 0.06), foot, hinge)
        elif style == "legs_out":
            pose.leg(side, 90 + pitch, rng.uniform(2, 16), rng.uniform(0, 25), 4, 25)
        else:
            pose.plant(side, rng.uniform(0.42, 0.62), rng.uniform(0.1, 0.2), 12)
    if style != "cross_legged" and rng.random() < 0.6:
        pose.spine(rng.uniform(0, 12))
        return hands_down(pose, -0.3, 0.26)
    for side in SIDES:
        pose.touch(side, KNEE[side], (0.06, 0.0, 0.06))
    return pose


def hands_down(pose: Pose, x: float, out: float = 0.22) -> Pose:
    """Put both hands on the floor, or as near as they come."""
    for side in SIDES:
        pose.reach(side, vectors(x, out * (1 - 2 * side), 0.05), (-0.6, 0.5, -0.6)).hand(side, -65, 0, -70)
    return pose


def crouched(rng: Generator, style: str) -> Pose:
    """Low, but not seated: `squat`, `kneel`, `on_heels`, `one_knee` or `all_fours`."""
    pose = Pose.rest().head(rng.normal(0, 12), 0, rng.normal(0, 12))
    if style == "squat":
        heel, out = rng.uniform(5, 40), rng.uniform(0.1, 0.2)
        pose.at(0, 0, rng.uniform(0.3, 0.45)).hips(rng.uniform(5, 25)).spine(rng.uniform(15, 35))
        for side in SIDES:
            pose.plant(side, 0.17 - heel / 400, out, 20, heel).touch(side, KNEE[side], (0.04, -0.04, -0.03))
        return pose
    pitch, thigh, knee = {"on_heels": (0, 62, 152), "all_fours": (rng.uniform(70, 80), 5, 98)}.get(style, (4, 4, 97))
    pose.hips(pitch).spine(rng.uniform(2, 22))
    for side in SIDES:
        pose.leg(side, pitch + thigh, rng.uniform(2, 8), 0, knee, 60)
    pose.root[:, 2] += 0.05 - pose.joints()[0, KNEE, 2].min()
    if style == "all_fours":
        return hands_down(pose.head(-rng.uniform(10, 50)), 0.52)
    if style == "one_knee":
        side = int(rng.integers(2))
        rest_arms(pose.plant(side, rng.uniform(0.3, 0.45), 0.14).spine(rng.uniform(10, 40)), rng, "hang")
        return pose.touch(side, KNEE[side], (0.07, 0, 0.05))
    return rest_arms(pose, rng, "lap" if style == "on_heels" else pick(rng, "hang", "akimbo", "clasped"))


def lying(rng: Generator, style: str, way: int = 1) -> Pose:
    """On the floor with the feet toward +x: `supine`, `prone`, `side` or `curled`. `way` is the sign of the roll."""
    spin = way * {"supine": rng.uniform(0, 8), "prone": rng.uniform(170, 180)}.get(style, rng.uniform(78, 105))
    pose = Pose.rest().at(0, 0, 0.11).hips(-89, spin=spin)
    if style in ("side", "curled"):
        return _on_side(pose, rng, rng.uniform(0.7, 1) if style == "curled" else rng.uniform(0.1, 0.6), way)
    supine = style == "supine"
    turn = rng.normal(0, 30) if supine else rng.choice([-70, 70])
    pose.spine(0, rng.normal(0, 7)).head(rng.uniform(0, 15) if supine else -8, 0, turn)
    for side in SIDES:
        if supine and rng.random() < 0.3:
            pose.plant(side, rng.uniform(0.4, 0.65), rng.uniform(0.1, 0.2))
        elif supine:
            pose.leg(side, -1, rng.uniform(0, 16), rng.uniform(5, 40), rng.uniform(2, 6), rng.uniform(15, 40))
        else:
            bent = rng.random() < 0.25
            pose.leg(side, 5, rng.uniform(0, 14) + 28 * bent, 20 + 58 * bent, 10 + 55 * bent, 60)
        if supine and rng.random() < 0.4:
            pose.touch(side, CHEST, (0.14, 0.08, rng.uniform(-0.15, 0.08)), (-0.5, 1, -0.3))
        else:
            _arm_on_floor(pose, rng, side, supine)
    return pose


def _arm_on_floor(pose: Pose, rng: Generator, side: int, supine: bool) -> None:
    """Lay an arm beside the body, out to the side or above the head."""
    raised = rng.random() < (0.35 if supine else 0.65)
    angle = np.radians(rng.uniform(80, 165) if raised else rng.uniform(10, 50))
    shoulder = pose.arm(side, 0, np.degrees(angle)).joints()[:, SHOULDER[side]]
    length = rng.uniform(0.3, 0.5) if raised else rng.uniform(0.47, 0.52)
    wrist = shoulder * (1, 1, 0) + vectors(
        length * np.cos(angle), length * np.sin(angle) * np.sign(shoulder[:, 1]), 0.04
    )
    bend = angle + (-np.pi / 2 if raised else np.pi / 2)
    pose.reach(side, wrist, (-0.3 if supine else 0.3, np.sin(bend), -np.cos(bend)))


def _on_side(pose: Pose, rng: Generator, curl: float, way: int) -> Pose:
    lower = 0 if way > 0 else 1
    pose.at(0, 0, 0.16).spine(35 * curl, 10 * way).head(25 * curl, -way * 28)
    for side in SIDES:
        flex = 90 * curl + rng.uniform(-10, 15)
        pose.leg(side, flex, 2 if side == lower else -10, 0, np.clip(1.2 * flex + rng.uniform(0, 20), 5, 130), 25)
        positions, orientations = pose.kinematics()
        ankle = positions[:, ANKLE[side]] * (1, 1, 0) + (0, 0, 0.05 if side == lower else 0.13)
        pose.step(side, ankle, orientations[:, ANKLE[side]])
        front = positions[:, SHOULDER[side]] + vectors(rng.uniform(-0.25, 0.25), way * rng.uniform(0.25, 0.42), 0)
        front[:, 2] = 0.05
        pose.reach(side, front, (0, -0.1, -1) if side == lower else (0, 0.4, -1))
    for side in SIDES:  # The hands lie along the floor, whichever way the forearms point.
        forearm = pose.kinematics()[1][:, ELBOW[side]]
        level = swing(forearm[..., 2], forearm[..., 2] * (1, 1, 0))
        pose.rotations[:, WRIST[side]] = inverse(forearm) @ level @ forearm
    return pose
