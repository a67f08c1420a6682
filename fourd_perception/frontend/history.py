"""Recent frames, brought into the current sensor's frame. Which ones are read follows from stamps, not counts."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..config import NetworkSettings
from ..ops.dispatch import with_cpu_kernel
from ..ops.jit import fast
from ..ops.neighbours import gather
from ..ops.transforms import apply, between, rotate

LONG_AGO = 1e6  # seconds
ITSELF = 1e3  # A frame's misfit as its own past: worse than any frame that may be read, and better than the rest.
MEAN_SHIFT_REACHES = 0.7, 0.7, 1.0  # metres


class Frames(NamedTuple):
    """T consecutive frames of each of B streams."""

    surface: Tensor  # (B, T, S, 6) sampled points and their normals, in the sensor's frame
    pose: Tensor  # (B, T, 4, 4) float64
    time: Tensor  # (B, T) float64 seconds since the stream began
    chain: Tensor  # (B, T) int32; a frame is compared only with those of its chain, see `stream.Link`

    @staticmethod
    def empty(batch: int, settings: NetworkSettings, device: torch.device) -> "Frames":
        """The history of streams that have not begun."""
        pose = torch.eye(4, dtype=torch.float64, device=device).repeat(batch, settings.kept_frames, 1, 1)
        time = torch.full((batch, settings.kept_frames), -LONG_AGO, dtype=torch.float64, device=device)
        surface = torch.zeros(batch, settings.kept_frames, settings.samples, 6, device=device)
        return Frames(surface, pose, time, torch.zeros_like(time, dtype=torch.int32))


class Window(NamedTuple):
    """Each frame with its past. F is B times T."""

    surfaces: Tensor  # (F, 1 + lags, S, 6): the frame, then the earlier ones, about `centre` and in the given unit
    ages: Tensor  # (F, 1 + lags) seconds
    centre: Tensor  # (B, T, 3) metres in the sensor's frame
    ego: Tensor  # (B, T, 4, 4) from the previous frame's sensor to this one's, in metres
    interval: Tensor  # (B, T) seconds since the previous frame
    elapsed: Tensor  # (B, T, kept + T) seconds since each known frame; LONG_AGO for those that may not be read


def look_back(
    history: Frames, frames: Frames, lags: tuple[float, ...], unit: float, on_mode: bool
) -> tuple[Window, Frames]:
    """Give each frame the earlier one nearest to each lag. Returns the windows, and the new history.

    Coordinates are divided by `unit`, and centred on the frame's mean or, with `on_mode`, on its densest place.
    """
    length = frames.time.shape[1]
    known = Frames(*(torch.cat(pair, 1) for pair in zip(history, frames, strict=True)))
    chosen, ages, motion, ego, interval, elapsed = _choose_earlier(known.time, known.chain, known.pose, length, lags)
    centre = _mean_shift(frames.surface, MEAN_SHIFT_REACHES if on_mode else ())
    window = Window(_align(known.surface, chosen, motion, centre, unit), ages, centre, ego, interval, elapsed)
    return window, Frames(*(field[:, length:] for field in known))


def elapsed_within(times: Tensor, length: int) -> Tensor:
    """(B, kept + T) -> (B, T, kept + T) seconds before each new frame. Those that a live step lacks are long ago."""
    kept, device = times.shape[1] - length, times.device
    back = torch.arange(length, device=device)[:, None] - torch.arange(-kept, length, device=device)
    return torch.where((back >= 0) & (back <= kept), (times[:, kept:, None] - times[:, None]).float(), LONG_AGO)


@fast
def _choose_earlier_on_cpu(
    times: np.ndarray, chains: np.ndarray, poses: np.ndarray, length: int, lags: np.ndarray
) -> tuple[np.ndarray, ...]:
    (batch, known), depth = times.shape, 1 + len(lags)
    chosen, ages = np.empty((batch, length, depth), np.int64), np.empty((batch * length, depth), np.float32)
    motion, ego = np.zeros((batch, length, depth, 4, 4), np.float32), np.zeros((batch, length, 4, 4), np.float32)
    interval, elapsed = np.empty((batch, length), np.float32), np.full((batch, length, known), LONG_AGO, np.float32)
    for b in range(batch):
        for t in range(length):
            now = known - length + t
            for frame in range(t, now + 1):
                elapsed[b, t, frame] = times[b, now] - times[b, frame]
            interval[b, t] = min(elapsed[b, t, now - 1], 1)
            for slot in range(depth + 1):  # The last is the previous frame, for `ego`.
                best, least = now - (slot == depth), np.float32(ITSELF)
                for frame in range(t, now if 0 < slot < depth else t):
                    misfit = abs(elapsed[b, t, frame] - np.float32(lags[slot - 1]))
                    if chains[b, frame] == chains[b, now] and elapsed[b, t, frame] != 0 and misfit < least:
                        best, least = frame, misfit
                if slot < depth:
                    chosen[b, t, slot], ages[b * length + t, slot] = best, elapsed[b, t, best]
                relative = motion[b, t, slot] if slot < depth else ego[b, t]
                for row in range(3):
                    for column in range(4):
                        total = 0.0
                        for k in range(3):
                            source = poses[b, best, k, column] - poses[b, now, k, 3] * (column == 3)
                            total += poses[b, now, k, row] * source
                        relative[row, column] = total
                relative[3, 3] = 1
    return chosen, ages, motion, ego, interval, elapsed


@with_cpu_kernel(_choose_earlier_on_cpu)
def _choose_earlier(
    times: Tensor, chains: Tensor, poses: Tensor, length: int, lags: tuple[float, ...]
) -> tuple[Tensor, ...]:
    """For each of the last `length` frames: the rows of itself and its earlier frames, and their ages and motions.

    Then its `ego`, `interval` and `elapsed`. A chain's first frame has no earlier ones, and stands in for them itself.
    """
    elapsed = elapsed_within(times, length)
    linked = torch.where(chains[:, None] == chains[:, -length:, None], elapsed, LONG_AGO)
    itself = torch.arange(times.shape[1] - length, times.shape[1], device=times.device).expand(len(times), -1)
    earlier = (torch.where(linked == 0, ITSELF, (linked - lag).abs()).argmin(-1) for lag in lags)
    chosen = torch.stack([itself, *earlier], -1)
    motion = between(gather(poses.flatten(2), chosen).unflatten(-1, (4, 4)), poses[:, -length:, None]).float()
    ego = between(poses[:, -length - 1 : -1], poses[:, -length:]).float()
    interval = (times[:, -length:] - times[:, -length - 1 : -1]).float().clamp_max(1)
    return chosen, elapsed.gather(2, chosen).flatten(0, 1), motion, ego, interval, elapsed


@fast
def _mean_shift_on_cpu(surface: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    batch, length, size, _ = surface.shape
    centre = np.empty((batch, length, 3), np.float32)
    for b in range(batch):
        for t in range(length):
            cx = cy = cz = np.float32(0)
            for step in range(1 + len(reaches)):
                scale = np.float32(1 / reaches[step - 1] ** 2 if step else 0)
                sx = sy = sz = total = np.float32(0)
                for i in range(size):
                    x, y, z = surface[b, t, i, 0], surface[b, t, i, 1], surface[b, t, i, 2]
                    square = ((x - cx) ** 2 + (y - cy) ** 2 + (z - cz) ** 2) * scale
                    weight = np.float32(1) / (np.float32(1) + square * square) ** 2
                    sx, sy, sz, total = sx + weight * x, sy + weight * y, sz + weight * z, total + weight
                cx, cy, cz = sx / total, sy / total, sz / total
            centre[b, t, 0], centre[b, t, 1], centre[b, t, 2] = cx, cy, cz
    return centre


@with_cpu_kernel(_mean_shift_on_cpu)
def _mean_shift(surface: Tensor, reaches: tuple[float, ...]) -> Tensor:
    """(B, T, 3) each frame's mean, moved towards its densest place by one step of mean shift for each reach."""
    points = surface[..., :3]
    centre = points.mean(2, keepdim=True)
    for reach in reaches:
        weights = 1 / (1 + ((points - centre).square().sum(-1, keepdim=True) / reach**2).square()).square()
        centre = (points * weights).sum(2, keepdim=True) / weights.sum(2, keepdim=True)
    return centre[:, :, 0]


@fast
def _align_on_cpu(
    surfaces: np.ndarray, chosen: np.ndarray, motion: np.ndarray, centre: np.ndarray, unit: float
) -> np.ndarray:
    batch, length, depth = chosen.shape
    aligned, scale = np.empty((batch * length, depth, surfaces.shape[2], 6), np.float32), np.float32(1 / unit)
    for frame in range(batch * length):
        b, t = frame // length, frame % length
        for slot in range(depth):
            source, target = surfaces[b, chosen[b, t, slot]], aligned[frame, slot]
            for axis in range(3):
                x, y, z, shift = motion[b, t, slot, axis]
                shift -= centre[b, t, axis]
                for i in range(len(source)):
                    target[i, axis] = (x * source[i, 0] + y * source[i, 1] + z * source[i, 2] + shift) * scale
                    target[i, 3 + axis] = x * source[i, 3] + y * source[i, 4] + z * source[i, 5]
    return aligned


@with_cpu_kernel(_align_on_cpu)
def _align(surfaces: Tensor, chosen: Tensor, motion: Tensor, centre: Tensor, unit: float) -> Tensor:
    """The chosen surfaces, each moved by its motion: see `Window.surfaces`."""
    earlier = gather(surfaces.flatten(2), chosen).unflatten(-1, (-1, 6))
    points = (apply(motion, earlier[..., :3]) - centre[:, :, None, None]) / unit
    return torch.cat([points, rotate(motion, earlier[..., 3:])], -1).flatten(0, 1)
