"""Recorded walks are a few metres long. One stride of each is cut out, and repeated for as far as a path needs."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .editing import smoothed_course
from .labels import IDLE, RUN, WALK, find_onsets
from .motion import Motion
from .pose import Pose
from .procedural import poses
from .procedural.animation import enliven
from .procedural.gait import setting_off
from .rotations import blend, inverse
from .skeleton import ANKLE, RATE

MAX_SEAM = 0.04  # metres, root mean square over the joints, between a stride's first pose and the next one's


def gait_cycle(clip: Motion) -> Motion | None:
    """The clip's best straight, forward stride, along +x and with its seam closed. Its last frame repeats its first."""
    joints, headings = clip.joints(), clip.headings
    shapes = joints - joints[:, :1] * (1, 1, 0)
    features = np.concatenate([shapes, 3 * np.gradient(shapes, axis=0)], axis=1).reshape(len(clip), -1)
    speed = np.linalg.norm(np.gradient(smoothed_course(clip.root), axis=0), axis=1) * RATE
    steady = np.isin(clip.actions, (WALK, RUN)) & (speed > 0.75 * np.quantile(speed, 0.8))

    best, frames = MAX_SEAM, None
    for period in range(round(0.5 * RATE), min(round(1.9 * RATE), len(clip))):
        seams = np.linalg.norm(features[period:] - features[:-period], axis=1) / np.sqrt(joints.shape[1])
        way = clip.root[period:] - clip.root[:-period]
        forward = np.cos(np.arctan2(way[:, 1], way[:, 0]) - headings[period:]) > 0.9
        seams[~(steady[period:] & steady[:-period] & forward & (np.linalg.norm(way, axis=1) > 0.5))] = np.inf
        if seams.min() < best:
            best, frames = seams.min(), slice(seams.argmin(), seams.argmin() + period + 1)
    if frames is None:
        return None

    way = clip.root[frames][-1] - clip.root[frames][0]
    cycle = clip[frames].placed(0.0, -clip.root[frames][0, :2]).placed(-np.arctan2(way[1], way[0]))
    progress = np.linspace(0, 1, len(cycle))[:, None]
    closing = blend(np.eye(3), inverse(cycle.rotations[-1:]) @ cycle.rotations[:1], progress)
    return replace(cycle, root=cycle.root - progress * (0, 0, way[2]), rotations=cycle.rotations @ closing)


def repeated(cycle: Motion, distance: float, rng: Generator) -> Motion:
    """A canonical `gait_cycle` from a standstill to a standstill, `distance` metres along +x."""
    period, stride = len(cycle) - 1, cycle.root[-1, 0]
    effort, covered = setting_off(rng, stride * RATE / period, distance)
    frames = (np.arange(len(effort)) + rng.integers(period)) % period
    walk, standing = cycle[frames], poses.standing(rng, loose=0.3)

    # Steps shrink toward the standing pose as the speed does, which keeps the feet from sliding.
    sway = walk.root - np.outer(frames / period, (stride, 0, 0))
    sway[:, :2] -= sway[:, :2].mean(0)
    root = standing.root + effort[:, None] * (sway - standing.root) + np.outer(covered, (1, 0, 0))
    pose = Pose(root, blend(standing.rotations, walk.rotations, effort[:, None]))
    lowest = [joints[:, ANKLE, 2].min(1) for joints in (standing.joints(), walk.joints(), pose.joints())]
    pose.root[:, 2] += lowest[0] + effort * (lowest[1] - lowest[0]) - lowest[2]
    enliven(pose, rng, rng.uniform(0.3, 1.2))
    actions = np.where(effort > 0.12, cycle.actions[0], IDLE).astype(np.int8)
    rotations = pose.rotations.astype(np.float32)
    return replace(walk, root=pose.root, rotations=rotations, actions=actions, onsets=find_onsets(actions))
