"""`fourd replay`: a bag in, and the node's outputs, the segments and a report out. It needs no ROS."""

import shutil
from pathlib import Path
from typing import Any

from ..io.bag.input import BagInput
from ..io.bag.reader import make_message
from ..io.bag.writer import bag_writer
from ..io.playback import require_frames
from ..io.result_messages import ResultMessages
from ..labels.label_file import write_labels
from ..labels.labelled_bags import Truth, bag_recording, segment_rows
from ..perceiver import Perceiver, Result, Segment
from ..system.allocator import keep_freed_messages
from ..system.files import require_empty
from ..types import Frame
from .playback import play
from .report import write_report


def replay(perceiver: Perceiver, source: BagInput, out: Path, labels: Path | None = None) -> dict[str, Any]:
    """Write the node's outputs for a bag to `out`, with its segments and a report. Returns the scores."""
    require_empty(out)
    keep_freed_messages()
    recording = bag_recording(source, Truth(labels, [source.bag], perceiver.action_classes) if labels else None)
    with bag_writer(out / "bag") as write:
        output = _OutputBag(write, ResultMessages(make_message, perceiver.description))
        card = play(perceiver, recording, output.add_result, output.add_segments)
    if not card.answered:
        shutil.rmtree(out / "bag")  # It is empty, and would stand in the way of the next try.
    require_frames([card])
    write_labels(out / "segments.csv", segment_rows(source, card.segments), ["confidence"])
    return write_report(out, [card])


class _OutputBag:
    def __init__(self, write: Any, messages: ResultMessages) -> None:
        self._write, self._messages = write, messages
        self._header: Any = None
        self._time_ns = self._offset_ns = 0

    def add_result(self, frame: Frame, result: Result) -> None:
        first, self._header = self._header is None, frame.header
        # The bag's own clock runs on when the stamps rewind, so that it plays in the order of the input.
        self._offset_ns = max(self._offset_ns, self._time_ns + 1 - frame.stamp_ns)
        self._time_ns = frame.stamp_ns + self._offset_ns
        if first:
            self._put("classes", self._messages.model_classes())
        self.add_segments(result.segments)
        self._put("labeled_cloud", self._messages.labelled_cloud(frame, result))
        self._put("odometry", self._messages.odometry(self._header, result.pose, result.pose_covariance))
        if result.action:
            self._put("action", self._messages.action(self._header, result))

    def add_segments(self, segments: list[Segment]) -> None:
        for segment in segments:
            self._put("action_segments", self._messages.segment(self._header, segment))

    def _put(self, topic: str, message: Any) -> None:
        self._write(f"/fourd_perception/{topic}", self._time_ns, message)
