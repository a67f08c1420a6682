"""The sensor's own motion, by robust point-to-plane ICP against a key frame."""

from typing import NamedTuple

import torch
from torch import Tensor

from .neighbours import nearest
from .transforms import apply, between, from_twist, rotate

# Residuals beyond these shares of the range are outliers. The scale narrows as the fit closes in.
ROBUST_SCALES = (0.03, 0.015, 0.006, 0.003, 0.003)
DAMPING = 2e-3  # Directions that the scene does not pin down, as along a wall, stay where they were.
MIN_OVERLAP = 0.4
MIN_VIEW_AREA = 0.03  # In square radians of angular spread: a lone person makes 0.01, a full depth image 0.07.


class Odometry(NamedTuple):
    pose: Tensor  # (4, 4) float64: the sensor in the frame of the stream's first cloud
    key_pose: Tensor
    key_surface: Tensor  # (S, 6) points and normals; zeros before the first frame

    @staticmethod
    def initial(samples: int, device: torch.device) -> "Odometry":
        eye = torch.eye(4, dtype=torch.float64, device=device)
        return Odometry(eye, eye.clone(), torch.zeros(samples, 6, device=device))


def track(state: Odometry, points: Tensor, normals: Tensor, view: Tensor) -> Odometry:
    """Register (S, 3) points, whose cloud's evenly drawn points are `view`, and renew the key frame if need be."""
    ranges = points.norm(dim=-1)
    unit, centre = ranges.mean(), points.mean(0)
    key_points = state.key_surface[None, :, :3]
    to_key = between(state.pose, state.key_pose).float()
    damping = DAMPING * len(points) * torch.eye(6, 7, device=points.device)
    for scale in ROBUST_SCALES:
        # Solve in the current sensor's frame, about the cloud's centre, where rotation and translation separate.
        match = state.key_surface[nearest(apply(to_key, points)[None], key_points)[0, :, 0]]
        offsets = (match[:, :3] - to_key[:3, 3]) @ to_key[:3, :3] - points
        key_normals = match[:, 3:] @ to_key[:3, :3]
        planes = (normals + key_normals) / 2  # The mean normal is exact on curved surfaces too.
        residuals = (offsets * planes).sum(-1)
        agree = (normals * key_normals).sum(-1) > 0.8
        weights = agree / (1 + (residuals / (scale * ranges)).square()).square()
        rows = torch.cat([torch.linalg.cross((points - centre) / (unit / 4), planes), planes, residuals[:, None]], 1)
        step = _solve((rows[:, :6] * weights[:, None]).T @ rows + damping)
        turn = step[:3] / (unit / 4)
        to_key = to_key @ from_twist(torch.cat([turn, step[3:] - torch.linalg.cross(turn, centre)]))
    # A cloud that fills little of the view cannot tell the sensor's motion from its own.
    pose = torch.where(_view_area(view) > MIN_VIEW_AREA, _orthonormal(state.key_pose @ to_key.double()), state.pose)
    renew = weights.sum() < MIN_OVERLAP * len(points)
    surface = torch.cat([points, normals], 1)
    return Odometry(pose, torch.where(renew, pose, state.key_pose), torch.where(renew, surface, state.key_surface))


def _solve(system: Tensor) -> Tensor:
    """Gauss-Jordan on a positive definite (6, 7) system. Library solvers may synchronise, which breaks a graph."""
    eye = torch.eye(6, device=system.device)
    for pivot in range(6):
        system = torch.addr(system, eye[pivot] - system[:, pivot], system[pivot] / system[pivot, pivot])
    return system[:, 6]


def _view_area(points: Tensor) -> Tensor:
    rays = torch.nn.functional.normalize(points, dim=-1)
    rays = rays - rays.mean(0)
    spread = rays.T @ rays / len(rays)
    return ((spread.diagonal().sum().square() - spread.square().sum()) / 2).clamp_min(0).sqrt()


def _orthonormal(pose: Tensor) -> Tensor:
    """One Newton step back to a pure rotation, so that rounding cannot build up over a long stream."""
    rotation = pose[:3, :3]
    rotation = 1.5 * rotation - 0.5 * rotate(pose, rotation.T @ rotation).T
    return torch.cat([torch.cat([rotation, pose[:3, 3:]], 1), pose[3:]])
