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
from ..model.settings import NetworkSettings
from .datasets import Dataset
from .recipe import Recipe
from .records import IGNORE, frame_dtype
from .teacher.images import Imager, project


class Preparer:
    def __init__(
        self,
        dataset: Dataset,
        network: NetworkSettings,
        range_m: tuple[float, float],
        views: int = 1,
        image_size: int = 0,
    ) -> None:
        self.dataset, self.range_m, self.views, self.image_size = dataset, range_m, views, image_size
        self.candidates, self.samples = network.candidates, network.samples

    @classmethod
    def for_training(cls, dataset: Dataset, recipe: Recipe) -> "Preparer":
        image_size = 0 if recipe.teacher.kind == "none" else recipe.teacher.image_size
        return cls(dataset, recipe.network, recipe.data.range_m, recipe.data.views, image_size)

    def cached(self, cache: Path, share: slice = slice(None)) -> list[Path]:
        """The prepared recordings' files. Several processes can each fill a `share` of the cache."""
        code = b"".join(path.read_bytes() for path in sorted(Path(observation.__file__).parent.glob("*.py")))
        settings = self.dataset.source, self.candidates, self.samples, self.range_m, self.views, self.image_size
        folder = cache / hashlib.sha256(code + repr(settings).encode()).hexdigest()[:12]
        folder.mkdir(parents=True, exist_ok=True)
        jobs = [(recording, folder / f"{recording.name}.npy") for recording in self.dataset.recordings[share]]
        missing = [(recording, path) for recording, path in jobs if not path.exists()]
        for recording, path in tqdm(missing, "Preparing", unit="recording", disable=not missing, mininterval=1):
            with atomically(path) as partial:
                np.save(partial, self.prepare(recording))
        return [path for _, path in jobs]

    @torch.inference_mode()
    def prepare(self, recording: Recording) -> np.ndarray:
        """A (views, frames) record array."""
        rng = np.random.default_rng(zlib.crc32(recording.name.encode()))
        odometry = Odometry.initial(self.samples, torch.device("cpu"))
        # The first view is the frame as it is. Each other one stands for a noisier, coarser sensor.
        sensors = [(0.0, 1.0)] + [(rng.uniform(0, 0.003), rng.uniform(0.2, 1)) for _ in range(self.views - 1)]
        records: list[np.ndarray] = []
        for frame in recording.frames():
            try:
                points, rows = valid_points(frame.points, np.eye(3, dtype=np.float32), *self.range_m)
            except ValueError:
                continue  # The live step skips such a frame too.
            if not records:
                first_ns, imager = frame.stamp_ns, Imager(points, self.dataset.axes, self.image_size)
            views = np.zeros(self.views, frame_dtype(self.samples, self.image_size))
            pose = torch.tensor(frame.pose) if self.dataset.clips or self.dataset.posed else None
            if self.image_size:
                views["image"], camera = imager.capture(frame, points)
            for view, (noise, density) in zip(views, sensors, strict=True):
                kept = np.flatnonzero((rng.random(len(rows)) < density) | (len(rows) < self.samples))
                kept = kept[candidate_rows(len(kept), self.candidates)]
                candidates = points[kept] * (1 + noise * rng.standard_normal((len(rows), 1), np.float32)[kept])
                sample, odometry = observation.observe(torch.from_numpy(candidates), self.samples, odometry, pose)
                pose, chosen = odometry.pose, kept[sample.indices.numpy()]
                view["surface"], view["pose"] = sample.surface.numpy(), pose.numpy()
                _copy_truth(frame, rows[chosen], view)
                if self.image_size:
                    view["pixel"] = project(points[chosen], camera)
            views["time"] = (frame.stamp_ns - first_ns) / 1e9
            views["action"] = IGNORE if frame.action is None else self.dataset.action_classes.index(frame.action)
            records.append(views)
        if not records:
            raise ValueError(f"{recording.name} has no frame with points between {self.range_m} m")
        return np.stack(records, 1)


def open_clip(path: Path) -> np.ndarray:
    """Mapped, not read. Each map holds a file open, so a large data set is opened a clip at a time."""
    return np.load(path, mmap_mode="r")


def _copy_truth(frame: Frame, rows: np.ndarray, record: np.void) -> None:
    record["label"] = 0 if frame.labels is None else frame.labels[rows]
    record["velocity"] = np.nan if frame.velocity is None else frame.velocity[rows]
