"""What `lidar` learns from: remixes of SemanticKITTI, and simulated streets."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..simulation import FIRST_TRAINING_SEED, fingerprint, street
from ..simulation.renderer import placed
from ..types import Frame, Recording
from . import remix, semantickitti
from .dataset import Dataset
from .settings import DataSettings


def open_split(folder: Path | None, settings: DataSettings, split: str) -> Dataset:
    """Simulated streets and, for training, remixes of the SemanticKITTI in `folder`."""
    first, count = (FIRST_TRAINING_SEED, settings.episodes) if split == "train" else (0, settings.test_episodes)
    if split == "train":
        recordings = [Recording(f"street_{first + i}", functools.partial(simulated, first + i)) for i in range(count)]
    else:
        recordings = [street.episode(seed, 1) for seed in range(count)]
    credit, source = f"{count} simulated streets, from seed {first}", fingerprint(__file__, remix.__file__)
    if split == "train" and settings.remixes:
        if folder is None:
            raise ValueError(f"remixes need --data: a folder with {semantickitti.LAYOUT}")
        real = semantickitti.open_split(folder, settings.model_copy(update={"classes": 6}), split)
        sequences = [semantickitti.root(folder) / name for name in sorted({r.name[:2] for r in real.recordings})]
        recordings += [
            Recording(f"remix_{sequence.name}_{seed}", functools.partial(remix.remix, sequence, sequences, seed))
            for sequence in sequences
            for seed in range(settings.remixes)
        ]
        credit, source = f"{real.credit}. Also {credit}", f"{source} {real.source} {real.credit}"
    return Dataset(
        recordings, street.RATE_HZ, credit, source, street.POINT_CLASSES, axes="body",
        posed=split == "train" or settings.poses, moving_speed=street.MOVING_SPEED,
    )  # fmt: skip


def simulated(seed: int) -> Iterator[Frame]:
    """A few scans of a simulated street, with the truth that SemanticKITTI has and slightly wrong poses."""
    rng = np.random.default_rng(seed)
    origin, rate_hz = remix.other_origin(rng), rng.choice([10, 20], p=[0.85, 0.15])
    for frame in street.episode(seed, remix.SCANS / rate_hz, rate_hz).frames():
        assert frame.velocity is not None
        error = placed(rng.normal(0, 0.01, 3), *rng.normal(0, 4e-4, 2))  # of odometry
        moving = np.linalg.norm(frame.velocity, axis=1) > street.MOVING_SPEED
        pose = frame.pose @ error @ placed(origin)
        yield replace(frame, points=frame.points - origin, pose=pose, velocity=None, moving=moving)
