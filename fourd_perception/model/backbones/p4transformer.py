"""P4Transformer (Fan, Yang and Kankanhalli, 2021)."""

from torch import Tensor, nn

from ...config import NetworkSettings
from ...frontend.patches import Patches
from ..blocks import TransformerLayer, distance_bias
from .convolution import Backbone


class P4Transformer(Backbone):
    """Every token attends to every other."""

    def __init__(self, settings: NetworkSettings) -> None:
        super().__init__(settings)
        self.layers = nn.ModuleList(TransformerLayer(settings.width) for _ in range(settings.layers))

    def relate(self, features: Tensor, patches: Patches) -> tuple[Tensor, Tensor]:
        features = self._attend(features, distance_bias(patches.anchors, patches.anchors))
        return features, features

    def _attend(self, features: Tensor, bias: Tensor) -> Tensor:
        for layer in self.layers:
            features = layer(features, bias)
        return features
