"""Simulated people in furnished rooms: whole scenes for finding them, and each person's points for their actions."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from ..simulation import FIRST_TRAINING_SEED, fingerprint, humans, indoor
from ..system.folders import cache_folder
from ..types import Frame, Recording, TrueTrack
from . import msr
from .dataset import Dataset
from .settings import DataSettings

LAYOUT = "motion/ for motion capture, furniture/ for Sweet Home 3D's libraries, and msr_action3d/; each is optional"
RATE_HZ = 15
SIZES = (128, 96), (160, 120), (160, 120), (192, 108), (192, 144), (224, 128), (224, 168)
SCENE_RATES_HZ = 5, 5, 5, 5, 5, 7.5, 10, 15, 30  # Mostly low, as frames that are close together teach the same.
SCENE_FRAMES = 24
CROPPED_SHARE = 0.06
ACTION_SECONDS, TEST_SECONDS = 14.0, 20.0
FIRST_VALIDATION_SEED = 500_000


def open_split(folder: Path | None, settings: DataSettings, split: str) -> Dataset:
    """With no folder, all motion, bodies and furniture are procedural."""
    split = "validation" if split == "test" and settings.validation else split
    assets = _assets(folder, settings, split)
    if split == "train":
        first = FIRST_TRAINING_SEED + settings.first_episode
        filming = _for_actions if settings.per_track else _for_scenes
        recordings = [
            _recording(seed, partial(filming, seed, assets)) for seed in range(first, first + settings.episodes)
        ]
    else:
        first = FIRST_VALIDATION_SEED if split == "validation" else 0
        seeds = range(first, first + settings.test_episodes)
        recordings = [_recording(seed, partial(_for_scoring, seed, assets, settings.people)) for seed in seeds]
    credit = f"Simulated: {len(recordings)} episodes in furnished rooms, from seed {first}"
    return Dataset(
        recordings,
        RATE_HZ,
        credit,
        f"{assets} {settings.per_track} {settings.people} {fingerprint()}",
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


def _recording(seed: int, frames: partial[Iterator[Frame]]) -> Recording:
    return Recording(f"indoor_{seed}", frames, indoor.POINT_CLASSES, synthetic=True)


def _for_scenes(seed: int, assets: indoor.Settings) -> Iterator[Frame]:
    """A few frames from within an episode. Up and the pose are sometimes given, and sometimes left to be found."""
    rng = np.random.default_rng([seed, 20])
    rate, size, skipped_s = rng.choice(SCENE_RATES_HZ), SIZES[rng.integers(len(SIZES))], rng.uniform(0, 6)
    settings = replace(assets, rate_hz=float(rate), size=size)
    if cropped := rng.random() < CROPPED_SHARE:
        settings = replace(settings, crop=("mask", "box")[rng.integers(2)], size=(2 * size[0], 2 * size[1]))
    gives_up, gives_pose = rng.random(2) < (0.7 if cropped else 0.5)
    for frame in indoor.episode(seed, skipped_s + SCENE_FRAMES / rate, settings, start_s=skipped_s).frames():
        yield replace(_with_tracks(frame), up=frame.up if gives_up else None, pose=frame.pose if gives_pose else None)


def _for_actions(seed: int, assets: indoor.Settings) -> Iterator[Frame]:
    rng = np.random.default_rng([seed, 21])
    settings = replace(assets, size=SIZES[rng.integers(len(SIZES))], people=int(rng.integers(3, 7)))
    return map(_with_tracks, indoor.episode(seed, ACTION_SECONDS, settings).frames())


def _for_scoring(seed: int, assets: indoor.Settings, people: int | None) -> Iterator[Frame]:
    """Up is given, as TF gives it on a robot, but the sensor's motion is not."""
    settings = replace(assets, size=(320, 240), rate_hz=RATE_HZ, people=people)
    return (replace(_with_tracks(frame), pose=None) for frame in indoor.episode(seed, TEST_SECONDS, settings).frames())


def _with_tracks(frame: Frame) -> Frame:
    assert isinstance(frame, indoor.IndoorFrame)
    frame.track_ids = frame.person_ids
    frame.tracks = [
        TrueTrack(
            p.id,
            "person",
            p.position,
            p.size,
            p.heading,
            p.velocity,
            p.pixels,
            p.visible_share,
            p.posture,
            p.action,
            p.onset,
        )
        for p in frame.people
    ]
    return frame
