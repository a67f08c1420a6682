"""Cats and dogs, which are about as big as a child on all fours."""

import numpy as np

from ..renderer import placed
from .mesh import Material, merge, random_finish
from .pieces import Piece
from .shapes import blob, crumpled, tube


class Pet:
    """A four-legged animal that faces +x, trots and wags its tail."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.height = height = rng.uniform(0.22, 0.7)  # at the shoulder
        length, girth, skull = height * rng.uniform([1.1, 0.36, 0.3], [1.6, 0.55, 0.42])
        fur = random_finish(rng, Material.HAIR if rng.random() < 0.4 else Material.MATTE)
        spine = height - girth / 2
        head = np.array([0.58 * length, 0, height * rng.uniform(0.85, 1.25)])
        rigid = [
            blob((length, 0.85 * girth, girth), (0, 0, spine), fur, 0.8),
            tube([(0.33 * length, 0, spine), head], [0.42 * girth, 0.35 * skull], fur, 8),
            blob((1.1 * skull, skull, skull), head, fur),
            blob(skull * np.array([rng.uniform(0.5, 1.2), 0.5, 0.45]), head + skull * np.array([0.5, 0, -0.15]), fur),
            *(
                blob(skull * np.array([0.2, 0.3, 0.6]), head + skull * np.array([-0.1, y, 0.4]), fur)
                for y in (-0.35, 0.35)
            ),
        ]
        parts, swings = [merge(rigid)], [np.zeros(3)]
        for x, y in ((1, 1), (1, -1), (-1, 1), (-1, -1)):
            path = [
                (0.34 * x * length - bend, 0.27 * y * girth, z) for bend, z in ((0, spine), (0.03, spine / 2), (0, 0))
            ]
            parts.append(tube(path, girth * np.array([0.24, 0.13, 0.1]), fur, 6))
            swings.append(np.array([0.45 * x * y, 0, 0]))  # Diagonal legs move together.
        tip = (-0.5 * length - 0.5 * height, 0, spine + height * rng.uniform(-0.4, 0.7))
        parts.append(tube([(-0.45 * length, 0, spine), tip], [0.12 * girth, 0.05 * girth], fur))
        swings.append(np.zeros(3))
        self.mesh = merge(parts)
        swing = np.repeat(swings, [len(part.vertices) for part in parts], 0)
        self.swing = swing * (spine - self.mesh.vertices[:, 2:])
        self.wag = (-self.mesh.vertices[:, :1] - 0.5 * length).clip(0) * [0, 0.4, 0]
        self.radius = 0.55 * length

    def vertices(self, travelled: float, speed: float, time: float) -> np.ndarray:
        stride = min(1.0, speed / 0.3) * np.sin(2 * np.pi * travelled / (1.6 * self.height))
        return self.mesh.vertices + stride * self.swing + np.sin(7 * time) * self.wag


def sleeping_pet(rng: np.random.Generator) -> Piece:
    """Stretched out on its side, or curled up."""
    pet = Pet(rng)
    if rng.random() < 0.5:
        return Piece(pet.mesh.moved(placed((0, 0, 0.17 * pet.height), 0, np.pi / 2) @ placed((0, 0, 0), np.pi / 2)))
    fur, size = random_finish(rng), pet.height * np.array([1.3, 1.0, 0.5])
    head = blob(np.full(3, 0.38 * pet.height), size * [0.4, 0.3, rng.uniform(0.4, 1.2)], fur)
    return Piece(crumpled(merge([blob(size, size * [0, 0, 0.45], fur), head]), 0.015, 0.3, rng))
