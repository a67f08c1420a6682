"""The sensor's own motion, by robust point-to-plane ICP against a key frame."""

from typing import NamedTuple

import torch
from torch import Tensor

from .flow import best_shift
from .neighbours import known_count, nearest
from .transforms import apply, between, from_twist, rotate

TRUST_RATE = 0.1


class Tuning(NamedTuple):
    scales: tuple[float, ...]  # Residuals beyond these shares of the range are outliers. They narrow as ICP closes in.
    least_range: float  # as a share of the mean
    # A direction with less evidence than these shares of the points and of their normals' noise is left as it was.
    floor: float
    noise_floor: float
    min_overlap: float  # below which the key frame is renewed
    key_points: int
    coasting: float  # the share of its last velocity that a slow sensor is expected to keep


# Where what moves is in the sample too, as a hand is, only a strict fit keeps it from dragging the pose along.
CLOSE_UP = Tuning((0.015, 0.008, 0.005, 0.004, 0.003), 0.1, 2e-2, 2.0, 0.3, 512, 0.0)
ROOM = Tuning((0.04, 0.015, 0.008, 0.006, 0.005), 0.1, 2e-3, 2.0, 0.3, 512, 0.6)
LIDAR = Tuning((0.04, 0.02, 0.01, 0.005, 0.003, 0.002), 1.0, 1e-3, 1.0, 0.3, 3072, 0.6)


class Odometry(NamedTuple):
    pose: Tensor  # (4, 4) float64: the sensor in the frame of the stream's first cloud
    key_pose: Tensor
    key: Tensor  # (K, 8) point, normal, support and trust; zeros before the first frame
    frames: Tensor  # () how many have been tracked in a row

    @staticmethod
    def initial(points: int, tuning: Tuning, device: torch.device) -> "Odometry":
        eye, key = torch.eye(4, dtype=torch.float64, device=device), (min(points, tuning.key_points), 8)
        return Odometry(eye, eye.clone(), torch.zeros(key, device=device), torch.zeros((), device=device))


def follow(state: Odometry, pose: Tensor) -> Odometry:
    """Take a given pose. Tracking would begin afresh from it."""
    return Odometry(pose, pose, torch.zeros_like(state.key), torch.zeros_like(state.frames))


def track(state: Odometry, footing: Tensor, guess: Tensor, tuning: Tuning) -> Odometry:
    """Register the key frame to this frame's (N, 8) footing, and renew it if need be."""
    key_points, key_normals, support, trust = state.key.split((3, 3, 1, 1), 1)
    surface, points = footing[:, :6].contiguous(), footing[None, :, :3].contiguous()
    from_key = between(state.key_pose, guess).float()
    # A vehicle may be at full speed from the first frame, and far beyond ICP's reach.
    if tuning is LIDAR and known_count(state.frames == 1):
        shift = best_shift(state.key[:, :6], support[:, 0], None, surface)[0] * (state.frames == 1)
        from_key = from_twist(torch.nn.functional.pad(-shift, (3, 0))) @ from_key

    ranges = key_points.norm(dim=-1, keepdim=True)
    ranges = ranges.maximum(tuning.least_range * ranges.mean()) + 1e-3
    # Rotations are about the cloud's centre and scaled by its size, which sets them apart from translations.
    centre, size = points[0].mean(0), points.norm(dim=-1).mean() / 4
    weights = support * trust.square()
    for scale in tuning.scales:
        moved, normals = apply(from_key, key_points), rotate(from_key, key_normals)
        match = surface.index_select(0, nearest(moved[None], points)[0, :, 0])
        planes = (normals + match[:, 3:]) / 2  # The mean normal is exact on curved surfaces too.
        residuals = ((match[:, :3] - moved) * planes).sum(-1, keepdim=True)
        discord = 1 - planes.square().sum(-1, keepdim=True)
        fit = (discord < 0.1) / (1 + (residuals / (scale * ranges)).square()).square()
        rows = torch.cat([torch.linalg.cross((moved - centre) / size, planes), planes, residuals], 1)
        weighted = fit * weights
        floor = (weighted * (tuning.floor + tuning.noise_floor * discord)).sum() + 1e-3
        step = _solve(((rows[:, :6] * weighted).T @ rows) / floor)
        turn = step[:3] / size
        from_key = from_twist(torch.cat([turn, step[3:] - torch.linalg.cross(turn, centre)])) @ from_key

    pose = _orthonormal(state.key_pose @ between(torch.eye(4, device=points.device), from_key).double())
    # Key points that keep failing to fit belong to something that moves.
    key = torch.cat([state.key[:, :7], torch.lerp(trust, fit, TRUST_RATE)], 1)
    renew = (fit * support).sum() <= tuning.min_overlap * support.sum()
    key_pose, key = torch.where(renew, pose, state.key_pose), torch.where(renew, footing[: len(key)], key)
    return Odometry(pose, key_pose, key, state.frames + 1)


def _solve(system: Tensor) -> Tensor:
    """Solve (6, 7) normal equations, but for directions weaker than 1, as along a wall, where noise would steer.

    By Gauss-Jordan, as library solvers may synchronise, which breaks a graph.
    """
    eye, system = torch.eye(6, 7, dtype=torch.float64, device=system.device), system.double()
    system = torch.addmm(eye, system[:, :6], system)
    for pivot in range(6):
        system = torch.addr(system, eye[pivot, :6] - system[:, pivot], system[pivot] / system[pivot, pivot])
    return system[:, 6].float()


def _orthonormal(pose: Tensor) -> Tensor:
    """One Newton step back to a pure rotation, so that rounding cannot build up over a long stream."""
    rotation = pose[:3, :3]
    rotation = 1.5 * rotation - 0.5 * rotate(pose, rotation.T @ rotation).T
    return torch.cat([torch.cat([rotation, pose[:3, 3:]], 1), pose[3:]])
