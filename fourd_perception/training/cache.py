"""Sampling and odometry have no weights, so each recording goes through them once, and is kept on disk."""

import hashlib
import zlib
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ..geometry import observation
from ..geometry.cloud import candidate_rows, valid_points
from ..geometry.odometry import Odometry
from ..io.files import atomically
from ..io.recording import Frame, Recording
from .datasets import Dataset
from .recipe import Recipe

IGNORE = -1


def frame_dtype(samples: int) -> np.dtype:
    per_point = [("surface", "f2", (samples, 6)), ("velocity", "f2", (samples, 3)), ("label", "u1", (samples,))]
    return np.dtype([("pose", "f8", (4, 4)), ("time", "f8"), ("action", "i2"), ("onset", "?"), *per_point], align=True)


def prepared_clips(dataset: Dataset, recipe: Recipe, folder: Path) -> list[np.ndarray]:
    """A (views, frames) record array for each recording, mapped from disk."""
    code = b"".join(path.read_bytes() for path in sorted(Path(observation.__file__).parent.glob("*.py")))
    settings = dataset.source, recipe.network.candidates, recipe.network.samples, recipe.range_m, recipe.views
    folder = folder / hashlib.sha256(code + repr(settings).encode()).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{recording.name}.npy" for recording in dataset.recordings]
    missing = [pair for pair in zip(dataset.recordings, paths, strict=True) if not pair[1].exists()]
    for recording, path in tqdm(missing, "Preparing", unit="recording", disable=not missing):
        with atomically(path) as partial:
            np.save(partial, prepare(recording, dataset, recipe))
    return [np.load(path, mmap_mode="r") for path in paths]


@torch.inference_mode()
def prepare(recording: Recording, dataset: Dataset, recipe: Recipe) -> np.ndarray:
    rng = np.random.default_rng(zlib.crc32(recording.name.encode()))
    network = recipe.network
    odometry = Odometry.initial(network.samples, torch.device("cpu"))
    # The first view is the frame as it is. Each other one stands for a noisier, coarser sensor.
    sensors = [(0.0, 1.0)] + [(rng.uniform(0, 0.003), rng.uniform(0.2, 1)) for _ in range(recipe.views - 1)]
    records, first_ns = [], None
    for frame in recording.frames():
        try:
            points, rows = valid_points(frame.points, np.eye(3, dtype=np.float32), *recipe.range_m)
        except ValueError:
            continue  # The live step skips such a frame too.
        first_ns = frame.stamp_ns if first_ns is None else first_ns
        views = np.zeros(recipe.views, frame_dtype(network.samples))
        pose = odometry.pose if dataset.clips else None
        for view, (noise, density) in zip(views, sensors, strict=True):
            kept = np.flatnonzero((rng.random(len(rows)) < density) | (len(rows) < network.samples))
            kept = kept[candidate_rows(len(kept), network.candidates)]
            candidates = points[kept] * (1 + noise * rng.standard_normal((len(rows), 1), np.float32)[kept])
            sample, odometry = observation.observe(torch.from_numpy(candidates), network.samples, odometry, pose)
            pose = odometry.pose
            view["surface"], view["pose"] = sample.surface.numpy(), pose.numpy()
            _copy_truth(frame, rows[kept[sample.indices.numpy()]], view)
        views["time"] = (frame.stamp_ns - first_ns) / 1e9
        views["action"] = IGNORE if frame.action is None else dataset.action_classes.index(frame.action)
        records.append(views)
    if not records:
        raise ValueError(f"{recording.name} has no frame with points between {recipe.range_m} m")
    return np.stack(records, 1)


def _copy_truth(frame: Frame, rows: np.ndarray, record: np.void) -> None:
    record["label"] = 0 if frame.labels is None else frame.labels[rows]
    record["velocity"] = np.nan if frame.velocity is None else frame.velocity[rows]
