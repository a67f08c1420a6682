"""A CameraInfo as a model of the camera: the ray through each pixel, with the lens's distortion undone."""

import functools
import re
from typing import Any, NamedTuple

import numpy as np

# The names with spaces are the RealSense SDK's.
POLYNOMIAL_MODELS = (
    "",
    "plumb_bob",
    "rational_polynomial",
    "brown conrady",
    "inverse brown conrady",
    "modified brown conrady",
)
FISHEYE_MODELS = ("equidistant", "fisheye", "kannala brandt4")
WIDEST_RAY = np.radians(85)  # from the axis; depth along z means little beyond it
_RECTIFIED = re.compile(r"(^|[/_])(rect|rectified|undistorted)($|[/_])")


class Camera(NamedTuple):
    """A pinhole camera's intrinsics, with its lens's distortion. It is hashable, so that its rays can be cached."""

    shape: tuple[int, ...]  # rows and columns
    fx: float
    fy: float
    cx: float
    cy: float
    distortion: tuple[float, ...] = ()  # OpenCV's k1 k2 p1 p2 k3 k4 k5 k6, or a fisheye's k1 to k4
    fisheye: bool = False

    @property
    def matrix(self) -> np.ndarray:
        """3x3, from optical axes to the pixels of an image without distortion."""
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])


def is_rectified(topic: str) -> bool:
    """Whether an image topic is rectified. Only its name can tell, as the raw image has the same CameraInfo."""
    return bool(_RECTIFIED.search(topic))


def is_stereo(info: Any) -> bool:
    """Whether it is one camera of a calibrated stereo pair, whose depth is computed from rectified images."""
    rotation = np.reshape(info.r, (3, 3))
    return bool(rotation.any()) and not np.allclose(rotation, np.eye(3), atol=1e-6)


def read_camera(info: Any, shape: tuple[int, ...], rectified: bool) -> Camera:
    """The camera of an image of this shape, which may be binned, or be a window of the calibrated one."""
    model = info.distortion_model.lower()
    coefficients = np.array(info.d, float)
    # A fisheye model with zero coefficients is not a pinhole, but it is taken as one: drivers that rectify their
    # images often leave the model's name in place.
    distorted = not rectified and model != "none" and coefficients.any() and bool(info.k[0])
    matrix = np.reshape(info.k, (3, 3)) if distorted or not info.p[0] else np.reshape(info.p, (3, 4))
    if not np.isfinite(matrix).all() or matrix[0, 0] <= 0 or matrix[1, 1] <= 0:
        raise ValueError("its CameraInfo has no focal length; calibrate the camera")
    across = shape[1] / (info.roi.width or info.width or shape[1])
    down = shape[0] / (info.roi.height or info.height or shape[0])
    cx = (matrix[0, 2] - info.roi.x_offset + 0.5) * across - 0.5
    cy = (matrix[1, 2] - info.roi.y_offset + 0.5) * down - 0.5
    camera = Camera(tuple(shape[:2]), matrix[0, 0] * across, matrix[1, 1] * down, cx, cy)
    if not distorted:
        return camera
    if model not in (*POLYNOMIAL_MODELS, *FISHEYE_MODELS) or not np.isfinite(coefficients).all():
        raise ValueError(
            f"its CameraInfo's distortion ({info.distortion_model}) cannot be undone; send the rectified image, "
            "or calibrate as plumb_bob, rational_polynomial or equidistant"
        )
    return camera._replace(distortion=tuple(np.pad(coefficients, (0, 8))[:8]), fisheye=model in FISHEYE_MODELS)


@functools.lru_cache(8)
def rays(camera: Camera) -> np.ndarray:
    """(3, H * W): the point that each pixel sees at a depth of 1."""
    seen = _pixel_grid(camera)
    x, y = _undistorted(camera, seen) if camera.distortion else seen
    return np.stack([x, y, np.ones_like(x)])


def undistort_image(pixels: np.ndarray, camera: Camera) -> np.ndarray:
    """The (H, W, 3) image that `camera.matrix` describes. What the lens did not see is black."""
    if not camera.distortion:
        return pixels
    sources, inside = _source_pixels(camera)
    return (pixels.reshape(len(sources), -1).take(sources, 0) * inside).reshape(pixels.shape)


@functools.lru_cache(2)
def _source_pixels(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    ideal = _pixel_grid(camera)
    x, y = _rescaled(ideal, *_radial_curve(camera)) + _tangential(camera, ideal)
    columns = np.rint(x * camera.fx + camera.cx).astype(int)
    rows = np.rint(y * camera.fy + camera.cy).astype(int)
    inside = (columns >= 0) & (columns < camera.shape[1]) & (rows >= 0) & (rows < camera.shape[0])
    return np.where(inside, rows * camera.shape[1] + columns, 0), inside[:, None]


def _pixel_grid(camera: Camera) -> np.ndarray:
    rows, columns = np.indices(camera.shape).reshape(2, -1)
    return np.stack([(columns - camera.cx) / camera.fx, (rows - camera.cy) / camera.fy]).astype(np.float32)


def _undistorted(camera: Camera, seen: np.ndarray) -> np.ndarray:
    """Invert the Brown-Conrady model: the radial part by a table, and the tangential by fixed-point iteration."""
    true_radii, seen_radii = _radial_curve(camera)
    ideal = _rescaled(seen, seen_radii, true_radii)
    if any(camera.distortion[2:4]) and not camera.fisheye:
        for _ in range(4):  # The tangential part is small, so this converges quickly.
            ideal = _rescaled(seen - _tangential(camera, ideal), seen_radii, true_radii)
    return ideal


def _radial_curve(camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """Distances from the axis at a depth of 1, true and as seen, out to where the polynomial turns back."""
    angles = np.linspace(0, WIDEST_RAY, 2048)
    radii = np.tan(angles)
    polynomial = np.polynomial.polynomial.polyval
    if camera.fisheye:
        seen = angles * polynomial(angles**2, [1, *camera.distortion[:4]])
    else:
        k1, k2, _, _, k3, k4, k5, k6 = camera.distortion
        seen = radii * polynomial(radii**2, [1, k1, k2, k3]) / polynomial(radii**2, [1, k4, k5, k6])
    rising = np.logical_and.accumulate(np.diff(seen, prepend=-1) > 0)
    return radii[rising], seen[rising]


def _rescaled(points: np.ndarray, radii: np.ndarray, new_radii: np.ndarray) -> np.ndarray:
    """(2, N) points moved along their radius. Those beyond the table go to its edge, so that no pixel is lost."""
    radius = np.maximum(np.hypot(*points), 1e-9)
    return points * (np.interp(radius, radii, new_radii) / radius).astype(np.float32)


def _tangential(camera: Camera, ideal: np.ndarray) -> np.ndarray:
    p1, p2 = (0, 0) if camera.fisheye else camera.distortion[2:4]
    x, y = ideal
    square = x * x + y * y
    shift = [2 * p1 * x * y + p2 * (square + 2 * x * x), 2 * p2 * x * y + p1 * (square + 2 * y * y)]
    return np.array(shift, np.float32)
