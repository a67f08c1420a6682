"""`fourd evaluate`: score a model on labelled bags, or on a data set's test split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..io.bag import Bag
from ..io.files import require_empty
from ..io.labels import read_labels
from ..io.recording import Recording
from ..io.truth import bag_recording
from ..perceiver import Perceiver
from ..training.datasets import msr
from .playback import play, repeated, require_frames
from .report import write_report


def evaluate(
    perceiver: Perceiver,
    data: Sequence[Path],
    out: Path,
    labels: Path | None = None,
    topic: str | None = None,
    subjects: Sequence[int] = msr.TEST_SUBJECTS,
    repeat: int = 1,
) -> dict[str, Any]:
    require_empty(out)
    recordings, note = [], ""
    for path in data:
        if msr.holds_data(path):
            recordings += msr.streams(path, subjects)
            note = "MSR-Action3D clips, stitched into streams. Body parts and motion are pseudo-labels from skeletons."
        else:
            recordings += [_labelled_bag(bag, perceiver, labels, topic) for bag in _bags_in(path)]
    cards = [play(perceiver, repeated(recording, repeat)) for recording in recordings]
    require_frames(cards)
    return write_report(out, cards, perceiver.axes, note)


def _bags_in(path: Path) -> list[Bag]:
    inside = [] if (path / "metadata.yaml").exists() else sorted(path.glob("*/metadata.yaml"))
    return [Bag(bag) for bag in inside or [path]]


def _labelled_bag(bag: Bag, perceiver: Perceiver, labels: Path | None, topic: str | None) -> Recording:
    if labels is None and (bag.path / "labels.csv").exists():
        labels = bag.path / "labels.csv"
    spans = read_labels(labels, [bag.name], perceiver.action_classes)[bag.name] if labels else None
    recording = bag_recording(bag, bag.cloud_topic(topic), spans)
    if spans is None and not recording.point_classes:
        raise ValueError(f"{bag.path} holds no truth to score against; give --labels, or use `fourd replay`")
    return recording
