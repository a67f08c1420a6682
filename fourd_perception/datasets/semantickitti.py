"""SemanticKITTI (Behley et al., 2019), with the 25 classes of its multi-scan task or the six of `lidar`."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ..io.kitti import read_calibration, read_poses
from ..simulation import street
from ..types import Frame, Recording
from .dataset import Dataset, coloured
from .settings import DataSettings

LAYOUT = "sequences/NN/ holding velodyne/*.bin, labels/*.label, poses.txt and calib.txt (and image_2/*.png, if any)"
RAW_IDS = {
    "car": [10], "bicycle": [11], "motorcycle": [15], "truck": [18], "other_vehicle": [13, 16, 20], "person": [30],
    "bicyclist": [31], "motorcyclist": [32], "road": [40, 60], "parking": [44], "sidewalk": [48], "other_ground": [49],
    "building": [50], "fence": [51], "vegetation": [70], "trunk": [71], "terrain": [72], "pole": [80],
    "traffic_sign": [81], "moving_car": [252], "moving_bicyclist": [253], "moving_person": [254],
    "moving_motorcyclist": [255], "moving_other_vehicle": [256, 257, 259], "moving_truck": [258],
}  # fmt: skip
POINT_CLASSES = coloured(list(RAW_IDS))
SIX_RAW_IDS = {
    "ground": [40, 44, 48, 49, 60, 72], "vehicle": [10, 11, 13, 15, 16, 18, 20, 252, 256, 257, 258, 259],
    "person": [30, 31, 32, 253, 254, 255], "vegetation": [70, 71], "structure": [50, 51], "pole": [80, 81],
}  # fmt: skip
FIRST_MOVING_ID = 251
SPLITS = {"train": (0, 1, 2, 3, 4, 5, 6, 7, 9, 10), "test": (8,)}
RATE_HZ = 10
SCANS_IN_A_PIECE = 100  # Training draws whole recordings, so long sequences are cut up.


def holds_data(folder: Path) -> bool:
    """Whether the folder has SemanticKITTI's sequences."""
    return any(root(folder).glob("[0-9][0-9]/velodyne"))


def open_split(folder: Path, settings: DataSettings, split: str) -> Dataset:
    """The `train` or the `test` sequences, of those that the folder has."""
    wanted = getattr(settings, split)
    numbers = wanted or [number for number in SPLITS[split] if (root(folder) / f"{number:02}").is_dir()]
    recordings, classes = [], POINT_CLASSES if settings.classes == 25 else street.POINT_CLASSES
    for sequence in (root(folder) / f"{number:02}" for number in numbers or SPLITS[split]):
        scans = scans_of(sequence)
        pieces = max(1, len(scans) // SCANS_IN_A_PIECE) if split == "train" else 1
        for piece in np.array_split(np.array(scans), pieces):
            name = sequence.name if pieces == 1 else f"{sequence.name}_{piece[0].stem}"
            recordings.append(Recording(name, partial(read, list(piece), settings), tuple(classes)))
    credit = f"SemanticKITTI (Behley et al., 2019; Geiger et al., 2012), sequences {list(numbers)}; CC BY-NC-SA"
    source = f"{folder.resolve()} {settings.classes} {settings.poses} {settings.beam_step}"
    return Dataset(
        recordings,
        RATE_HZ,
        credit,
        source,
        classes,
        axes="body",
        posed=settings.poses,
        moving_speed=street.MOVING_SPEED,
    )


def root(folder: Path) -> Path:
    """The folder that holds the numbered sequences, whichever level of the download was given."""
    return next((path for path in (folder / "dataset/sequences", folder / "sequences") if path.is_dir()), folder)


def scans_of(sequence: Path) -> list[Path]:
    """A sequence's scan files, in order. Raises FileNotFoundError if it has none."""
    if not (scans := sorted(sequence.glob("velodyne/*.bin"))):
        raise FileNotFoundError(f"{sequence} holds no scans; expected {LAYOUT}")
    return scans


def read(scans: list[Path], settings: DataSettings, labelled: bool = True) -> Iterator[Frame]:
    """These scans of one sequence as frames, with their labels and images if they are to be `labelled`."""
    sequence = scans[0].parents[1]
    try:
        to_camera, projection = read_calibration(sequence / "calib.txt")
        poses = read_poses(sequence / "poses.txt", int(scans[-1].stem) + 1) if settings.poses else None
    except ValueError as error:
        raise ValueError(f"{error}; expected {LAYOUT}") from None
    classes = np.zeros(2**16, np.uint8)
    for index, ids in enumerate((RAW_IDS if settings.classes == 25 else SIX_RAW_IDS).values(), 1):
        classes[ids] = index
    for scan in scans:
        points = _read_array(scan, "<f4", 4, "float32 x, y, z and remission for each point")[:, :3]
        kept = beams(points) % settings.beam_step == 0 if settings.beam_step > 1 else slice(None)
        frame = Frame(points[kept], int(scan.stem) * 10**9 // RATE_HZ)
        if poses is not None:  # The file's poses are the left camera's.
            frame.pose = np.linalg.inv(to_camera) @ poses[int(scan.stem)] @ to_camera
        if labelled:
            ids = raw_labels(scan)[kept] & 0xFFFF
            frame.labels, frame.moving = classes[ids], ids >= FIRST_MOVING_ID
            if (path := sequence / "image_2" / f"{scan.stem}.png").exists():
                frame.image, frame.intrinsics = np.asarray(Image.open(path).convert("RGB")), projection @ to_camera
        yield frame


def raw_labels(scan: Path) -> np.ndarray:
    """A scan's labels as they are stored: the class in the low 16 bits, and the instance in the high ones."""
    path = scan.parents[1] / "labels" / f"{scan.stem}.label"
    labels = _read_array(path, "<u4", 1, "a uint32 for each point")[:, 0]
    if len(labels) != scan.stat().st_size // 16:
        raise ValueError(f"{path} has {len(labels)} labels for the {scan.stat().st_size // 16} points of {scan}")
    return labels


def beams(points: np.ndarray) -> np.ndarray:
    """Each point's beam number. A scan lists its beams in turn, so a new one begins where the azimuth wraps round."""
    turn = np.arctan2(points[:, 1], points[:, 0]) % (2 * np.pi)
    return np.cumsum(np.diff(turn, prepend=0) < -np.pi)


def _read_array(path: Path, dtype: str, columns: int, content: str) -> np.ndarray:
    if not path.is_file() or path.stat().st_size % (4 * columns):
        raise ValueError(f"{path} is missing or cut short: it should hold {content}; expected {LAYOUT}")
    return np.fromfile(path, dtype).reshape(-1, columns)
