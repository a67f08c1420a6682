"""Plays a mishap out on the rag doll, and labels the fall and the lying after it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from .. import skeleton as sk
from ..labels import FALL, IDLE, LYING, OTHER, UNKNOWN
from ..motion import Motion
from ..pose import Pose
from ..procedural import poses
from ..procedural.animation import clock
from ..rotations import Z, smoothstep
from ..skeleton import RATE
from .doll import Doll
from .mishaps import MISHAPS, Mishap

WEIGHT = 690.0  # the doll's, in newtons
LONGEST_FALL = 4.5  # seconds
DOWN = 0.42  # The neck is lower than this, in metres, once they are down.


def simulate_fall(seed: int) -> Motion | None:
    """A labelled fall that ends lying on the floor, or None if this seed's doll does not fall as a person would."""
    rng = np.random.default_rng(seed)
    kind = str(rng.choice(list(MISHAPS), p=[share for _, share in MISHAPS.values()]))
    mishap = MISHAPS[kind][0](rng)
    lead_in, doll = mishap.lead_in, Doll(mishap.lead_in.support)
    before = Pose(lead_in.root, lead_in.rotations).copy()
    doll.take_over(before)
    falling = list(_falling(doll, mishap))
    frames = [before, *falling, *_lying(doll, rng, falling[-1], mishap.tone)]
    pose = Pose(np.concatenate([part.root for part in frames]), np.concatenate([part.rotations for part in frames]))

    actions = _label(pose, lead_in.actions, len(before) + len(falling))
    motion = Motion.labelled(pose.root, pose.rotations, actions, f"fall/{kind}", lead_in.support)
    return replace(motion, source="ragdoll", subject=str(seed)) if _lifelike(motion) else None


def _lifelike(fall: Motion) -> bool:
    """Whether it ends lying on the floor, with no somersault or jolt on the way."""
    joints = fall.joints()
    jolt = np.linalg.norm(np.diff(joints, 2, axis=0), axis=-1).max()
    headlong = (joints[:, sk.PELVIS, 2] - joints[:, sk.NECK, 2]).max()
    down = (fall.postures[-15:] == LYING).all() and joints[-1, sk.PELVIS, 2] < 0.25
    return bool(down and jolt < 0.3 and headlong < 0.36 and FALL in fall.actions)


def _falling(doll: Doll, mishap: Mishap) -> Iterator[Pose]:
    """Frames until the trunk is down, or the hips have been for a moment."""
    targets = np.concatenate([doll.data.qpos[None], *(doll.configurations(pose) for _, pose in mishap.reactions)])
    stamps = np.cumsum([0, *(seconds for seconds, _ in mishap.reactions)])
    grounded = 0
    for time in clock(LONGEST_FALL):
        target = np.array([np.interp(time, stamps, column) for column in targets.T])
        tone = np.full(len(sk.JOINTS), 1 + (mishap.tone - 1) * smoothstep(time / mishap.fading))
        forces = np.zeros((len(sk.JOINTS), 3))
        for joint, force, seconds in mishap.pushes:
            forces[joint] += force * (time < seconds)
        forces[[sk.PELVIS, sk.CHEST], 2] -= mishap.braking / 2 * min(doll.data.qvel[2], 0)
        if time < mishap.held_up:
            grip = 1 - (time / mishap.held_up) ** 3
            forces[sk.CHEST] += grip * (0.3 * WEIGHT * Z - 250 * doll.data.qvel[:3])
        pose = doll.advance(target, tone, forces, 0.04 if time < mishap.slippery else 0.8)
        yield pose
        hips, neck = pose.joints()[0, [sk.PELVIS, sk.NECK], 2]
        grounded += hips < 0.35
        if neck < DOWN or grounded > 0.5 * RATE:
            return


def _lying(doll: Doll, rng: Generator, landed: Pose, tone: float) -> Iterator[Pose]:
    """The body gives up its brace and sinks into a lying pose. Then it lies still, or stirs."""
    chest = landed.kinematics()[1][0, sk.CHEST]
    style = "supine" if chest[2, 0] > 0.5 else "prone" if chest[2, 0] < -0.5 else poses.pick(rng, "side", "curled")
    way, conscious = 1 if chest[2, 1] < 0 else -1, tone > 0.1
    stirs, target = conscious and rng.random() < 0.45, doll.model.qpos_spring.copy()
    no_forces = np.zeros((len(sk.JOINTS), 3))
    for phase in range(2 + stirs):
        start, goal = target, doll.configurations(poses.lying(rng, style, way))[0]
        seconds = rng.uniform(0.5, 1.1) if phase == 0 else 1.3
        if phase == 1 and not stirs:
            goal = start
        for time in clock(seconds):
            progress = smoothstep(time / seconds)
            target = start + progress * (goal - start)
            resting = 0.06 if conscious else 0.012
            level = (
                tone + (resting - tone) * progress if phase == 0 else resting + stirs * 0.15 * np.sin(np.pi * progress)
            )
            yield doll.advance(target, np.full(len(sk.JOINTS), level), no_forces, 0.8)


def _label(pose: Pose, lead_in: np.ndarray, landing: int) -> np.ndarray:
    """A fall lasts from when the trunk first drops or lurches until a moment after it is down."""
    joints, release = pose.joints(), len(lead_in)
    speeds = gaussian_filter1d(np.linalg.norm(np.gradient(joints, axis=0), axis=-1) * RATE, 3, axis=0, mode="nearest")
    limbs = speeds[:, sk.WRIST + sk.ANKLE + sk.KNEE].max(1)
    actions = np.where(limbs < 0.15, IDLE, np.where(limbs > 0.35, OTHER, UNKNOWN))

    neck, trunk = joints[:, sk.NECK, 2], joints[:, sk.NECK] - joints[:, sk.PELVIS]
    upset = (neck < neck[release - 1] - 0.05) | (np.linalg.norm(trunk - trunk[release - 1], axis=1) > 0.13)
    onset = max(release + int(upset[release:].argmax()) - 3, release)
    end = landing + int((neck[landing:] < DOWN).argmax()) + round(0.35 * RATE)
    actions[:release] = lead_in
    actions[release : end + round(0.4 * RATE)] = UNKNOWN
    actions[onset:end] = FALL
    return actions
