"""Random labelled clips of any action, from procedural recipes and, given the data, from captures and rag dolls."""

from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from . import store
from .cycles import repeated
from .editing import aligned, along, arc_lengths, as_path, join, layer, mismatch, reseated
from .labels import ACTIONS, IDLE, LYING, OTHER, POSTURES, UNKNOWN
from .motion import Motion
from .offers import Offer, Request
from .procedural import gait
from .procedural.animation import hold
from .rotations import from_rotvec
from .skeleton import CHEST, HEAD, NECK, RATE, SPINE, WRIST
from .store import StoredClip

SPLITS = ("train", "validation", "test")
HEIGHTS = {"seat": (0.38, 0.52), "bed": (0.35, 0.6)}  # canonical metres, when the caller names none
LONGEST_OTHER = 5.0  # seconds that are cut from a long recording
ARM_STYLES = ("groom", "gesticulate", "arm_circles", "punch")  # the kinds of `other` that a seated person can do


class MotionLibrary:
    """The clips of one split. With no arguments it holds procedural clips alone, and is ready at once.

    Args:
        data: a folder with a subfolder for each motion data set. It needs a `cache`.
        cache: where retargeted clips and rag-doll falls are kept. Giving one adds the falls.
        permissive: leave out the sources whose terms forbid commercial use.
        stored_only: make a procedural clip only where no recorded or rag-doll clip fits, as for scoring.
    """

    def __init__(
        self,
        data: Path | None = None,
        cache: Path | None = None,
        split: str = "train",
        permissive: bool = False,
        stored_only: bool = False,
    ) -> None:
        if split not in SPLITS:
            raise ValueError(f"split must be one of {SPLITS}, not {split!r}")
        clips = []
        if data is not None:
            if cache is None:
                raise ValueError("recorded motion needs a cache folder to keep the retargeted clips in")
            clips += store.recorded_clips(Path(data), Path(cache), permissive)
        if cache is not None:
            clips += store.ragdoll_clips(Path(cache))
        self.split, self.stored_only = split, stored_only
        self.clips = [clip for clip in clips if clip.split == split]
        self._offers: dict[Request, Offer] = {}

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
            start, end: the first and the last posture. A fall starts standing unless it is told otherwise.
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
        if action == "fall" and start is None and support is None and style is None:
            start = "standing"
        request = Request(action, start, end, support, style)

        if self._is_for_the_arms(rng, request):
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
        distance = float(arc_lengths(as_path(path))[-1]) / scale
        offer, seeded = self._offer(Request(action, None, None, None, "forward", cyclic=True)), self._seeded(rng)
        if isinstance(choice := offer.choose(rng, self.stored_only), StoredClip):
            motion = repeated(_varied(choice.motion(), rng, retime=False), distance, seeded)
            motion = motion.retimed(rng.uniform(0.85, 1.12))
        else:
            style = gait.Gait.walking(seeded) if action == "walk" else gait.Gait.running(seeded)
            motion = replace(gait.travel(seeded, style, distance), name=choice.name)
        return along((motion.mirrored() if rng.random() < 0.5 else motion).scaled(scale), path)

    def minutes(self) -> dict[tuple[str, str], float]:
        """The stored motion of each source and action."""
        totals: dict[tuple[str, str], float] = defaultdict(float)
        for clip, action in product(self.clips, ACTIONS):
            if not clip.cyclic and (seconds := clip.seconds_of(action)):
                totals[clip.source, action] += seconds / 60
        return dict(totals)

    def _offer(self, request: Request) -> Offer:
        if request not in self._offers:
            self._offers[request] = Offer(request, self.clips)
        return self._offers[request]

    def _seeded(self, rng: Generator) -> Generator:
        """A generator that no other split can be given."""
        return np.random.default_rng([SPLITS.index(self.split), int(rng.integers(2**62))])

    def _draw(self, rng: Generator, request: Request, height: float | None, scale: float) -> Motion:
        choice = self._offer(request).choose(rng, self.stored_only)
        if choice.support:
            height = height or scale * rng.uniform(*HEIGHTS[choice.support])
        if isinstance(choice, StoredClip):
            motion = _varied(choice.motion(), rng)
        else:
            heights = [float(np.clip(height / scale, 0.25, 0.6))] if choice.support and height else []
            motion = replace(choice.make(self._seeded(rng), *heights), name=choice.name)
        motion = (motion.mirrored() if rng.random() < 0.5 else motion).scaled(scale)
        return reseated(motion, height) if motion.support and height else motion

    def _is_for_the_arms(self, rng: Generator, request: Request) -> bool:
        """Whether to layer a gesture on somebody who is down, which few clips or none show."""
        down = request.start not in ("standing", None) and request.end in (request.start, None)
        if not down or request.action not in ("wave", "clap", "reach", "other"):
            return False
        chance = {"sitting": 0.9, "crouching": 0.5}.get(str(request.start), 0.0) * (request.style is None)
        return not self._offer(request) or rng.random() < chance

    def _with_the_arms(
        self, rng: Generator, request: Request, height: float | None, scale: float, after: Motion | None
    ) -> Motion:
        """A standing person's gesture, made by somebody who sits, crouches or lies."""
        style = request.style or (ARM_STYLES[rng.integers(len(ARM_STYLES))] if request.action == "other" else None)
        upper = self._draw(rng, Request(request.action, "standing", "standing", "floor", style), None, scale)
        if after is None:
            after = self._draw(rng, Request("idle", request.start, None, request.support, None), height, scale)
        motion = replace(layer(hold(after, upper.seconds, rng), upper), name=upper.name)
        ground = motion.support.height if motion.support and motion.supported[0] and request.start == "lying" else 0
        if (
            motion.joints()[:, WRIST, 2].min() < ground - 0.1
        ):  # With an arm in the floor it no longer shows the gesture.
            return replace(motion, actions=np.full_like(motion.actions, UNKNOWN), onsets=np.zeros_like(motion.onsets))
        return motion

    @staticmethod
    def _may_shift(rng: Generator, after: Motion) -> bool:
        """Whether an idle person takes up a new pose. On the floor that would be a movement of its own."""
        free = POSTURES[after.postures[-1]] == "standing" or (after.supported[-1] and after.postures[-1] != LYING)
        return bool(free and rng.random() < (0.4 if after.actions[-1] == IDLE else 0.6))


def _varied(motion: Motion, rng: Generator, retime: bool = True) -> Motion:
    """A stored clip as somebody else might do it: at another pace, and with another carriage of the back and head."""
    longest = round(LONGEST_OTHER * RATE)
    if (
        len(motion) > longest
        and (motion.actions == OTHER).mean() > 0.8
        and (motion.postures == motion.postures[0]).all()
    ):
        first = rng.integers(len(motion) - longest)
        motion = motion[first : first + longest]
    if LYING not in motion.postures:
        back, rotations = [SPINE, CHEST, NECK, HEAD], motion.rotations.copy()
        rotations[:, back] = rotations[:, back] @ from_rotvec(rng.normal(0, 1, (4, 3)) * (0.015, 0.05, 0.025))
        motion = replace(motion, rotations=rotations)
    return motion.retimed(rng.uniform(0.82, 1.15)) if retime else motion


def _lasting(motion: Motion, seconds: float, rng: Generator) -> Motion:
    if motion.seconds < seconds:
        motion = join(motion, hold(motion, seconds - motion.seconds + 0.1, rng), align=False)
    return motion[: max(round(seconds * RATE), 1)]
