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

from ..config import NetworkSettings
from ..frontend.front_end import Accepted, FrontEnd, Sensing
from ..frontend.samplers import sampler_for
from ..frontend.suitability import UnsuitedError
from ..system.files import atomically
from ..types import Recording
from . import Dataset
from .pseudo_labels import with_pseudo_labels
from .records import IGNORE, copy_boxes, copy_point_truth, frame_dtype
from .thumbnails import Imager, project
from .track_records import track_records

PIECE = 256  # frames read at once


class NoFramesError(ValueError):
    """A recording has nothing to train on."""


class Preparer:
    """Turns a data set's recordings into records, through the same front end as the live step."""

    def __init__(
        self,
        dataset: Dataset,
        network: NetworkSettings,
        range_m: tuple[float, float],
        views: int = 1,
        image_size: int = 0,
    ) -> None:
        self.dataset, self.range_m, self.views, self.image_size = dataset, range_m, views, image_size
        self.network = network

    def cached(self, cache: Path, share: slice = slice(None)) -> list[Path]:
        """The prepared recordings' files. Several processes can each fill a `share` of the cache."""
        package, network = Path(__file__).parents[1], self.network
        sources = [*sorted(package.glob("ops/**/*.py")), *sorted(package.glob("frontend/**/*.py"))]
        sampling = network.sampling, network.levelling, network.candidates, network.samples, network.input
        settings = self.dataset.source, sampling, self.range_m, self.views, self.image_size
        key = hashlib.sha256(b"".join(map(Path.read_bytes, sources)) + repr(settings).encode())
        (folder := cache / key.hexdigest()[:12]).mkdir(parents=True, exist_ok=True)
        jobs = [(recording, folder / f"{recording.name}.npy") for recording in self.dataset.recordings[share]]
        missing = [(recording, path) for recording, path in jobs if not path.exists()]
        for recording, path in tqdm(missing, "Preparing", unit="recording", disable=not missing, mininterval=1):
            try:
                _save(self._records(recording), path)
            except NoFramesError:
                if not recording.synthetic:
                    raise
                path.touch()  # A simulated camera may face a wall, or see nobody.
        return [path for _, path in jobs if path.stat().st_size]

    def prepare(self, recording: Recording) -> np.ndarray:
        """A (views, frames) record array."""
        return np.stack(list(self._records(recording)), 1)

    def _records(self, recording: Recording) -> Iterator[np.ndarray]:
        """(views,) for each frame."""
        if self.dataset.per_track:
            yield from track_records(recording, self.dataset, self.network, _generator_for(recording))
            return
        records, first_s = itertools.islice(self._observe(recording), recording.lead_in, None), None
        for views in with_pseudo_labels(records, self.dataset) if self.dataset.base else records:
            first_s = views["time"][0] if first_s is None else first_s
            views["time"] -= first_s
            yield views

    @torch.inference_mode()
    def _observe(self, recording: Recording) -> Iterator[np.ndarray]:
        dataset, rng = self.dataset, _generator_for(recording)
        front = FrontEnd(self.network, Sensing(dataset.axes, self.range_m, dataset.forward_view), dataset.sensor_axes)
        sampler, samples = sampler_for(self.network), self.network.samples
        # The first view is the frame as it is. Each other one stands for a noisier, coarser sensor.
        others = 0 if recording.synthetic else self.views - 1
        sensors = [(0.0, 1.0)] + [(rng.uniform(0, 0.003), rng.uniform(0.2, 1)) for _ in range(others)]
        imager, began_s, last_s = None, 0.0, 0.0
        for cloud in self._accepted(front, recording):
            began_s = last_s + 1 if cloud.new_stream else began_s
            frame, seen = cloud.frame, front.observe(cloud)
            points, rows = seen.valid
            views = np.zeros(len(sensors), frame_dtype(samples, self.image_size, dataset.teaches_tracks))
            if self.image_size:
                imager = imager or Imager(points, cloud.mount.model_axes, self.image_size)
                views["image"], camera = imager.capture(frame, points, seen.rotation)
            for view, (noise, density) in zip(views, sensors, strict=True):
                degraded, kept = _degraded(points, noise, max(density, samples / len(points)), rng)
                candidates = front.draw_again(degraded, cloud, seen) if noise else seen.candidates
                sample = sampler.sample(torch.from_numpy(candidates.points[None]))
                chosen = kept[candidates.rows[sample.indices[0].numpy()]]
                view["surface"] = sample.surface[0].numpy()
                copy_point_truth(frame, rows[chosen], seen.rotation, view)
                if dataset.teaches_tracks:
                    copy_boxes(frame, rows[chosen], seen.rotation, dataset.postures, view)
                if self.image_size:
                    view["pixel"] = project(points[chosen], camera)
            views["pose"], views["chain"], views["onset"] = seen.pose, seen.chain, frame.onset
            views["time"] = last_s = began_s + seen.time
            views["action"] = IGNORE if frame.action is None else dataset.action_classes.index(frame.action)
            yield views

    def _accepted(self, front: FrontEnd, recording: Recording) -> Iterator[Accepted]:
        """The frames that the live step would label. Raises if there are none."""
        faults, posed = Counter[str](), self.dataset.clips or self.dataset.posed
        for frame in recording.frames():
            try:
                cloud = front.accept(frame if posed else replace(frame, pose=None))
                if cloud.mismatch:
                    raise UnsuitedError(cloud.mismatch)
            except ValueError as error:
                faults[str(error)] += 1
                continue
            yield cloud
        if front.stream is None:
            cause = max(faults, key=faults.__getitem__, default="")
            raise NoFramesError(f"{recording.name} has no frame that can be used: {cause}")


def open_clip(path: Path) -> np.ndarray:
    """(views, frames), mapped and not read. Each map holds a file open, so a data set is opened a clip at a time."""
    return np.load(path, mmap_mode="r").T


def pieces_of(path: Path) -> Iterator[np.ndarray]:
    """The first view, a few frames at a time. Each piece has its own map, so what was read leaves memory again."""
    return (open_clip(path)[0, start : start + PIECE] for start in range(0, open_clip(path).shape[1], PIECE))


def _generator_for(recording: Recording) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(recording.name.encode()))


def _save(records: Iterator[np.ndarray], path: Path) -> None:
    """A frame at a time, as a recording may be larger than memory."""
    with tempfile.TemporaryFile(dir=path.parent) as body, atomically(path) as partial:
        views = None
        for views in records:
            body.write(views.tobytes())
        if views is None:
            raise NoFramesError(f"nobody is in view in {path.stem}")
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
