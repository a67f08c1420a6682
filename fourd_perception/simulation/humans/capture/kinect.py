"""Joint positions from the Kinect's skeleton trackers: reading, judging, smoothing and levelling them."""

import json
from pathlib import Path

import numpy as np
from scipy.interpolate import interp1d
from scipy.ndimage import gaussian_filter1d, median_filter

from ..rotations import Y, swing, unit
from ..skeleton import RATE
from .rig import Recording


def _both(*names: str) -> tuple[str, ...]:
    return tuple(f"{side}_{name}" for side in ("left", "right") for name in names)


SDK_JOINTS = (
    *("hips", "spine", "neck", "head"),
    *_both("shoulder", "elbow", "wrist", "hand"),
    *_both("hip", "knee", "ankle", "foot"),
)
OPENNI_JOINTS = ("head", "neck", *_both("shoulder", "elbow", "wrist"), "spine", *_both("hip", "knee", "ankle"))
_BONES = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))


def read_kard(path: Path) -> np.ndarray:
    """(T, 15, 3) in metres, from a `realworld` file."""
    return np.loadtxt(path).reshape(-1, len(OPENNI_JOINTS), 3) / 1000


def read_msr_daily(path: Path) -> np.ndarray:
    """(T, 20, 3), from rows of frame, joint, x, y and z."""
    return np.loadtxt(path)[:, 2:].reshape(-1, len(SDK_JOINTS), 3)


def read_nucla(path: Path) -> np.ndarray:
    return np.array(json.loads(path.read_text())["skeletons"])


def read_utkinect(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The frame numbers (T,), which skip, and the joints (T, 20, 3)."""
    table = np.loadtxt(path)
    numbers, first = np.unique(table[:, 0], return_index=True)
    return numbers, table[first, 1:].reshape(-1, len(SDK_JOINTS), 3)


def cleaned(joints: np.ndarray, times: np.ndarray) -> tuple[Recording, np.ndarray]:
    """A smooth, level recording at 30 Hz, and the tracker's error (T,) at each of its frames in metres.

    The error adds how far the joints jitter to how far the limbs' lengths stray from their medians.
    """
    names = SDK_JOINTS if joints.shape[1] == len(SDK_JOINTS) else OPENNI_JOINTS
    raw = interp1d(times, joints, axis=0)(np.arange(times[0], times[-1], 1 / RATE))
    smooth = gaussian_filter1d(median_filter(raw, (3, 1, 1), mode="nearest"), 1.0, axis=0, mode="nearest")
    calm = [index for index, name in enumerate(names) if not name.endswith(("elbow", "wrist", "hand"))]
    smooth[:, calm] = gaussian_filter1d(smooth[:, calm], 1.5, axis=0, mode="nearest")

    starts, ends = ([names.index(joint) for bone in _BONES for joint in _both(bone[end])] for end in (0, 1))
    lengths = np.linalg.norm(raw[:, starts] - raw[:, ends], axis=-1)
    jitter = np.linalg.norm(raw - smooth, axis=-1)[:, starts + ends].mean(1)
    error = jitter + np.abs(lengths - np.median(lengths, axis=0)).mean(1)

    positions = dict(zip(names, np.swapaxes(smooth, 0, 1), strict=True))
    level = swing(_upward(positions), Y)
    return Recording({name: points @ level.T for name, points in positions.items()}, {}), error


def _upward(positions: dict[str, np.ndarray]) -> np.ndarray:
    """The camera's tilt is not recorded, but people at their full height stand plumb."""
    body = positions["neck"] - (positions["left_ankle"] + positions["right_ankle"]) / 2
    height = np.linalg.norm(body, axis=1)
    return unit(np.median(body[height > 0.97 * np.quantile(height, 0.9)], axis=0) * (0, 1, 1))
