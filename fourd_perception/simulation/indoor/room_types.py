"""The sizes of each type of room, and what stands in it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from . import arrangements
from .catalogue import Catalogue
from .clutter import curtain
from .pieces import Piece

RoomKind = Literal["living_room", "bedroom", "kitchen", "office", "classroom", "corridor", "ward", "lab", "hall"]


class RoomType(NamedTuple):
    length: tuple[float, float]
    width: tuple[float, float]
    height: tuple[float, float]
    by_walls: dict[str, float]  # how many of each arrangement or thing, for every 10 m of wall
    free_standing: dict[str, float]  # the same, for every 20 square metres
    rows: float = 0.0  # the chance that rows of desks fill it


ROOM_TYPES: dict[RoomKind, RoomType] = {
    "living_room": RoomType((4, 9), (3.2, 6.5), (2.3, 3.1),
        {"lounge": 0.85, "media_unit": 0.4, "shelves": 0.6, "cabinet": 0.6, "armchair": 0.4},
        {"dining_set": 0.4, "lounge": 0.2, "armchair": 0.3, "chair": 0.5}),
    "bedroom": RoomType((3.8, 6.5), (3.2, 5), (2.2, 2.9),
        {"bedside": 0.8, "cabinet": 0.9, "workstation": 0.3, "shelves": 0.3, "armchair": 0.3},
        {"chair": 0.6, "heap": 0.6}),
    "kitchen": RoomType((3.5, 8), (2.8, 6), (2.3, 3),
        {"counter": 1.1, "cabinet": 0.9, "shelves": 0.3, "chair": 0.5}, {"dining_set": 0.9, "chair": 0.4}),
    "office": RoomType((4.5, 13), (3.2, 9), (2.5, 3.4),
        {"workstation": 1.6, "shelves": 0.7, "cabinet": 0.7, "sofa": 0.15},
        {"desk_island": 0.5, "workstation": 0.3, "dining_set": 0.2, "office_chair": 0.4}, 0.3),
    "classroom": RoomType((7, 13), (5, 9), (2.7, 3.8),
        {"workstation": 0.5, "cabinet": 0.5, "shelves": 0.3, "chair_row": 0.2},
        {"dining_set": 0.2, "chair": 0.2}, 0.85),
    "corridor": RoomType((8, 24), (1.6, 3.6), (2.3, 3.4),
        {"bench": 0.15, "chair_row": 0.15, "cabinet": 0.25, "trolley": 0.1, "wheelchair": 0.05}, {}),
    "ward": RoomType((4.5, 11), (3.6, 7), (2.6, 3.2),
        {"ward_bed": 1.0, "cabinet": 0.4, "chair": 0.6, "armchair": 0.2},
        {"trolley": 0.4, "apparatus": 0.5, "wheelchair": 0.3, "screen_curtain": 0.5, "chair": 0.3}),
    "lab": RoomType((5.5, 13), (4, 9), (2.6, 4.2),
        {"counter": 0.7, "workstation": 0.7, "shelves": 0.8, "cabinet": 0.5},
        {"table": 0.4, "apparatus": 0.8, "trolley": 0.3, "office_chair": 0.7, "shelves": 0.2}, 0.25),
    "hall": RoomType((10, 19), (7, 13), (3, 7),
        {"bench": 0.3, "lounge": 0.15, "chair_row": 0.3, "counter": 0.1, "shelves": 0.2},
        {"dining_set": 0.3, "chair_row": 0.15, "sofa": 0.06, "shelves": 0.06}),
}  # fmt: skip
ARRANGEMENTS: dict[str, Callable[[Catalogue], list[Piece]]] = {
    "workstation": arrangements.workstation,
    "desk_island": arrangements.desk_island,
    "dining_set": arrangements.dining_set,
    "chair_row": arrangements.chair_row,
    "lounge": arrangements.lounge,
    "media_unit": arrangements.media_unit,
    "bedside": arrangements.bedside,
    "ward_bed": arrangements.ward_bed,
    "screen_curtain": lambda catalogue: [Piece(curtain(catalogue.rng.uniform(0.4, 2.2), 0.3, 2.4, catalogue.rng))],
}
CENTREPIECES = ("desk_island", "dining_set")  # They are placed first, while there is room.
EVERYWHERE_BY_WALLS = {"chair": 0.35, "plant": 0.35, "lamp": 0.2, "coats": 0.35, "floor_thing": 1.1}
EVERYWHERE_FREE = {
    "floor_thing": 0.5,
    "plant": 0.1,
    "coats": 0.12,
    "heap": 0.15,
    "soft_thing": 0.3,
    "sleeping_pet": 0.08,
}
