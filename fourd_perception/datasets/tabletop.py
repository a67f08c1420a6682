"""What `tabletop` learns from: simulated episodes of a hand at a table."""

from pathlib import Path

from ..simulation import FIRST_TRAINING_SEED, fingerprint, tabletop
from .dataset import Dataset
from .settings import DataSettings

UNUSUAL_SECONDS = 2.5


def open_split(folder: Path | None, settings: DataSettings, split: str) -> Dataset:
    """Episodes from the split's own seeds. It needs no `folder`."""
    first, count = (FIRST_TRAINING_SEED, settings.episodes) if split == "train" else (0, settings.test_episodes)
    episodes = [tabletop.episode(seed) for seed in range(first, first + count)]
    if split == "train":
        seeds = range(first + count, first + count + settings.unusual_episodes)
        episodes += [tabletop.episode(seed, UNUSUAL_SECONDS, unusual=True) for seed in seeds]
    return Dataset(
        episodes,
        tabletop.RATE_HZ,
        f"Simulated: {len(episodes)} tabletop episodes, from seed {first}",
        fingerprint(),
        tabletop.POINT_CLASSES,
        tabletop.ACTIONS,
        forward_view=True,
        moving_speed=tabletop.MOVING_SPEED,
    )
