"""Actions from Label Studio's JSON export of timeline labels."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..system.files import read_text
from ..types import IDLE
from .exported import Exported, Finder, Spans
from .label_file import Span


@dataclass(order=True)
class Range:
    """A labelled range of video frames. Label Studio counts them from 1, and includes the last."""

    first: int
    last: int
    label: str
    where: str


def read_label_studio(path: Path, find: Finder) -> Spans:
    """The events of each task that has been submitted."""
    try:
        tasks = json.loads(read_text(path))
        for number, task in enumerate(tasks if isinstance(tasks, list) else [tasks], 1):
            yield from _read_task(task, find, f"{path}, task {task.get('id', number)}")
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"{path} is not whole JSON: {error}") from None
    except (KeyError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is not Label Studio's JSON export (nor will JSON-MIN do): {error!r}") from None


def _read_task(task: dict[str, Any], find: Finder, where: str) -> Spans:
    names = [name for name in [*task["data"].values(), task.get("file_upload")] if isinstance(name, str)]
    export = find(names, where)
    done = [annotation for annotation in task["annotations"] if not annotation.get("was_cancelled")]
    done = [annotation for annotation in done if annotation.get("ground_truth")] or done
    if len(done) > 1:
        raise ValueError(f"{where} has {len(done)} annotations; mark one as the ground truth, or delete the rest")
    if not done:
        return
    # A task that is submitted empty says that nothing happens in it.
    ranges = (
        sorted(_ranges(done[0]["result"], export, where))
        if done[0]["result"]
        else [Range(1, export.frames, IDLE, where)]
    )
    _trim_shared_frames(ranges)
    for frames in ranges:
        start, end = export.at_frame(frames.first - 1), export.at_frame(frames.last)
        yield export.name, Span(start, end, frames.label, frames.where)


def _ranges(regions: list[dict[str, Any]], export: Exported, task: str) -> Iterator[Range]:
    for region in regions:
        value = region.get("value", {})
        if "timelinelabels" not in value:
            continue
        labels = value["timelinelabels"] or [""]
        for frames in value["ranges"]:
            first, last = _frame_number(frames["start"], task), _frame_number(frames["end"], task)
            where = f"{task}, frames {first} to {last}"
            if last > export.frames + 1:
                raise ValueError(f"{where}: the video has {export.frames} frames; use its label_studio.xml")
            if first > last:
                raise ValueError(f"{where}: the end is before the start")
            for label in [labels] if isinstance(labels, str) else labels:
                yield Range(max(first, 1), min(last, export.frames), str(label), where)


def _trim_shared_frames(ranges: list[Range]) -> None:
    """A range that is drawn from where another ends shares a frame with it. The later one keeps that frame."""
    for earlier, later in pairwise(ranges):
        if earlier.last != later.first:
            continue
        if earlier.first < earlier.last:
            earlier.last -= 1
        elif later.first < later.last:
            later.first += 1


def _frame_number(value: object, where: str) -> int:
    if not re.fullmatch(r"\d{1,9}(\.0*)?", str(value).strip()):
        raise ValueError(f"{where}: {value!r} is not a frame's number")
    return int(float(str(value)))
