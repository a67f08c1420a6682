"""A prepared frame is one NumPy record, so that slicing, joining and saving frames each take one call."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..frontend.history import Frames
from ..types import Frame

IGNORE = -1
MAX_BOXES = 16  # in a frame
NO_BOX = 255


def frame_dtype(samples: int, image_size: int = 0, boxes: bool = False) -> np.dtype:
    """The record of one frame, with so many sampled points."""
    fields: list[tuple] = [("pose", "f8", (4, 4)), ("time", "f8"), ("chain", "i4"), ("action", "i2"), ("onset", "?")]
    fields += [("surface", "f2", (samples, 6)), ("velocity", "f2", (samples, 3)), ("label", "u1", (samples,))]
    fields += [("moving", "i1", (samples,))]  # for points whose velocity is unknown
    if image_size:
        fields += [("image", "u1", (image_size, image_size, 3)), ("pixel", "f2", (samples, 2))]
    if boxes:  # `box` is each point's row in the other fields, or NO_BOX.
        fields += [("box", "u1", (samples,)), ("posture", "i1", (MAX_BOXES,))]
        fields += [(name, "f4", (MAX_BOXES, 3)) for name in ("box_centre", "box_size", "box_heading")]
    return np.dtype(fields, align=True)


def copy_point_truth(frame: Frame, rows: np.ndarray, rotation: np.ndarray, record: np.void) -> None:
    """Fill in what is known of the sampled `rows`. `rotation` is from the sensor's axes to the record's."""
    record["label"] = 0 if frame.labels is None else frame.labels[rows]
    record["velocity"] = np.nan if frame.velocity is None else frame.velocity[rows] @ rotation.T
    known = record["label"] > 0 if frame.labels is not None else True
    record["moving"] = IGNORE if frame.moving is None else np.where(known, frame.moving[rows], IGNORE)


def copy_boxes(frame: Frame, rows: np.ndarray, rotation: np.ndarray, postures: Sequence[str], record: np.void) -> None:
    """As `copy_point_truth`, for the tracks that have the most points."""
    record["box"], record["box_size"], record["posture"] = NO_BOX, 1, IGNORE
    if frame.track_ids is None:
        return
    ids = frame.track_ids[rows]
    for index, track in enumerate(sorted(frame.tracks, key=lambda track: -track.points)[:MAX_BOXES]):
        record["box"][ids == track.id] = index
        record["box_centre"][index], record["box_heading"][index] = rotation @ track.position, rotation @ track.heading
        record["box_size"][index] = track.size
        record["posture"][index] = postures.index(track.posture) if track.posture in postures else IGNORE


def to_tensors(records: np.ndarray, device: torch.device) -> dict[str, Tensor]:
    """Each field of some records, by name."""
    return {name: torch.from_numpy(records[name].copy()).to(device) for name in records.dtype.names or ()}


def frames_of(batch: dict[str, Tensor]) -> Frames:
    """The fields that the front end's second half reads."""
    return Frames(batch["surface"].float(), batch["pose"], batch["time"], batch["chain"])
