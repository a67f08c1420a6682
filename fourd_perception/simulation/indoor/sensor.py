"""Turns a perfect depth image into what a real depth camera would report."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from .mesh import Material
from .noise import NoiseField
from .rasteriser import Pinhole
from .sensor_models import SensorModel

STEP = 0.04  # Neighbours whose depths differ by more than this share lie on different surfaces.
# For each material, the ranges of its infrared reflectance against a matte wall's, of its gloss, which adds to the
# loss at grazing angles, and of the standard deviations that keep it from flickering even at close range.
RESPONSES = {
    Material.MATTE: ((0.7, 1.3), (0.0, 0.0), (2.8, 5.0)),
    Material.GLOSSY: ((0.5, 1.0), (0.2, 1.2), (2.0, 4.0)),
    Material.METAL: ((0.2, 0.7), (0.5, 2.0), (0.0, 2.5)),
    Material.DARK: ((0.06, 0.35), (0.0, 0.4), (0.8, 3.5)),
    Material.SCREEN: ((0.01, 0.15), (0.5, 2.0), (-0.5, 2.0)),
    Material.HAIR: ((0.1, 0.6), (0.0, 0.8), (0.3, 3.0)),
    Material.WINDOW: ((1e-6, 1e-6), (0.0, 0.0), (-9.0, -9.0)),
}


class Measurement(NamedTuple):
    depth: np.ndarray  # (H * W,) metres; NaN in holes
    source: np.ndarray  # (H * W,) the pixel of the perfect image whose surface each one reports
    stray: np.ndarray  # (H * W,) bool: flying pixels and false matches, which lie on no surface


class DepthSensor:
    """One camera with its own faults. Its noise has a memory, so it measures the frames of one stream in order."""

    def __init__(self, camera: Pinhole, model: SensorModel, rng: np.random.Generator) -> None:
        self.camera, self.model, self.rng = camera, model, rng
        ranges = np.array([RESPONSES[material] for material in Material])
        reflectance, self.gloss, self.steadiness = rng.uniform(ranges[..., 0], ranges[..., 1]).T.astype(np.float32)
        self.log_reflectance = np.log(reflectance)
        self.side = int(rng.choice([-1, 1]))  # where the projector is; some drivers mirror the image
        self.holes = NoiseField(camera, model.hole_grain, rng.uniform(0.02, 0.15), rng)
        self.patches = NoiseField(camera, 0.06, 5.0, rng)
        self.waves = NoiseField(camera, model.wave_grain, rng.uniform(0.03, 0.5), rng)
        self.grain = NoiseField(camera, 0.007 if model.disparity_noise else 0.0, 0.02, rng)
        self.wander = [NoiseField(camera, 0.012, rng.uniform(0.02, 0.1), rng) for _ in range(2)]
        self.bend = NoiseField(camera, 0.5, np.inf, rng).at(0)
        self.rows, self.columns = np.indices((camera.height, camera.width), np.float32).reshape(2, -1)
        x, y = 2 * (self.columns + 0.5) / camera.width - 1, 2 * (self.rows + 0.5) / camera.height - 1
        self.blank = np.maximum(np.abs(x), np.abs(y)) > 1 - 2 * model.border
        self.blank |= np.hypot(x, y) > np.sqrt(2) * (1 - model.corners)

    def measure(self, inverse_depth: np.ndarray, facing: np.ndarray, materials: np.ndarray, time: float) -> Measurement:
        """All three images are flat, and `inverse_depth` is 0 where nothing is hit."""
        model = self.model
        holes, waves, grain = self.holes.at(time), self.waves.at(time), self.grain.at(time)
        source = self._outlines(np.maximum(inverse_depth, 1e-3), waves, time)
        disparity, materials = np.maximum(inverse_depth, 1e-3).take(source), materials.take(source)

        # The log of the signal over the least that the camera needs.
        log_facing = np.log(np.maximum(facing.take(source), 1e-3))
        signal = 2 * np.log(model.reach * disparity) + self.log_reflectance.take(materials)
        signal += (model.grazing + self.gloss.take(materials)) * log_facing
        margin = np.minimum(2.5 * signal, self.steadiness.take(materials))
        lost = (margin < 0.8 * holes + 0.6 * self.patches.at(time)) | self._shadows(disparity)

        beyond, on_step = self._steps(disparity)
        lost |= on_step & (holes < float(ndtri(model.edge_loss)))
        stray = np.zeros(len(source), bool)
        flying = np.flatnonzero(on_step & (grain < float(ndtri(model.flying))))
        mixture = self.rng.random(len(flying), np.float32) ** 2
        gap = 1 / beyond[flying] - 1 / disparity[flying]
        stray[flying] = np.abs(mixture * gap) > 0.1
        disparity[flying] = 1 / (1 / disparity[flying] + mixture * gap)

        weakness = 1 + 2 * np.exp(-np.maximum(signal, 0))
        disparity += weakness * (model.disparity_noise * grain + model.waviness * waves) + model.distortion * self.bend
        false = np.flatnonzero(-holes > model.speckle - 0.5 * (margin < 1))
        disparity[false] = np.maximum(disparity[false], 0.15) * np.exp(0.5 * waves[false])
        stray[false], lost[false] = True, False
        if model.disparity_step:
            disparity = np.rint(disparity / model.disparity_step) * model.disparity_step
        depth = 1 / np.maximum(disparity, 1e-3)
        if model.range_noise:
            # Bounced light matters most where the direct light is weak, which is on slanted surfaces.
            depth += model.range_noise * weakness * depth * grain
            depth += model.multipath * (0.3 * self.bend + np.minimum(-log_facing, 1.5))
        depth[lost | self.blank | (depth < model.nearest) | (depth > model.farthest)] = np.nan
        return Measurement(np.rint(depth * 1000) / 1000, source, stray)

    def _outlines(self, disparity: np.ndarray, waves: np.ndarray, time: float) -> np.ndarray:
        """Which pixel each one reports, as block matching makes outlines wander and near things grow."""
        width, height, focal = self.camera.width, self.camera.height, self.camera.focal
        columns = self.columns + self.model.raggedness * focal * self.wander[0].at(time)
        rows = self.rows + self.model.raggedness * focal * self.wander[1].at(time)

        def pixel(row: np.ndarray, column: np.ndarray) -> np.ndarray:
            return (np.rint(row).clip(0, height - 1) * width + np.rint(column).clip(0, width - 1)).astype(np.intp)

        source = pixel(rows, columns)
        if self.model.fattening:
            radius = self.model.fattening * focal * (1 + 0.5 * waves)
            nearest = disparity.take(source) * (1 + STEP + 8 * self.model.fattening)
            for down, right in ((0.5, 1), (-0.5, -1), (1, -0.5), (-1, 0.5)):
                other = pixel(rows + down * radius, columns + right * radius)
                nearer = np.flatnonzero(disparity.take(other) > nearest)
                source[nearer] = other[nearer]
        return source

    def _shadows(self, disparity: np.ndarray) -> np.ndarray:
        """Pixels that the projector cannot light: a later one in the row comes before them in its view."""
        image = disparity.reshape(self.camera.height, -1)[:, :: self.side]
        seen_at = self.columns[: self.camera.width] - self.model.baseline * self.camera.focal * image
        first_after = np.minimum.accumulate(seen_at[:, ::-1], 1)[:, ::-1]
        shadowed = np.zeros(image.shape, bool)
        shadowed[:, :-1] = first_after[:, 1:] < seen_at[:, :-1] + 0.5
        return shadowed[:, :: self.side].ravel()

    def _steps(self, disparity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The disparity across the step that each pixel lies on, and whether it lies on one.

        A plane's disparity is linear in the image, so the second difference tells a step from a slanted floor.
        """
        image = disparity.reshape(self.camera.height, -1)
        padded = np.pad(image, 1, "edge")
        across = padded[1:-1, :-2] + padded[1:-1, 2:] - 2 * image
        down = padded[:-2, 1:-1] + padded[2:, 1:-1] - 2 * image
        jump = np.where(np.abs(across) > np.abs(down), across, down).ravel()
        on_step = np.abs(jump) > 2 * STEP * disparity
        # A coarse pixel stands for several of the camera's own, of which only one is on the step.
        on_step[on_step] = self.rng.random(np.count_nonzero(on_step)) < self.camera.focal / 350
        return np.maximum(disparity + jump, 0.3 * disparity), on_step
