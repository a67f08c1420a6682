"""`fourd evaluate`: score a model on labelled bags, or on a data set's test split."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..io.bag import Bag
from ..io.labels import Span, read_labels
from ..io.recording import Recording
from ..io.truth import bag_recording
from ..model.memory import Scene
from ..model.network import Network
from ..perceiver import Perceiver
from ..training.cache import Preparer
from ..training.datasets import Dataset, msr, open_dataset
from ..training.recipe import DataSettings
from .batched import video_accuracy
from .playback import play, repeated, require_frames
from .report import write_report

CLIPS_PICTURED = 4


def evaluate_bags(
    perceiver: Perceiver, paths: Sequence[Path], out: Path, labels: Path | None, topic: str | None, repeat: int = 1
) -> dict[str, Any]:
    bags = [bag for path in paths for bag in _bags_in(path)]
    names = [bag.name for bag in bags]
    if labels and len(set(names)) < len(names):
        raise ValueError(f"two bags are named {max(names, key=names.count)}, so {labels} cannot tell them apart")
    spans = read_labels(labels, names, perceiver.action_classes) if labels else {}
    recordings = [_labelled_bag(bag, perceiver, spans.get(bag.name), topic) for bag in bags]
    cards = [play(perceiver, repeated(recording, repeat)) for recording in recordings]
    require_frames(cards)
    return write_report(out, cards, perceiver.axes)


def evaluate_dataset(
    perceiver: Perceiver,
    settings: DataSettings,
    folder: Path | None,
    out: Path,
    repeat: int = 1,
    clip_frames: int | None = None,
) -> dict[str, Any]:
    dataset, description = open_dataset(settings, folder, "test"), perceiver.description
    if not {*description.action_classes, *list(description.point_classes)[1:]} & {
        *dataset.action_classes,
        *dataset.point_classes,
    }:
        raise ValueError(f"the model {description.name} shares no class with {settings.name}")
    if frames := clip_frames or description.clip_frames:
        return _evaluate_clips(perceiver, dataset, frames, out)
    recordings, note = dataset.recordings, f"{dataset.credit}."
    if dataset.clips and folder:
        recordings = msr.streams(folder, recordings)
        note += " Its clips are stitched into streams, and its body parts and motion are pseudo-labels from skeletons."
    cards = [play(perceiver, repeated(recording, repeat), posed=dataset.posed) for recording in recordings]
    require_frames(cards)
    return write_report(out, cards, perceiver.axes, note)


def clear_memory_every_frame(network: Network) -> None:
    """To measure how much a trained model leans on its scene memory."""
    network.memory.register_forward_pre_hook(
        lambda _, inputs: (Scene.empty(len(inputs[0].age), network.settings.tokens, network.lags.device), *inputs[1:])
    )


def _evaluate_clips(perceiver: Perceiver, dataset: Dataset, frames: int, out: Path) -> dict[str, Any]:
    description = perceiver.description
    if not dataset.clips or description.action_classes != dataset.action_classes[: len(description.action_classes)]:
        raise ValueError("clip recognition needs a data set of one-action clips, and a model trained on its actions")
    videos = map(Preparer(dataset, description.network, description.range_m).prepare, dataset.recordings)
    scores = {"model": description.name, "dropped": 0} | video_accuracy(
        perceiver.network, (v[0] for v in videos), frames
    )
    cards = [play(perceiver, clip) for clip in dataset.recordings[:: -(-len(dataset.recordings) // CLIPS_PICTURED)]]
    return write_report(out, cards, perceiver.axes, f"{dataset.credit}. Every window of {frames} frames votes.", scores)


def _bags_in(path: Path) -> list[Bag]:
    inside = [] if (path / "metadata.yaml").exists() else sorted(path.glob("*/metadata.yaml"))
    return [Bag(bag) for bag in inside or [path]]


def _labelled_bag(bag: Bag, perceiver: Perceiver, spans: list[Span] | None, topic: str | None) -> Recording:
    if spans is None and (bag.path / "labels.csv").exists():
        spans = read_labels(bag.path / "labels.csv", [bag.name], perceiver.action_classes)[bag.name]
    recording = bag_recording(bag, bag.cloud_topic(topic), spans)
    if spans is None and not recording.point_classes:
        raise ValueError(f"{bag.path} holds no truth to score against; give --labels, or use `fourd replay`")
    return recording
