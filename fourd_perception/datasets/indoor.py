"""Simulated people in furnished rooms: whole scenes for finding them, and each person's points for their actions."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..simulation import FIRST_TRAINING_SEED, fingerprint, humans, indoor
from ..system.folders import cache_folder
from ..types import Frame, Recording
from . import indoor_real, msr
from .dataset import Dataset
from .settings import DataSettings

LAYOUT = "motion/ for motion capture, furniture/ for Sweet Home 3D's libraries, and msr_action3d/; each is optional"
RATE_HZ = 15
SIZES = (128, 96), (160, 120), (160, 120), (192, 108), (192, 144), (224, 128), (224, 168)
SCENE_RATES_HZ = 5, 5, 5, 5, 5, 7.5, 10, 15, 30  # Mostly low, as frames that are close together teach the same.
SCENE_FRAMES = 24
CROPPED_SHARE, CROWDED_SHARE = 0.06, 0.5  # A crowded frame teaches more for the same work.
REAL_ROOM_SHARE = 0.02
ACTION_SECONDS, TEST_SECONDS = 14.0, 20.0
FIRST_VALIDATION_SEED = 500_000


def open_split(folder: Path | None, settings: DataSettings, split: str) -> Dataset:
    """With no folder, all motion, bodies and furniture are procedural."""
    split = "validation" if split == "test" and settings.validation else split
    assets = _assets(folder, settings, split)
    credit = "Simulated people in furnished rooms"
    if assets.motion:
        credit += ", with captured motion: " + ("permissive sources only" if settings.permissive else "every source")
    if split == "train":
        recordings = _for_training(folder, settings, assets)
        credit += "; MSR-Action3D (Li, Zhang and Liu, 2010)" * bool(settings.rooms)
        credit += "; 7-Scenes (Shotton et al., 2013)" * bool(settings.backgrounds)
    elif settings.test_rooms:
        clips = indoor_real.real_clips(_msr_folder(folder), settings, "test") * settings.test_rooms
        view = replace(assets, size=(320, 240), people=0)
        recordings = [
            _recording(seed, partial(_unposed, indoor_real.in_room, clip, seed, view))
            for seed, clip in enumerate(clips)
        ]
        credit = "MSR-Action3D's test subjects (Li, Zhang and Liu, 2010), in simulated rooms"
    else:
        first = FIRST_VALIDATION_SEED if split == "validation" else 0
        view = replace(assets, size=(320, 240), rate_hz=RATE_HZ, people=settings.people)
        seeds = range(first, first + settings.test_episodes)
        recordings = [_recording(seed, partial(_unposed, _episode, seed, TEST_SECONDS, view)) for seed in seeds]
    return Dataset(
        recordings,
        RATE_HZ,
        credit,
        f"{assets} {settings.per_track} {settings.people} {settings.train} {settings.test} {fingerprint()}",
        msr.POINT_CLASSES,
        list(humans.ACTIONS),
        forward_view=True,
        posed=True,
        per_track=settings.per_track,
        track_classes={"person": humans.PARTS},
        postures=humans.POSTURES,
    )


def _assets(folder: Path | None, settings: DataSettings, split: str) -> indoor.Settings:
    if folder is None:
        return indoor.Settings(split=split)
    motion, furniture = (
        path.resolve() if path.is_dir() else None for path in (folder / "motion", folder / "furniture")
    )
    if not (motion or furniture):
        raise FileNotFoundError(f"{folder} should hold {LAYOUT}")
    if not (cache := cache_folder()):
        raise OSError("there is nowhere to keep the prepared motion and furniture; set XDG_CACHE_HOME")
    return indoor.Settings(
        split=split,
        permissive=settings.permissive,
        motion=motion,
        stored_only=bool(motion) and split != "train",
        anny=True,
        furniture=furniture,
        cache=cache / "simulation",
    )


def _msr_folder(folder: Path | None) -> Path:
    if folder is None:
        raise ValueError(f"real people in rooms need --data: a folder with {LAYOUT}")
    return folder / "msr_action3d"


def _for_training(folder: Path | None, settings: DataSettings, assets: indoor.Settings) -> list[Recording]:
    first = FIRST_TRAINING_SEED + settings.first_episode
    filming = _for_actions if settings.per_track else _for_scenes
    recordings = [_recording(seed, partial(filming, seed, assets)) for seed in range(first, first + settings.episodes)]
    if settings.rooms:
        clips = indoor_real.real_clips(_msr_folder(folder), settings, "train") * settings.rooms
        for seed, clip in enumerate(clips, first):
            frames = partial(_with_real_person, clip, seed, assets, settings.per_track)
            recordings.append(_recording(seed, frames, clip.name))
    if settings.backgrounds and not settings.per_track:
        for seed in range(first, first + round(REAL_ROOM_SHARE * settings.episodes)):
            recordings.append(_recording(seed, partial(_in_real_room, settings.backgrounds, seed, assets), "kitchen"))
    return recordings


def _recording(seed: int, frames: Callable[[], Iterator[Frame]], kind: str = "indoor") -> Recording:
    return Recording(f"{kind}_{seed}", frames, indoor.POINT_CLASSES, synthetic=True)


def _for_scenes(seed: int, assets: indoor.Settings) -> Iterator[Frame]:
    """A few frames from within an episode."""
    rng = np.random.default_rng([seed, 20])
    rate, size, skipped_s = rng.choice(SCENE_RATES_HZ), SIZES[rng.integers(len(SIZES))], rng.uniform(0, 6)
    settings = replace(assets, rate_hz=float(rate), size=size)
    if rng.random() < CROPPED_SHARE:
        settings = replace(settings, crop=("mask", "box")[rng.integers(2)], size=(2 * size[0], 2 * size[1]))
    elif rng.random() < CROWDED_SHARE:
        settings = replace(settings, people=int(rng.integers(4, 9)))
    return _as_robots_give(_episode(seed, skipped_s + SCENE_FRAMES / rate, settings, skipped_s), rng)


def _for_actions(seed: int, assets: indoor.Settings) -> Iterator[Frame]:
    rng = np.random.default_rng([seed, 21])
    settings = replace(assets, size=SIZES[rng.integers(len(SIZES))], people=int(rng.integers(3, 7)))
    return _episode(seed, ACTION_SECONDS, settings)


def _with_real_person(clip: Recording, seed: int, assets: indoor.Settings, per_track: bool) -> Iterator[Frame]:
    rng = np.random.default_rng([seed, 22])
    settings = replace(assets, size=SIZES[rng.integers(len(SIZES))])
    if per_track:
        return indoor_real.in_room(clip, seed, replace(settings, people=0))
    if rng.random() < 0.15:  # The clip as it was recorded, with no room.
        settings = replace(settings, crop="mask", size=(320, 240))
    sparse = replace(clip, frames=lambda: itertools.islice(clip.frames(), 0, None, 3))
    return _as_robots_give(indoor_real.in_room(sparse, seed, settings), rng)


def _in_real_room(backgrounds: str, seed: int, assets: indoor.Settings) -> Iterator[Frame]:
    settings = replace(assets, rate_hz=5, size=(192, 144))
    return indoor.in_real_room(indoor_real.kitchen(backgrounds), seed, SCENE_FRAMES / 10, settings).frames()


def _episode(seed: int, seconds: float, settings: indoor.Settings, start_s: float = 0.0) -> Iterator[Frame]:
    return indoor.episode(seed, seconds, settings, start_s).frames()


def _as_robots_give(frames: Iterator[Frame], rng: np.random.Generator) -> Iterator[Frame]:
    """Up and the pose are sometimes given, and sometimes left for the front end to find."""
    gives_up, gives_pose = rng.random(2) < 0.5
    for frame in frames:
        yield replace(frame, up=frame.up if gives_up else None, pose=frame.pose if gives_pose else None)


def _unposed(film: Callable[..., Iterator[Frame]], *arguments: object) -> Iterator[Frame]:
    """For scoring: up is given, as TF gives it on a robot, but the sensor's motion is not."""
    return (replace(frame, pose=None) for frame in film(*arguments))
