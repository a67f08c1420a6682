"""Bags as recordings, with whatever truth there is: a label file, imported point labels, or the simulator's own."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..io import pointcloud
from ..io.bag.input import BagInput
from ..io.bag.pictures import Pictures
from ..io.bag.reader import Bag
from ..types import Frame, Recording, Segment
from . import point_labels
from .label_file import Span, checked, label_at, read_labels, read_spans, recording_key, span_at
from .label_times import check_times
from .point_labels import PointLabels

ACTIONS_FILE = "labels.csv"
# Where a simulated bag holds its own truth: a topic with the classes' names, and fields of each cloud.
CLASSES_TOPIC = "/truth/classes"
LABEL_FIELD, VELOCITY_FIELDS = "true_label", ("true_vx", "true_vy", "true_vz")


class Truth:
    """The true actions and point labels of some bags.

    `path` is a label file, or a folder from `fourd label import`. Without one, each bag's own `labels.csv` is read.
    Labels must be among `classes`, if those are given.
    """

    def __init__(self, path: Path | None, bags: Sequence[Bag], classes: Sequence[str] | None) -> None:
        self.spans: dict[str, list[Span]] = {}
        self.points: PointLabels | None = None
        names = [bag.name for bag in bags]
        if len(set(keys := [recording_key(name) for name in names])) < len(keys):
            raise ValueError(f"two bags are named {max(keys, key=keys.count)}, so labels cannot tell them apart")
        if path is None:
            files = {bag.name: bag.path / ACTIONS_FILE for bag in bags if classes != []}
            own = {name: [span for _, span in read_spans(file)] for name, file in files.items() if file.exists()}
            self.spans = checked(own, classes)  # whatever name its rows give, as the folder may have been renamed
            return
        if (path / point_labels.FOLDER).is_dir():
            self.points = PointLabels(path / point_labels.FOLDER)
        if not self.points or (path / ACTIONS_FILE).exists():
            self.spans = read_labels(path / ACTIONS_FILE if path.is_dir() else path, names, classes)


def bag_recording(source: BagInput, truth: Truth | None = None, pictured: bool = False) -> Recording:
    """The bag's frames with their truth. Raises ValueError if the times of its labels do not fit it."""
    bag = source.bag
    spans = truth.spans.get(bag.name) if truth else None
    if spans:
        seconds = source.cloud_seconds()  # Reading it through is also what shows whether the bag is damaged.
        check_times(bag.name, spans, seconds, whole=not bag.damage)
    imported = truth.points if truth and truth.points and truth.points.covers(bag.name) else None
    listed = None if imported else bag.first(CLASSES_TOPIC)

    def frames() -> Iterator[Frame]:
        pictures = Pictures(bag) if pictured else None
        previous: Span | None = None
        for frame, group in source.frames():
            if spans is not None and frame.header:  # A cloud that cannot be used has its truth too, and counts.
                time_s = source.seconds(frame.stamp_ns)
                span = span_at(spans, time_s)
                frame.action = label_at(spans, time_s)
                frame.onset = span is not None and span.is_event and span is not previous
                previous = span
            if not frame.fault:
                if imported:
                    frame.labels = imported.read(bag.name, frame.stamp_ns, frame.points)
                elif listed and len(group) == 1:
                    _add_simulated_truth(frame, group[0])
                if pictures:
                    pictures.attach(frame, group[0] if len(group) == 1 else None)
            yield frame

    classes = imported.classes if imported else tuple(listed.point_classes) if listed else ()
    return Recording(bag.name, frames, classes, notes=source.notes)


def segment_rows(source: BagInput, segments: Sequence[Segment]) -> list[tuple[str, float, float, str, float]]:
    """A model's segments as the rows of a label file for this bag, each followed by its confidence."""
    return [
        (source.bag.name, source.seconds(item.start_ns), source.seconds(item.end_ns), item.label, item.confidence)
        for item in segments
    ]


def _add_simulated_truth(frame: Frame, cloud: Any) -> None:
    if hasattr(cloud, "fields") and pointcloud.has_field(cloud, LABEL_FIELD):
        frame.labels, frame.velocity = (
            pointcloud.read_field(cloud, LABEL_FIELD),
            pointcloud.read_points(cloud, VELOCITY_FIELDS),
        )
