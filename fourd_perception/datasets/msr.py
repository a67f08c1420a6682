"""MSR-Action3D (Li, Zhang and Liu, 2010): depth clips of one person acting, with a tracked skeleton."""

import itertools
import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.io
from scipy.ndimage import median_filter

from ..types import IDLE, UNLABELLED, Frame, Recording
from .dataset import Dataset
from .settings import DataSettings

ACTIONS = [
    "high_arm_wave", "horizontal_arm_wave", "hammer", "hand_catch", "forward_punch", "high_throw", "draw_x",
    "draw_tick", "draw_circle", "hand_clap", "two_hand_wave", "side_boxing", "bend", "forward_kick", "side_kick",
    "jogging", "tennis_swing", "tennis_serve", "golf_swing", "pick_up_and_throw", IDLE,
]  # fmt: skip
# No left or right: some cameras mirror their picture and others do not.
POINT_CLASSES = {
    UNLABELLED: "#000000", "background": "#9aa0a6", "head": "#f2b134", "torso": "#3b7dd8",
    "arm": "#35b779", "hand": "#e8384f", "leg": "#8e6bd1", "foot": "#22c1d6",
}  # fmt: skip
SPLITS = {"train": (1, 2, 3, 4, 5), "test": (6, 7, 8, 9, 10)}
RATE_HZ = 15
FOCAL, CENTRE = 280.0, (160, 120)
LAYOUT = "depth/aAA_sSS_eEE_sdepth.mat or .bin, and skeleton/aAA_sSS_eEE_skeleton3D.txt for body parts"
# Two joints, the part between them, and its radius in metres.
BONES = [
    (19, 19, "head", 0.12), (2, 3, "torso", 0.10), (3, 6, "torso", 0.13), (0, 1, "torso", 0.06), (0, 4, "torso", 0.05),
    (1, 5, "torso", 0.05), (0, 7, "arm", 0.05), (1, 8, "arm", 0.05), (7, 9, "arm", 0.04), (8, 10, "arm", 0.04),
    (11, 11, "hand", 0.07), (12, 12, "hand", 0.07), (4, 13, "leg", 0.08), (5, 14, "leg", 0.08), (13, 15, "leg", 0.05),
    (14, 16, "leg", 0.05), (15, 17, "foot", 0.07), (16, 18, "foot", 0.07),
]  # fmt: skip
MAX_GAP_TO_BONE = 0.15


def holds_data(folder: Path) -> bool:
    """Whether the folder has MSR-Action3D's depth clips."""
    return folder.is_dir() and bool(_depth_files(folder))


def open_split(folder: Path, settings: DataSettings, split: str) -> Dataset:
    """The clips of the `train` or the `test` subjects."""
    subjects = getattr(settings, split) or SPLITS[split]
    files = {name: path for name, path in _depth_files(folder).items() if int(name[5:7]) in subjects}
    if not files:
        raise FileNotFoundError(f"{folder} holds no MSR-Action3D clip of subjects {list(subjects)}; expected {LAYOUT}")
    recordings = [
        Recording(name, partial(_read_clip, path, folder), tuple(POINT_CLASSES), group=name[4:7])
        for name, path in files.items()
    ]
    credit = f"MSR-Action3D (Li, Zhang and Liu, 2010), subjects {', '.join(map(str, subjects))}; research use only"
    return Dataset(
        recordings, RATE_HZ, credit, str(folder.resolve()), POINT_CLASSES, ACTIONS, forward_view=True, clips=True
    )


def stream_orders(folder: Path, clips: list[Recording]) -> dict[str, list[int]]:
    """The order in which each subject's clips make a stream: that of `test_streams.json`, or else a fixed shuffle."""
    listing = folder / "test_streams.json"
    try:
        listed = dict(json.loads(listing.read_bytes())) if listing.exists() else {}
    except (ValueError, TypeError) as error:
        raise ValueError(f'{listing} should map subjects to clips, as {{"s06": ["a16_s06_e02"]}}: {error}') from None
    orders = {}
    for subject in sorted({clip.group for clip in clips}):
        own = {clip.name: index for index, clip in enumerate(clips) if clip.group == subject}
        names = listed.get(subject) or np.random.RandomState(int(subject[1:])).permutation(list(own))
        if missing := set(names) - set(own):
            raise FileNotFoundError(f"{listing} lists {min(missing)}, which {folder} lacks; expected {LAYOUT}")
        orders[subject] = [own[name] for name in names]
    return orders


def streams(folder: Path, clips: list[Recording]) -> list[Recording]:
    """One stream for each subject, of that subject's clips played end to end."""
    return [
        Recording(subject, partial(_end_to_end, [clips[index] for index in order]), tuple(POINT_CLASSES))
        for subject, order in stream_orders(folder, clips).items()
    ]


def _depth_files(folder: Path) -> dict[str, Path]:
    paths = sorted([*folder.glob("*_sdepth.*"), *folder.glob("*/*_sdepth.*")])
    pattern = re.compile(r"a(0[1-9]|1\d|20)_s\d\d_e\d\d_sdepth\.(mat|bin)")
    return {path.name[:11]: path for path in paths if pattern.fullmatch(path.name)}


def _stamp_ns(index: int) -> int:
    return index * 10**9 // RATE_HZ


def _end_to_end(parts: list[Recording]) -> Iterator[Frame]:
    indices = itertools.count()
    for part in parts:
        for index_in_part, frame in enumerate(part.frames()):
            frame.stamp_ns = _stamp_ns(next(indices))
            frame.onset = index_in_part == 0
            yield frame


def _read_depth(path: Path) -> np.ndarray:
    """(frames, 240, 320) in the data set's own unit of about 5 mm."""
    if path.suffix == ".bin":
        words = np.fromfile(path, "<i4")
        if len(words) < 3 or tuple(words[1:3]) != (320, 240) or len(words) != 3 + int(words[0]) * 320 * 240:
            raise ValueError(f"{path} should hold 32-bit integers: frames, 320, 240, then each frame row by row")
        return words[3:].reshape(-1, 240, 320)
    try:
        return np.ascontiguousarray(scipy.io.loadmat(path)["depth"].transpose(2, 0, 1))
    except (ValueError, KeyError, OSError, IndexError, scipy.io.matlab.MatReadError) as error:
        raise ValueError(f"{path} should hold a (240, 320, frames) array named 'depth': {error}") from None


def _read_clip(path: Path, folder: Path) -> Iterator[Frame]:
    depths = _read_depth(path)
    joints = _read_skeleton(folder, path.name[:11], len(depths))
    speeds = None if joints is None else np.gradient(median_filter(joints, (3, 1, 1)), axis=0) * RATE_HZ
    for index, depth in enumerate(depths):
        rows, columns = np.nonzero(depth)
        z = 0.00507 * depth[rows, columns] + 0.04
        points = np.stack([(columns - CENTRE[0]) * z / FOCAL, (rows - CENTRE[1]) * z / FOCAL, z], 1).astype(np.float32)
        frame = Frame(points, _stamp_ns(index), np.eye(4), ACTIONS[int(path.name[1:3]) - 1])
        if joints is not None and speeds is not None and len(points) and joints[index, :, 2].all():
            frame.labels, frame.velocity = _label_by_bones(points, joints[index], speeds[index])
        yield frame


def _read_skeleton(folder: Path, name: str, frames: int) -> np.ndarray | None:
    """(frames, 20, 3) in optical axes, or None where the clip has no skeleton that matches it."""
    path = next(folder.glob(f"*/{name}_skeleton3D.txt"), folder / f"{name}_skeleton3D.txt")
    if not path.exists():
        return None
    try:
        joints = np.loadtxt(path, np.float32, ndmin=2).reshape(-1, 20, 4)[..., :3]
    except ValueError as error:
        raise ValueError(f"{path} should hold 20 rows of 'x y z confidence' for each frame: {error}") from None
    return joints * np.array([1, -1, 1], np.float32) if len(joints) == frames > 1 else None


def _label_by_bones(points: np.ndarray, joints: np.ndarray, speeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pseudo-labels: each point takes the part and the velocity of the nearest bone."""
    first, second, parts, radii = (np.array(column) for column in zip(*BONES, strict=True))
    torso = joints[[0, 1, 3, 4, 5]].mean(0)
    column = points[(np.abs(points[:, 0] - torso[0]) < 0.15) & (np.abs(points[:, 1] - torso[1]) < 0.2)]
    # The skeleton's depth scale differs a little from the image's, so put its torso 4 cm behind the chest's surface.
    behind = np.median(column[:, 2]) + 0.04 - torso[2] if len(column) else 0
    starts, spans = joints[first] + np.array([0, 0, behind], np.float32), joints[second] - joints[first]
    # The distance from each point to each bone, as a capsule: (points, bones). `share` is how far along it is nearest.
    lengths = np.square(spans).sum(1) + 1e-9
    along = points @ spans.T - (starts * spans).sum(1)
    share = (along / lengths).clip(0, 1)
    squared = np.square(points).sum(1)[:, None] - 2 * points @ starts.T + np.square(starts).sum(1)
    gaps = np.sqrt((squared - share * (2 * along - share * lengths)).clip(0)) - radii.astype(np.float32)
    bone, rows = gaps.argmin(1), np.arange(len(points))
    known, share = gaps[rows, bone] < MAX_GAP_TO_BONE, share[rows, bone, None]
    labels = np.array([list(POINT_CLASSES).index(part) for part in parts], np.uint8)[bone]
    velocity = (1 - share) * speeds[first[bone]] + share * speeds[second[bone]]
    return labels * known, np.where(known[:, None], velocity, np.nan)
