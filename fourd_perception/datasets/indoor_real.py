"""What is real in the simulated rooms: MSR-Action3D's people, and the kitchen of 7-Scenes."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..simulation import indoor
from ..types import IDLE, OTHER, Frame, Recording
from . import msr, seven_scenes
from .settings import DataSettings

# MSR-Action3D's actions in `people`'s terms. None is for the doubtful ones, and the rest are `other`.
ACTIONS = {
    "high_arm_wave": "wave", "horizontal_arm_wave": "wave", "two_hand_wave": "wave", "hand_clap": "clap",
    "jogging": "run", "bend": None, "pick_up_and_throw": None, "hand_catch": None,
}  # fmt: skip
ACTIVE_SPEED, ACTIVE_SHARE = 0.5, 0.03  # Somebody is acting while this share of their points is this quick, in m/s.
DOUBTFUL_FRAMES = 4  # either side of that


def real_clips(folder: Path, settings: DataSettings, split: str) -> list[Recording]:
    """The split's clips, with their actions renamed. The still frames around each action are `idle`."""
    clips = msr.open_split(folder, settings, split).recordings
    return [replace(clip, frames=functools.partial(_renamed, clip)) for clip in clips]


def in_room(clip: Recording, seed: int, settings: indoor.Settings) -> Iterator[Frame]:
    """One of those clips, in a simulated room."""
    return indoor.with_real_person(clip, msr.FOCAL, seed, settings).frames()


@functools.cache
def kitchen(folder: str) -> indoor.Footage:
    """The frames of 7-Scenes that may be trained on."""
    return indoor.Footage("kitchen", seven_scenes.read(Path(folder).expanduser(), slice(50)))


def _renamed(clip: Recording) -> Iterator[Frame]:
    frames = list(clip.frames())
    active = [index for index, frame in enumerate(frames) if _is_active(frame)]
    for index, frame in enumerate(frames):
        if active and active[0] <= index <= active[-1]:
            action = ACTIONS.get(frame.action or "", OTHER)
        else:
            still = active and not active[0] - DOUBTFUL_FRAMES <= index <= active[-1] + DOUBTFUL_FRAMES
            action = IDLE if still else None
        yield replace(frame, action=action, onset=index in active[:1] and action not in (None, OTHER))


def _is_active(frame: Frame) -> bool:
    if frame.velocity is None:
        return False
    return bool((np.linalg.norm(np.nan_to_num(frame.velocity), axis=1) > ACTIVE_SPEED).mean() > ACTIVE_SHARE)
