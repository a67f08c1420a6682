"""Sampling and odometry have no weights, so each recording goes through them once, and is kept on disk."""

import hashlib
import itertools
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from ..geometry import observation
from ..geometry.suitability import UnsuitedError
from ..intake import Intake
from ..io.files import atomically
from ..io.recording import Frame, Recording
from ..model.settings import NetworkSettings
from ..stream import Stream
from .datasets import Dataset
from .pseudo_labels import with_pseudo_labels
from .recipe import Recipe
from .records import IGNORE, frame_dtype
from .teacher.images import Imager, project

PIECE = 256  # frames read at once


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
        self.observer = network.observer()

    @classmethod
    def for_training(cls, dataset: Dataset, recipe: Recipe) -> "Preparer":
        image_size = 0 if recipe.teacher.kind == "none" else recipe.teacher.image_size
        return cls(dataset, recipe.network, recipe.data.range_m, recipe.data.views, image_size)

    def cached(self, cache: Path, share: slice = slice(None)) -> list[Path]:
        """The prepared recordings' files. Several processes can each fill a `share` of the cache."""
        sources = [*sorted(Path(observation.__file__).parent.glob("*.py")), Path(__file__)]
        settings = self.dataset.source, vars(self.observer), self.range_m, self.views, self.image_size
        key = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + repr(settings).encode())
        (folder := cache / key.hexdigest()[:12]).mkdir(parents=True, exist_ok=True)
        jobs = [(recording, folder / f"{recording.name}.npy") for recording in self.dataset.recordings[share]]
        missing = [(recording, path) for recording, path in jobs if not path.exists()]
        for recording, path in tqdm(missing, "Preparing", unit="recording", disable=not missing, mininterval=1):
            _save(self._records(recording), path)
        return [path for _, path in jobs]

    def prepare(self, recording: Recording) -> np.ndarray:
        """A (views, frames) record array."""
        return np.stack(list(self._records(recording)), 1)

    def _records(self, recording: Recording) -> Iterator[np.ndarray]:
        """(views,) for each frame."""
        records, first_s = itertools.islice(self._observe(recording), recording.lead_in, None), None
        for views in with_pseudo_labels(records, self.dataset) if self.dataset.base else records:
            first_s = views["time"][0] if first_s is None else first_s
            views["time"] -= first_s
            yield views

    @torch.inference_mode()
    def _observe(self, recording: Recording) -> Iterator[np.ndarray]:
        dataset, observer, rng = self.dataset, self.observer, np.random.default_rng(zlib.crc32(recording.name.encode()))
        intake = Intake(dataset.axes, self.range_m, dataset.forward_view, dataset.sensor_axes)
        # The first view is the frame as it is. Each other one stands for a noisier, coarser sensor.
        others = 0 if recording.synthetic else self.views - 1
        sensors = [(0.0, 1.0)] + [(rng.uniform(0, 0.003), rng.uniform(0.2, 1)) for _ in range(others)]
        stream: Stream | None = None
        imager, began_s, faults = None, 0.0, Counter[str]()
        for frame in recording.frames():
            try:
                cloud = intake.check(frame if dataset.clips or dataset.posed else replace(frame, pose=None), not stream)
                if cloud.mismatch:
                    raise UnsuitedError(cloud.mismatch)
                if stream and stream.break_before(frame.stamp_ns, cloud.pose):
                    began_s += stream.seconds(stream.last_ns) + 1
                    stream = None
            except ValueError as error:
                faults[frame.fault or str(error)] += 1
                continue  # The live step skips such a frame too.
            if stream is None:
                stream, odometry = (
                    Stream(observer, frame.stamp_ns, frame.stamp_ns),
                    observer.initial(torch.device("cpu")),
                )
            pose, given = stream.locate(frame.stamp_ns, cloud.pose), cloud.pose is not None
            points, rows = stream.deskew(cloud.valid, cloud.times, frame.stamp_ns, pose)
            views = np.zeros(len(sensors), frame_dtype(observer.samples, self.image_size))
            if self.image_size:
                imager = imager or Imager(points, dataset.axes, self.image_size)
                views["image"], camera = imager.capture(frame, points, intake.rotation)
            for view, (noise, density) in zip(views, sensors, strict=True):
                seen, kept = _degraded(points, noise, max(density, observer.samples / len(points)), rng)
                (picked, candidates, _), pose, given = stream.pick(seen, frame.stamp_ns, pose, given)
                sample, tracked = observer.observe(torch.from_numpy(candidates), odometry, torch.tensor(pose), given)
                odometry = odometry if noise else tracked
                pose, given, chosen = odometry.pose.numpy(), True, kept[picked[sample.indices.numpy()]]
                view["surface"], view["pose"] = sample.surface.numpy(), pose
                _copy_truth(frame, rows[chosen], intake.rotation, view)
                if self.image_size:
                    view["pixel"] = project(points[chosen], camera)
            stream.advance(frame.stamp_ns, pose)
            views["time"] = began_s + stream.seconds(frame.stamp_ns)
            views["action"] = IGNORE if frame.action is None else dataset.action_classes.index(frame.action)
            views["onset"] = frame.onset
            yield views
        if stream is None:
            raise ValueError(
                f"{recording.name} has no frame that can be used: {max(faults, key=faults.__getitem__, default='')}"
            )


def open_clip(path: Path) -> np.ndarray:
    """(views, frames), mapped and not read. Each map holds a file open, so a data set is opened a clip at a time."""
    return np.load(path, mmap_mode="r").T


def pieces_of(path: Path) -> Iterator[np.ndarray]:
    """The first view, a few frames at a time. Each piece has its own map, so what was read leaves memory again."""
    return (open_clip(path)[0, start : start + PIECE] for start in range(0, open_clip(path).shape[1], PIECE))


def _save(records: Iterator[np.ndarray], path: Path) -> None:
    """A frame at a time, as a recording may be larger than memory."""
    with tempfile.TemporaryFile(dir=path.parent) as body, atomically(path) as partial:
        for views in records:
            body.write(views.tobytes())
        header = {"descr": np.lib.format.dtype_to_descr(views.dtype), "fortran_order": False}
        with partial.open("wb") as file:
            np.lib.format.write_array_header_1_0(file, header | {"shape": (body.tell() // views.nbytes, len(views))})
            body.seek(0)
            shutil.copyfileobj(body, file)


def _degraded(points: np.ndarray, noise: float, density: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    if not noise:
        return points, np.arange(len(points))
    kept = np.flatnonzero(rng.random(len(points)) < density)
    return points[kept] * (1 + noise * rng.standard_normal((len(kept), 1), np.float32)), kept


def _copy_truth(frame: Frame, rows: np.ndarray, rotation: np.ndarray, record: np.void) -> None:
    record["label"] = 0 if frame.labels is None else frame.labels[rows]
    record["velocity"] = np.nan if frame.velocity is None else frame.velocity[rows] @ rotation.T
    known = record["label"] > 0 if frame.labels is not None else True
    record["moving"] = IGNORE if frame.moving is None else np.where(known, frame.moving[rows], IGNORE)
