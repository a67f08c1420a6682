"""The kernels in plain PyTorch: for a GPU without Triton, and for tracing."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

from . import OFF_PLANE_COST, PLANE_ROUNDS, PLANE_THICKNESS, SMALL_CLOUD, index_bits

PAIRS_AT_ONCE = 1 << 24
COMPONENT_ROUNDS = 6


class Blocks(NamedTuple):
    """Points with patches, as for `nearest_surface`, in blocks of near neighbours that a search can skip."""

    points: Tensor  # (8, blocks, size) coordinates, normal, weight, and the point's own index
    boxes: Tensor  # (7, blocks) the lowest and highest coordinates, and the least weight

    @staticmethod
    def of(points: Tensor, patches: Tensor) -> "Blocks":
        """Of (N, 3) and (N, 4). Copies of the last point fill the last block."""
        size = 32 if len(points) <= SMALL_CLOUD else 64
        places = torch.arange(-(-len(points) // size) * size, device=points.device).clamp_max(len(points) - 1)
        order = morton_codes(points).argsort(stable=True)[places]
        table = torch.cat([points[order].T, patches[order].T, order[None].float()]).view(8, -1, size)
        return Blocks(table, torch.cat([table[:3].amin(2), table[:3].amax(2), table[6:7].amin(2)]))


def farthest_points(points: Tensor, weights: Tensor, count: int) -> Tensor:
    scores, chosen = weights * 1e12, []
    for _ in range(count):
        chosen.append(_keys(scores).argmax(1, keepdim=True))
        pick = points.take_along_dim(chosen[-1][..., None], 1)
        scores = scores.minimum((points - pick).square().sum(-1) * weights)
    return torch.cat(chosen, 1)


def nearest(queries: Tensor, points: Tensor, count: int, patches: Tensor | None) -> Tensor:
    found = []
    for part in queries.split(max(1, PAIRS_AT_ONCE // points[..., 0].numel()), 1):
        offsets = part[:, :, None] - points[:, None]
        costs = offsets.square().sum(-1)
        if patches is not None:
            off = (offsets * patches[:, None, :, :3]).sum(-1)
            costs = (costs + OFF_PLANE_COST * off.square()) * patches[:, None, :, 3]
        found.append(_keys(costs).topk(count, largest=False).indices)
    return torch.cat(found, 1)


def nearest_in_blocks(queries: Tensor, rows: Tensor, blocks: Blocks, found: Tensor) -> None:
    table = blocks.points.flatten(1).T[None]
    found[rows] = table[0, nearest(queries[None], table[..., :3], 1, table[..., 3:7])[0, :, 0], 7].int()


def first_of_each(keys: Tensor) -> Tensor:
    ordered, order = keys.sort(stable=True)
    first = torch.cat([ordered[:1] >= 0, (ordered[1:] >= 0) & (ordered[1:] != ordered[:-1])])
    return torch.zeros_like(first).scatter(0, order, first)


def morton_codes(points: Tensor) -> Tensor:
    """(N, 3) -> (N,) int32 places along the Morton curve through the points' bounding cube, as in `morton_order`."""
    low = points.amin(0)
    # A GPU's single-precision division may be a little off.
    scale = (1023 / (points.amax(0) - low).amax().clamp_min(1e-9).double()).float()
    cells = ((points - low) * scale).int() & 1023
    for shift, bits in (16, 0x030000FF), (8, 0x0300F00F), (4, 0x030C30C3), (2, 0x09249249):
        cells = (cells | cells << shift) & bits
    return cells[:, 0] | cells[:, 1] << 1 | cells[:, 2] << 2


def fit_planes(cloud: Tensor, neighbours: Tensor, towards: Tensor) -> tuple[Tensor, Tensor]:
    patch = gather(cloud, neighbours)
    patch = patch - patch[:, :, :1]  # This is exact, so the mean's rounding is small beside the neighbourhood.
    patch = patch - patch.mean(2, keepdim=True)
    spread = patch.mT @ patch
    spread = spread / spread.diagonal(0, -2, -1).sum(-1).clamp_min(1e-12)[..., None, None]
    spread = spread + PLANE_THICKNESS * torch.eye(3, device=cloud.device)
    # The adjugate's strongest direction is the spread's weakest. Unlike eigh, this never waits for the GPU.
    adjugate = torch.linalg.cross(spread.roll(-1, -2), spread.roll(-2, -2))
    normals = towards
    for _ in range(PLANE_ROUNDS):
        normals = (adjugate * normals[..., None, :]).sum(-1)
    normals = normalize(normals, dim=-1, eps=1e-30)
    return normals, (spread * normals[..., None] * normals[..., None, :]).sum((-1, -2))


def gather_max(values: Tensor, neighbours: Tensor) -> Tensor:
    # One frame's copies are small, and a compiler makes none. ONNX has `embedding_bag` only as a slow loop.
    if torch.jit.is_tracing() or (len(values) == 1 and not values.requires_grad):
        return gather(values, neighbours).amax(2)
    peaks = embedding_bag(flat_rows(values, neighbours).flatten(0, 1), values.flatten(0, 1), mode="max")
    return peaks.unflatten(0, neighbours.shape[:2])


def connected_components(links: Tensor) -> Tensor:
    """By hooking and pointer jumping (Shiloach and Vishkin). A chain of over 2^rounds links may stay in pieces."""
    group, targets = torch.arange(len(links), device=links.device), links.T.flatten()
    for _ in range(COMPONENT_ROUNDS):
        ours, theirs = group.repeat(links.shape[1]), group[targets]
        # Hook the higher root to the lower, whichever way the link runs, then halve the paths to them.
        hooked = group.scatter_reduce(0, ours.maximum(theirs), ours.minimum(theirs), "amin")
        group = hooked[hooked[group]]
    return group


def gather(values: Tensor, indices: Tensor) -> Tensor:
    """Each cloud's rows at its indices: (B, N, C), (B, ...) -> (B, ..., C)."""
    rows = flat_rows(values, indices).flatten()
    return values.flatten(0, 1).index_select(0, rows).view(*indices.shape, values.shape[-1])


def flat_rows(values: Tensor, indices: Tensor) -> Tensor:
    """(B, ...) indices into each of (B, N, C) values -> the same into the (B * N, C) values."""
    batch, size, _ = values.shape
    if batch == 1:
        return indices
    return indices + torch.arange(0, batch * size, size, device=values.device).view(-1, *[1] * (indices.ndim - 1))


def _keys(values: Tensor) -> Tensor:
    indices = torch.arange(values.shape[-1], dtype=torch.int32, device=values.device)
    return (values.view(torch.int32) & ~index_bits(len(indices))) | indices
