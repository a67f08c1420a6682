"""Furniture that belongs together. Each arrangement faces +x, so its back can go against a wall."""

import numpy as np

from .catalogue import Catalogue
from .pieces import Patch, Piece


def workstation(catalogue: Catalogue, desk: Piece | None = None, chair: Piece | None = None) -> list[Piece]:
    rng = catalogue.rng
    desk = desk or catalogue.make("desk")
    chair = chair or catalogue.make("office_chair" if rng.random() < 0.65 else "chair")
    pieces = [desk, _chair_at(chair, desk.outline, rng.normal(0, 0.12), rng)]
    top = desk.tops[0]
    count = rng.choice([0, 1, 1, 2])
    for y in 0.56 * (np.arange(count) - (count - 1) / 2):
        x = top.x - top.depth * rng.uniform(0, 0.25)
        pieces.append(catalogue.make("screen").at(x, top.y + y + rng.normal(0, 0.05), rng.normal(-y, 0.2), top.height))
    return pieces


def desk_island(catalogue: Catalogue) -> list[Piece]:
    """Desks back to back, as in an open office."""
    desk, chair, count = catalogue.make("desk"), catalogue.make("office_chair"), catalogue.rng.integers(1, 4)
    return [
        piece.at(desk.outline.depth / 2, 0).at(0, i * desk.outline.width, heading)
        for i in range(count)
        for heading in (0, np.pi)
        for piece in workstation(catalogue, desk, chair)
    ]


def desk_rows(catalogue: Catalogue, length: float, width: float) -> list[list[Piece]]:
    """Like desks with their chairs, in rows across a floor of this size, with an aisle and a clear front."""
    rng = catalogue.rng
    desk = catalogue.make("desk" if rng.random() < 0.5 else "table")
    chair, computers = catalogue.make("chair" if rng.random() < 0.7 else "office_chair"), rng.random() < 0.4
    pitch = desk.outline.depth + rng.uniform(1.25, 1.9), desk.outline.width + rng.choice([0.02, 0.02, 0.8])
    aisle, places = rng.uniform(0.2, 0.8) * width, []
    for x in np.arange(rng.uniform(1.2, 3), length - 1.2, pitch[0]):
        for y in np.arange(desk.outline.width / 2 + rng.choice([0.2, 1.0]), width, pitch[1]):
            if abs(y - aisle) > desk.outline.width / 2 + 0.4:
                chairs = _chairs_along(chair, desk.outline, rng)
                place = workstation(catalogue, desk, chair) if computers else [desk, *chairs]
                places.append([piece.at(x, y) for piece in place])
    return places


def dining_set(catalogue: Catalogue) -> list[Piece]:
    rng, table = catalogue.rng, catalogue.make("table")
    chair = catalogue.make("chair" if rng.random() < 0.8 else "office_chair")
    far_side = [piece.at(0, 0, np.pi) for piece in _chairs_along(chair, table.outline, rng)]
    return [table, *_chairs_along(chair, table.outline, rng), *far_side]


def chair_row(catalogue: Catalogue) -> list[Piece]:
    rng, chair = catalogue.rng, catalogue.make("chair")
    pitch = chair.outline.width + rng.uniform(0.05, 0.25)
    return [chair.at(rng.normal(0, 0.03), i * pitch, rng.normal(0, 0.08)) for i in range(rng.integers(2, 6))]


def lounge(catalogue: Catalogue) -> list[Piece]:
    rng, sofa = catalogue.rng, catalogue.make("sofa")
    pieces, front, side = [sofa], sofa.outline.depth / 2, sofa.outline.width / 2
    if rng.random() < 0.55:
        table = catalogue.make("low_table")
        pieces.append(
            table.at(front + table.outline.depth / 2 + rng.uniform(0.5, 0.9), rng.normal(0, 0.2), rng.normal(0, 0.1))
        )
    if rng.random() < 0.4:
        pieces.append(catalogue.make("armchair").at(front + 0.8, side + 0.6, -rng.uniform(0.9, 1.7)))
    if rng.random() < 0.5:
        pieces.append(catalogue.make("lamp" if rng.random() < 0.6 else "plant").at(0, -side - 0.3))
    return pieces


def media_unit(catalogue: Catalogue) -> list[Piece]:
    stand = catalogue.make("low_table")
    return [stand, catalogue.make("television").at(0, 0, catalogue.rng.normal(0, 0.1), stand.outline.height)]


def bedside(catalogue: Catalogue, kind: str = "bed") -> list[Piece]:
    bed = catalogue.make(kind)
    pieces, head = [bed], -bed.outline.depth / 2
    for side in (-1, 1):
        if catalogue.rng.random() < 0.55:
            beside = catalogue.make("apparatus" if kind != "bed" and side > 0 else "bedside_table")
            pieces.append(beside.at(head + 0.35, side * (bed.outline.width + beside.outline.width + 0.1) / 2))
    return pieces


def ward_bed(catalogue: Catalogue) -> list[Piece]:
    return bedside(catalogue, "hospital_bed" if catalogue.rng.random() < 0.8 else "bed")


def _chairs_along(chair: Piece, table: Patch, rng: np.random.Generator) -> list[Piece]:
    count = max(1, int(table.width / max(0.62, chair.outline.width + 0.1)))
    places = (np.arange(count) + 0.5 - count / 2) * table.width / count
    return [_chair_at(chair, table, y, rng) for y in places if rng.random() < 0.85]


def _chair_at(chair: Piece, table: Patch, y: float, rng: np.random.Generator) -> Piece:
    """Drawn up to the table, or pushed back and turned aside as somebody left it."""
    edge = table.x + table.depth / 2
    if rng.random() < 0.55:
        return chair.at(edge + rng.uniform(0.08, 0.3), y, np.pi + rng.normal(0, 0.15))
    return chair.at(edge + rng.uniform(0.4, 0.75), y, np.pi + rng.choice([-1, 1]) * rng.uniform(0.6, 2.4))
