"""A step's results as messages. The node and `fourd replay` build the same ones."""

import array
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numba import boolean, float32, int32, uint32
from PIL.ImageColor import getrgb

from ..config import ModelConfig
from ..ops.cloud import checked_points
from ..ops.jit import for_any_layout
from ..result import Result
from ..types import Frame, Segment
from .messages import XYZ, Messages, pack_colours

LABELLED = np.dtype([*XYZ, ("rgb", "<f4"), ("label", "<u4"), ("confidence", "<f4"), ("moving", "u1")], align=True)


class ResultMessages(Messages):
    """One model's results as messages. Each segment takes the next of `segment_ids`, which by default count from 0."""

    def __init__(self, make: Callable[..., Any], config: ModelConfig, segment_ids: Iterator[int] | None = None) -> None:
        super().__init__(make)
        self._segment_ids = segment_ids or itertools.count()
        self.config = config
        self._palette = pack_colours(np.array([getrgb(colour) for colour in config.point_classes.values()]))

    def model_classes(self) -> Any:
        """The model's ClassList."""
        return self.classes(self.config.name, self.config.point_classes, self.config.action_classes)

    def labelled_cloud(self, frame: Frame, result: Result) -> Any:
        """The frame's points with their answers, in the layout `LABELLED`. It is written in one pass."""
        samples = result.per_sample
        # (S + 1, 4): the words that follow x, y and z, for each sampled point.
        columns = self._palette[samples.labels], samples.labels, samples.confidence, samples.moving.astype("<u4")
        answers = np.column_stack([column.view("<u4") for column in columns])
        data = _new_bytes(len(frame.points) * LABELLED.itemsize)
        words = np.frombuffer(data, "<u4").reshape(len(frame.points), LABELLED.itemsize // 4)
        invalid = _write_labelled(checked_points(frame.points), result.nearest_sample, answers, words)
        return self.cloud_of_bytes(frame.header, LABELLED, data, frame.height, is_dense=not invalid)

    def static_cloud(self, frame: Frame, result: Result) -> Any:
        """The frame's valid points that are not moving."""
        is_static = ~result.per_sample.moving
        is_static[-1] = False  # the row of the invalid points
        kept = np.empty((len(frame.points), 3), "<f4")
        count = _select_points(checked_points(frame.points), result.nearest_sample, is_static, kept)
        return self.cloud(frame.header, kept[:count].view(np.dtype(XYZ)).reshape(-1))

    def action(self, header: Any, result: Result) -> Any:
        """The ActionState of a result that has an action."""
        scores, classes = np.asarray(result.action_scores), self.config.action_classes
        return self.make(
            "fourd_msgs/msg/ActionState", header=header, stream_id=result.stream_id, label=result.action,
            class_id=classes.index(result.action or ""), confidence=float(scores.max()), scores=scores,
        )  # fmt: skip

    def segment(self, header: Any, segment: Segment) -> Any:
        """An ActionSegment, with the next id."""
        number = next(self._segment_ids)
        return self.make(
            "fourd_msgs/msg/ActionSegment", header=header, stream_id=segment.stream_id, id=number, label=segment.label,
            class_id=self.config.action_classes.index(segment.label), start=self.time(segment.start_ns),
            end=self.time(segment.end_ns), confidence=segment.confidence, interrupted=segment.interrupted,
        )  # fmt: skip


def _new_bytes(size: int) -> array.array:
    """A buffer of the kind in which rclpy keeps a message's data, so that it need not be copied into one."""
    return array.array("B", [0]) * size


def _loop_over_points(*others: Any) -> Callable[[Callable[..., int]], Callable[..., int]]:
    """Compile a loop as this module is imported, so that the first cloud does not wait for it."""
    return lambda function: for_any_layout(function, *others)


@_loop_over_points(int32[::1], uint32[:, ::1], uint32[:, ::1])
def _write_labelled(points: np.ndarray, nearest_sample: np.ndarray, answers: np.ndarray, words: np.ndarray) -> int:
    """Fill (N, 7) `words` with each point and its sample's row of `answers`. Returns how many points are invalid."""
    invalid = 0
    for row in range(len(points)):
        # Every load comes before the first store, which lets the compiler move several words at once.
        sample = np.uint32(nearest_sample[row])
        x, y, z = np.float32(points[row, 0]), np.float32(points[row, 1]), np.float32(points[row, 2])
        rgb, label, confidence, moving = answers[sample, 0], answers[sample, 1], answers[sample, 2], answers[sample, 3]
        words[row, 0], words[row, 1], words[row, 2] = x.view(np.uint32), y.view(np.uint32), z.view(np.uint32)
        words[row, 3], words[row, 4], words[row, 5], words[row, 6] = rgb, label, confidence, moving
        invalid += sample == len(answers) - 1
    return invalid


@_loop_over_points(int32[::1], boolean[::1], float32[:, ::1])
def _select_points(points: np.ndarray, nearest_sample: np.ndarray, wanted: np.ndarray, kept: np.ndarray) -> int:
    """Copy the points whose samples are `wanted` to the start of `kept`. Returns how many there are."""
    count = 0
    for row in range(len(points)):
        if wanted[nearest_sample[row]]:
            for axis in range(3):
                kept[count, axis] = points[row, axis]
            count += 1
    return count
