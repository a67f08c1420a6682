"""What the hand does: a random chain of tasks, each a few moves."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..types import IDLE
from .props import Laptop, Loose

ACTIONS = ["reach", "grasp", "pick_up", "carry", "put_down", "push", "open", "close", "retract", IDLE]
WORKSPACE = np.array([[-0.2, -0.3], [0.22, 0.3]])
RELAXED = 0.25


@dataclass(frozen=True)
class Arrangement:
    """Where everything that can move is, at one moment."""

    hand: np.ndarray
    grip: float
    things: np.ndarray  # (things, 3)
    lid: float  # radians open


class Move(NamedTuple):
    """One action, which leads from one arrangement to the next."""

    action: str
    start_s: float
    end_s: float
    before: Arrangement
    after: Arrangement
    arc: np.ndarray  # how far the hand bows out from the straight path, half way


def free_spot(radius: float, taken: list[tuple[np.ndarray, float]], rng: np.random.Generator) -> np.ndarray:
    """The first of some random places that is clear of the others, or else the least crowded."""
    spots = np.column_stack([rng.uniform(WORKSPACE[0], WORKSPACE[1], (40, 2)), np.zeros(40)])
    room = np.min([np.full(40, 0.03), *(np.linalg.norm(spots - at, axis=1) - size - radius for at, size in taken)], 0)
    return spots[room.argmax()]


class Script:
    """Random tasks that fill at least `seconds`: moving a thing, pushing it, or opening and closing the laptop."""

    def __init__(self, things: list[Loose], laptop: Laptop | None, seconds: float, rng: np.random.Generator) -> None:
        self.things, self.laptop, self.rng = things, laptop, rng
        self.pace = rng.uniform(0.8, 1.25)
        self.moves: list[Move] = []
        spots: list[np.ndarray] = []
        for thing in things:
            spots.append(free_spot(thing.radius, self._taken(spots), rng))
        self.now = Arrangement(self._rest(), RELAXED, np.array(spots), rng.choice([0, rng.uniform(1.3, 1.9)]))
        while not self.moves or self.moves[-1].end_s < seconds:
            if rng.random() < 0.35:
                self._move(IDLE, (0.6, 2.2))
            tasks = [self._relocate, self._relocate, self._push] + [self._swing_lid] * (2 if laptop else 0)
            tasks[rng.integers(len(tasks))](int(rng.integers(len(things))))
            self._move("retract", (0.7, 1.4), 0.04, hand=self._rest(), grip=RELAXED)

    def move_at(self, time: float) -> Move:
        """The move under way at that time; the last one, once the script has run out."""
        return next((move for move in self.moves if time < move.end_s), self.moves[-1])

    def at(self, time: float) -> tuple[str, Arrangement]:
        """The action and the arrangement at this time. Each move eases in and out, by smoothstep."""
        move = self.move_at(time)
        share = float(np.clip((time - move.start_s) / (move.end_s - move.start_s), 0, 1))
        eased = 0.3 * share + 0.7 * share * share * (3 - 2 * share)
        before, after = vars(move.before), vars(move.after)
        now = Arrangement(**{key: before[key] + eased * (after[key] - before[key]) for key in before})
        bow = move.arc * np.sin(np.pi * eased)
        if self.laptop and move.before.lid != move.after.lid:
            return move.action, replace(now, hand=self.laptop.handle(now.lid))
        held = (move.before.things != move.after.things).any(1, keepdims=True)
        return move.action, replace(now, hand=now.hand + bow, things=now.things + held * bow)

    def _move(self, action: str, seconds: tuple[float, float], rise: float = 0, **changes: np.ndarray | float) -> None:
        start = self.moves[-1].end_s if self.moves else 0.0
        after = replace(self.now, **changes)  # type: ignore[arg-type]
        arc = rise * self.rng.uniform([-0.6, -0.6, 0.3], [0.6, 0.6, 1.3])
        self.moves.append(Move(action, start, start + self.rng.uniform(*seconds) / self.pace, self.now, after, arc))
        self.now = after

    def _take_along(
        self, action: str, index: int, target: np.ndarray, seconds: tuple[float, float], rise: float = 0
    ) -> None:
        things = self.now.things.copy()
        things[index] = target
        self._move(action, seconds, rise, things=things, hand=self.now.hand + target - self.now.things[index])

    def _rest(self) -> np.ndarray:
        return self.rng.uniform([-0.36, -0.22, 0.03], [-0.24, 0.22, 0.18])

    def _taken(self, spots: list[np.ndarray] | np.ndarray) -> list[tuple[np.ndarray, float]]:
        taken = [(spot, thing.radius) for spot, thing in zip(spots, self.things, strict=False)]
        return taken + ([(self.laptop.pose[:3, 3], self.laptop.radius)] if self.laptop else [])

    def _relocate(self, index: int) -> None:
        thing, spot = self.things[index], self.now.things[index]
        hold = spot + np.array([-0.3 * thing.radius, 0, thing.height - 0.005])
        self._move("reach", (0.7, 1.5), 0.06, hand=hold + np.array([-0.005, 0, 0.015]), grip=0)
        self._move("grasp", (0.5, 1.0), hand=hold, grip=self.rng.uniform(0.7, 1))
        lift = self.rng.uniform([-0.02, -0.02, 0.1], [0.02, 0.02, 0.19])
        self._take_along("pick_up", index, spot + lift, (0.6, 1.2))
        if self.rng.random() < 0.85:  # Otherwise it goes straight back.
            spot = free_spot(thing.radius, self._taken(self.now.things * [1, 1, 0]), self.rng)
            self._take_along("carry", index, spot + lift * self.rng.uniform(0.85, 1.15), (0.8, 1.7), 0.02)
        self._take_along("put_down", index, spot, (0.6, 1.2))

    def _push(self, index: int) -> None:
        thing, spot = self.things[index], self.now.things[index]
        others = [pair for other, pair in enumerate(self._taken(self.now.things)) if other != index]
        for heading in self.rng.uniform(-1.3, 1.3, 8):
            way = np.array([np.cos(heading), np.sin(heading), 0])
            target = spot + way * self.rng.uniform(0.09, 0.2)
            clear = all(np.linalg.norm(target - at) > size + thing.radius for at, size in others)
            if clear and (np.abs(target[:2]) < WORKSPACE[1] + 0.05).all():
                touch = spot - way * (thing.radius + 0.025) + [0, 0, 0.4 * thing.height]
                self._move("reach", (0.7, 1.5), 0.06, hand=touch, grip=self.rng.uniform(0.2, 0.6))
                self._take_along("push", index, target, (0.7, 1.5))
                return
        self._relocate(index)

    def _swing_lid(self, _: int) -> None:
        assert self.laptop
        self._move("reach", (0.7, 1.5), 0.05, hand=self.laptop.handle(self.now.lid), grip=0)
        if self.rng.random() < 0.6:
            self._move("grasp", (0.5, 1.0), grip=self.rng.uniform(0.7, 1))
        for _ in range(2 if self.rng.random() < 0.25 else 1):
            angle = 0 if self.now.lid else self.rng.uniform(1.3, 1.9)
            self._move("open" if angle else "close", (0.9, 1.8), lid=angle, hand=self.laptop.handle(angle))
