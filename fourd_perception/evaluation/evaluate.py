"""`fourd evaluate`: score a model on labelled bags, or on a data set's test split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..datasets import Dataset, open_for_scoring, streams_to_score
from ..datasets.cache import Preparer
from ..datasets.settings import DataSettings
from ..io.bag.input import BagInput
from ..labels.labelled_bags import Truth, bag_recording
from ..perceiver import Perceiver
from .batched import video_accuracy
from .playback import play_all, repeated
from .report import write_report
from .summary import benchmark_scores, summarise

CLIPS_PICTURED = 4


def evaluate_bags(
    perceiver: Perceiver, sources: Sequence[BagInput], out: Path, labels: Path | None, repeat: int = 1
) -> dict[str, Any]:
    """Score labelled bags, and write the report. Each is played `repeat` times without a reset."""
    truth = Truth(labels, [source.bag for source in sources], perceiver.action_classes)
    recordings = [bag_recording(source, truth) for source in sources]
    for source, recording in zip(sources, recordings, strict=True):
        if recording.name not in truth.spans and not recording.point_classes:
            raise ValueError(f"{source.bag.path} holds no truth to score against; give --labels, or use `fourd replay`")
    return write_report(out, play_all(perceiver, [repeated(recording, repeat) for recording in recordings]))


def evaluate_dataset(
    perceiver: Perceiver,
    settings: DataSettings,
    folder: Path | None,
    out: Path,
    repeat: int = 1,
    clip_frames: int | None = None,
) -> dict[str, Any]:
    """Score a data set's test split, and write the report. Each stream is played `repeat` times without a reset."""
    dataset = open_for_scoring(settings, folder, perceiver.description)
    if frames := clip_frames or perceiver.description.clip_frames:
        return _evaluate_clips(perceiver, dataset, frames, out)
    streams, note = streams_to_score(dataset, settings, folder)
    cards = play_all(perceiver, [repeated(stream, repeat) for stream in streams], dataset.posed)
    scores = summarise(cards)
    if dataset.merges_repeats and (merged := benchmark_scores(cards)):
        scores |= merged
        note += " The overall Edit and F1 follow its benchmark, in which neighbours of one name are one segment."
    return write_report(out, cards, note, scores)


def _evaluate_clips(perceiver: Perceiver, dataset: Dataset, frames: int, out: Path) -> dict[str, Any]:
    config = perceiver.description
    if not dataset.clips or config.action_classes != dataset.action_classes[: len(config.action_classes)]:
        raise ValueError("clip recognition needs a data set of one-action clips, and a model trained on its actions")
    videos = map(Preparer(dataset, config.network, config.range_m).prepare, dataset.recordings)
    scores = {"model": config.name, "dropped": 0} | video_accuracy(perceiver.network, (v[0] for v in videos), frames)
    cards = play_all(perceiver, dataset.recordings[:: -(-len(dataset.recordings) // CLIPS_PICTURED)], posed=False)
    return write_report(out, cards, f"{dataset.credit}. Every window of {frames} frames votes.", scores)
