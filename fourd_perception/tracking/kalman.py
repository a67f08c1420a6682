"""A constant-velocity Kalman filter. Its noise is alike in every direction, so the axes share one covariance."""

import numpy as np


class Kalman:
    """Follows one point: `state` is (2, 3), its position and its velocity."""

    def __init__(self, position: np.ndarray, velocity: np.ndarray, variances: tuple[float, float]) -> None:
        self.state, self.covariance = np.array([position, velocity], float), np.diag(variances)

    @property
    def position(self) -> np.ndarray:
        return self.state[0]

    @property
    def velocity(self) -> np.ndarray:
        return self.state[1]

    def predict(self, seconds: float, acceleration: float, velocity_kept: float = 1.0) -> None:
        """`acceleration` is the spread of the change in velocity over one second."""
        step = np.array([[1, seconds], [0, velocity_kept]])
        noise = acceleration**2 * np.array([[seconds**3 / 3, seconds**2 / 2], [seconds**2 / 2, seconds]])
        self.state, self.covariance = step @ self.state, step @ self.covariance @ step.T + noise

    def update(self, position: np.ndarray, velocity: np.ndarray, variances: tuple[float, float]) -> None:
        """Take a measurement of both, with its two variances."""
        gain = self.covariance @ np.linalg.inv(self.covariance + np.diag(variances))
        self.state = self.state + gain @ (np.array([position, velocity]) - self.state)
        self.covariance = self.covariance - gain @ self.covariance
