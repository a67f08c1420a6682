"""Other bodies, viewpoints, speeds and frame rates, made from prepared frames."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from ..ops.neighbours import gather, nearest
from .recipe import AugmentSettings


def retime(views: np.ndarray, settings: AugmentSettings, rate_hz: float, rng: np.random.Generator) -> np.ndarray:
    """(views, frames) -> (frames,) at `rate_hz`, played at a speed that wanders, with some frames dropped."""
    times = views["time"][0] - views["time"][0, 0]
    span = times[-1] + 1e-3
    speed = np.exp(rng.uniform(-1, 1) * np.log1p(settings.speed))
    if not settings.resample:
        frames = views[rng.integers(len(views))].copy()
        frames["time"], frames["velocity"] = times / speed, _scaled(frames["velocity"], speed)
        return frames
    ticks = np.arange(0, span / speed, 1 / rate_hz)
    ticks = ticks[(rng.random(len(ticks)) > 0.02) | (ticks == 0)]
    wander = rng.uniform(-1, 1) * settings.speed * span / np.pi * np.sin(np.pi * ticks * speed / span)
    shown = np.rint(np.interp(ticks * speed + wander, times, np.arange(len(times)))).astype(int)
    frames = views[rng.integers(len(views), size=len(shown)), shown]
    frames["time"] = ticks
    # An onset goes to the first frame shown of its event, as its own frame may be skipped or repeated.
    events_begun = np.cumsum(views["onset"][0])[shown]
    frames["onset"] = np.diff(events_begun, prepend=0) > 0
    frames["velocity"] = _scaled(frames["velocity"], speed)
    return frames


def random_view(
    settings: AugmentSettings, rng: np.random.Generator, stretched: bool, amount: float = 1.0
) -> np.ndarray:
    """A 3x3 map that turns and scales. One that stretches too would make a moving sensor's poses non-rigid."""
    turn = Rotation.from_euler("xyz", settings.turn_deg * rng.uniform(-amount, amount, 3), degrees=True).as_matrix()
    sizes = np.exp(
        amount * (settings.scale * rng.uniform(-1, 1) + stretched * settings.stretch * rng.uniform(-1, 1, 3))
    )
    if settings.height:
        sizes[2] *= np.exp(settings.height * rng.uniform(-1, 1))
    return turn * sizes


def mirror(frames: np.ndarray, axes: str, mirrored: bool) -> np.ndarray:
    """The 3x3 map that swaps left and right, or leaves them. Any images are flipped to match, in place."""
    if mirrored and "image" in (frames.dtype.names or ()):
        frames["image"], frames["pixel"][..., 0] = frames["image"][:, :, ::-1], _scaled(frames["pixel"][..., 0], -1)
    return np.diag(np.where(mirrored & (np.arange(3) == (axes == "body")), -1, 1))


def deform(frames: np.ndarray, matrix: np.ndarray, pivot: np.ndarray, warp_m: float, rng: np.random.Generator) -> None:
    """In place: map the points about `pivot`, and push them about by a smooth random field."""
    linear = torch.tensor(matrix, dtype=torch.float32)
    surface = torch.from_numpy(frames["surface"].copy()).float()
    points = surface[..., :3] - torch.tensor(pivot, dtype=torch.float32)
    if warp_m:
        waves, phases, pushes = (torch.tensor(rng.normal(size=shape)).float() for shape in ((3, 8), 8, (8, 3)))
        points = points + torch.sin(points @ (2.5 * waves) + 3 * phases) @ (pushes * warp_m / 2)
    points = points @ linear.T + torch.tensor(pivot, dtype=torch.float32)
    normals = torch.nn.functional.normalize(surface[..., 3:] @ linear.inverse(), dim=-1)
    frames["surface"] = torch.cat([points, normals], -1).half().numpy()
    frames["velocity"] = (torch.from_numpy(frames["velocity"].copy()).float() @ linear.T).half().numpy()
    if "box" in (frames.dtype.names or ()):
        frames["box_centre"] = (frames["box_centre"] - pivot) @ matrix.T + pivot
        frames["box_heading"] = frames["box_heading"] @ matrix.T
        frames["box_size"] *= np.linalg.norm(matrix, axis=0)
    change = np.eye(4)
    change[:3, :3] = matrix
    frames["pose"] = change @ frames["pose"] @ np.linalg.inv(change)


def stray(frames: np.ndarray, settings: AugmentSettings, background: int, rng: np.random.Generator) -> None:
    """In place: bend and resize the path of whatever has left its first place, as no two people move alike."""
    points = torch.from_numpy(frames["surface"][..., :3].copy()).float()
    rest = points[:1].expand_as(points).contiguous()
    body = torch.from_numpy(frames["label"] != background)[..., None]
    gaps = (points - gather(rest, nearest(points, rest)[..., 0])).norm(dim=-1, keepdim=True)
    away = ((gaps - 0.05) / 0.3).clamp(0, 1) * body
    turns = rng.uniform(0, 3, 3) * frames["time"][:, None] + rng.uniform(0, 2 * np.pi, 3)
    bend = torch.tensor(settings.stray_m * rng.normal(size=3) * np.sin(turns) * 2**0.5).float()[:, None]
    # The pivot lies between the gesture and the body, about where a shoulder is.
    pivot = ((points * away).sum((0, 1)) / (away.sum() + 1e-6) + (points * body).sum((0, 1)) / (body.sum() + 1e-6)) / 2
    resize = torch.tensor(settings.gesture * (rng.uniform(-1, 0.5) + rng.uniform(-0.4, 0.4, 3))).float()
    frames["surface"][..., :3] = (points + away * (bend + resize * (points - pivot))).half().numpy()


def _scaled(halves: np.ndarray, factor: float) -> np.ndarray:
    return (torch.from_numpy(halves.copy()) * factor).numpy()  # NumPy's float16 arithmetic is very slow.
