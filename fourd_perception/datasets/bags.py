"""A user's own bags, with their labels."""

import functools
import hashlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..clock import usual_step_ns
from ..config import ModelConfig
from ..io.bag.input import BagInput
from ..labels.label_file import IGNORED, canonical
from ..labels.labelled_bags import Truth, bag_recording
from ..model.checkpoint import model_folder
from ..simulation import FIRST_TRAINING_SEED
from ..types import IDLE, Frame, Recording
from . import streets
from .dataset import Dataset, coloured
from .revision import files_digest, with_revision

REPLAY_EPISODES = 60


def open_bags(
    sources: Sequence[BagInput], labels: Path | None, base: str, config: ModelConfig, axes: str
) -> tuple[Dataset, Truth, bool]:
    """The bags as a data set for fine-tuning `base`. Also returns their labels, and whether they have RGB.

    If there are no action labels, or no point labels, those classes stay as the base model has them.
    """
    truth = Truth(labels, [source.bag for source in sources], None)
    recordings = [bag_recording(source, truth, pictured=True) for source in sources]
    actions = sorted({span.label for spans in truth.spans.values() for span in spans} - {IDLE, IGNORED})
    names = truth.points.classes if truth.points else ()
    if not actions and not any(truth.points and truth.points.covers(recording.name) for recording in recordings):
        raise ValueError("there is nothing to learn: give --labels, with actions or point labels for these bags")
    known = {canonical(name): colour for name, colour in config.point_classes.items()}
    points = {name: known.get(name, colour) for name, colour in coloured(names[1:]).items()} if names else None

    first = [frame for frame in itertools.islice(recordings[0].frames(), 12) if not frame.fault]
    step_ns = usual_step_ns([frame.stamp_ns for frame in first])
    pictured = any(frame.image is not None for frame in first)
    for index, recording in enumerate(recordings):  # Only imported labels count, and not a simulated bag's own.
        if recording.point_classes != names:
            recordings[index] = replace(recording, frames=functools.partial(_without_labels, recording))
    files = [file for source in sources for file in source.bag.files]
    files += [*sorted(truth.points.folder.rglob("*.*"))] if truth.points else []
    files.append(model_folder(base) / "weights.safetensors")
    digest = files_digest(file.resolve() for file in files)
    spans = {name: [span[:3] for span in own] for name, own in truth.spans.items()}
    dataset = Dataset(
        recordings,
        round(1e9 / step_ns, 1) if step_ns else config.rate_hz,
        f"{len(sources)} recordings of its user's, on {config.name}: {config.training_data}",
        hashlib.sha256(repr((digest, spans, axes, sources[0].settings, sources[0].topics)).encode()).hexdigest(),
        points or config.point_classes,
        [*actions, IDLE] if actions else config.action_classes,
        config.axes,
        forward_view=config.forward_view,
        sensor_axes=axes,
        events=True,
        new_actions=bool(actions),
        base=base,
        posed=True,
        moving_speed=config.moving_speed,
    )
    return with_revision(dataset), truth, pictured


def replay_data() -> list[Recording]:
    """Simulated traffic without classes, for experience replay.

    A LiDAR model that is fine-tuned on recordings in which nothing moves would otherwise forget what motion is.
    """
    episodes = [
        Recording(f"replay_{seed}", functools.partial(streets.simulated, seed))
        for seed in range(FIRST_TRAINING_SEED, FIRST_TRAINING_SEED + REPLAY_EPISODES)
    ]
    return [replace(episode, frames=functools.partial(_without_labels, episode)) for episode in episodes]


def _without_labels(recording: Recording) -> Iterator[Frame]:
    return (replace(frame, labels=None) for frame in recording.frames())
