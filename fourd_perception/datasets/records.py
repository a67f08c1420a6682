"""A prepared frame is one NumPy record, so that slicing, joining and saving frames each take one call."""

import numpy as np
import torch
from torch import Tensor

from ..frontend.history import Frames

IGNORE = -1


def frame_dtype(samples: int, image_size: int | None) -> np.dtype:
    fields: list[tuple] = [("pose", "f8", (4, 4)), ("time", "f8"), ("chain", "i4"), ("action", "i2"), ("onset", "?")]
    fields += [("surface", "f2", (samples, 6)), ("velocity", "f2", (samples, 3)), ("label", "u1", (samples,))]
    fields += [("moving", "i1", (samples,))]  # for points whose velocity is unknown
    if image_size:
        fields += [("image", "u1", (image_size, image_size, 3)), ("pixel", "f2", (samples, 2))]
    return np.dtype(fields, align=True)


def to_tensors(records: np.ndarray, device: torch.device) -> dict[str, Tensor]:
    return {name: torch.from_numpy(records[name].copy()).to(device) for name in records.dtype.names or ()}


def frames_of(batch: dict[str, Tensor]) -> Frames:
    return Frames(batch["surface"].float(), batch["pose"], batch["time"], batch["chain"])
