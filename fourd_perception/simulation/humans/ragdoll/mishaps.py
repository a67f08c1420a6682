"""The ways of falling: what the person was doing, what upsets them, and how they react."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.random import Generator

from .. import skeleton as sk
from ..labels import IDLE, UNKNOWN
from ..motion import Motion, Support
from ..pose import Pose
from ..procedural import gait, gestures, idle, poses, transitions
from ..rotations import Z, vectors
from ..skeleton import OUTWARD, SIDES

Push = tuple[int, np.ndarray, float]  # a joint, a force in newtons, and for how many seconds


@dataclass
class Mishap:
    """Physics takes over from the last frame of `lead_in`."""

    lead_in: Motion
    reactions: list[tuple[float, Pose]]  # the poses that the muscles aim at, each after so many more seconds
    pushes: list[Push] = field(default_factory=list)
    tone: float = 0.7  # of the muscles, while falling
    fading: float = 0.15  # seconds in which the tone gets there
    slippery: float = 0.0  # seconds for which the floor has no grip
    braking: float = 0.0  # N s/m against the descent: the work of legs and arms that a passive doll cannot do
    held_up: float = 0.0  # seconds over which they let go of a wall or a table


def _walking(rng: Generator, lead_by: float) -> tuple[Motion, int]:
    """A walk that ends as one foot, also returned, swings to `lead_by` metres ahead of the other."""
    style = gait.Gait.walking(rng) if rng.random() < 0.9 else gait.Gait.running(rng, rng.uniform(1.8, 2.5))
    walk, side = gait.travel(rng, style, 5 * style.speed), int(rng.integers(2))
    ankles = walk.joints()[:, sk.ANKLE, 0]
    ahead = ankles[:, side] - ankles[:, 1 - side] > lead_by * min(style.speed, 1.2)
    crossings = 32 + np.flatnonzero(ahead[32:] & ~ahead[31:-1])
    return walk[: (crossings[0] if len(crossings) else 45) + 1], side


def _upright(rng: Generator) -> Motion:
    """Part of the way through standing, turning, reaching or walking slowly."""
    doing = poses.pick(rng, "stand", "stand", "stand", "turn", "reach", "walk")
    if doing == "walk":
        return gait.travel(rng, gait.Gait.walking(rng, rng.uniform(0.4, 0.9)), 3)[: rng.integers(35, 60)]
    if doing == "reach":
        reach = gestures.reach(rng)
        return reach[: len(reach) // 2]
    return (gait.turn(rng) if doing == "turn" else idle.stand(rng))[: rng.integers(15, 28)]


def _braced(rng: Generator, bearing: float, crouch: float, stepping: int | None = None) -> Pose:
    """The protective reaction to a fall toward `bearing`: arms out to the floor, head away from it, legs giving way."""
    ahead, left = np.cos(bearing), np.sin(bearing)
    pose = Pose.rest().spine(12 - 16 * ahead + 15 * crouch, 14 * left, rng.normal(0, 10) + 20 * left)
    pose.head(-28 * ahead, 20 * left)
    for side in SIDES:
        toward = OUTWARD[side] * left
        forward = np.interp(ahead, (-1, 0, 1), (rng.uniform(-50, 70), 45 - 20 * toward, 85)) + rng.normal(0, 15)
        pose.arm(side, forward, 25 + 35 * toward + rng.normal(0, 10), rng.uniform(-30, 20), rng.uniform(15, 65))
        pose.hand(side, -50, 0, -60)
        bend = crouch * rng.uniform(0.7, 1.3)
        pose.leg(side, (60 - 25 * ahead) * bend, rng.uniform(0, 10), rng.uniform(0, 15), 10 + 80 * bend, -10 * bend)
        if side == stepping:
            pose.leg(side, 25 + 25 * ahead, 5 + 22 * toward, 0, rng.uniform(30, 80))
    return pose


def _toward(bearing: float, newtons: float) -> np.ndarray:
    return newtons * vectors(np.cos(bearing), np.sin(bearing), 0)


def _braking(rng: Generator) -> float:
    return rng.uniform(50, 300) if rng.random() < 0.5 else 0.0


def trip(rng: Generator) -> Mishap:
    walk, side = _walking(rng, rng.uniform(-0.15, 0.1))
    bearing = rng.normal(0, 0.35)
    snag = (sk.ANKLE[side], _toward(np.pi, rng.uniform(120, 260)), rng.uniform(0.15, 0.3))
    pitch = (sk.CHEST, _toward(bearing, rng.uniform(60, 200)), 0.3)
    reactions = [(0.25, _braced(rng, bearing, 0.2, 1 - side)), (0.3, _braced(rng, bearing, rng.uniform(0.1, 0.8)))]
    return Mishap(walk, reactions, [snag, pitch], rng.uniform(0.3, 0.8), braking=_braking(rng))


def slip(rng: Generator) -> Mishap:
    walk, side = _walking(rng, 0.33)
    bearing = np.pi + rng.normal(0, 0.45)
    skids = [(sk.ANKLE[foot], _toward(bearing, -rng.uniform(60, 170)), 0.35) for foot in (side, 1 - side)]
    reactions = [(0.25, _braced(rng, bearing, 0.25, side)), (0.3, _braced(rng, bearing, rng.uniform(0.3, 0.8)))]
    return Mishap(
        walk, reactions, skids, rng.uniform(0.4, 0.8), braking=rng.uniform(0, 120), slippery=rng.uniform(0.4, 0.6)
    )


def _topple(mean_bearing: float) -> Callable[[Generator], Mishap]:
    """Balance is lost, and a step or two fail to catch it."""

    def topple(rng: Generator) -> Mishap:
        lead_in, relative, first = _upright(rng), mean_bearing + rng.normal(0, 0.4), int(rng.integers(2))
        steps = [(0.28, _braced(rng, relative, 0.15, (first + step) % 2)) for step in range(rng.integers(3))]
        shove = (sk.CHEST, _toward(lead_in.headings[-1] + relative, rng.uniform(70, 240)), rng.uniform(0.3, 0.5))
        landing = (rng.uniform(0.3, 0.7), _braced(rng, relative, rng.uniform(0.05, 1.1)))
        return Mishap(lead_in, [*steps, landing], [shove], rng.uniform(0.35, 1.0), 0.4, braking=_braking(rng))

    return topple


def _limp(rng: Generator, crouch: float) -> Pose:
    pose = Pose.rest().spine(rng.uniform(0, 45), rng.normal(0, 12)).head(rng.uniform(0, 45), rng.normal(0, 15))
    for side in SIDES:
        pose.arm(side, rng.uniform(0, 40), rng.uniform(8, 30), 0, rng.uniform(10, 60))
        pose.leg(
            side, crouch * rng.uniform(55, 85), rng.uniform(0, 12), 8, crouch * rng.uniform(100, 125), -28 * crouch
        )
    return pose


def faint(rng: Generator) -> Mishap:
    """The muscles go slack, and nothing breaks the fall."""
    sway = (sk.CHEST, _toward(rng.uniform(0, 2 * np.pi), rng.uniform(20, 90)), 0.6)
    reactions = [(0.6, _limp(rng, rng.uniform(0.05, 0.6)))]
    return Mishap(
        _upright(rng), reactions, [sway], rng.uniform(0.01, 0.08), rng.uniform(0.2, 0.9), braking=_braking(rng)
    )


def slump(rng: Generator) -> Mishap:
    """The legs give way slowly, while they hold on to something."""
    seconds = rng.uniform(1.2, 2.6)
    lean = (sk.CHEST, _toward(rng.uniform(0.9, 2 * np.pi - 0.9), rng.uniform(20, 50)), seconds + 0.5)
    lead_in = idle.stand(rng)[: rng.integers(15, 28)]
    return Mishap(lead_in, [(seconds, _limp(rng, 1.0))], [lean], 0.1, seconds, held_up=seconds)


def off_seat(rng: Generator) -> Mishap:
    seated = idle.sit(rng, rng.uniform(0.4, 0.5), poses.pick(rng, "upright", "forward"))[: rng.integers(15, 28)]
    bearing = rng.uniform(-1.7, 1.7)
    reaction = _braced(rng, bearing, 1.0) if rng.random() < 0.6 else _limp(rng, 0.9)
    lean = (sk.CHEST, _toward(bearing, rng.uniform(90, 170)), 1.0)
    return Mishap(seated, [(0.8, reaction)], [lean], rng.uniform(0.05, 0.3), 0.8)


def missed_seat(rng: Generator) -> Mishap:
    """Sitting down where there is no seat. Until the hips pass its height, it is a sitting down like any other."""
    sitting = transitions.sit_down(rng, 0.42)
    lead_in = sitting[: int(np.argmax(sitting.root[:, 2] < 0.62)) + 1]
    lead_in = Motion.labelled(lead_in.root, lead_in.rotations, np.where(lead_in.actions == IDLE, IDLE, UNKNOWN), "")
    tip = (sk.CHEST, _toward(np.pi + rng.normal(0, 0.5), rng.uniform(80, 160)), 0.6)
    return Mishap(lead_in, [(0.35, _braced(rng, np.pi, 0.8))], [tip], rng.uniform(0.3, 0.6))


def off_bed(rng: Generator) -> Mishap:
    lying = idle.lie(rng, rng.uniform(0.4, 0.55), poses.pick(rng, "supine", "side"))[:20]
    assert lying.support is not None
    lying = replace(lying, support=Support("bed", lying.support.height, y=-0.15, edge=0.42))
    roll = [(joint, _toward(np.pi / 2, 230) + 60 * Z, rng.uniform(0.7, 0.9)) for joint in (sk.CHEST, sk.PELVIS)]
    return Mishap(lying, [(0.7, _braced(rng, 0.6, 0.4))], roll, rng.uniform(0.15, 0.4))


# Each with its share of the falls.
MISHAPS: dict[str, tuple[Callable[[Generator], Mishap], float]] = {
    "trip": (trip, 0.17),
    "slip": (slip, 0.12),
    "forward": (_topple(0.0), 0.09),
    "backward": (_topple(np.pi), 0.12),
    "sideways": (_topple(np.pi / 2), 0.14),
    "faint": (faint, 0.12),
    "slump": (slump, 0.08),
    "off_seat": (off_seat, 0.1),
    "missed_seat": (missed_seat, 0.03),
    "off_bed": (off_bed, 0.03),
}
