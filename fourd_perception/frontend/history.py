"""Recent frames, brought into the current sensor's frame. Which ones are read follows from stamps, not counts."""

from typing import NamedTuple

import torch
from torch import Tensor

from ..config import NetworkSettings
from ..ops.neighbours import gather
from ..ops.transforms import apply, between, rotate

NEVER = -1e6


class Frames(NamedTuple):
    """T consecutive frames of each of B streams."""

    surface: Tensor  # (B, T, S, 6) sampled points and their normals, in the sensor's frame
    pose: Tensor  # (B, T, 4, 4) float64
    time: Tensor  # (B, T) float64 seconds since the stream began
    chain: Tensor  # (B, T) int32; a frame is compared only with those of its chain, see `stream.Link`

    @staticmethod
    def empty(batch: int, settings: NetworkSettings, device: torch.device) -> "Frames":
        pose = torch.eye(4, dtype=torch.float64, device=device).repeat(batch, settings.kept_frames, 1, 1)
        time = torch.full((batch, settings.kept_frames), NEVER, dtype=torch.float64, device=device)
        surface = torch.zeros(batch, settings.kept_frames, settings.samples, 6, device=device)
        return Frames(surface, pose, time, torch.zeros_like(time, dtype=torch.int32))


class Window(NamedTuple):
    """Each frame with its past, in units of the token radius, about the frame's own centre. F is B times T."""

    surfaces: Tensor  # (F, 1 + lags, S, 6): the frame, then the earlier ones
    ages: Tensor  # (F, 1 + lags) seconds
    centre: Tensor  # (B, T, 3) in the sensor's frame
    ego: Tensor  # (B, T, 4, 4) from the previous frame's sensor to this one's
    interval: Tensor  # (B, T) seconds since the previous frame
    elapsed: Tensor  # (B, T, kept + T) seconds since each known frame; huge for those that may not be read

    @property
    def points(self) -> Tensor:
        return self.surfaces[:, 0, :, :3]


def elapsed_within(times: Tensor, length: int) -> Tensor:
    """(B, kept + T) -> (B, T, kept + T) seconds before each new frame. Those that a live step lacks are long ago."""
    kept, device = times.shape[1] - length, times.device
    back = torch.arange(length, device=device)[:, None] - torch.arange(-kept, length, device=device)
    return torch.where((back >= 0) & (back <= kept), (times[:, kept:, None] - times[:, None]).float(), -NEVER)


def look_back(history: Frames, frames: Frames, lags: Tensor, settings: NetworkSettings) -> tuple[Window, Frames]:
    length, radius = frames.time.shape[1], settings.radius
    known = Frames(*(torch.cat(pair, 1) for pair in zip(history, frames, strict=True)))

    # The earlier frame nearest to each lag. A chain's first frame has none, and stands in for them itself.
    elapsed = elapsed_within(known.time, length)
    linked = torch.where(known.chain[:, None] == frames.chain[..., None], elapsed, -NEVER)[:, :, None]
    misfit = torch.where(linked == 0, 1e3, (linked - lags[:, None]).abs())
    chosen = misfit.argmin(-1)  # (B, T, lags)
    ages = elapsed.gather(2, chosen).flatten(0, 1)

    points = frames.surface[..., :3]
    centre = _densest(points) if settings.sampling == "change" else points.mean(2)
    motion = between(gather(known.pose.flatten(2), chosen).unflatten(-1, (4, 4)), frames.pose[:, :, None]).float()
    earlier = gather(known.surface.flatten(2), chosen).unflatten(-1, (-1, 6))
    earlier_points = (apply(motion, earlier[..., :3]) - centre[:, :, None, None]) / radius
    earlier = torch.cat([earlier_points, rotate(motion, earlier[..., 3:])], -1).flatten(0, 1)
    points = ((points - centre[:, :, None]) / radius).flatten(0, 1)
    current = torch.cat([points, frames.surface[..., 3:].flatten(0, 1)], -1)

    ego = between(known.pose[:, -length - 1 : -1], frames.pose).float()
    ego[..., :3, 3] /= radius
    window = Window(
        surfaces=torch.cat([current[:, None], earlier], 1),
        ages=torch.nn.functional.pad(ages, (1, 0)),
        centre=centre / radius,
        ego=ego,
        interval=(frames.time - known.time[:, -length - 1 : -1]).float().clamp_max(1),
        elapsed=elapsed,
    )
    return window, Frames(*(field[:, length:] for field in known))


def _densest(points: Tensor) -> Tensor:
    """The middle of the focus, which holds most of the sample, by mean shift."""
    centre = points.mean(2, keepdim=True)
    for reach in (0.7, 0.7, 1.0):
        weights = 1 / (1 + ((points - centre).square().sum(-1, keepdim=True) / reach**2).square()).square()
        centre = (points * weights).sum(2, keepdim=True) / weights.sum(2, keepdim=True)
    return centre[:, :, 0]
