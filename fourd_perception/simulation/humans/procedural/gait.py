"""Walking and running. Footprints are laid along the hips' course, and the legs follow by inverse kinematics."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d, minimum_filter1d

from .. import skeleton as sk
from ..labels import IDLE, OTHER, RUN, WALK
from ..motion import Motion
from ..pose import Pose
from ..rotations import Y, Z, about, degrees_about, rotate, smoothstep, vectors
from ..skeleton import OUTWARD, RATE, SIDES
from .animation import clock, enliven, envelope, wander


@dataclass
class Gait:
    """One person's way of stepping."""

    speed: float  # m/s
    cadence: float  # strides, of two steps, a second
    stance: float  # the share of a stride that a foot is down; under a half is running
    lift: float  # of the swinging foot, in metres
    width: float  # from the midline to each foot
    lean: float  # degrees, as are the rest
    arm_swing: float
    elbow: float

    @classmethod
    def walking(cls, rng: Generator, speed: float | None = None) -> "Gait":
        speed = speed or float(np.clip(rng.normal(1.1, 0.33), 0.4, 1.9))
        cadence = 0.83 * speed**0.42 * rng.uniform(0.95, 1.15)
        stoop = rng.uniform(10, 30) if speed < 0.9 and rng.random() < 0.4 else rng.uniform(-2, 8)
        swing, elbow = speed * rng.uniform(3, 18), rng.uniform(10, 30)
        return cls(
            speed,
            cadence,
            0.67 - 0.04 * speed,
            rng.uniform(0.02, 0.045 + 0.03 * speed),
            rng.uniform(0.05, 0.11),
            stoop,
            swing,
            elbow,
        )

    @classmethod
    def running(cls, rng: Generator, speed: float | None = None) -> "Gait":
        speed = speed or rng.uniform(1.8, 4.0)
        cadence, lift = (1.22 + 0.06 * speed) * rng.uniform(0.92, 1.1), (0.06 + 0.05 * speed) * rng.uniform(0.7, 1.2)
        lean, swing, elbow = rng.uniform(4, 14), rng.uniform(18, 40), rng.uniform(70, 105)
        return cls(speed, cadence, 0.47 - 0.04 * speed, lift, rng.uniform(0.04, 0.08), lean, swing, elbow)


def stepping(rng: Generator, gait: Gait, course: np.ndarray, yaw: np.ndarray, effort: np.ndarray) -> Pose:
    """Step along the hips' course (T, 2), facing `yaw` (T,). `effort` (T,) is 0 at rest and 1 in full stride."""
    frames, running = len(course), gait.stance < 0.5
    phase = np.cumsum(gait.cadence * (1 + 0.03 * wander(rng, frames, 3))) / RATE + rng.random()
    toe_out = rng.uniform(0, 14)
    feet = [_foot(gait, side, phase + side / 2, course, yaw, effort, toe_out) for side in SIDES]

    # The left foot lands at phase 0, and is under the body half its stance later.
    beat, midstance = 2 * np.pi * phase, 2 * np.pi * (phase - gait.stance / 2)
    stride = effort * min(gait.speed / 1.3, 1.2)
    bounce = np.cos(2 * midstance)
    height = -effort * (0.04 + 0.035 * bounce) if running else 0.012 * stride * (bounce - 1)
    sway = effort * np.cos(midstance) * (0.008 if running else rng.uniform(0.012, 0.03))
    pose = Pose.rest(frames)
    pose.root[:] = vectors(course[:, 0], course[:, 1], sk.HIP_HEIGHT - 0.008 + height) + rotate(
        about(Z, yaw), vectors(0, sway, 0)
    )
    twist, roll = -rng.uniform(3, 8) * stride * np.cos(beat), rng.uniform(1, 4) * effort * np.sin(beat + 0.6)
    lean = gait.lean * (effort if running else 1)
    pose.hips(0.4 * lean, roll, np.degrees(yaw) + twist).spine(0.7 * lean, -1.2 * roll, -1.9 * twist)
    pose.head(rng.normal(5, 7) - 0.6 * lean, 0, 0.8 * twist)

    # The hips sink as far as it takes for both legs to reach their feet.
    hips, sink = pose.joints()[:, sk.HIP], np.zeros(frames)
    for side, (ankle, _, _) in enumerate(feet):
        span = hips[:, side] - ankle
        drop = np.sqrt(np.maximum((0.996 * sk.LEG_LENGTH) ** 2 - (span[:, :2] ** 2).sum(1), 0.5))
        sink = np.minimum(sink, drop - span[:, 2])
    pose.root[:, 2] += gaussian_filter1d(minimum_filter1d(sink, 3), 1.3, mode="nearest")

    for side, (ankle, foot, toes) in enumerate(feet):
        pose.step(side, ankle, foot, about(Z, yaw + OUTWARD[side] * np.radians(toe_out / 2))[..., 1])
        pose.rotations[:, sk.TOE[side]] = degrees_about(-Y, toes)
        swing = -OUTWARD[side] * effort * np.cos(beat + 0.4 * running) * gait.arm_swing * rng.uniform(0.75, 1.2)
        elbow = 12 + effort * (gait.elbow - 12) + 0.5 * swing + 0.3 * gait.arm_swing * effort * (not running)
        forward = swing + 0.5 * lean - effort * (18 if running else 3)
        pose.arm(side, forward, rng.uniform(6, 14), -rng.uniform(5, 25), np.maximum(elbow, 3))
    return enliven(pose, rng, rng.uniform(0.4, 1.5))


def _foot(
    gait: Gait, side: int, phase: np.ndarray, course: np.ndarray, yaw: np.ndarray, effort: np.ndarray, toe_out: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """One ankle's positions, the foot's orientations and the bend of its toes, rolling from heel to ball."""
    stride, within = np.floor(phase), phase % 1
    airborne = np.clip((within - gait.stance) / (1 - gait.stance), 0, 1)
    running = gait.stance < 0.5
    prints = []
    for number in (stride, stride + 1):
        moment = number + gait.stance * (0.36 if running else 0.46)
        x, y, heading = (np.interp(moment, phase, values) for values in (*course.T, yaw))
        beside = rotate(about(Z, heading), np.array([-0.02, OUTWARD[side] * gait.width, sk.ANKLE_HEIGHT]))
        prints.append(np.column_stack([vectors(x, y, 0) + beside, heading]))
    progress = smoothstep(airborne) if running else 0.7 * smoothstep(airborne) + 0.3 * airborne
    place = prints[0] + (prints[1] - prints[0]) * progress[:, None]
    flat = about(Z, place[:, 3] + OUTWARD[side] * np.radians(toe_out))

    ahead = (np.gradient(course, axis=0) * RATE * about(Z, yaw)[:, :2, 0]).sum(1)
    roll = np.maximum(np.clip(ahead / 1.2, 0, 1.1), 0.5 * effort * running)
    knots = (0, 0.16 * gait.stance, 0.55 * gait.stance, 0.8 * gait.stance, gait.stance, gait.stance + 0.07, 0.88, 1)
    strike = -6 if running else -18
    pitch = roll * gaussian_filter1d(np.interp(within, knots, (strike, 0, 0, 15, 50, 62, -2, strike)), 0.6)
    foot = flat @ degrees_about(Y, pitch)
    pivot = np.where(pitch[:, None] > 0, (0.14, 0, -0.06), (-0.05, 0, -0.07))
    ankle = place[:, :3] + rotate(flat - foot, pivot)
    ankle[:, 2] += gait.lift * effort * np.sin(np.pi * airborne**0.85) ** 2
    return ankle, foot, np.maximum(pitch, 0) * (1 - smoothstep(3 * airborne))


def setting_off(rng: Generator, speed: float, distance: float) -> tuple[np.ndarray, np.ndarray]:
    """The effort (T,) and the distance covered (T,) of speeding up from rest, cruising and stopping."""
    ramp = min(rng.uniform(0.6, 1.0) + 0.1 * speed, max(distance / speed, 0.6))
    seconds = max(distance / speed + ramp, 2 * ramp)
    effort = envelope(clock(seconds + 0.6), 0.3, seconds + 0.3, ramp)
    effort *= min(distance * RATE / (speed * effort.sum()), 1)  # A short way takes short steps.
    covered = np.cumsum(effort)
    return effort, covered * distance / covered[-1]


def travel(rng: Generator, gait: Gait, distance: float, bearing: float = 0.0) -> Motion:
    """From a standstill to a standstill, facing +x and moving toward `bearing`."""
    effort, covered = setting_off(rng, gait.speed, distance)
    course = np.outer(covered, (np.cos(bearing), np.sin(bearing)))
    pose = stepping(rng, gait, course, np.zeros(len(effort)), effort)
    actions = np.where(effort > 0.12, RUN if gait.stance < 0.5 else WALK, IDLE)
    return Motion.labelled(pose.root, pose.rotations, actions, "")


def walk(rng: Generator) -> Motion:
    gait = Gait.walking(rng)
    return travel(rng, gait, gait.speed * rng.uniform(2, 5))


def shuffle(rng: Generator) -> Motion:
    """A short way backward or sideways."""
    gait = Gait.walking(rng, rng.uniform(0.35, 0.6))
    gait.width, gait.cadence = 0.15, rng.uniform(0.8, 1.0)
    return travel(rng, gait, rng.uniform(0.8, 1.5), rng.uniform(np.pi / 2, 3 * np.pi / 2))


def run(rng: Generator) -> Motion:
    gait = Gait.running(rng)
    return travel(rng, gait, gait.speed * rng.uniform(1.5, 3))


def jog_on_the_spot(rng: Generator) -> Motion:
    gait = Gait.running(rng, rng.uniform(0.5, 2.5))
    gait.width, gait.lean = rng.uniform(0.07, 0.11), rng.uniform(0, 8)
    return _on_the_spot(rng, gait, RUN, rng.uniform(2, 5), 0.0)


def turn(rng: Generator, angle: float | None = None) -> Motion:
    """Turn on the spot by `angle` radians to the left, in small steps."""
    angle = rng.uniform(0.8, np.pi) * rng.choice([-1, 1]) if angle is None else angle
    gait = Gait.walking(rng, 0.3)
    gait.width, gait.cadence, gait.lean = 0.1, rng.uniform(0.85, 1.05), rng.uniform(0, 6)
    return _on_the_spot(rng, gait, OTHER, 0.6 + abs(angle) * rng.uniform(0.3, 0.5), angle)


def _on_the_spot(rng: Generator, gait: Gait, action: int, seconds: float, angle: float) -> Motion:
    times = clock(seconds + 0.4)
    effort = envelope(times, 0.2, seconds + 0.2, 0.3)
    course = 0.02 * wander(rng, len(times), 4, (2,)) * effort[:, None]
    pose = stepping(rng, gait, course, angle * smoothstep((times - 0.2) / seconds), effort)
    return Motion.labelled(pose.root, pose.rotations, np.where(effort > 0.3, action, IDLE), "")
