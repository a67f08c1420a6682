"""SemanticKITTI (Behley et al., 2019), with the 25 classes of its multi-scan task."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ...io.recording import Frame, Recording
from ..recipe import DataSettings
from .dataset import Dataset, coloured

LAYOUT = "sequences/NN/ holding velodyne/*.bin, labels/*.label, poses.txt and calib.txt (and image_2/*.png, if any)"
RAW_IDS = {
    "car": [10], "bicycle": [11], "motorcycle": [15], "truck": [18], "other_vehicle": [13, 16, 20], "person": [30],
    "bicyclist": [31], "motorcyclist": [32], "road": [40, 60], "parking": [44], "sidewalk": [48], "other_ground": [49],
    "building": [50], "fence": [51], "vegetation": [70], "trunk": [71], "terrain": [72], "pole": [80],
    "traffic_sign": [81], "moving_car": [252], "moving_bicyclist": [253], "moving_person": [254],
    "moving_motorcyclist": [255], "moving_other_vehicle": [256, 257, 259], "moving_truck": [258],
}  # fmt: skip
POINT_CLASSES = coloured(list(RAW_IDS))
SPLITS = {"train": (0, 1, 2, 3, 4, 5, 6, 7, 9, 10), "test": (8,)}
RATE_HZ = 10
SCANS_IN_A_PIECE = 100  # Training draws whole recordings, so long sequences are cut up.


def holds_data(folder: Path) -> bool:
    return any(_root(folder).glob("[0-9][0-9]/velodyne"))


def open_split(folder: Path, settings: DataSettings, split: str) -> Dataset:
    wanted = getattr(settings, split)
    numbers = wanted or [number for number in SPLITS[split] if (_root(folder) / f"{number:02}").is_dir()]
    recordings = []
    for sequence in (_root(folder) / f"{number:02}" for number in numbers or SPLITS[split]):
        scans = sorted(sequence.glob("velodyne/*.bin"))
        if not scans:
            raise FileNotFoundError(f"{sequence} holds no scans; expected {LAYOUT}")
        pieces = max(1, len(scans) // SCANS_IN_A_PIECE) if split == "train" else 1
        for piece in np.array_split(np.array(scans), pieces):
            name = sequence.name if pieces == 1 else f"{sequence.name}_{piece[0].stem}"
            recordings.append(Recording(name, partial(_read, sequence, list(piece)), tuple(POINT_CLASSES)))
    credit = f"SemanticKITTI (Behley et al., 2019; Geiger et al., 2012), sequences {list(numbers)}; CC BY-NC-SA"
    return Dataset(recordings, RATE_HZ, credit, str(folder.resolve()), POINT_CLASSES, axes="body", posed=True)


def _root(folder: Path) -> Path:
    return next((path for path in (folder / "dataset/sequences", folder / "sequences") if path.is_dir()), folder)


def _read(sequence: Path, scans: list[Path]) -> Iterator[Frame]:
    to_camera, projection = _read_calibration(sequence / "calib.txt")
    poses = _read_poses(sequence / "poses.txt", int(scans[-1].stem) + 1)
    classes = np.zeros(2**16, np.uint8)
    for index, ids in enumerate(RAW_IDS.values(), 1):
        classes[ids] = index
    for scan in scans:
        points = _read_array(scan, "<f4", 4, "float32 x, y, z and remission for each point")
        # The file's poses are the left camera's.
        pose = np.linalg.inv(to_camera) @ poses[int(scan.stem)] @ to_camera
        frame = Frame(points[:, :3], int(scan.stem) * 10**9 // RATE_HZ, pose)
        path = sequence / "labels" / f"{scan.stem}.label"
        frame.labels = classes[_read_array(path, "<u4", 1, "a uint32 for each point")[:, 0] & 0xFFFF]
        if len(frame.labels) != len(points):
            raise ValueError(f"{path} has {len(frame.labels)} labels for the {len(points)} points of {scan}")
        if (path := sequence / "image_2" / f"{scan.stem}.png").exists():
            frame.image, frame.intrinsics = np.asarray(Image.open(path).convert("RGB")), projection @ to_camera
        yield frame


def _read_array(path: Path, dtype: str, columns: int, content: str) -> np.ndarray:
    if not path.is_file() or path.stat().st_size % (4 * columns):
        raise ValueError(f"{path} is missing or cut short: it should hold {content}; expected {LAYOUT}")
    return np.fromfile(path, dtype).reshape(-1, columns)


def _read_calibration(path: Path) -> tuple[np.ndarray, np.ndarray]:
    try:
        rows = dict(line.split(":", 1) for line in path.read_text(encoding="utf-8").splitlines() if line.strip())
        to_camera, projection = (np.array(rows[key].split(), float).reshape(3, 4) for key in ("Tr", "P2"))
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(
            f"{path} should have lines 'Tr:' and 'P2:' of 12 numbers ({error}); expected {LAYOUT}"
        ) from None
    return np.vstack([to_camera, [0, 0, 0, 1]]), projection


def _read_poses(path: Path, count: int) -> np.ndarray:
    poses = np.tile(np.eye(4), (count, 1, 1))
    try:
        poses[:, :3] = np.loadtxt(path, ndmin=2)[:count].reshape(count, 3, 4)
    except (OSError, ValueError) as error:
        raise ValueError(
            f"{path} should have a line of 12 numbers for each scan ({error}); expected {LAYOUT}"
        ) from None
    return poses
