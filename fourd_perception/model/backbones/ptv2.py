"""Point Transformer V2 (Wu et al., 2022)."""

from torch import Tensor, nn

from ...config import NetworkSettings
from ...frontend.patches import Patches
from ...ops.neighbours import gather
from ..blocks import mlp, pool_cells, squash
from .convolution import Backbone

GROUPS = 4
POINT_WIDTH = 32


class PointTransformerV2(Backbone):
    """Grouped vector attention among the points, pooling by partition, and the same attention among the tokens."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.embed = nn.Linear(3, POINT_WIDTH)
        self.among_points = GroupedVectorAttention(POINT_WIDTH)
        self.widen = nn.Linear(POINT_WIDTH, settings.width)
        self.layers = nn.ModuleList(GroupedVectorAttention(settings.width) for _ in range(settings.layers))

    def relate(self, features: Tensor, patches: Patches) -> tuple[Tensor, Tensor]:
        points, normals = patches.surfaces[:, 0].split(3, -1)
        fine = self.among_points(self.embed(normals), 3 * points, patches.neighbours)
        # The cells are the anchors' own, not a grid's, so that their number is fixed.
        features = features + self.widen(pool_cells(fine, patches.nearest_anchors[..., 0], features.shape[1]))
        for layer in self.layers:
            features = layer(features, patches.anchors, patches.anchor_links)
        return features, features


class GroupedVectorAttention(nn.Module):
    """Each group of channels has its own attention weights over a point's neighbours."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.position = mlp(3, 16, 2 * width)
        self.weigh = mlp(width, 16, GROUPS)
        self.out = nn.Linear(width, width)

    def forward(self, features: Tensor, points: Tensor, neighbours: Tensor) -> Tensor:
        query, key, value = self.project(features).chunk(3, -1)
        multiplier, bias = self.position(squash(gather(points, neighbours) - points[:, :, None], 4)).chunk(2, -1)
        weights = self.weigh((gather(key, neighbours) - query[:, :, None]) * (1 + multiplier) + bias).softmax(2)
        values = (gather(value, neighbours) + bias).view(*neighbours.shape, GROUPS, -1)
        return features + self.out((values * weights[..., None]).sum(2).flatten(2).relu())
