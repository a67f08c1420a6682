"""What a user's labelled recordings say about being idle."""

from collections import Counter
from pathlib import Path

import numpy as np

from ..config import DecoderSettings
from ..datasets import Dataset
from ..datasets.cache import pieces_of
from ..datasets.records import IGNORE
from ..tracking.segments import SegmentDecoder
from ..types import IDLE

LEAST_IDLE_SHARE = 0.05
MOST_STILL_SHARE = 1 / 3  # Labels often begin a little before the movement does.


def idle_share(clips: list[Path], dataset: Dataset) -> float:
    """The share of the labelled frames that are idle."""
    actions = np.concatenate([np.array(piece["action"]) for clip in clips for piece in pieces_of(clip)])
    labelled = actions[actions != IGNORE]
    return float(np.mean(labelled == dataset.action_classes.index(IDLE))) if len(labelled) else 0.0


def still_actions(clips: list[Path], dataset: Dataset, settings: DecoderSettings) -> list[str]:
    """The actions, such as holding a pose, that the decoder's `idle_after` rule would often overrule."""
    classes = dataset.action_classes
    frames: Counter[int] = Counter()
    overruled: Counter[int] = Counter()
    no_scores = np.zeros(len(classes))
    for clip in clips:
        decoder = SegmentDecoder(classes, settings, dataset.rate_hz)
        for piece in pieces_of(clip):
            moving_shares = (piece["moving"] > 0).mean(1)
            for action, time, moving_share in zip(piece["action"].tolist(), piece["time"], moving_shares, strict=True):
                frames[action] += 1
                overruled[action] += bool(decoder.unless_still(no_scores, moving_share, round(time * 1e9)).any())
    return [
        name
        for number, name in enumerate(classes)
        if name != IDLE and overruled[number] > MOST_STILL_SHARE * frames[number]
    ]
