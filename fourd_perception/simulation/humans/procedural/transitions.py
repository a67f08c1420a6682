"""Changes of posture that a person means: sitting down, lying down, crouching and getting up again."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..labels import LIE_DOWN, OTHER, SIT_DOWN, STAND_UP, find_onsets
from ..motion import Motion, Support
from ..pose import Pose
from ..rotations import vectors
from ..skeleton import ANKLE, HIP, KNEE, RATE, SEAT_TO_HIP, SIDES
from . import poses
from .animation import LEAD, Key, above_floor, interpolate, perform
from .poses import pick

Route = tuple[Pose, list[Key]]  # a first pose, and the keys that follow it


def play(rng: Generator, action: int, route: Route, support: Support | None = None, pace: float = 0.0) -> Motion:
    """Perform a route, `pace` times as slowly as written or at a random pace. Standing up plays it backward."""
    first, keys = route
    pace = pace or float(np.exp(rng.uniform(-0.25, 0.45)))
    durations = [seconds * pace * rng.uniform(0.85, 1.15) for seconds, _ in keys]
    stops = [first, *(pose for _, pose in keys)]
    if action == STAND_UP:
        durations, stops = durations[::-1], stops[::-1]
    pose = interpolate(stops[0], list(zip(durations, stops[1:], strict=True)))
    return perform(rng, action, above_floor(pose), support)


def to_seat(rng: Generator, height: float, style: str = "", dropping: bool = False) -> Route:
    """From standing in front of a seat to sitting on it. Somebody `dropping` lets go halfway."""
    start = poses.standing(rng, x=rng.uniform(0.29, 0.37), loose=0.4)
    level, lean = height + SEAT_TO_HIP, rng.uniform(8, 22) if dropping else rng.uniform(22, 42)
    halfway = start.copy().lowered(0.15, 0.45 * level + 0.55 * 0.88, lean).spine(0.5 * lean).head(-0.4 * lean)
    landed = start.copy().lowered(0.01, level, 0.6 * lean - 22 * dropping).spine(0.6 * lean).head(-0.4 * lean)
    hands = pick(rng, "free", "knees", "seat")
    for pose in (halfway, landed):
        for side in SIDES:
            if hands == "knees":
                pose.touch(side, HIP[side], (0.1, 0.02, -0.27), (-0.6, 0.8, 0))
            elif hands == "seat":
                pose.reach(side, vectors(0.12, 0.27 - 0.54 * side, height + rng.uniform(0.1, 0.22)), (-1, 0.4, 0))
            else:
                pose.arm(side, lean * rng.uniform(0.8, 1.6), 12, -15, rng.uniform(20, 55))
    end = poses.seated(rng, height, style or pick(rng, "upright", "upright", "slouched", "forward"))
    if rng.random() < 0.6 and style != "slouched":
        end.keep_feet(*start.kinematics())
    return start, [(0.55, halfway), (0.22 if dropping else 0.45, landed), (0.55, end)]


def sit_down(rng: Generator, height: float) -> Motion:
    return play(rng, SIT_DOWN, to_seat(rng, height), Support("seat", height))


def drop_into_seat(rng: Generator, height: float) -> Motion:
    return play(rng, SIT_DOWN, to_seat(rng, height, "slouched", True), Support("seat", height), rng.uniform(0.65, 0.95))


def rise_from_seat(rng: Generator, height: float) -> Motion:
    return play(rng, STAND_UP, to_seat(rng, height), Support("seat", height))


def to_floor_seat(rng: Generator, style: str = "") -> Route:
    """Squat, put a hand down behind, and sit."""
    start, side = poses.standing(rng, x=0.42, loose=0.5), int(rng.integers(2))
    bent = start.copy().lowered(0.27, 0.62, 35).spine(20)
    squat = start.copy().lowered(0.17, 0.3, rng.uniform(0, 15), 0.05 - 0.1 * side).spine(25, 40 * side - 20)
    for arm in SIDES:
        bent.arm(arm, rng.uniform(30, 65), 12, 0, 30)
    squat.arm(1 - side, rng.uniform(50, 90), 10, -20, 35).reach(side, vectors(0.0, 0.35 - 0.7 * side, 0.08))
    seated = poses.on_floor(rng, "knees_up").keep_feet(*start.kinematics())
    return start, [(0.55, bent), (0.5, squat), (0.5, seated), *([(0.7, poses.on_floor(rng, style))] if style else [])]


def sit_on_floor(rng: Generator, action: int = SIT_DOWN) -> Motion:
    return play(rng, action, to_floor_seat(rng, pick(rng, "cross_legged", "legs_out", "knees_up")))


def to_crouch(rng: Generator, style: str) -> Route:
    """From standing to one of `poses.crouched`."""
    end = poses.crouched(rng, style)
    if style == "squat":
        start = poses.standing(rng, x=0.15, loose=0.3)
        return start, [(0.5, start.copy().lowered(0.02, 0.65, 25).spine(15)), (0.5, end)]
    knee = end if style == "one_knee" else poses.crouched(rng, "one_knee")
    positions, orientations = knee.kinematics()
    front = int(positions[0, ANKLE, 0].argmax())
    ankle, foot = positions[:, ANKLE[front]], orientations[:, ANKLE[front]]
    start = poses.standing(rng, x=ankle[0, 0], loose=0.3).step(front, ankle, foot)
    lunge = knee.copy().at(0.08, 0, 0.72).hips(rng.uniform(15, 35)).step(front, ankle, foot)
    lunge.plant(1 - front, -0.38, 0.1, 0, 45).touch(front, KNEE[front], (0.08, 0, 0.1))
    return start, [(0.6, lunge), (0.55, knee), *([] if end is knee else [(0.8, end)])]


def crouch(rng: Generator, action: int = OTHER) -> Motion:
    return play(rng, action, to_crouch(rng, pick(rng, "squat", "squat", "one_knee", "kneel", "on_heels", "all_fours")))


def to_lying(rng: Generator, style: str) -> Route:
    """To the floor: backward by way of sitting, or forward by way of the hands and knees."""
    way = int(rng.choice([-1, 1]))
    end = poses.lying(rng, style, way)
    if style == "supine" or (style != "prone" and rng.random() < 0.5):
        start, keys = to_floor_seat(rng)
        reclined = Pose.rest().at(0, 0, 0.11).hips(-68, spin=way * (8 if style == "supine" else 45)).spine(25).head(20)
        for side in SIDES:
            reclined.plant(side, rng.uniform(0.55, 0.75), 0.13).arm(side, -30, 25, 0, 80)
        return start, [*keys, (0.65, reclined), (0.7, end)]
    start, keys = to_crouch(rng, "all_fours")
    sunk = Pose.rest().at(0.2, 0.1 * way * (style != "prone"), 0.2).hips(68, spin=0 if style == "prone" else -50 * way)
    for side in SIDES:
        sunk.leg(side, 5 if style == "prone" else 55, 3, 0, 25 if style == "prone" else 85, 55)
    poses.hands_down(sunk.head(-20), 0.58, 0.27)
    return start, [*keys, (0.65, sunk), (0.7, end.moved(0.28, sunk.root[0, 1], yaw=180))]


def lie_on_floor(rng: Generator, action: int = LIE_DOWN, style: str = "") -> Motion:
    pace = rng.uniform(0.55, 0.8) if rng.random() < 0.3 else 0.0  # Quick ones must not be taken for falls.
    return play(
        rng, action, to_lying(rng, style or pick(rng, "supine", "supine", "prone", "side", "curled")), pace=pace
    )


def lie_back(rng: Generator) -> Motion:
    """From sitting on the floor."""
    _, keys = to_lying(rng, "supine")
    return play(rng, LIE_DOWN, (keys[-3][1], keys[-2:]))


def stir(rng: Generator, height: float = 0.0) -> Motion:
    """Lying down, move the limbs or roll a quarter turn."""
    way, order = int(rng.choice([-1, 1])), ("supine", "supine", "side", "curled", "prone")
    first = int(rng.integers(len(order)))
    second = int(np.clip(first + rng.integers(-1, 2), 0, len(order) - 1))
    start, end = (poses.lying(rng, order[index], way) for index in (first, second))
    pose = above_floor(interpolate(start, [(rng.uniform(1.2, 2.5), end)], planted=False)).moved(z=height)
    return perform(rng, OTHER, pose, Support("bed", height) if height else None)


def lie_on_bed(rng: Generator, height: float, action: int = LIE_DOWN) -> Motion:
    """Sit on the bed's left edge, swing the legs up and lie back; or the reverse."""
    start, keys = to_seat(rng, height, "upright")
    for pose in (start, *(pose for _, pose in keys)):
        pose.moved(y=0.25, yaw=90)
    style = pick(rng, "supine", "supine", "side", "curled")
    swung = Pose.rest().at(0, 0.14, height + 0.12).head(15)
    swung.hips(*((-48, 0, 35, 0) if style == "supine" else (-50, 0, 10, 65))).spine(20)
    for side in SIDES:
        swung.leg(side, 70, 0, 0, 75, 20).reach(side, vectors(-0.3, 0.2 - 0.35 * side, height + 0.08))
    keys += [(0.8, swung), (0.9, poses.lying(rng, style).moved(z=height))]
    motion = play(rng, action, (start, keys), Support("bed", height, edge=0.42))
    if action == STAND_UP:
        return motion
    # It begins as any sitting down does, and only the swing of the legs makes it lying down.
    swing = int(np.argmax(motion.joints()[:, ANKLE, 2].min(1) > max(height - 0.35, 0.14)) - LEAD * RATE)
    actions = np.where((motion.actions == LIE_DOWN) & (np.arange(len(motion)) < swing), SIT_DOWN, motion.actions)
    return replace(motion, actions=actions.astype(np.int8), onsets=find_onsets(actions))
