"""What the teacher sees of a frame: a small square image, and where each sampled point falls in it."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..io.projection import z_buffer
from ..ops.cloud import axes_rotation
from ..types import Frame


class Imager:
    """Makes one recording's thumbnails. Without RGB it draws depth, in a view that is framed on the first cloud."""

    def __init__(self, first_points: np.ndarray, axes: str, size: int) -> None:
        self.size, rotation = size, axes_rotation(axes, "optical")
        points = first_points @ rotation.T
        ahead = points[points[:, 2] > 0.1 * np.linalg.norm(points, axis=1)]
        ahead = ahead if len(ahead) else np.array([[0.0, 0, 1]])
        low, high = np.percentile(ahead[:, :2] / ahead[:, 2:], [1, 99], axis=0)
        (x, y), half = (low + high) / 2, np.clip(0.7 * (high - low).max(), 0.05, 1.5)  # with room for a raised arm
        self.depth_camera = np.column_stack(
            [np.array([[1, 0, -x], [0, 1, -y], [0, 0, half]]) / half @ rotation, np.zeros(3)]
        )
        self.depth, self.relief = np.median(ahead[:, 2]), np.median(ahead[:, 2]) * half

    def capture(self, frame: Frame, points: np.ndarray, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
        """The image (size, size, 3), and the 3x4 camera that maps its extent to [-1, 1], if that is known."""
        if frame.image is None:
            return self._draw_depth(points), self.depth_camera
        image, (height, width, _) = Image.fromarray(frame.image), frame.image.shape
        to_unit = np.array([[2 / width, 0, 1 / width - 1], [0, 2 / height, 1 / height - 1], [0, 0, 1]])
        camera = None if frame.intrinsics is None else to_unit @ frame.intrinsics
        if camera is not None:
            camera[:, :3] = camera[:, :3] @ rotation.T  # The points have been turned to the model's axes.
        return np.asarray(image.resize((self.size, self.size), Image.Resampling.BILINEAR)), camera

    def _draw_depth(self, points: np.ndarray) -> np.ndarray:
        pixels, depth = project(points, self.depth_camera), points @ self.depth_camera[2, :3]
        seen = np.isfinite(pixels[:, 0])
        columns, rows = ((pixels[seen] + 1) * self.size / 2).astype(int).T
        nearest = z_buffer(rows * self.size + columns, depth[seen], (self.size, self.size))
        brightness = (128 + 160 * (self.depth - nearest) / self.relief).clip(30, 255) * np.isfinite(nearest)
        return brightness.astype(np.uint8)[..., None].repeat(3, -1)


def project(points: np.ndarray, camera: np.ndarray | None) -> np.ndarray:
    """Where the camera shows each point: (N, 2) from -1 to 1 across the image, or NaN if it is out of view."""
    if camera is None:
        return np.full((len(points), 2), np.nan)
    rays = points @ camera[:, :3].T + camera[:, 3]
    inside = (np.abs(rays[:, :2]) < 0.999 * rays[:, 2:]).all(1, keepdims=True)
    return np.where(inside, rays[:, :2] / rays[:, 2:].clip(1e-9), np.nan)


def jitter(images: Tensor, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Zoom, shift and tint (B, T, H, W, 3) bytes, alike through each stream so that differences still mean motion.

    Returns (B, T, 3, H, W) of roughly unit spread, and where `pixels` (B, T, S, 2) now lie.
    """
    batch, length, height, width, _ = images.shape
    noise = 2 * torch.rand(batch, 7, device=images.device) - 1
    zoom, shift, tint, light = 1 + 0.15 * noise[:, :1], 0.12 * noise[:, 1:3], 1 + 0.2 * noise[:, 3:6], 0.3 * noise[:, 6]
    view = torch.cat([torch.diag_embed(zoom.expand(-1, 2)), shift[..., None]], -1)
    planes = images.permute(0, 1, 4, 2, 3).flatten(1, 2).float()
    grid = torch.nn.functional.affine_grid(view, [batch, 1, height, width], align_corners=False)
    planes = torch.nn.functional.grid_sample(planes, grid, padding_mode="border", align_corners=False)
    planes = planes.unflatten(1, (length, 3)) * (tint / 58)[:, None, :, None, None] + (light - 2).view(-1, 1, 1, 1, 1)
    return planes, (pixels - shift[:, None, None]) / zoom[:, None, None]
