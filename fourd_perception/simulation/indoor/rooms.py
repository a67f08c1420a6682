"""Furnished rooms of several types, each laid out by rejection sampling and then cluttered."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from ..renderer import placed
from . import arrangements
from .architecture import Shell, build_shell
from .catalogue import Catalogue
from .clutter import coat, heap
from .floor import Floor
from .mesh import Mesh, merge
from .pieces import Patch, Piece
from .rasteriser import Pinhole, ZBuffer
from .room_types import ARRANGEMENTS, CENTREPIECES, EVERYWHERE_BY_WALLS, EVERYWHERE_FREE, ROOM_TYPES, RoomKind

TRIES = 20


@dataclass
class Room:
    """All that stands still, in the world's frame, where z is up and the floor is at z = 0."""

    shell: Shell
    mesh: Mesh
    instances: np.ndarray  # (F,) which piece each face belongs to
    floor: Floor
    seats: list[Patch]  # the vacant ones
    beds: list[Patch]

    def render(self, camera: Pinhole, pose: np.ndarray) -> ZBuffer:
        image = ZBuffer(camera, pose)
        image.draw(self.mesh.vertices, self.mesh.faces)
        return image


def furnished_room(kind: RoomKind, catalogue: Catalogue) -> Room:
    rng, plan = catalogue.rng, ROOM_TYPES[kind]
    length, width, height = (rng.uniform(*limits) for limits in plan[:3])
    shell = build_shell(length, width, height, rng)
    fullness, mess = rng.uniform(0.5, 1.3), rng.uniform(0.3, 1.7) * (0.5 if kind in ("corridor", "hall") else 1)
    if rng.random() < plan.rows:
        _fill_with_rows(shell, catalogue, length, width)
    walls, area = (length + width) / 5, length * width / 20
    for counts, scale, by_wall in (
        ({name: count for name, count in plan.free_standing.items() if name in CENTREPIECES}, area * fullness, False),
        (plan.by_walls, walls * fullness, True),
        (
            {name: count for name, count in plan.free_standing.items() if name not in CENTREPIECES},
            area * fullness,
            False,
        ),
        (EVERYWHERE_BY_WALLS, walls * mess, True),
        (EVERYWHERE_FREE, area * mess, False),
    ):
        for name, count in counts.items():
            for _ in range(int(count * scale + rng.random())):
                if name in ARRANGEMENTS:  # Another of its kind may be smaller.
                    any(_place(shell, ARRANGEMENTS[name](catalogue), by_wall, rng) for _ in range(3))
                else:
                    _place(shell, [catalogue.make(name)], by_wall, rng)
    seats, beds = _strew(shell, catalogue, mess)
    _hang(shell, catalogue, mess)
    meshes = [piece.mesh.moved(piece.pose) for piece in shell.pieces]
    instances = np.repeat(np.arange(len(meshes), dtype=np.int32), [len(mesh.faces) for mesh in meshes])
    return Room(shell, merge(meshes), instances, Floor(shell.obstacles), seats, beds)


def _fill_with_rows(shell: Shell, catalogue: Catalogue, length: float, width: float) -> None:
    places = arrangements.desk_rows(catalogue, length, width)
    vacant = [place for place in places if all(shell.reserved.is_vacant(piece.footprint) for piece in place)]
    for piece in itertools.chain(*vacant):
        shell.add(piece, blocks=piece.pose[2, 3] == 0)


def _place(shell: Shell, pieces: list[Piece], by_wall: bool, rng: np.random.Generator) -> bool:
    """Put an arrangement wherever it first fits with room to get past it. False if it found no such place."""
    corners = np.concatenate([piece.footprint.lattice(99).reshape(-1, 2) for piece in pieces])
    (x, y), (depth, width) = (corners.min(0) + corners.max(0)) / 2, np.ptp(corners, axis=0)
    aisle = 0.55 if depth * width > 0.6 or by_wall else 0.15
    lengths = np.array([wall.width for wall in shell.walls])
    for _ in range(TRIES):
        if by_wall:
            wall = shell.walls[rng.choice(len(lengths), p=lengths / lengths.sum())]
            centre = wall.point(depth / 2 + rng.uniform(0.03, 0.15), rng.uniform(-0.5, 0.5) * (wall.width - width))
            pose = placed((*centre, 0), wall.heading + rng.normal(0, 0.02))
            needed = Patch(0.1 + aisle / 2, 0, 0, max(0.05, depth + aisle - 0.2), width)
        else:
            heading = rng.integers(4) * np.pi / 2 if rng.random() < 0.8 * (depth * width > 1) else rng.uniform(0, 6.3)
            needed = Patch(0, 0, 0, depth, width).grown(aisle)
            extent = np.ptp(needed._replace(heading=heading).lattice(99), axis=(0, 1))
            slack = shell.corners.max(0) - extent
            pose = placed((*(extent / 2 + rng.random(2) * slack), 0), heading)
        if shell.reserved.is_vacant(needed.moved(pose)):
            shell.reserved.mark(needed.moved(pose) if by_wall else needed.grown(-aisle).moved(pose))
            for piece in pieces:
                shell.add(piece.moved(pose @ placed((-x, -y, 0))), blocks=piece.pose[2, 3] == 0)
            return True
    return False


def _strew(shell: Shell, catalogue: Catalogue, mess: float) -> tuple[list[Patch], list[Patch]]:
    """Leave things on tops, seats and beds. Returns the seats and the beds that stay vacant."""
    rng, seats, beds = catalogue.rng, [], []

    def put(piece: Piece, patch: Patch, spread: float, heading: float) -> None:
        x, y = patch.point(*rng.uniform(-spread, spread, 2) * [patch.depth, patch.width])
        shell.add(piece.at(x, y, heading, patch.height), blocks=False)

    for piece in list(shell.pieces):
        for top in (top.moved(piece.pose) for top in piece.tops):
            for _ in range(min(9, rng.poisson(3 * mess * top.depth * top.width))):
                put(
                    catalogue.make("small_thing" if rng.random() < 0.93 else "soft_thing"),
                    top,
                    0.38,
                    rng.uniform(0, 6.3),
                )
        spared = bool(piece.beds) and rng.random() < 0.7  # Most beds are left free to lie on.
        if piece.beds and not spared and rng.random() < 0.7:
            bed = piece.beds[0].moved(piece.pose)
            put(
                heap(rng, bed.depth * rng.uniform(0.5, 0.9), min(0.9, bed.width)),
                bed,
                0.08,
                bed.heading + rng.normal(0, 0.15),
            )
            continue
        vacant = []
        for seat in (seat.moved(piece.pose) for seat in piece.seats):
            if not spared and rng.random() < 0.12 * mess:
                put(catalogue.make("soft_thing" if rng.random() < 0.85 else "sleeping_pet"), seat, 0.1, seat.heading)
            else:
                vacant.append(seat)
        seats += vacant
        beds += [bed.moved(piece.pose) for bed in piece.beds if len(vacant) == len(piece.seats)]
        if len(piece.seats) == 1 and piece.outline.height > 0.75 and rng.random() < 0.15 * mess:
            back = placed((piece.outline.x - piece.outline.depth / 2 + 0.03, 0, piece.outline.height + 0.04))
            shell.add(replace(piece, mesh=coat(rng, rng.uniform(0.55, 0.75)).moved(back)), blocks=False)
    return seats, beds


def _hang(shell: Shell, catalogue: Catalogue, mess: float) -> None:
    """Pictures, cupboards and coats on the walls."""
    rng = catalogue.rng
    for wall in shell.bare_walls:
        for _ in range(rng.poisson(0.3 * mess * wall.width)):
            clothes = rng.random() < 0.3
            piece = catalogue.make("clothes" if clothes else "wall_thing")
            outline = piece.outline
            bottom = rng.uniform(1.55, 1.9) - outline.height if clothes else rng.uniform(0.9, 1.6) + 1.5 * outline.depth
            if outline.width < wall.width:
                x, y = wall.point(outline.depth / 2, rng.uniform(-0.5, 0.5) * (wall.width - outline.width))
                shell.add(piece.at(x, y, wall.heading, bottom), blocks=bottom < 1.7 and outline.depth > 0.12)
