"""The neighbourhoods that the papers' backbones read. Lengths are in token radii."""

from typing import NamedTuple

from torch import Tensor
from torch.nn.functional import pad

from ..config import NetworkSettings
from ..ops.neighbours import gather, nearest, nearest_surface
from .flow import residual_flow
from .history import Window

PRIMITIVES = 8  # of PPTr


class Patches(NamedTuple):
    """For F frames of S sampled points, the first A of which are the anchors that become tokens."""

    anchors: Tensor  # (F, A, 3)
    velocity: Tensor  # (F, A, 3)
    surfaces: Tensor  # (F, 1 + lags, S, 6) as in a `Window`
    flow: Tensor  # (F, S, 3) radii a second
    tube_flow: Tensor  # (F, A, K, 3) that of each anchor's nearest points
    tubes: Tensor  # (F, 1 + lags, A, K) each anchor's nearest points, in the frame and in each earlier one
    neighbours: Tensor  # (F, S, K) each point's nearest points
    nearest_anchors: Tensor  # (F, S, K)
    # What relates the anchors: (F, A, 1) its primitive for PPTr, and (F, A, K) its neighbours for Point Transformer V2.
    anchor_links: Tensor


def find_patches(window: Window, neighbours: Tensor | None, settings: NetworkSettings) -> Patches:
    """`neighbours` are the points' own, if the sampler's are still at hand."""
    counts, (frames, depth) = settings.input.neighbours, window.ages.shape
    points = window.surfaces[:, 0, :, :3].contiguous()
    anchors = points[:, : settings.anchors].contiguous()
    if neighbours is None or neighbours.shape[-1] != counts.point:
        neighbours = nearest(points, points, counts.point)

    centres = anchors[:, None].expand(-1, depth, -1, -1).flatten(0, 1)
    tubes = nearest(centres, window.surfaces.flatten(0, 1)[..., :3], counts.tube).unflatten(0, (frames, depth))
    displacement = residual_flow(points, neighbours[..., : counts.flow], window.surfaces[:, 1], counts.flow_rounds)
    flow = displacement / window.ages[:, 1, None, None].clamp_min(0.01)
    tube_flow = gather(flow, tubes[:, 0, :, : counts.token_flow])
    return Patches(
        anchors, tube_flow.mean(2), window.surfaces, flow, tube_flow, tubes, neighbours,
        nearest(points, anchors, counts.anchors), _link_anchors(anchors, window, tubes, settings),
    )  # fmt: skip


def _link_anchors(anchors: Tensor, window: Window, tubes: Tensor, settings: NetworkSettings) -> Tensor:
    if settings.backbone == "pptr":  # A primitive is the anchors nearest to one of the first anchors' tangent planes.
        seeds, normals = window.surfaces[:, 0, : min(PRIMITIVES, settings.anchors)].split(3, -1)
        return nearest_surface(anchors, seeds, pad(normals, (0, 1), value=1))[..., None]
    if settings.backbone == "ptv2":
        return nearest(anchors, anchors, min(settings.input.neighbours.point, settings.anchors))
    return tubes[:, 0, :, :0]
