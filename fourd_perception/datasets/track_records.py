"""Training frames for the network that names each person's action: one run of records for each track."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch

from ..config import NetworkSettings
from ..frontend.crops import MIN_POINTS, crop
from ..frontend.levelling import level_rotation
from ..frontend.samplers import sampler_for
from ..ops.cloud import axes_rotation
from ..ops.rigid import homogeneous
from ..types import Frame, Recording, TrueTrack
from .dataset import Dataset
from .records import IGNORE, copy_point_truth, frame_dtype

MIN_VISIBLE_SHARE = 0.2  # of a person, below which their action cannot be told, and so is not taught
MAX_BLOB_M = 0.25


@torch.inference_mode()
def track_records(
    recording: Recording, dataset: Dataset, settings: NetworkSettings, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """A (1,) record for each frame of each track, a track at a time. `chain` is the track's id."""
    sampler, to_body = sampler_for(settings), axes_rotation(dataset.axes, "body")
    records: dict[int, list[np.ndarray]] = defaultdict(list)
    # The simulator's masks are exact, and a network's are not.
    mask_errors: dict[int, float] = defaultdict(lambda: rng.choice([0, 0.1, 0.5]) * recording.synthetic)
    first_ns = None
    for frame in recording.frames():
        if frame.up is None or frame.pose is None or frame.track_ids is None:
            raise ValueError(f"{recording.name} lacks up, a pose or tracks")
        first_ns = frame.stamp_ns if first_ns is None else first_ns
        levelling = (level_rotation(to_body @ frame.up, "full", np.eye(3), np.zeros(2)) @ to_body).astype(np.float32)
        for track in frame.tracks:
            rows = np.flatnonzero(frame.track_ids == track.id)
            if len(rows) >= MIN_POINTS and rng.random() < mask_errors[track.id]:
                rows = _with_mask_error(frame, rows, rng)
            if len(rows) < MIN_POINTS:
                continue
            person = crop(frame.points[rows] @ levelling.T, frame.pose @ homogeneous(levelling.T), settings.candidates)
            sample = sampler.sample(torch.from_numpy(person.candidates.points[None]))
            record = np.zeros(1, frame_dtype(settings.samples))
            record["surface"], record["pose"], record["chain"] = sample.surface.numpy(), person.pose, track.id
            record["time"], record["onset"] = (frame.stamp_ns - first_ns) / 1e9, track.onset
            record["action"] = _action_to_teach(track, dataset)
            sampled = rows[person.candidates.rows[sample.indices[0].numpy()]]
            copy_point_truth(frame, sampled, person.rotation @ levelling, record[0])
            records[track.id].append(record)
    for own in records.values():
        yield from own


def _action_to_teach(track: TrueTrack, dataset: Dataset) -> int:
    if track.action not in dataset.action_classes or track.visible_share < MIN_VISIBLE_SHARE:
        return IGNORE
    return dataset.action_classes.index(track.action)


def _with_mask_error(frame: Frame, rows: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The rows without those in a ball around one of them, or with all else that is in it."""
    offsets = frame.points - frame.points[rng.choice(rows)]
    ball = np.flatnonzero(np.einsum("ij,ij->i", offsets, offsets) < rng.uniform(0.05, MAX_BLOB_M) ** 2)
    return np.union1d(rows, ball) if rng.random() < 0.5 else np.setdiff1d(rows, ball, assume_unique=True)
