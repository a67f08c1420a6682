"""The gradient-aware image transformer: from a chunk of images to a feature for each frame. It may look ahead."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...model.blocks import TransformerLayer, mlp
from ...model.timeline import FRAME_WIDTH, recency_bias
from ..recipe import TeacherSettings
from .resnet import WIDTHS, ResNet18

MAP_WIDTH = 64


class ImageFeatures(NamedTuple):
    """What the image branch makes of a chunk of images."""

    maps: Tensor  # (B * T, MAP_WIDTH, h, w)
    image: Tensor  # (B, T, FRAME_WIDTH), as are the rest
    gradient: Tensor
    correlation: Tensor
    fused: Tensor


class Encoder(nn.Module):
    """A ResNet-18 with a positional encoding, which gives each image a feature map and a pooled feature."""

    def __init__(self, settings: TeacherSettings) -> None:
        super().__init__()
        self.trunk = ResNet18(settings.stages).eval()
        if settings.weights:
            self.trunk.load_pretrained(settings.weights)
        self.trunk.requires_grad_(settings.trunk_rate > 0).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        width = WIDTHS[settings.stages - 1]
        self.narrow = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, MAP_WIDTH))
        # Pooling would otherwise lose where things are, which tells actions apart.
        self.place = nn.Linear(2, MAP_WIDTH)
        self.widen = nn.Sequential(nn.ReLU(), nn.Linear(MAP_WIDTH, FRAME_WIDTH))

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """(B, T, 3, H, W) -> the maps (B * T, MAP_WIDTH, h, w), and the pooled features (B, T, FRAME_WIDTH)."""
        maps = self.trunk(images.flatten(0, 1).contiguous(memory_format=torch.channels_last)).permute(0, 2, 3, 1)
        axes = [torch.linspace(-2, 2, size, device=maps.device) for size in maps.shape[1:3]]
        maps = self.narrow(maps) + self.place(torch.stack(torch.meshgrid(*axes, indexing="ij"), -1))
        return maps.permute(0, 3, 1, 2), self.widen(maps).amax((1, 2)).unflatten(0, images.shape[:2]).float()


class SlidingWindow(nn.Module):
    """A learnt weighted sum over each frame's neighbours in time (equations 5 and 6)."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.full((size,), 1 / size))

    def forward(self, features: Tensor) -> Tensor:
        """(B, T, C) -> (B, T, C). The chunk's ends are padded by repeating them."""
        size = len(self.weights)
        padded = functional.pad(features.mT, ((size - 1) // 2, size // 2), mode="replicate")
        return (padded.unfold(-1, size, 1) * self.weights).sum(-1).mT


def temporal_gradient(images: Tensor, stride: int) -> Tensor:
    """Each frame less the one `stride` later. The chunk's last frames repeat the last whole difference."""
    differences = images[:, :-stride] - images[:, stride:]
    return torch.cat([differences, differences[:, -1:].expand_as(images[:, :stride])], 1)


def nearness_bias(time: Tensor) -> Tensor:
    """(B, T) seconds -> (B, HEADS, T, T) attention bias, the same forwards as backwards."""
    return recency_bias((time[:, :, None] - time[:, None]).abs().float(), torch.inf)


class GradientAwareTransformer(nn.Module):
    """X4D's image branch. It encodes the images and their temporal gradients, and fuses the two by cross-attention."""

    def __init__(self, settings: TeacherSettings) -> None:
        super().__init__()
        self.stride = settings.gradient_stride
        self.image_encoder, self.gradient_encoder = Encoder(settings), Encoder(settings)
        self.image_window, self.gradient_window = SlidingWindow(settings.window), SlidingWindow(settings.window)
        self.correlate = nn.Sequential(nn.LayerNorm(2 * FRAME_WIDTH), mlp(2 * FRAME_WIDTH, FRAME_WIDTH, FRAME_WIDTH))
        self.fuse = TransformerLayer(FRAME_WIDTH)

    def forward(self, images: Tensor, time: Tensor) -> ImageFeatures:
        """The features of (B, T, 3, H, W) images, taken at (B, T) seconds."""
        maps, image = self.image_encoder(images)
        _, gradient = self.gradient_encoder(temporal_gradient(images, self.stride))
        correlation = self.correlate(torch.cat([self.image_window(image), self.gradient_window(gradient)], -1)).float()
        return ImageFeatures(maps, image, gradient, correlation, self.fuse(correlation, nearness_bias(time), image))


class PlainImageBranch(nn.Module):
    """The ablation's teacher: each RGB frame on its own."""

    def __init__(self, settings: TeacherSettings) -> None:
        super().__init__()
        self.image_encoder = Encoder(settings)

    def forward(self, images: Tensor, time: Tensor) -> ImageFeatures:
        """The features of (B, T, 3, H, W) images. Every kind of frame feature is the image's own."""
        maps, image = self.image_encoder(images)
        return ImageFeatures(maps, image, image, image, image)
