"""A thing in a room: its mesh, where it stands, and where people and clutter can rest on it."""

import functools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ..renderer import placed
from .mesh import Mesh, heading_of


class Patch(NamedTuple):
    """A level rectangle: a seat, a mattress, a table's top or a footprint."""

    x: float
    y: float
    height: float
    depth: float  # along the heading
    width: float
    heading: float = 0.0  # the way that a seated person faces, or from a bed's head to its foot

    @property
    def centre(self) -> np.ndarray:
        return np.array([self.x, self.y])

    def moved(self, pose: np.ndarray) -> "Patch":
        x, y, height, _ = pose @ [self.x, self.y, self.height, 1]
        return self._replace(x=x, y=y, height=height, heading=self.heading + float(heading_of(pose[:, 0])))

    def grown(self, margin: float) -> "Patch":
        return self._replace(depth=self.depth + 2 * margin, width=self.width + 2 * margin)

    def point(self, ahead: float | np.ndarray, left: float | np.ndarray) -> np.ndarray:
        """(..., 2): the places so many metres from its centre, along its own axes."""
        cos, sin = np.cos(self.heading), np.sin(self.heading)
        return np.stack([self.x + cos * ahead - sin * left, self.y + sin * ahead + cos * left], -1)

    def lattice(self, spacing: float) -> np.ndarray:
        """(N, M, 2) places all over it, edges included, at most `spacing` apart."""
        steps = (np.arange(count + 1) / count - 0.5 for count in (self.depth // spacing + 1, self.width // spacing + 1))
        return self.point(self.depth * next(steps)[:, None], self.width * next(steps))


@dataclass(frozen=True)
class Piece:
    """In its own frame it stands on the origin and faces +x. The mesh and the patches are in that frame."""

    mesh: Mesh
    seats: tuple[Patch, ...] = ()
    beds: tuple[Patch, ...] = ()
    tops: tuple[Patch, ...] = ()
    pose: np.ndarray = field(default_factory=lambda: np.eye(4))

    def at(self, x: float, y: float, heading: float = 0.0, height: float = 0.0) -> "Piece":
        return self.moved(placed((x, y, height), heading))

    def moved(self, pose: np.ndarray) -> "Piece":
        return replace(self, pose=pose @ self.pose)

    @functools.cached_property
    def outline(self) -> Patch:
        """Its bounding rectangle in its own frame, at the height of its top."""
        low, high = self.mesh.bounds().astype(float)
        x, y, _ = (low + high) / 2
        return Patch(x, y, high[2], high[0] - low[0], high[1] - low[1])

    @property
    def footprint(self) -> Patch:
        return self.outline.moved(self.pose)


def seats_along(width: float, x: float, height: float, depth: float) -> tuple[Patch, ...]:
    """As many places as fit side by side on a sofa or a bench."""
    count = max(1, int(width / 0.56))
    return tuple(Patch(x, (i + 0.5 - count / 2) * width / count, height, depth, width / count) for i in range(count))


def bed_edges(bed: Patch) -> tuple[Patch, ...]:
    """A seat on each long side of a mattress."""
    places = {side: bed.point(0.1, side * (bed.width / 2 - 0.22)) for side in (-1, 1)}
    return tuple(Patch(x, y, bed.height, 0.44, 0.6, bed.heading + side * np.pi / 2) for side, (x, y) in places.items())
