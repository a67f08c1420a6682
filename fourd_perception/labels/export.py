"""`fourd label export`: for each bag, a video to label actions on, and scans in SemanticKITTI's layout."""

import contextlib
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from ..clock import usual_step_ns
from ..evaluation.playback import play, require_frames
from ..frontend import suitability
from ..io.bag.input import BagInput
from ..ops.rigid import homogeneous
from ..perceiver import Perceiver, Result
from ..system.files import require_empty, whole_folder
from ..types import IDLE, Frame, Recording
from .depth_view import DepthView
from .exported import SCANS
from .label_file import recording_key, write_labels
from .labelled_bags import ACTIONS_FILE, bag_recording
from .point_labels import CLASSES, write_classes
from .video import Video

LABEL_STUDIO = """<View>
  <TimelineLabels name="actions" toName="video">
    <Label value="replace_me_with_an_action"/>
    <Label value="ignore"/>
  </TimelineLabels>
  <Video name="video" value="$video" frameRate="{rate}"/>
</View>
"""


def export(sources: Sequence[BagInput], out: Path, perceiver: Perceiver | None, scan_every_s: float, axes: str) -> None:
    """With a `perceiver`, its answers are written too, to be corrected."""
    require_empty(out)
    names = [recording_key(source.bag.name) for source in sources]
    rows: list[Sequence[str | float]] = []
    trackers: dict[str, Perceiver] = {}
    if len(set(names)) < len(names):
        raise ValueError(f"two bags are named {max(names, key=names.count)}; rename one")
    for source in sources:
        rate_hz, model = _preview(source)
        if not perceiver and model not in trackers:  # for the poses alone
            trackers[model] = Perceiver.load(model, "cpu", axes)
        used = perceiver or trackers[model]
        with whole_folder(out / source.bag.name):
            writer = _Writer(out / source.bag.name, rate_hz, scan_every_s, used, perceiver is not None)
            with contextlib.closing(writer):
                card = play(used, writer.timed(bag_recording(source, pictured=True)), writer.add, pictured=False)
            require_frames([card])
            if card.unsuited:
                raise ValueError(
                    f"{used.description.name} does not suit {source.bag.name}: {next(iter(card.unsuited))}"
                )
        if perceiver and perceiver.action_classes:  # A recording with no row would count as not labelled.
            rows += [row[:4] for row in card.segment_rows()] or [(source.bag.name, 0.0, writer.end_s, IDLE)]
        print(f"{source.bag.name}: a video at {rate_hz} Hz, and {writer.scans} scans", *card.notes, sep="\n  ")
    write_classes(out / CLASSES, perceiver.point_classes if perceiver else ["unlabelled"])
    write_labels(out / ACTIONS_FILE, rows)


def _preview(source: BagInput) -> tuple[int, str]:
    """The recording's rate, and the shipped model that can follow its sensor."""
    frames = (frame for frame, _ in source.frames() if not frame.fault)
    first = [(frame.stamp_ns, suitability.sparse_returns(frame.points)) for frame in itertools.islice(frames, 30)]
    if not first or not len(few := np.concatenate([few for _, few in first])):
        raise ValueError(f"{source.bag.path} has no cloud that can be used; `fourd inspect` says why")
    step_ns = usual_step_ns([stamp for stamp, _ in first]) or 10**8
    far = suitability.surrounds_sensor(few) or np.median(np.linalg.norm(few, axis=1)) > 6
    return int(np.clip(round(1e9 / step_ns), 1, 60)), "lidar" if far else "people"


class _Writer:
    def __init__(self, folder: Path, rate_hz: int, scan_every_s: float, perceiver: Perceiver, predict: bool) -> None:
        for part in ("velodyne", "labels", "image_2"):
            (folder / part).mkdir(parents=True)
        (folder / "label_studio.xml").write_text(LABEL_STUDIO.format(rate=rate_hz), encoding="utf-8")
        (folder / SCANS).write_text("scan,stamp\n", encoding="utf-8")
        self.folder, self.perceiver, self.predict, self.scan_every_s = folder, perceiver, predict, scan_every_s
        self.video, self.scans = Video(folder / f"{folder.name}.mp4", rate_hz), 0
        self._view: DepthView | None = None
        self._first_ns: int | None = None
        self._camera: np.ndarray | None = None
        self._seconds = self._scan_due = -np.inf

    def timed(self, recording: Recording) -> Recording:
        """Time counts from the first cloud, even if that one cannot be used."""

        def frames() -> Iterator[Frame]:
            for frame in recording.frames():
                self._first_ns = frame.stamp_ns if self._first_ns is None and frame.header else self._first_ns
                yield frame

        return replace(recording, frames=frames)

    def add(self, frame: Frame, result: Result) -> None:
        seconds = (frame.stamp_ns - (self._first_ns or 0)) / 1e9
        if seconds <= self._seconds:
            raise ValueError(f"the stamps of {self.folder.name} go back at {self._seconds:.1f} s; split the bag there")
        self._seconds = seconds
        if self._view is None:  # One turn serves every scan, as they share one calibration.
            self._upright = homogeneous(self.perceiver.mount.upright)
            self._view = DepthView(frame.points, self.perceiver.axes, self._upright[:3, :3])
        picture = self._view.draw(frame.points) if frame.image is None else frame.image
        self.video.add(picture, seconds, frame.stamp_ns)
        camera = self._view.camera if frame.image is None else frame.intrinsics
        if seconds >= self._scan_due:
            self._add_scan(frame, result, picture, camera)
            self._scan_due = seconds + self.scan_every_s - 1e-3

    @property
    def end_s(self) -> float:
        return self._seconds + 1 / self.video.rate_hz

    def close(self) -> None:
        self.video.close()

    def _add_scan(self, frame: Frame, result: Result, picture: np.ndarray, camera: np.ndarray | None) -> None:
        """Labelling tools expect z up, and no NaN."""
        name, real, turn = f"{self.scans:06}", suitability.returns(frame.points), self._upright
        scan = np.pad(frame.points[real] @ turn[:3, :3].T, ((0, 0), (0, 1)))
        # NumPy's `tofile` does not say so when the disk is full.
        (self.folder / f"velodyne/{name}.bin").write_bytes(scan.astype("<f4").tobytes())
        if self.predict:
            (self.folder / f"labels/{name}.label").write_bytes(result.labels[real].astype("<u4").tobytes())
        if not self.scans or (self._camera is None and camera is not None):
            self._camera = camera
            rows = {f"P{n}": np.zeros((3, 4)) if camera is None else camera @ turn.T for n in range(4)} | {
                "Tr": np.eye(4)
            }
            (self.folder / "calib.txt").write_text(
                "".join(f"{key}: {_line(row)}" for key, row in rows.items()), "utf-8"
            )
        if camera is None or np.allclose(camera, self._camera, rtol=0.02, atol=2):  # type: ignore[arg-type]
            Image.fromarray(picture).save(self.folder / f"image_2/{name}.png", compress_level=1)
        lines = {"poses.txt": _line(turn @ result.pose @ turn.T), "times.txt": f"{self._seconds:.6f}\n"}
        for table, line in (lines | {SCANS: f"{name},{frame.stamp_ns}ns\n"}).items():
            with (self.folder / table).open("a", encoding="utf-8") as file:
                file.write(line)
        self.scans += 1


def _line(matrix: np.ndarray) -> str:
    return " ".join(f"{value:.9g}" for value in matrix[:3].flat) + "\n"
