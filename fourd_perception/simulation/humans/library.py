"""Random labelled clips of any action, from procedural recipes and, given the data, from captures and rag dolls."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .editing import aligned, along, join, layer, mismatch, reseated
from .labels import ACTIONS, IDLE, LYING, POSTURES
from .motion import Motion
from .procedural import gait
from .procedural.animation import hold
from .procedural.recipes import RECIPES, Recipe
from .skeleton import RATE

SPLITS = ("train", "validation", "test")
HEIGHTS = {"seat": (0.38, 0.52), "bed": (0.35, 0.6)}  # canonical metres, when the caller names none
ARM_STYLES = ("groom", "gesticulate", "arm_circles", "punch")  # the kinds of `other` that a seated person can do


@dataclass(frozen=True)
class Request:
    """What a clip must be. None allows anything."""

    action: str
    start: str | None
    end: str | None
    support: str | None
    style: str | None

    def allows(self, recipe: Recipe) -> bool:
        action, _, style = recipe.name.partition("/")
        offered = (recipe.start, recipe.end, recipe.support or "floor", style)
        wanted = (self.start, self.end, self.support, self.style)
        return action == self.action and all(want in (None, offer) for want, offer in zip(wanted, offered, strict=True))


class MotionLibrary:
    """The clips of one split. Without `data` it holds procedural clips alone, and is ready at once."""

    def __init__(
        self, data: Path | None = None, cache: Path | None = None, split: str = "train", permissive: bool = False
    ) -> None:
        if split not in SPLITS:
            raise ValueError(f"split must be one of {SPLITS}, not {split!r}")
        self.split = split
        self.recipes = list(RECIPES)

    def sample(
        self,
        rng: Generator,
        action: str,
        *,
        start: str | None = None,
        end: str | None = None,
        support: str | None = None,
        style: str | None = None,
        height: float | None = None,
        scale: float = 1.0,
        seconds: float | None = None,
        after: Motion | None = None,
    ) -> Motion:
        """A random clip of an action, beginning over the origin and facing +x. Raises LookupError if there is none.

        Args:
            start, end: the first and the last posture.
            support: "seat", "bed", or "floor" for neither.
            style: what follows the slash in a clip's name, such as "desk".
            height: of the seat or bed, in the metres of a body of this `scale`.
            seconds: the length of an idle clip.
            after: a clip that this one is to be joined to. It sets `start` and `scale`, and the seat or bed if it ends
                on one; the clip is chosen to begin near its last pose, and placed to carry on from it.
        """
        if action not in ACTIONS or not {start, end} <= {*POSTURES, None} or support not in (*HEIGHTS, "floor", None):
            raise ValueError(f"no such action, posture or support among {(action, start, end, support)}")
        if after is not None:
            start, scale = POSTURES[after.postures[-1]], after.scale
            if after.support and after.supported[-1]:
                support, height = after.support.kind, after.support.height
            elif start != "standing":
                support = "floor"
        request = Request(action, start, end, support, style)

        offered = any(request.allows(recipe) for recipe in self.recipes)
        if not offered and action in ("wave", "clap", "reach", "other") and start and end in (start, None):
            motion = self._with_the_arms(rng, request, height, scale, after)
        elif action == "idle" and after is not None and style is None and not self._may_shift(rng, after):
            return hold(after, seconds or rng.uniform(2, 5), rng)
        else:
            tries = 5 if after is not None and start in ("lying", "crouching") else 1
            clips = [self._draw(rng, request, height, scale) for _ in range(tries)]
            motion = min(clips, key=lambda clip: mismatch(after, clip)) if after is not None else clips[0]
        if action == "idle" and seconds is not None:
            motion = _lasting(motion, seconds, rng)
        if after is not None:
            return aligned(after, motion)
        return motion.placed(0.0, -motion.root[0, :2]) if motion.postures[0] == LYING else motion.starting_at()

    def travel(self, rng: Generator, path: ArrayLike, action: str = "walk", scale: float = 1.0) -> Motion:
        """A walk or a run along a polyline (N, 2), in the metres of a body of this scale."""
        if action not in ("walk", "run"):
            raise ValueError(f"one can walk or run along a path, but not {action!r}")
        distance = float(np.linalg.norm(np.diff(np.asarray(path, float), axis=0), axis=-1).sum())
        seeded = self._seeded(rng)
        style = gait.Gait.walking(seeded) if action == "walk" else gait.Gait.running(seeded)
        motion = replace(gait.travel(seeded, style, distance / scale), name=f"{action}/forward")
        return along(motion.scaled(scale), path)

    def _seeded(self, rng: Generator) -> Generator:
        """A generator that no other split can be given."""
        return np.random.default_rng([SPLITS.index(self.split), int(rng.integers(2**62))])

    def _draw(self, rng: Generator, request: Request, height: float | None, scale: float) -> Motion:
        recipes = [recipe for recipe in self.recipes if request.allows(recipe)]
        if not recipes:
            raise LookupError(f"the library has no clip for {request}")
        weights = np.array([recipe.weight for recipe in recipes])
        recipe, seeded = recipes[rng.choice(len(recipes), p=weights / weights.sum())], self._seeded(rng)
        if recipe.support:
            height = height or scale * rng.uniform(*HEIGHTS[recipe.support])
            made = recipe.make(seeded, float(np.clip(height / scale, 0.25, 0.6)))
            motion = reseated(made.scaled(scale), height)
        else:
            motion = recipe.make(seeded).scaled(scale)
        return replace(motion.mirrored() if rng.random() < 0.5 else motion, name=recipe.name)

    def _with_the_arms(
        self, rng: Generator, request: Request, height: float | None, scale: float, after: Motion | None
    ) -> Motion:
        """A standing person's gesture, made by somebody who sits, crouches or lies."""
        style = request.style or (ARM_STYLES[rng.integers(len(ARM_STYLES))] if request.action == "other" else None)
        upper = self._draw(rng, Request(request.action, "standing", "standing", "floor", style), None, scale)
        if after is None:
            after = self._draw(rng, Request("idle", request.start, None, request.support, None), height, scale)
        return replace(layer(hold(after, upper.seconds, rng), upper), name=upper.name)

    @staticmethod
    def _may_shift(rng: Generator, after: Motion) -> bool:
        """Whether an idle person takes up a new pose. On the floor that would be a movement of its own."""
        free = POSTURES[after.postures[-1]] == "standing" or (after.supported[-1] and after.postures[-1] != LYING)
        return bool(free and rng.random() < (0.4 if after.actions[-1] == IDLE else 0.6))


def _lasting(motion: Motion, seconds: float, rng: Generator) -> Motion:
    if motion.seconds < seconds:
        motion = join(motion, hold(motion, seconds - motion.seconds + 0.1, rng), align=False)
    return motion[: max(round(seconds * RATE), 1)]
