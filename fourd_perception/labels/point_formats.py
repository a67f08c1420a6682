"""Point labels for exported scans, from `.label` files or from 2D masks."""

from pathlib import Path

import numpy as np
from PIL import Image

from ..io.kitti import read_calibration
from ..io.projection import OUT_OF_VIEW, project
from .depth_view import splatted_depth
from .exported import Exported

# A point is hidden if it is behind the nearest surface by this many metres, plus this share of that surface's depth.
HIDDEN_M, HIDDEN_SHARE = 0.05, 0.04


def read_scan_labels(path: Path, export: Exported) -> np.ndarray:
    """A class number for each point of the scan that has this file's name."""
    scan = export.folder / "velodyne" / f"{path.stem}.bin"
    if not scan.exists():
        raise FileNotFoundError(f"{path} matches no scan of {export.name}; name it as its scan, such as 000000")
    if path.suffix.lower() != ".label":
        return _from_mask(path, np.fromfile(scan, "<f4").reshape(-1, 4)[:, :3], export)
    if path.stat().st_size != scan.stat().st_size // 4:
        raise ValueError(f"{path} should hold a uint32 for each of the {scan.stat().st_size // 16} points of {scan}")
    return np.fromfile(path, "<u4") & 0xFFFF


def _from_mask(path: Path, points: np.ndarray, export: Exported) -> np.ndarray:
    """Project the scan into the mask. A point that is hidden from the camera stays unlabelled."""
    _, camera = read_calibration(export.folder / "calib.txt")
    picture = export.folder / "image_2" / f"{path.stem}.png"
    if not camera.any() or not picture.exists():
        raise ValueError(f"{export.name} has no camera for {path}: its bag lacks CameraInfo, or TF to the camera")
    try:
        with Image.open(path) as mask, Image.open(picture) as seen:
            if len(mask.getbands()) > 1 or abs(mask.width / mask.height * seen.height / seen.width - 1) > 0.02:
                raise ValueError(f"{path} should be a grey or palette image of class numbers, shaped as {picture}")
            numbers = np.asarray(mask.resize(seen.size, Image.Resampling.NEAREST)).astype(np.uint16)
    except Image.DecompressionBombError as error:
        raise ValueError(f"{path}: {error}") from None
    pixels, depth = project(points, camera.astype(np.float32), numbers.shape)
    front = splatted_depth(pixels, depth, numbers.shape).ravel()[pixels]
    visible = (pixels != OUT_OF_VIEW) & (depth < front + HIDDEN_M + HIDDEN_SHARE * front)
    return numbers.ravel()[pixels] * visible
