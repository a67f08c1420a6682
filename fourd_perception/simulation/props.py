"""The things in the tabletop scene. The table's top is at z = 0, and the person sits towards negative x."""

from dataclasses import dataclass

import numpy as np

from ..types import UNLABELLED
from .renderer import BOWL, BOX, CYLINDER, ELLIPSOID, Solid, placed

POINT_CLASSES = {
    UNLABELLED: "#000000", "background": "#9aa0a6", "table": "#c9a66b", "hand": "#e8384f", "box": "#3b7dd8",
    "bottle": "#35b779", "ball": "#f2b134", "bowl": "#22c1d6", "laptop": "#8e6bd1",
}  # fmt: skip
LABEL = {name: index for index, name in enumerate(POINT_CLASSES)}
LOOSE_KINDS = ("box", "bottle", "ball", "bowl")


@dataclass
class Loose:
    """Something that can be carried or pushed. Its origin is the middle of its base."""

    solids: list[Solid]
    radius: float
    height: float


def loose(kind: str, rng: np.random.Generator) -> Loose:
    """A box, bottle, ball or bowl of a random size and colour."""
    label, colour = LABEL[kind], rng.uniform(0.1, 1, 3)
    if kind == "box":
        size = rng.uniform([0.03, 0.025, 0.02], [0.07, 0.05, 0.06])
        box = Solid(BOX, size, label, colour, placed((0, 0, size[2]), rng.uniform(0, np.pi)))
        return Loose([box], float(np.hypot(*size[:2])), 2 * size[2])
    if kind == "bottle":
        radius, body, neck = rng.uniform([0.025, 0.05, 0.012], [0.04, 0.085, 0.025])
        solids = [
            Solid(CYLINDER, (radius, radius, body), label, colour, placed((0, 0, body))),
            Solid(CYLINDER, (radius / 2.2, radius / 2.2, neck), label, colour / 2, placed((0, 0, 2 * body + neck))),
        ]
        return Loose(solids, radius, 2 * (body + neck))
    if kind == "ball":
        radius = rng.uniform(0.033, 0.06)
        return Loose([Solid(ELLIPSOID, (radius,) * 3, label, colour, placed((0, 0, radius)))], radius, 2 * radius)
    radius, depth = rng.uniform([0.055, 0.04], [0.085, 0.065])
    return Loose([Solid(BOWL, (radius, radius, depth), label, colour, placed((0, 0, depth + 0.003)))], radius, depth)


class Laptop:
    """A laptop that stays in one place, with a lid that can be opened."""

    def __init__(self, position: np.ndarray, rng: np.random.Generator) -> None:
        self.pose = placed(position, rng.uniform(-0.6, 0.6))
        self.length, half_width = rng.uniform([0.15, 0.1], [0.21, 0.14])
        self.radius = float(np.hypot(self.length / 2, half_width))
        colour = rng.uniform(0.1, 0.8) * rng.uniform(0.8, 1.2, 3)
        base = self.pose @ placed((0, 0, 0.009))
        self.base = Solid(BOX, (self.length / 2, half_width, 0.009), LABEL["laptop"], colour, base)
        self.lid = Solid(
            BOX, (self.length / 2, half_width, 0.004), LABEL["laptop"], colour, placed((-self.length / 2, 0, 0))
        )

    def hinge(self, angle: float) -> np.ndarray:
        """The hinge's pose, when the lid is open by this many radians."""
        return self.pose @ placed((self.length / 2, 0, 0.023), pitch=angle)

    def handle(self, angle: float) -> np.ndarray:
        """The middle of the lid's free edge, where the hand holds it."""
        return (self.hinge(angle) @ [-self.length, 0, 0, 1])[:3]


def room(rng: np.random.Generator, unusual: bool) -> list[Solid]:
    """The table, the floor and a wall. In an `unusual` room the wall is close behind the table."""
    height, (depth, width) = rng.uniform(0.65, 0.9), rng.uniform([0.36, 0.48], [0.55, 0.9])
    top = Solid(BOX, (depth, width, 0.02), LABEL["table"], rng.uniform(0.3, 0.9, 3), placed((0, 0, -0.02)))
    floor = Solid(BOX, (6, 6, 0.1), LABEL["background"], rng.uniform(0.2, 0.8, 3), placed((0, 0, -height - 0.1)))
    yaw = rng.uniform(-0.3, 0.3)
    gap = rng.uniform(0.1, 0.8) if unusual else rng.uniform(0.3, 2)
    wall = placed((0, 0, 0), yaw) @ placed((depth + gap, 0, 0))
    return [top, floor, Solid(BOX, (0.1, 6, 3), LABEL["background"], rng.uniform(0.5, 1, 3), wall)]


class Hand:
    """A forearm, a palm, four fingers and a thumb, placed by the point that they close on."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.scale, self.side = rng.uniform(0.85, 1.15), rng.choice([-1, 1])
        self.shoulder = np.array([-0.75, self.side * rng.uniform(0.05, 0.35), rng.uniform(0.15, 0.35)])
        skin = np.array([0.95, 0.72, 0.58]) * rng.uniform(0.4, 1)
        sleeve = skin if rng.random() < 0.5 else rng.uniform(0.1, 1, 3)
        sizes = [(0.028, 0.032, 0.3), (0.055, 0.045, 0.018)] + [(0.047, 0.0105, 0.0105)] * 4 + [(0.042, 0.012, 0.012)]
        self.solids = [
            Solid(
                ELLIPSOID if index else CYLINDER, self.scale * np.array(size), LABEL["hand"], skin if index else sleeve
            )
            for index, size in enumerate(sizes)
        ]

    def poses(self, point: np.ndarray, grip: float) -> list[np.ndarray]:
        """Each solid's pose, for a hand that closes on `point`. `grip` runs from 0, spread open, to 1, closed."""
        x, y, z = point - self.shoulder
        wrist = placed(point, np.arctan2(y, x), -np.arctan2(z, np.hypot(x, y)) / 2) @ placed((-0.045, 0, 0.03))
        # For each solid: its joint's place on the wrist, its yaw and pitch, and how far along its centre lies.
        joints: list[tuple] = [((-0.33, 0, 0.045), 0, 0.15 + np.pi / 2, 0), ((0, 0, 0), 0, 0, 0)]
        joints += [
            ((0.04, 0.021 * i, 0), 0.22 * i * (1 - grip), 1.4 * grip - 0.25, 0.042) for i in (-1.5, -0.5, 0.5, 1.5)
        ]
        joints += [((-0.01, -0.035 * self.side, -0.005), -self.side * (1.1 - 0.9 * grip), 0.8 * grip, 0.038)]
        return [
            wrist @ placed(self.scale * np.array(at), yaw, pitch) @ placed((self.scale * along, 0, 0))
            for at, yaw, pitch, along in joints
        ]
