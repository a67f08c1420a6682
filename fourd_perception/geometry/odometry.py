"""The sensor's own motion, by robust point-to-plane ICP against a key frame."""

from typing import NamedTuple

import torch
from torch import Tensor

from .neighbours import nearest
from .sampling import Sample, view_area
from .transforms import apply, between, from_twist, rotate

# Residuals beyond these shares of the range are outliers. The scale narrows as the fit closes in.
ROBUST_SCALES = (0.015, 0.008, 0.005, 0.004, 0.003)
DAMPING = 6e-3  # Directions that the scene does not pin down, as along a wall, stay where they were.
MIN_OVERLAP = 0.3
FLAT_AREA = 4.0  # A sampled point on a large plane stands for more surface than another.
NEW_TRUST = 0.6
TRUST_RATE = 0.1
MIN_VIEW_AREA = 0.03


class Odometry(NamedTuple):
    pose: Tensor  # (4, 4) float64: the sensor in the frame of the stream's first cloud
    key_pose: Tensor
    key: Tensor  # (S, 8) point, normal, area and trust; zeros before the first frame

    @staticmethod
    def initial(samples: int, device: torch.device) -> "Odometry":
        eye = torch.eye(4, dtype=torch.float64, device=device)
        return Odometry(eye, eye.clone(), torch.zeros(samples, 8, device=device))


def track(state: Odometry, sample: Sample, view: Tensor) -> Odometry:
    """Register the key frame to the sample, and renew it if need be. `view` holds evenly drawn points of the cloud."""
    key_points, key_normals, area, trust = state.key.split((3, 3, 1, 1), 1)
    points = sample.surface[None, :, :3].contiguous()
    ranges = key_points.norm(dim=-1, keepdim=True).clamp_min(0.1)
    # Rotations are about the cloud's centre and scaled by its size, which sets them apart from translations.
    centre, size = points[0].mean(0), points.norm(dim=-1).mean() / 4
    damping = DAMPING * len(key_points) * torch.eye(6, 7, device=points.device)
    from_key = between(state.key_pose, state.pose).float()
    for scale in ROBUST_SCALES:
        moved, normals = apply(from_key, key_points), rotate(from_key, key_normals)
        match = sample.surface[nearest(moved[None], points)[0, :, 0]]
        planes = (normals + match[:, 3:]) / 2  # The mean normal is exact on curved surfaces too.
        residuals = ((match[:, :3] - moved) * planes).sum(-1, keepdim=True)
        agree = planes.square().sum(-1, keepdim=True) > 0.9
        fit = agree / (1 + (residuals / (scale * ranges)).square()).square()
        rows = torch.cat([torch.linalg.cross((moved - centre) / size, planes), planes, residuals], 1)
        step = _solve((rows[:, :6] * (fit * area * trust.square())).T @ rows + damping)
        turn = step[:3] / size
        from_key = from_twist(torch.cat([turn, step[3:] - torch.linalg.cross(turn, centre)])) @ from_key

    # A cloud that fills little of the view cannot tell the sensor's motion from its own.
    estimate = _orthonormal(state.key_pose @ between(torch.eye(4, device=points.device), from_key).double())
    pose = torch.where(view_area(view) > MIN_VIEW_AREA, estimate, state.pose)
    # Key points that keep failing to fit belong to something that moves.
    key = torch.cat([state.key[:, :7], torch.lerp(trust, fit, TRUST_RATE)], 1)
    renew = (fit * area).sum() <= MIN_OVERLAP * area.sum()
    return Odometry(pose, torch.where(renew, pose, state.key_pose), torch.where(renew, key_frame(sample), key))


def key_frame(sample: Sample) -> Tensor:
    flat = sample.flat[:, None]
    return torch.cat([sample.surface, torch.where(flat, FLAT_AREA, 1.0), torch.where(flat, 1.0, NEW_TRUST)], 1)


def _solve(system: Tensor) -> Tensor:
    """Gauss-Jordan on a positive definite (6, 7) system. Library solvers may synchronise, which breaks a graph."""
    eye = torch.eye(6, device=system.device)
    for pivot in range(6):
        system = torch.addr(system, eye[pivot] - system[:, pivot], system[pivot] / system[pivot, pivot])
    return system[:, 6]


def _orthonormal(pose: Tensor) -> Tensor:
    """One Newton step back to a pure rotation, so that rounding cannot build up over a long stream."""
    rotation = pose[:3, :3]
    rotation = 1.5 * rotation - 0.5 * rotate(pose, rotation.T @ rotation).T
    return torch.cat([torch.cat([rotation, pose[:3, 3:]], 1), pose[3:]])
