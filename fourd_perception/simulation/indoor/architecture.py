"""The shell of a room: walls with doors and windows, a ceiling, pillars and steps, inside a ring of corridors."""

import itertools
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..renderer import placed
from .clutter import curtain
from .floor import Grid
from .mesh import Finish, Material, Mesh, heading_of, merge, random_finish
from .pieces import Patch, Piece
from .shapes import blob, block, box, cylinder, tube

THICKNESS = 0.14
DOOR_HEIGHT = 2.05


class Door(NamedTuple):
    leaf: Mesh  # hinged about the z axis, and along +y when it is shut
    hinge: np.ndarray  # (4, 4)
    centre: np.ndarray  # (2,) of the doorway


@dataclass
class Shell:
    """A wall's patch faces into the room, and its width runs along the wall."""

    corners: np.ndarray  # (N, 2) anticlockwise
    height: float
    obstacles: Grid  # what people walk around
    reserved: Grid  # where no furniture may go
    pieces: list[Piece] = field(default_factory=list)
    bare_walls: list[Patch] = field(default_factory=list)  # the stretches between openings
    walls: list[Patch] = field(default_factory=list)
    doors: list[Door] = field(default_factory=list)  # those that swing
    curtains: list[Mesh] = field(default_factory=list)

    def add(self, piece: Piece, blocks: bool = True) -> None:
        self.pieces.append(piece)
        if blocks:
            self.obstacles.mark(piece.footprint)
            self.reserved.mark(piece.footprint)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """(..., 2) -> (...,) whether each is in the room proper, by the even-odd rule."""
        x, y, inside = points[..., 0], points[..., 1], np.zeros(points.shape[:-1], bool)
        for (x0, y0), (x1, y1) in itertools.pairwise([*self.corners, self.corners[0]]):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
        return inside


def build_shell(length: float, width: float, height: float, rng: np.random.Generator) -> Shell:
    margin = rng.uniform(1.4, 2.6)
    low, high = np.full(2, -margin), np.array([length, width]) + margin
    shell = Shell(_floor_plan(length, width, rng), height, Grid(low, high), Grid(low, high))
    shell.reserved.heights[~shell.contains(shell.reserved.centres)] = np.inf
    paint = random_finish(rng, Material.MATTE)
    ground = random_finish(
        rng, Material(rng.choice([Material.MATTE, Material.GLOSSY, Material.DARK], p=[0.6, 0.33, 0.07]))
    )
    (x, y), (depth, breadth) = (low + high) / 2, high - low
    outer = [block((depth, breadth, 0.1), (x, y, -0.1), ground), block((depth, breadth, 0.1), (x, y, height), paint)]
    outer += [block((0.02, breadth, height), (end, y, 0), paint) for end in (low[0], high[0])]
    outer += [block((depth, 0.02, height), (x, end, 0), paint) for end in (low[1], high[1])]
    shell.add(Piece(merge(outer)), blocks=False)

    sides = list(itertools.pairwise([*shell.corners, shell.corners[0]]))
    entrance = rng.choice([index for index, (start, end) in enumerate(sides) if np.linalg.norm(end - start) > 1.45])
    for index, (start, end) in enumerate(sides):
        x, y = (start + end) / 2
        wall = Patch(x, y, height, 0, float(np.linalg.norm(end - start)), float(heading_of(end - start)) + np.pi / 2)
        shell.walls.append(wall)
        _build_wall(shell, wall, index == entrance, paint, rng)
    _add_structure(shell, length, width, paint, rng)
    return shell


def _floor_plan(length: float, width: float, rng: np.random.Generator) -> np.ndarray:
    """A rectangle, from which corners are cut to make L and T shapes, alcoves and slanted walls."""
    rectangle = np.array([[0, 0], [length, 0], [length, width], [0, width]])
    corners = []
    for index, corner in enumerate(rectangle):
        if width < 3 or rng.random() > 0.2:
            corners.append(corner)
            continue
        back, ahead = (rng.uniform(0.1, 0.45) * (rectangle[(index + step) % 4] - corner) for step in (-1, 1))
        notch = [corner + back + ahead] if rng.random() < 0.8 else []
        corners += [corner + back, *notch, corner + ahead]
    return np.array(corners)


def _build_wall(shell: Shell, wall: Patch, entrance: bool, paint: Finish, rng: np.random.Generator) -> None:
    """The wall is cut into bays, each of which may hold a door or a window."""
    bays = max(1, int(wall.width / rng.uniform(1.8, 3.5)))
    bay, way_in = wall.width / bays, rng.integers(bays) if entrance else -1
    window_share, sill = rng.choice([0, 0, 0.5, 1]), rng.choice([0.1, 0.8, 0.9, 1.1])
    edge = -wall.width / 2

    def add_solid(start: float, end: float) -> None:
        x, y = wall.point(0, (start + end) / 2)
        shell.bare_walls.append(Patch(x, y, shell.height, 0, end - start, wall.heading))
        solid = block((THICKNESS, end - start, shell.height), (-THICKNESS / 2, 0, 0), paint)
        shell.add(Piece(solid).at(x, y, wall.heading))

    for index in range(bays):
        door = index == way_in or rng.random() < 0.17
        if bay < 1.4 or not (door or rng.random() < window_share):
            continue
        span = min(bay - 0.3, rng.choice([0.85, 0.95, 1.1, 1.7]) if door else rng.uniform(0.8, 3))
        middle = (index + 0.5) * bay - wall.width / 2 + rng.uniform(-1, 1) * ((bay - span) / 2 - 0.12)
        add_solid(edge, middle - span / 2)
        edge, (x, y) = middle + span / 2, wall.point(0, middle)
        opening = Patch(x, y, 0, 0, span, wall.heading)
        if door:
            _add_door(shell, opening, index == way_in, paint, rng)
        else:
            _add_window(shell, opening, sill, paint, rng)
    add_solid(edge, wall.width / 2)


def _add_door(shell: Shell, opening: Patch, passable: bool, paint: Finish, rng: np.random.Generator) -> None:
    pose, span, finish = placed((opening.x, opening.y, 0), opening.heading), opening.width, random_finish(rng)
    parts = [block((THICKNESS, span, shell.height - DOOR_HEIGHT), (-THICKNESS / 2, 0, DOOR_HEIGHT), paint)]
    parts += [block((THICKNESS + 0.04, 0.07, DOOR_HEIGHT), (-THICKNESS / 2, y * span / 2, 0), finish) for y in (-1, 1)]
    shell.add(Piece(merge(parts), pose=pose), blocks=False)
    shell.reserved.mark(opening._replace(depth=2.0))
    handle = box((0.14, 0.12, 0.03), (0, span - 0.12, 1.02), finish)
    leaf = merge([block((0.04, span, DOOR_HEIGHT), (0, span / 2, 0), finish), handle])
    hinge, chance = pose @ placed((-0.06, -span / 2, 0)), rng.random()
    if not passable and chance < 0.55:
        shell.add(Piece(leaf, pose=hinge))
    elif span < 1.2 and rng.random() < 0.35:
        shell.doors.append(Door(leaf, hinge, opening.centre))
    elif span < 1.2 and rng.random() < 0.7:
        shell.add(Piece(leaf, pose=hinge @ placed((0, 0, 0), rng.choice([-1, 1]) * rng.uniform(1.55, 2.0))))


def _add_window(shell: Shell, opening: Patch, sill: float, paint: Finish, rng: np.random.Generator) -> None:
    pose, span = placed((opening.x, opening.y, 0), opening.heading), opening.width
    top, x = min(shell.height - 0.1, rng.uniform(2.0, 2.8)), -THICKNESS / 2
    parts = [
        block((THICKNESS, span, sill), (x, 0, 0), paint),
        block((THICKNESS, span, shell.height - top), (x, 0, top), paint),
    ]
    parts += [block((0.06, 0.05, top), (x, y, 0), paint) for y in np.linspace(-span / 2, span / 2, rng.integers(2, 5))]
    if rng.random() < 0.8:  # Otherwise it is a glass partition, which the camera sees through.
        parts.append(block((0.01, span, top - sill), (-0.1, 0, sill), random_finish(rng, Material.WINDOW)))
    if sill > 0.7 and rng.random() < 0.5:
        parts.append(block((0.1, 0.8 * span, 0.55), (0.07, 0, 0.15), random_finish(rng)))
    chance = rng.random()
    if chance < 0.2:
        parts += [box((0.03, span, 0.04), (-0.02, 0, z), paint) for z in np.arange(top, rng.uniform(sill, top), -0.07)]
    elif chance < 0.6:
        for side in (-1, 1):
            width = span * rng.uniform(0.15, 0.5)
            cloth = curtain(width, rng.choice([0.03, sill]), top + 0.08, rng)
            shell.curtains.append(cloth.moved(pose @ placed((0.14, side * (span - width + 0.2) / 2, 0))))
    shell.add(Piece(merge(parts), pose=pose))


def _add_structure(shell: Shell, length: float, width: float, paint: Finish, rng: np.random.Generator) -> None:
    """Pillars, partitions and steps on the floor; beams, ducts and lamps overhead."""
    height, standing = shell.height, []
    if width > 5.5 and rng.random() < 0.35:
        side, spacing = rng.uniform([0.2, 3.5], [0.65, 7])
        pillar = (
            cylinder(side / 2, height, (0, 0, 0), paint, 14)
            if rng.random() < 0.5
            else block((side, side, height), (0, 0, 0), paint)
        )
        xs, ys = (np.arange(rng.uniform(1.5, spacing), extent - 1, spacing) for extent in (length, width))
        standing += [Piece(pillar).at(x, y) for x in xs for y in ys]
    for _ in range(rng.poisson(0.4 * (width > 3.5))):
        wall, reach = shell.walls[rng.integers(len(shell.walls))], rng.uniform(0.3, 0.45 * min(width, 7))
        partition = block(
            (reach, rng.uniform(0.1, 0.4), rng.choice([1.1, 1.6, height, height])), (reach / 2, 0, 0), paint
        )
        x, y = wall.point(0, rng.uniform(-0.35, 0.35) * wall.width)
        standing.append(Piece(partition).at(x, y, wall.heading))
    if width > 3.5 and rng.random() < 0.25:
        count, span = rng.integers(2, 13), rng.uniform(0.9, 2.5)
        steps = [
            block((span, 0.28, 0.17 * (i + 1)), (span / 2, 0.28 * (i - count / 2), 0), paint) for i in range(count)
        ]
        rail = tube([(span, -0.14 * count, 1.0), (span, 0.14 * count, 1.0 + 0.17 * count)], 0.025, paint)
        wall = shell.walls[rng.integers(len(shell.walls))]
        x, y = wall.point(0, rng.uniform(-0.3, 0.3) * wall.width)
        standing.append(Piece(merge([*steps, rail])).at(x, y, wall.heading))
    for piece in standing:
        if shell.reserved.is_vacant(piece.footprint._replace(depth=max(0.05, piece.footprint.depth - 0.35))):
            shell.add(piece)

    overhead = []
    if height > 2.6 and rng.random() < 0.35:
        overhead += [
            box((0.3, width, 0.6), (x, width / 2, height), paint) for x in np.arange(1, length, rng.uniform(2, 4))
        ]
    if height > 2.8 and rng.random() < 0.3:
        y = rng.uniform(0, width)
        overhead.append(tube([(0, y, height - 0.3), (length, y, height - 0.3)], rng.uniform(0.06, 0.25), paint, 8))
    for x, y in rng.uniform(0, [length, width], (rng.integers(1 + int(length * width / 8)) + 1, 2)):
        size = rng.uniform([0.2, 0.2, 0.08], [0.5, 1.2 if rng.random() < 0.5 else 0.5, 0.3])
        z = rng.uniform(min(2.2, height - 0.01), height)
        overhead += [
            blob(size, (x, y, z), random_finish(rng), rng.uniform(0.2, 1), 8),
            tube([(x, y, z), (x, y, height)], 0.008, paint, 3),
        ]
    shell.add(Piece(merge(overhead)), blocks=False)
