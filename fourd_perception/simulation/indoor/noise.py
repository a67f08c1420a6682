"""Gaussian noise that is correlated across an image, or through time."""

import numpy as np

from .rasteriser import Pinhole


class NoiseField:
    """Images of unit variance, smooth over `grain` radians, that forget their past in `memory` seconds."""

    def __init__(self, camera: Pinhole, grain: float, memory: float, rng: np.random.Generator) -> None:
        self.rng, self.memory, self.time = rng, memory, 0.0
        spacing = grain * camera.focal
        self.bases: tuple[np.ndarray, np.ndarray] | None = None
        shape = camera.height, camera.width
        if spacing > 1.2:  # Finer noise is white at this resolution.
            self.bases = _radial_basis(camera.height, spacing), _radial_basis(camera.width, spacing).T
            shape = self.bases[0].shape[1], self.bases[1].shape[0]
        self.state = rng.standard_normal(shape, np.float32)

    def at(self, time: float) -> np.ndarray:
        """(H * W,), for times that never go back. The knots follow an Ornstein-Uhlenbeck process."""
        kept, self.time = float(np.exp((self.time - time) / self.memory)), time
        if kept < 1:
            fresh = self.rng.standard_normal(self.state.shape, np.float32)
            self.state = kept * self.state + (1 - kept**2) ** 0.5 * fresh
        return (self.state if self.bases is None else self.bases[0] @ self.state @ self.bases[1]).ravel()


def _radial_basis(pixels: int, spacing: float) -> np.ndarray:
    """(pixels, knots) Gaussian weights, scaled so that interpolating between knots keeps the variance."""
    distances = np.arange(pixels)[:, None] / spacing - np.arange(-1, pixels / spacing + 1)
    weights = np.exp(-1.4 * distances**2) * (np.abs(distances) < 3)
    return (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


class Wobble:
    """A smooth random signal in time: a few sines around one frequency, with a standard deviation for each channel."""

    def __init__(self, deviations: np.ndarray, hertz: float, rng: np.random.Generator) -> None:
        self.deviations = deviations
        self.rates = 2 * np.pi * hertz * rng.uniform(0.4, 1.6, (len(deviations), 4))
        self.phases = rng.uniform(0, 2 * np.pi, self.rates.shape)

    def at(self, time: float) -> np.ndarray:
        return self.deviations * np.sin(self.rates * time + self.phases).sum(1) / np.sqrt(2)
