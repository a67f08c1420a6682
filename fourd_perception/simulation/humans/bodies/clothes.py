"""Clothes for any figure. Close ones push its surface outward; skirts and coat tails are shells that hang from it."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.sparse import csr_array

from .. import skeleton as sk
from ..body import MATERIALS
from ..rotations import smoothstep
from .accessories import with_backpack, with_headgear
from .mesh import Figure, bound_to, loft

# How often it is worn, and the range of its distance from the skin in metres.
TOPS = {
    "shirt": (0.42, (0.003, 0.014)),
    "sweater": (0.25, (0.01, 0.024)),
    "jacket": (0.2, (0.02, 0.04)),
    "long_coat": (0.13, (0.015, 0.035)),
}


def dress(figure: Figure, rng: Generator) -> Figure:
    """The figure in a random outfit, with hair and perhaps a hat, a hood or a backpack."""
    top = str(rng.choice(list(TOPS), p=[share for share, _ in TOPS.values()]))
    skirt = top != "long_coat" and rng.random() < 0.17
    size, material = figure.height / 1.72, "top" if top in ("shirt", "sweater") else "coat"
    dressed = _with_close_clothes(figure, rng, top, material, skirt)
    if top == "long_coat" or skirt:
        hem = rng.uniform(0.1, 0.68) if skirt else rng.uniform(0.3, 0.65)
        dressed = _with_tails(dressed, rng, hem * figure.joints[sk.PELVIS, 2] / 0.9, "bottom" if skirt else "coat")
    if rng.random() < 0.13:
        dressed = with_backpack(dressed, rng, size)
    return with_headgear(dressed, rng, hood=material if top != "shirt" and rng.random() < 0.35 else None)


def wrinkles(rng: Generator, points: np.ndarray, wavelength: float) -> np.ndarray:
    """Smooth noise (V,) of unit variance over space."""
    waves = rng.normal(0, 2 * np.pi / wavelength / np.sqrt(3), (3, 8))
    return np.sin(points @ waves + rng.uniform(0, 2 * np.pi, 8)).sum(1) / 2


def _with_close_clothes(figure: Figure, rng: Generator, top: str, material: str, skirt: bool) -> Figure:
    vertices, joints, size = figure.vertices, figure.joints, figure.height / 1.72
    z, hips = vertices[:, 2], joints[sk.PELVIS, 2]
    on_arm, on_foot = figure.share(sk.SHOULDER + sk.ELBOW + sk.WRIST) > 0.5, figure.share(sk.ANKLE + sk.TOE) > 0.5
    folded = np.column_stack([vertices[:, 0], np.abs(vertices[:, 1]), z])
    shoulder, wrist = joints[sk.SHOULDER[sk.LEFT]], joints[sk.WRIST[sk.LEFT]]
    down_arm = (folded - shoulder) @ (wrist - shoulder) / np.sum((wrist - shoulder) ** 2)
    down_leg = 1 - z / hips

    sleeve = rng.choice([0.05, 0.35, 0.35, 0.7, 0.97]) if top == "shirt" else 0.98
    hem = hips + size * rng.uniform(*((-0.02, 0.1) if material == "top" else (-0.08, 0.04)))
    in_top = np.where(on_arm, down_arm < sleeve, (z > hem) & (figure.share([sk.NECK, sk.HEAD]) < 0.6))
    cuff = 0.3 if skirt else rng.choice([0.35, 0.5, 1.0], p=[0.06, 0.08, 0.86])
    in_bottom = ~on_arm & ~on_foot & (z <= hem) & (down_leg < cuff)
    in_shoes = on_foot & (rng.random() < 0.88)

    # Cloth hangs straight where the body narrows: at the waist, the forearms and the shins.
    slack = rng.uniform(*TOPS[top][1])
    waist = np.exp(-(((z - hips - 0.18 * size) / (0.14 * size)) ** 2)) * rng.uniform(0, 0.022)
    upper = np.where(on_arm, 0.7 * slack + 0.4 * slack * down_arm, slack + waist)
    upper *= np.interp(z, joints[[sk.CHEST, sk.NECK], 2], (1, 0.65))
    width = rng.uniform(0.025, 0.05) if rng.random() < 0.2 else rng.uniform(0, 0.024)
    lower = 0.004 + width * np.clip(0.2 + down_leg, 0, 1)
    distance = size * (in_top * upper + in_bottom * lower + in_shoes * rng.uniform(0.004, 0.013))
    distance *= np.clip(1 + 0.3 * wrinkles(rng, vertices, 0.22), 0.2, None)

    worn = np.zeros(len(vertices), int)
    for name, covered in ((material, in_top), ("bottom", in_bottom), ("shoes", in_shoes)):
        worn[covered] = MATERIALS.index(name)
    materials = np.sort(worn[figure.faces], axis=1)[:, 1]
    draped = _draped(figure, in_top & ~on_arm, 2 + round(200 * slack))
    return replace(draped, vertices=draped.vertices + distance[:, None] * draped.normals(), materials=materials)


def _draped(figure: Figure, covered: np.ndarray, rounds: int) -> Figure:
    """Bridge the body's hollows as cloth does: Laplacian smoothing that may only move a vertex outward."""
    vertices, normals = figure.vertices.copy(), figure.normals()
    start, end = figure.faces.ravel(), np.roll(figure.faces, 1, axis=1).ravel()
    edges = csr_array((np.ones(len(start)), (start, end)), shape=(len(vertices), len(vertices)))
    degree = np.bincount(start, minlength=len(vertices))[:, None]
    for _ in range(rounds):
        depth = ((edges @ vertices / degree - vertices) * normals).sum(1)
        vertices += (0.8 * covered * np.clip(depth, 0, 0.01))[:, None] * normals
    return replace(figure, vertices=vertices)


def _with_tails(figure: Figure, rng: Generator, hem: float, material: str) -> Figure:
    """A skirt, or the lower half of a coat: a flared tube from the waist, which follows the legs."""
    size, hips, knee = figure.height / 1.72, figure.joints[sk.PELVIS, 2], figure.joints[sk.KNEE[0], 2]
    body = figure.vertices[figure.share(sk.SHOULDER + sk.ELBOW + sk.WRIST) < 0.1]
    levels = np.append(hips + 0.13 * size, np.linspace(hips + 0.02 * size, hem, 6))
    flare, sections = rng.uniform(0.0, 0.16), []
    for level in levels:
        band = body[np.abs(body[:, 2] - max(level, hips - 0.05 * size)) < 0.06 * size]
        back, front = band[:, 0].min(), band[:, 0].max()
        spread = 0.016 * (level < levels[0]) + flare * max(hips - level, 0)
        sections.append((level, (front + back) / 2, (front - back) / 2 + spread, band[:, 1].max() + 0.7 * spread))
    vertices, faces = loft(np.array(sections), 16, 2.3)
    fall = np.clip((hips - vertices[:, 2]) / hips, 0, 1)
    vertices[:, :2] *= 1 + 0.08 * (fall * wrinkles(rng, vertices * (1, 1, 0.15), 0.15))[:, None]

    legs = smoothstep((hips + 0.08 * size - vertices[:, 2]) / (0.25 * size))[:, None]
    shins = smoothstep((knee + 0.05 - vertices[:, 2]) / (0.2 * size))[:, None]
    left = smoothstep(0.5 + vertices[:, 1] / (0.28 * size))[:, None]
    weights = (1 - legs) * bound_to(sk.PELVIS)
    for side, share in zip(sk.SIDES, (left, 1 - left), strict=True):
        weights += legs * share * ((1 - shins) * bound_to(sk.HIP[side]) + shins * bound_to(sk.KNEE[side]))
    return figure.with_piece(vertices, faces, weights, material)
