"""Which recipes and stored clips fit a request, and how often each is chosen."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from .capture.sources import SOURCES
from .procedural.recipes import RECIPES, Recipe
from .store import StoredClip

# The most that stored clips make up of an action. Procedural idling is the more varied, and rag dolls fall better.
STORED_SHARE = {"idle": 0.2, "other": 0.55, "fall": 0.93}
USUAL_STORED_SHARE = 0.6
FEW = 15  # With this many clips to choose from they get half their share, so that no handful is learnt by heart.


@dataclass(frozen=True)
class Request:
    """What a clip must be. None allows anything."""

    action: str
    start: str | None
    end: str | None
    support: str | None
    style: str | None
    cyclic: bool = False

    def allows(self, candidate: Recipe | StoredClip) -> bool:
        action, _, style = candidate.name.partition("/")
        if isinstance(candidate, StoredClip) and (self.cyclic or candidate.cyclic):
            return action == self.action and self.cyclic == candidate.cyclic
        offered = (action, candidate.start, candidate.end, candidate.support or "floor", style)
        wanted = (self.action, self.start, self.end, self.support, self.style)
        return all(want in (None, offer) for want, offer in zip(wanted, offered, strict=True))


class Offer:
    """Everything that fits one request. It is false if nothing does."""

    def __init__(self, request: Request, clips: list[StoredClip]) -> None:
        self.request = request
        self.recipes = [recipe for recipe in RECIPES if request.allows(recipe)]
        self.clips = [clip for clip in clips if request.allows(clip)]
        # A source counts as the square root of its size, so that a large one does not drown the others.
        sizes = Counter(clip.source for clip in self.clips)
        weights = {name: (SOURCES[name].weight if name in SOURCES else 1) / np.sqrt(sizes[name]) for name in sizes}
        self._clip_weights = np.array([weights[clip.source] for clip in self.clips])
        self._recipe_weights = np.array([recipe.weight for recipe in self.recipes], float)

    def __bool__(self) -> bool:
        return bool(self.recipes or self.clips)

    def choose(self, rng: Generator, stored_only: bool) -> Recipe | StoredClip:
        if not self:
            raise LookupError(f"the library has no clip for {self.request}")
        share = STORED_SHARE.get(self.request.action, USUAL_STORED_SHARE) * len(self.clips) / (len(self.clips) + FEW)
        if self.clips and (stored_only or not self.recipes or rng.random() < share):
            return self.clips[rng.choice(len(self.clips), p=self._clip_weights / self._clip_weights.sum())]
        return self.recipes[rng.choice(len(self.recipes), p=self._recipe_weights / self._recipe_weights.sum())]
