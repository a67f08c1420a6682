"""Where a room gets its things: our own procedural ones, and other people's assets if there are any."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from ..renderer import placed
from . import animals, clutter, furniture, seating
from .assets import Asset
from .mesh import random_finish
from .pieces import Piece
from .shapes import block

ASSET_SHARE = 0.6
Maker = Callable[[np.random.Generator], Piece]


def _wall_thing(rng: np.random.Generator) -> Piece:
    """A picture, a notice board, a radiator or a cupboard."""
    size = rng.uniform([0.02, 0.3, 0.3], [0.08 if rng.random() < 0.6 else 0.35, 1.5, 0.9])
    return Piece(block(size, (0, 0, 0), random_finish(rng)))


def _clothes(rng: np.random.Generator) -> Piece:
    coat = clutter.coat(rng)
    return Piece(coat.moved(placed((0, 0, -coat.bounds()[0, 2]))))


PROCEDURAL: dict[str, list[Maker]] = {
    "chair": [*[seating.chair] * 5, seating.stool],
    "office_chair": [seating.office_chair],
    "armchair": [seating.armchair],
    "sofa": [seating.sofa],
    "bench": [seating.bench],
    "bed": [seating.bed],
    "hospital_bed": [partial(seating.bed, hospital=True)],
    "wheelchair": [seating.wheelchair],
    "table": [furniture.table],
    "low_table": [partial(furniture.table, low=True)],
    "desk": [furniture.desk],
    "cabinet": [furniture.cabinet],
    "bedside_table": [partial(furniture.cabinet, height=0.55), partial(furniture.cabinet, height=0.8)],
    "counter": [furniture.counter],
    "shelves": [furniture.shelves],
    "screen": [furniture.monitor, furniture.monitor, furniture.laptop],
    "television": [partial(furniture.monitor, width=0.9), partial(furniture.monitor, width=1.3)],
    "trolley": [furniture.trolley],
    "apparatus": [furniture.apparatus],
    "plant": [clutter.plant],
    "lamp": [clutter.lamp],
    "coats": [clutter.coat_stand, clutter.coat_stand, clutter.clothes_rail],
    "clothes": [_clothes],
    "soft_thing": [clutter.cushion, clutter.cushion, clutter.bag, partial(clutter.heap, depth=0.55, width=0.5)],
    "heap": [clutter.heap],
    "sleeping_pet": [animals.sleeping_pet],
    "small_thing": [clutter.small_thing],
    "wall_thing": [_wall_thing],
    "floor_thing": [
        clutter.bag, clutter.bag, clutter.boxes, clutter.boxes, clutter.vessel, clutter.soft_bulk, clutter.soft_bulk,
        clutter.fan, clutter.balloons, furniture.board, furniture.ladder, furniture.trolley, furniture.apparatus,
    ],
}  # fmt: skip


class Catalogue:
    def __init__(self, assets: Iterable[Asset], rng: np.random.Generator) -> None:
        self.rng = rng
        self.assets: dict[str, list[Piece]] = defaultdict(list)
        for asset in assets:
            self.assets[asset.kind].append(asset.piece)

    def make(self, kind: str) -> Piece:
        """A new random thing of one of the kinds in `PROCEDURAL`."""
        rng, pieces, makers = self.rng, self.assets[kind], PROCEDURAL[kind]
        if not pieces or rng.random() > ASSET_SHARE:
            return makers[rng.integers(len(makers))](rng)
        piece = pieces[rng.integers(len(pieces))]
        mesh = replace(piece.mesh, materials=np.maximum(piece.mesh.materials, int(random_finish(rng).material)))
        if not (piece.seats or piece.beds or piece.tops):
            mesh = mesh.scaled(rng.uniform(0.85, 1.15, 3))
        return replace(piece, mesh=mesh)
