"""The papers' three backbones. They share the 4D convolution, and differ in how a frame's tokens are related."""

from torch import Tensor, nn

from ...config import NetworkSettings
from ...ops.neighbours import gather, nearest, nearest_surface
from ..blocks import TransformerLayer, distance_bias, mlp, squash
from .convolution import Backbone
from .scan import ScanBackbone

PRIMITIVES = 8
VECTOR_NEIGHBOURS = 8
VECTOR_GROUPS = 4
POINT_WIDTH = 32
EXCLUDED = -1e4


class P4Transformer(Backbone):
    """Fan, Yang and Kankanhalli, 2021: every token attends to every other."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.layers = nn.ModuleList(TransformerLayer(settings.width) for _ in range(settings.layers))

    def relate(self, features: Tensor, surface: Tensor) -> tuple[Tensor, Tensor]:
        anchors = surface[:, : self.anchors, :3]
        features = self._attend(features, distance_bias(anchors, anchors))
        return features, features

    def _attend(self, features: Tensor, bias: Tensor) -> Tensor:
        for layer in self.layers:
            features = layer(features, bias)
        return features


class PPTr(P4Transformer):
    """Wen et al., 2022: tokens attend within their planar primitive, and then the primitives to one another."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.digest_size = min(PRIMITIVES, settings.anchors)
        self.across = nn.ModuleList(TransformerLayer(settings.width) for _ in range(settings.layers))

    def relate(self, features: Tensor, surface: Tensor) -> tuple[Tensor, Tensor]:
        anchors, (seeds, normals) = surface[:, : self.anchors, :3], surface[:, : self.digest_size].split(3, -1)
        primitive = nearest_surface(anchors, seeds, nn.functional.pad(normals, (0, 1), value=1))
        apart = primitive[:, None, :, None] != primitive[:, None, None]
        features = self._attend(features, distance_bias(anchors, anchors) + EXCLUDED * apart)
        primitives = pool_cells(features, primitive, self.digest_size)
        for layer in self.across:
            primitives = layer(primitives, distance_bias(seeds, seeds))
        return features + gather(primitives, primitive), primitives


class PointTransformerV2(Backbone):
    """Wu et al., 2022: grouped vector attention among the points, pooling by partition, and again among the tokens."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.embed = nn.Linear(3, POINT_WIDTH)
        self.among_points = GroupedVectorAttention(POINT_WIDTH)
        self.widen = nn.Linear(POINT_WIDTH, settings.width)
        self.layers = nn.ModuleList(GroupedVectorAttention(settings.width) for _ in range(settings.layers))

    def relate(self, features: Tensor, surface: Tensor) -> tuple[Tensor, Tensor]:
        points, anchors = surface[..., :3], surface[:, : self.anchors, :3]
        fine = self.among_points(self.embed(surface[..., 3:]), 3 * points)
        # The cells are the anchors' own, not a grid's, so that their number is fixed.
        features = features + self.widen(pool_cells(fine, nearest(points, anchors)[..., 0], self.anchors))
        for layer in self.layers:
            features = layer(features, anchors)
        return features, features


class GroupedVectorAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.position = mlp(3, 16, 2 * width)
        self.weigh = mlp(width, 16, VECTOR_GROUPS)
        self.out = nn.Linear(width, width)

    def forward(self, features: Tensor, points: Tensor) -> Tensor:
        around = nearest(points, points, min(VECTOR_NEIGHBOURS, points.shape[1]))
        query, key, value = self.project(features).chunk(3, -1)
        multiplier, bias = self.position(squash(gather(points, around) - points[:, :, None], 4)).chunk(2, -1)
        weights = self.weigh((gather(key, around) - query[:, :, None]) * (1 + multiplier) + bias).softmax(2)
        values = (gather(value, around) + bias).unflatten(-1, (VECTOR_GROUPS, -1))
        return features + self.out((values * weights[..., None]).sum(2).flatten(2).relu())


def pool_cells(features: Tensor, cell: Tensor, cells: int) -> Tensor:
    """(F, N, C), (F, N) -> (F, cells, C): the maximum over each cell's members, or zero if it has none."""
    pooled = features.new_zeros(len(features), cells, features.shape[-1])
    return pooled.scatter_reduce(1, cell[..., None].expand_as(features), features, "amax", include_self=False)


BACKBONES: dict[str, type[Backbone | ScanBackbone]] = {
    "p4transformer": P4Transformer, "pptr": PPTr, "ptv2": PointTransformerV2, "scan": ScanBackbone,
}  # fmt: skip
