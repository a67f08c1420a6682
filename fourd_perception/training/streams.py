"""Long, augmented streams made of prepared clips. A stream follows from its seed alone, so a run can resume."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ..datasets import Dataset
from ..datasets.cache import open_clip
from ..datasets.records import IGNORE
from ..types import IDLE, OTHER
from .augment import deform, mirror, random_view, retime, stray
from .events import Events
from .recipe import Recipe
from .track_streams import TrackEvents

CLIPS_IN_A_STREAM = 8
UNNAMED_ODDS = {IDLE: 2.5, OTHER: 2.0}  # beside 1 for each named action: they are the commonest, and the most varied
IDLE_AFTER_S = 1.5
ONSET_S = 0.15  # for this long, an action counts as having just begun
RATE_FACTORS, RATE_ODDS = (1, 2, 2 / 3), (0.75, 0.1, 0.15)


class StreamMaker:
    """Makes training streams from a data set's prepared clips. Each `process` of a run gets different ones."""

    def __init__(self, clips: list[Path], dataset: Dataset, recipe: Recipe, process: int = 0) -> None:
        self.dataset, self.recipe, self.clips, self.process = dataset, recipe, clips, process
        self.background = [*dataset.point_classes, "background"].index("background")
        self.events = Events(clips, dataset, recipe.chunk) if dataset.events else None
        odds = {index: UNNAMED_ODDS.get(name, 1.0) for index, name in enumerate(dataset.action_classes)}
        self.track_events = TrackEvents(clips, odds) if dataset.per_track else None
        self.axes = "body" if dataset.per_track else recipe.network.axes_for(dataset.axes)
        self.group_of = {recording.name: recording.group for recording in dataset.recordings}
        self.groups = defaultdict(list)
        for clip in clips:
            self.groups[self.group_of[clip.stem]].append(clip)

    def stream(self, number: int) -> np.ndarray:
        """The stream of this number: at least a chunk of frames, joined, retimed and deformed at random."""
        rng = np.random.default_rng([self.recipe.seed, self.process, number])
        augment, chunk = self.recipe.augment, self.recipe.chunk
        rate_hz = self.dataset.rate_hz * (1 if self.recipe.clip_frames else rng.choice(RATE_FACTORS, p=RATE_ODDS))
        index = rng.integers(len(self.clips))
        group = self.group_of[self.clips[index].stem]
        fixed = self.events.fixed_sensor if self.events else self.dataset.clips and bool(group)
        if self.track_events:
            frames = retime(self.track_events.draw(rng), augment, rate_hz, rng)
        elif self.events:
            cuts = (self.events.draw(rng) for _ in range(CLIPS_IN_A_STREAM if self.events.joined else 1))
            frames = self._join(cuts, fixed, rate_hz, rng)
        elif fixed and not self.recipe.clip_frames:
            own = self.groups[group]
            order = np.resize(rng.permutation(len(own)), min(len(own) + 1, CLIPS_IN_A_STREAM))
            frames = self._join(((open_clip(own[number]), True) for number in order), fixed, rate_hz, rng)
        else:
            clip = open_clip(self.clips[index])
            longest = self.recipe.stream_frames
            start = rng.integers(clip.shape[1] - longest) if clip.shape[1] > longest else 0
            frames = retime(clip[:, start : start + longest], augment, rate_hz, rng)
        if len(frames) < chunk:  # It then holds its last frame.
            shown, frames = len(frames), frames[np.minimum(np.arange(chunk), len(frames) - 1)]
            if self.track_events:
                frames["time"][shown:] += np.arange(1, 1 + chunk - shown) / rate_hz
                frames["action"][shown:], frames["velocity"][shown:] = IGNORE, np.nan
            else:
                frames["time"] = np.arange(chunk) / rate_hz
        if self.recipe.clip_frames:
            if self.dataset.clips:
                stray(frames, augment, self.background, rng)
            start = rng.integers(len(frames) - chunk + 1)
            frames = frames[start : start + chunk]
        mirrored = augment.mirror and rng.random() < 0.5
        view = random_view(augment, rng, fixed) @ mirror(frames, self.axes, mirrored)
        deform(frames, view, np.zeros(3), augment.warp_m if fixed else 0, rng)

        # Every change of action is an onset too, and each onset lasts for ONSET_S.
        known = frames["action"] != IGNORE
        frames["onset"][1:] |= (np.diff(frames["action"]) != 0) & known[1:] & known[:-1]
        began = np.maximum.accumulate(np.where(frames["onset"], frames["time"], -np.inf))
        frames["onset"] = frames["time"] - began < ONSET_S
        return frames

    def _join(
        self, clips: Iterable[tuple[np.ndarray, bool]], fixed: bool, rate_hz: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Play clips end to end, some with a spell of stillness. Each comes with whether it starts a new action."""
        augment, parts, clock, pose = self.recipe.augment, [], 0.0, np.eye(4)
        idle_odds = rng.choice([0, 0.3], p=[0.6, 0.4])
        if self.events and not self.events.lacks_idle:  # The recordings have real idle time.
            idle_odds = 0
        for clip, opens in clips:
            frames = retime(
                self._with_stillness(clip, rng) if rng.random() < idle_odds else clip, augment, rate_hz, rng
            )
            frames["pose"] = np.eye(4) if fixed else pose @ np.linalg.inv(frames["pose"][0]) @ frames["pose"]
            if fixed:
                stray(frames, augment, self.background, rng)
                centre = np.median(frames["surface"][0, :, :3].astype(np.float32), 0)
                # Some clips join with barely a seam, so that the jump is not the only sign of a new action.
                amount = rng.choice([0, 0.3])
                deform(frames, random_view(augment, rng, True, amount), centre, augment.warp_m if amount else 0, rng)
            frames["time"] += clock
            frames["onset"][0] = opens
            clock, pose = frames["time"][-1] + 1 / rate_hz, frames["pose"][-1]
            parts.append(frames)
        return np.concatenate(parts)

    def _with_stillness(self, clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Prolong the clip's start or end by replaying a few frames, and label that `idle` after a while."""
        speeds = np.nan_to_num(np.linalg.norm(clip["velocity"][0].astype(np.float32), axis=-1))
        active = np.flatnonzero((speeds > 2 * self.dataset.moving_speed).mean(1) > 0.04)
        if not len(active) or (clip["action"] == IGNORE).all():
            return clip
        rate, length = self.dataset.rate_hz, clip.shape[1]
        wait = int(rng.uniform(2, 4.5) * rate)
        # A triangle wave over four frames, so that the still person sways a little and the sensor's noise goes on.
        sway = np.abs(np.arange(wait, 0, -1) // rng.integers(1, 4) % 6 - 3)
        before = rng.random() < 0.5
        if before:
            order = np.r_[np.minimum(3 - sway, active[0] // 2), :length]
        else:
            order = np.r_[:length, length - 1 - np.minimum(3 - sway[::-1], (length - 1 - active[-1]) // 2)]
        frames = clip[:, order]
        frames["time"] = times = np.arange(len(order)) / rate
        added = slice(wait) if before else slice(length, None)
        frames["velocity"][:, added] = 0
        if before:
            still_for = np.where(times < times[wait + active[0]], times, -1)
            frames["action"][:, still_for >= 0] = IGNORE
        else:
            still_for = times - times[active[-1]]
            frames["action"][:, still_for > 1.0] = IGNORE
        frames["action"][:, still_for > IDLE_AFTER_S - 0.2] = self.dataset.action_classes.index(IDLE)
        frames["onset"] &= frames["action"] == clip["action"][:, order]  # A relabelled frame begins nothing.
        frames["onset"][:, added] = False
        return frames


class Batches:
    """Plays several streams side by side, a chunk at a time, for truncated backpropagation through time.

    Each place in the batch is a lane. When a lane's stream ends, it starts the next.
    """

    def __init__(self, maker: StreamMaker, lanes: int, chunk: int) -> None:
        self.maker, self.chunk = maker, chunk
        self.positions = [(lane - lanes, 0) for lane in range(lanes)]  # each lane's stream number and next frame
        self._streams: dict[int, np.ndarray] = {}

    def next(self) -> tuple[np.ndarray, list[bool]]:
        """(lanes, chunk) frames, and which lanes have just begun a stream."""
        chunks, fresh = [], []
        for lane, (number, start) in enumerate(self.positions):
            if number < 0 or start + self.chunk > len(self._stream(number)):
                self._streams.pop(number, None)
                number, start = number + len(self.positions), 0
            chunks.append(self._stream(number)[start : start + self.chunk])
            fresh.append(start == 0)
            self.positions[lane] = (number, start + self.chunk)
        return np.stack(chunks), fresh

    def _stream(self, number: int) -> np.ndarray:
        if number not in self._streams:
            self._streams[number] = self.maker.stream(number)
        return self._streams[number]
