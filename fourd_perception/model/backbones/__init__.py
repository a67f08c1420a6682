"""From a frame's neighbourhoods to its tokens."""

from .convolution import Backbone, Tokens
from .p4transformer import P4Transformer
from .pptr import PPTr
from .ptv2 import PointTransformerV2
from .scan import ScanBackbone

__all__ = ["BACKBONES", "Tokens"]
BACKBONES: dict[str, type[Backbone | ScanBackbone]] = {
    "p4transformer": P4Transformer, "pptr": PPTr, "ptv2": PointTransformerV2, "scan": ScanBackbone,
}  # fmt: skip
