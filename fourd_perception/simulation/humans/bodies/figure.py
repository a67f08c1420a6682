"""A light procedural human figure, lofted through cross-sections. It needs no data."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .. import skeleton as sk
from ..pose import Pose
from ..rotations import Y, degrees_about, smoothstep
from .mesh import Figure, bound_to, loft

# Sections of the canonical adult, as `loft` takes them. The trunk's are above the floor, the others from their joint.
_TRUNK = [
    (1.56, 0.0, 0.045, 0.048),
    (1.485, -0.015, 0.052, 0.054),
    (1.45, -0.022, 0.065, 0.095),
    (1.415, -0.018, 0.08, 0.165),
    (1.35, -0.004, 0.102, 0.168),
    (1.27, 0.008, 0.116, 0.157),
    (1.19, 0.008, 0.108, 0.147),
    (1.11, 0.01, 0.098, 0.136),
    (1.04, 0.008, 0.098, 0.141),
    (0.97, -0.004, 0.108, 0.158),
    (0.9, -0.016, 0.114, 0.168),
    (0.84, -0.016, 0.09, 0.15),
    (0.81, -0.01, 0.005, 0.01),
]
_HEAD = [
    (0.17, 0.005, 0.002, 0.002),
    (0.158, 0.005, 0.05, 0.038),
    (0.125, 0.008, 0.086, 0.066),
    (0.08, 0.01, 0.097, 0.076),
    (0.035, 0.018, 0.094, 0.073),
    (-0.01, 0.03, 0.078, 0.062),
    (-0.048, 0.05, 0.05, 0.042),
    (-0.06, 0.06, 0.002, 0.002),
]
_ARM = [
    (0.048, 0, 0.002, 0.002),
    (0.03, 0, 0.04, 0.036),
    (-0.03, 0, 0.055, 0.05),
    (-0.12, 0, 0.05, 0.044),
    (-0.23, 0, 0.041, 0.038),
    (-0.28, 0, 0.038, 0.038),
    (-0.34, 0, 0.042, 0.039),
    (-0.43, 0, 0.033, 0.029),
    (-0.52, 0, 0.027, 0.02),
    (-0.56, 0.005, 0.042, 0.019),
    (-0.61, 0.008, 0.05, 0.017),
    (-0.68, 0.004, 0.034, 0.011),
    (-0.705, 0, 0.002, 0.002),
]
_LEG = [
    (0.08, 0, 0.01, 0.01),
    (0.03, -0.005, 0.085, 0.07),
    (-0.07, 0, 0.092, 0.084),
    (-0.17, 0.006, 0.083, 0.076),
    (-0.28, 0.008, 0.069, 0.064),
    (-0.37, 0.006, 0.056, 0.053),
    (-0.42, 0.004, 0.054, 0.05),
    (-0.47, -0.004, 0.052, 0.049),
    (-0.55, -0.014, 0.058, 0.053),
    (-0.66, -0.01, 0.044, 0.041),
    (-0.77, -0.002, 0.034, 0.03),
    (-0.85, 0, 0.036, 0.031),
]
# The foot is lofted along -z and then laid forward, so that its x is height.
_FOOT = [
    (0.065, -0.04, 0.002, 0.002),
    (0.055, -0.035, 0.033, 0.028),
    (0.0, -0.022, 0.048, 0.036),
    (-0.06, -0.032, 0.038, 0.042),
    (-0.13, -0.048, 0.022, 0.047),
    (-0.18, -0.054, 0.015, 0.034),
    (-0.195, -0.055, 0.002, 0.002),
]


def procedural_figure(rng: Generator) -> Figure:
    """A bare child or adult of random sex, height and build."""
    youth = rng.random() if rng.random() < 0.15 else 0.0  # 1 is a five-year-old
    female, fat = rng.random() < 0.5, float(np.clip(rng.gamma(2.0, 0.2) - 0.25, -0.25, 1.2)) * (1 - 0.6 * youth)
    pose = Pose.rest()
    for side in sk.SIDES:
        pose.arm(side, 0, 40, 0, 0)
    shoulders = (0.93 if female else 1.03) * rng.uniform(0.95, 1.06) + 0.12 * fat
    offsets = sk.OFFSETS.copy()
    offsets[sk.SHOULDER, 1] *= shoulders
    offsets[sk.HIP, 1] *= 1 + 0.15 * fat
    (joints,), (orientations,) = sk.forward_kinematics(pose.root, pose.rotations, offsets)
    nothing = np.zeros((0, 3))
    figure = Figure(nothing, nothing.astype(int), np.zeros((0, len(joints))), np.zeros(0, int), joints, orientations)

    vertices, faces = loft(_trunk_sections(rng, female and youth < 0.3, fat, shoulders), 16, 2.4)
    weights = _chain(vertices[:, 2], [sk.PELVIS, sk.SPINE, sk.CHEST, sk.NECK], joints[1:4, 2] + (0, 0, 0.03), 0.1)
    figure = figure.with_piece(vertices, faces, weights, "skin")
    vertices, faces = loft(np.array(_HEAD) * rng.uniform(0.95, 1.05) * (1 + 0.35 * youth), 12)
    figure = figure.with_piece(vertices + joints[sk.HEAD], faces, bound_to(sk.HEAD), "skin")
    for side in sk.SIDES:
        figure = _with_limbs(figure, side, (1 + 0.35 * fat) * (0.94 if female else 1.02))

    # Legs and trunk vary apart, and children have the shorter legs.
    size = rng.normal(1.63 if female else 1.76, 0.07) / 1.72 * (1 - 0.37 * youth)
    legs = rng.uniform(0.96, 1.04) - 0.06 * youth
    vertices, joints = figure.vertices.copy(), joints.copy()
    joints[sk.CROWN, 2] = vertices[:, 2].max()
    for points in (vertices, joints):
        points[:, 2] += (legs - 1) * np.minimum(points[:, 2], sk.HIP_HEIGHT)
    return replace(figure, vertices=vertices * size, joints=joints * size)


def _trunk_sections(rng: Generator, woman: bool, fat: float, shoulders: float) -> np.ndarray:
    sections = np.array(_TRUNK)
    chest, belly, hips = (np.exp(-(((sections[:, 0] - level) / 0.11) ** 2)) for level in (1.28, 1.07, 0.9))
    paunch, bust = fat * rng.uniform(0.02, 0.06) * belly, woman * rng.uniform(0.005, 0.022) * chest
    sections[:, 1] += 0.7 * paunch + bust
    sections[:, 2] = sections[:, 2] * (1 + 0.22 * fat) + paunch + bust
    sections[:, 3] *= np.interp(sections[:, 0], (1.1, 1.35), (1 + 0.25 * fat, shoulders))
    sections[:, 3] += 0.4 * paunch + woman * (0.014 * hips - 0.014 * belly)
    return sections


def _with_limbs(figure: Figure, side: int, girth: float) -> Figure:
    arm = [sk.COLLAR[side], sk.SHOULDER[side], sk.ELBOW[side], sk.WRIST[side]]
    leg = [sk.PELVIS, sk.HIP[side], sk.KNEE[side], sk.ANKLE[side]]
    for table, chain, around, depths in ((_ARM, arm, 8, (-0.04, 0.28, 0.53)), (_LEG, leg, 10, (-0.02, 0.42, 0.83))):
        sections = np.array(table)
        sections[:, 2:] *= np.interp(-sections[:, :1], (0.1, depths[-1]), (girth, 1))
        vertices, faces = loft(sections, around)
        weights = _chain(-vertices[:, 2], chain, np.array(depths), 0.09)
        placed = figure.joints[chain[1]] + vertices @ figure.orientations[chain[1]].T
        figure = figure.with_piece(placed, faces, weights, "skin")
    vertices, faces = loft(np.array(_FOOT), 8, 2.6)
    vertices = vertices @ degrees_about(Y, -90).T
    weights = _chain(vertices[:, 0], [sk.ANKLE[side], sk.TOE[side]], np.array([0.13]), 0.05)
    return figure.with_piece(vertices + figure.joints[sk.ANKLE[side]], faces, weights, "skin")


def _chain(position: np.ndarray, joints: list[int], borders: np.ndarray, width: float) -> np.ndarray:
    """Skin weights (V, J) that pass from each joint to the next as `position` crosses each border."""
    passed = np.pad(smoothstep((position[:, None] - borders) / width + 0.5), ((0, 0), (1, 1)), constant_values=(1, 0))
    weights = np.zeros((len(position), len(sk.JOINTS)))
    weights[:, joints] = -np.diff(passed, axis=1)
    return weights
