"""`fourd label export`: for each bag, a video to label actions on, and scans in SemanticKITTI's layout."""

import contextlib
import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from ..clock import usual_step_ns
from ..frontend import suitability
from ..io import kitti
from ..io.bag.input import BagInput
from ..io.playback import PlaybackLog, require_frames, run_model
from ..ops.rigid import homogeneous
from ..perceiver import Perceiver
from ..result import Result
from ..system.files import require_empty, whole_folder
from ..types import IDLE, UNLABELLED, Frame
from .depth_view import DepthView
from .exported import SCANS
from .label_file import recording_key, write_labels
from .labelled_bags import ACTIONS_FILE, bag_recording, segment_rows
from .point_labels import CLASSES, write_classes
from .video import Video

PREVIEW_FRAMES = 30
CAMERA_RANGE_M = 6.0  # A sensor whose median range is greater is taken for a LiDAR.
LABEL_STUDIO = """<View>
  <TimelineLabels name="actions" toName="video">
    <Label value="replace_me_with_an_action"/>
    <Label value="ignore"/>
  </TimelineLabels>
  <Video name="video" value="$video" frameRate="{rate}"/>
</View>
"""


def export(sources: Sequence[BagInput], out: Path, perceiver: Perceiver | None, scan_every_s: float, axes: str) -> None:
    """Write a folder in `out` for each bag. With a `perceiver`, its answers are written too, to be corrected."""
    require_empty(out)
    names = [recording_key(source.bag.name) for source in sources]
    if len(set(names)) < len(names):
        raise ValueError(f"two bags are named {max(names, key=names.count)}; rename one")
    rows: list[Sequence[str | float]] = []
    for_poses: dict[str, Perceiver] = {}  # With no model's answers to write, a shipped one still gives the odometry.
    for source in sources:
        name = source.bag.name
        rate_hz, model = _preview(source)
        if not perceiver and model not in for_poses:
            for_poses[model] = Perceiver.load(model, "cpu", axes)
        with whole_folder(out / name):
            writer = _FolderWriter(out / name, rate_hz, scan_every_s, perceiver or for_poses[model], bool(perceiver))
            log = _write_bag(source, writer)
        if perceiver and perceiver.action_classes:
            found = [row[:4] for row in segment_rows(source, log.segments)]
            rows += found or [(name, 0.0, writer.end_s, IDLE)]  # A recording with no row would count as not labelled.
        print(f"{name}: a video at {rate_hz} Hz, and {writer.scans} scans", *log.notes, sep="\n  ")
    write_classes(out / CLASSES, perceiver.point_classes if perceiver else [UNLABELLED])
    write_labels(out / ACTIONS_FILE, rows)


def _preview(source: BagInput) -> tuple[int, str]:
    """The recording's rate, and the shipped model that suits its sensor."""
    usable = (frame for frame, _ in source.frames() if not frame.fault)
    stamps, subsamples = [], [np.empty((0, 3))]
    for frame in itertools.islice(usable, PREVIEW_FRAMES):
        stamps.append(frame.stamp_ns)
        subsamples.append(suitability.sparse_returns(frame.points))
    points = np.concatenate(subsamples)
    if not len(points):
        raise ValueError(f"{source.bag.path} has no cloud that can be used; `fourd inspect` says why")
    step_ns = usual_step_ns(stamps) or 10**8
    is_lidar = suitability.surrounds_sensor(points) or np.median(np.linalg.norm(points, axis=1)) > CAMERA_RANGE_M
    return int(np.clip(round(1e9 / step_ns), 1, 60)), "lidar" if is_lidar else "people"


def _write_bag(source: BagInput, writer: "_FolderWriter") -> PlaybackLog:
    perceiver, recording = writer.perceiver, bag_recording(source, pictured=True)
    log = PlaybackLog(recording.name)
    with contextlib.closing(writer):
        for outcome in run_model(perceiver, recording):
            log.add(outcome)
            if isinstance(outcome.result, Result):
                writer.add(outcome.frame, outcome.result, source.seconds(outcome.frame.stamp_ns))
    log.finish(recording, perceiver.flush())
    require_frames([log])
    if log.unsuited:
        raise ValueError(f"{perceiver.description.name} does not suit {recording.name}: {next(iter(log.unsuited))}")
    return log


class _FolderWriter:
    """Writes one bag's folder. With `predict`, the scans get the perceiver's labels."""

    def __init__(self, folder: Path, rate_hz: int, scan_every_s: float, perceiver: Perceiver, predict: bool) -> None:
        for part in ("velodyne", "labels", "image_2"):
            (folder / part).mkdir(parents=True)
        (folder / "label_studio.xml").write_text(LABEL_STUDIO.format(rate=rate_hz), encoding="utf-8")
        (folder / SCANS).write_text("scan,stamp\n", encoding="utf-8")
        self.folder, self.perceiver, self.predict, self.scan_every_s = folder, perceiver, predict, scan_every_s
        self.video = Video(folder / f"{folder.name}.mp4", rate_hz)
        self.scans = 0
        self._view: DepthView | None = None
        self._camera: np.ndarray | None = None  # the one in calib.txt
        self._seconds = self._scan_due = -np.inf

    def add(self, frame: Frame, result: Result, seconds: float) -> None:
        if seconds <= self._seconds:
            raise ValueError(f"the stamps of {self.folder.name} go back at {self._seconds:.1f} s; split the bag there")
        self._seconds = seconds
        if self._view is None:  # One rotation serves every scan, as they share one calibration.
            self._upright = homogeneous(self.perceiver.mount.upright)
            self._view = DepthView(frame.points, self.perceiver.axes, self._upright[:3, :3])
        picture = self._view.draw(frame.points) if frame.image is None else frame.image
        self.video.add(picture, seconds, frame.stamp_ns)
        if seconds >= self._scan_due:
            name = f"{self.scans:06}"
            self._write_scan(name, frame, result)
            self._write_picture(name, picture, self._view.camera if frame.image is None else frame.intrinsics)
            self.scans += 1
            self._scan_due = seconds + self.scan_every_s - 1e-3

    @property
    def end_s(self) -> float:
        return self._seconds + 1 / self.video.rate_hz

    def close(self) -> None:
        self.video.close()

    def _write_scan(self, name: str, frame: Frame, result: Result) -> None:
        """Labelling tools expect z up, no NaN, and a fourth column for the remission."""
        is_return, upright = suitability.returns(frame.points), self._upright
        scan = np.pad(frame.points[is_return] @ upright[:3, :3].T, ((0, 0), (0, 1)))
        # NumPy's `tofile` does not say so when the disk is full.
        (self.folder / f"velodyne/{name}.bin").write_bytes(scan.astype("<f4").tobytes())
        if self.predict:
            (self.folder / f"labels/{name}.label").write_bytes(result.labels[is_return].astype("<u4").tobytes())
        self._append("poses.txt", kitti.matrix_line(upright @ result.pose @ upright.T))
        self._append("times.txt", f"{self._seconds:.6f}\n")
        self._append(SCANS, f"{name},{frame.stamp_ns}ns\n")

    def _write_picture(self, name: str, picture: np.ndarray, camera: np.ndarray | None) -> None:
        """The first known camera goes to calib.txt. A picture from another one is left out, as it would not fit."""
        if not self.scans or (self._camera is None and camera is not None):
            self._camera = camera
            projection = np.zeros((3, 4)) if camera is None else camera @ self._upright.T
            kitti.write_calibration(self.folder / "calib.txt", projection)
        if camera is None or self._camera is None or np.allclose(camera, self._camera, rtol=0.02, atol=2):
            Image.fromarray(picture).save(self.folder / f"image_2/{name}.png", compress_level=1)

    def _append(self, table: str, line: str) -> None:
        with (self.folder / table).open("a", encoding="utf-8") as file:
            file.write(line)
