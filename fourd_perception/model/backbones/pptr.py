"""Point Primitive Transformer (Wen et al., 2022)."""

from torch import Tensor, nn

from ...config import NetworkSettings
from ...frontend.patches import PRIMITIVES, Patches
from ...ops.neighbours import gather
from ..blocks import TransformerLayer, distance_bias, pool_cells
from .p4transformer import P4Transformer

EXCLUDED = -1e4


class PPTr(P4Transformer):
    """Tokens attend within their planar primitive, and then the primitives to one another."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.cached_tokens = min(PRIMITIVES, settings.anchors)
        self.across = nn.ModuleList(TransformerLayer(settings.width) for _ in range(settings.layers))

    def relate(self, features: Tensor, patches: Patches) -> tuple[Tensor, Tensor]:
        anchors, primitive = patches.anchors, patches.anchor_links[..., 0]
        apart = primitive[:, None, :, None] != primitive[:, None, None]
        features = self._attend(features, distance_bias(anchors, anchors) + EXCLUDED * apart.float())
        primitives, seeds = pool_cells(features, primitive, self.cached_tokens), anchors[:, : self.cached_tokens]
        for layer in self.across:
            primitives = layer(primitives, distance_bias(seeds, seeds))
        return features + gather(primitives, primitive), primitives
