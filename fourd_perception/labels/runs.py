"""Run-length encoding of a label for each frame."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple


class Run(NamedTuple):
    """Consecutive frames that have one label."""

    label: str
    start: int
    end: int  # exclusive


def runs(labels: Sequence[str], onsets: Sequence[bool] | None = None) -> list[Run]:
    """The runs of one label. A frame with an onset begins a new run, even if its label is the same."""
    starts = [
        index
        for index, label in enumerate(labels)
        if index == 0 or label != labels[index - 1] or (onsets is not None and onsets[index])
    ]
    return [Run(labels[start], start, end) for start, end in pairwise([*starts, len(labels)])]
