"""Hair, hats, hoods and backpacks, fitted to any figure."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from .. import skeleton as sk
from ..body import MATERIALS
from ..rotations import smoothstep
from .mesh import Figure, bound_to, loft


def with_headgear(figure: Figure, rng: Generator, hood: str | None) -> Figure:
    """Hair of some length, and perhaps a hat. `hood` is the material of a hood, which is worn up or down."""
    on_head = figure.share([sk.HEAD]) > 0.6
    low, high = figure.vertices[on_head].min(0), figure.vertices[on_head].max(0)
    centre, half = (high + low) / 2, (high - low) / 2
    x, _, z = ((figure.vertices - centre) / half).T  # The head spans -1 to 1.

    hood_up = hood is not None and rng.random() < 0.25
    hairline = np.interp(x, (-0.6, 0.1, 0.6), (-1.2, -1.2, 0.55) if hood_up else (-0.55, 0.05, 0.55))
    cover = on_head * smoothstep((z - hairline) / 0.25 + 0.5) * (hood_up or rng.random() < 0.92)
    thickness = rng.uniform(0.02, 0.04) if hood_up else min(0.004 + rng.exponential(0.011), 0.055)
    covering = MATERIALS.index(hood if hood and hood_up else "hair")
    figure = replace(
        figure,
        vertices=figure.vertices + (thickness * cover)[:, None] * figure.normals(),
        materials=np.where(cover[figure.faces].mean(1) > 0.5, covering, figure.materials),
    )
    half = half + thickness

    if hood and not hood_up:
        nape = figure.joints[sk.NECK] + (-0.085, 0, -0.03)
        figure = _with_lump(figure, nape, rng.uniform(0.8, 1.2) * np.array([0.06, 0.11, 0.08]), sk.CHEST, hood)
    if hood_up or rng.random() < 0.3:
        length = 0.2 if hood_up else rng.uniform(0.12, 0.4) * figure.height / 1.72
        figure = _with_long_hair(figure, centre, half, length, MATERIALS[covering])
    elif rng.random() < 0.15:
        bun = centre + half * (-1, 0, rng.uniform(-0.4, 0.8))
        figure = _with_lump(figure, bun, np.array([0.04, 0.04, rng.uniform(0.04, 0.1)]), sk.HEAD, "hair")
    if not hood_up and rng.random() < 0.14:
        figure = _with_hat(figure, rng, centre, half)
    return figure


def with_backpack(figure: Figure, rng: Generator, size: float) -> Figure:
    half = size * rng.uniform((0.06, 0.12, 0.16), (0.12, 0.18, 0.27))
    back = figure.vertices[figure.share([sk.CHEST]) > 0.5, 0].min()
    centre = np.array([back - 0.75 * half[0], 0, figure.joints[sk.NECK, 2] - 0.05 * size - half[2]])
    return _with_lump(figure, centre, half, sk.CHEST, "bag", squareness=3.2)


def _with_lump(
    figure: Figure, centre: np.ndarray, half: np.ndarray, joint: int, material: str, squareness: float = 2.0
) -> Figure:
    """Add a superellipsoid with these half axes."""
    z = np.cos(np.linspace(0, np.pi, 7))
    radius = np.maximum(1 - np.abs(z) ** squareness, 1e-4) ** (1 / squareness)
    vertices, faces = loft(np.column_stack([z, 0 * z, radius, radius]), 10, squareness)
    return figure.with_piece(centre + vertices * half, faces, bound_to(joint), material)


def _with_long_hair(figure: Figure, centre: np.ndarray, half: np.ndarray, length: float, material: str) -> Figure:
    """A curtain from the back of the head onto the shoulders."""
    fall = np.array([-0.5 * half[2], 0, 0.35 * length, 0.7 * length, length, length + 0.01])
    shift = -np.interp(fall, (0, 0.12, 0.25), (0.25 * half[0], 0.06, 0.115))
    depth = np.interp(fall, (0, 0.12, 0.25), (0.78 * half[0], 0.06, 0.025)) * (0.8, 1, 1, 1, 0.8, 0.02)
    width = half[1] * np.array([0.8, 1.02, 1.08, 1.12, 1.0, 0.02])
    vertices, faces = loft(np.column_stack([-fall, shift, depth, width]), 10)
    resting = smoothstep((-vertices[:, 2:] - 0.05) / 0.15)
    weights = (1 - resting) * bound_to(sk.HEAD) + resting * bound_to(sk.CHEST)
    return figure.with_piece(centre + vertices, faces, weights, material)


def _with_hat(figure: Figure, rng: Generator, centre: np.ndarray, half: np.ndarray) -> Figure:
    """A beanie, a peaked cap or a hat with a brim."""
    peak, brim = [(0, 0), (0.4, 0), (0, rng.uniform(0.3, 0.9))][rng.integers(3)]
    top = rng.uniform(1.05, 1.35)
    crown = [(top, 0, 0.01, 0.01), (top - 0.08, 0, 0.6, 0.6), (0.75, 0, 0.95, 0.97), (0.38, 0, 1.04, 1.06)]
    rim = [(0.3, peak, 1.05 + peak + brim, 1.07 + 1.2 * brim), (0.27, 0, 0.8, 0.8)]
    vertices, faces = loft(np.array([*crown, *rim]), 12)
    return figure.with_piece(centre + vertices * half, faces, bound_to(sk.HEAD), "hat")
