"""KITTI's `calib.txt` and `poses.txt`, which SemanticKITTI and our own label exports both have."""

from pathlib import Path

import numpy as np


def read_calibration(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The 4x4 from the LiDAR to the left camera (`Tr`), and the 3x4 projection of the colour image (`P2`)."""
    try:
        rows = dict(line.split(":", 1) for line in path.read_text(encoding="utf-8").splitlines() if line.strip())
        to_camera, projection = (np.array(rows[key].split(), float).reshape(3, 4) for key in ("Tr", "P2"))
    except (OSError, ValueError, KeyError) as error:
        raise ValueError(f"{path} should have lines 'Tr:' and 'P2:' of 12 numbers ({error})") from None
    return np.vstack([to_camera, [0, 0, 0, 1]]), projection


def write_calibration(path: Path, projection: np.ndarray) -> None:
    """Write a calibration in which all four cameras have this 3x4 projection of the scan's own points."""
    rows = {f"P{camera}": projection for camera in range(4)} | {"Tr": np.eye(4)}
    path.write_text("".join(f"{key}: {matrix_line(matrix)}" for key, matrix in rows.items()), encoding="utf-8")


def read_poses(path: Path, count: int) -> np.ndarray:
    """The first `count` poses, as (count, 4, 4)."""
    poses = np.tile(np.eye(4), (count, 1, 1))
    try:
        poses[:, :3] = np.loadtxt(path, ndmin=2)[:count].reshape(count, 3, 4)
    except (OSError, ValueError) as error:
        raise ValueError(f"{path} should have a line of 12 numbers for each scan ({error})") from None
    return poses


def matrix_line(matrix: np.ndarray) -> str:
    """A matrix's top three rows as one line of text."""
    return " ".join(f"{value:.9g}" for value in matrix[:3].flat) + "\n"
