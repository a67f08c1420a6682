"""The image branch, the image side of the cross-modal transformer, and their terms of the total loss (equation 12)."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ...config import ModelConfig
from ...datasets.thumbnails import jitter
from ...model.blocks import TransformerLayer, mlp
from ...model.heads import ActionHead
from ...model.timeline import FRAME_WIDTH, FrameFeatures
from ..losses import action_loss, point_loss
from ..recipe import TeacherSettings
from .image_transformer import MAP_WIDTH, GradientAwareTransformer, PlainImageBranch, nearness_bias
from .losses import temporal_consistency, temporal_contrast

PROJECTED_WIDTH = 64


class Teacher(nn.Module):
    """Learns the same tasks from images, and passes what it learns to the point network through shared losses."""

    def __init__(self, settings: TeacherSettings, config: ModelConfig, point_width: int) -> None:
        super().__init__()
        self.settings = settings
        self.branch = (GradientAwareTransformer if settings.kind == "x4d" else PlainImageBranch)(settings)
        self.modality = nn.Parameter(torch.randn(FRAME_WIDTH) / 2)
        self.action_head = ActionHead(FRAME_WIDTH, len(config.action_classes))
        self.condition = nn.Linear(FRAME_WIDTH, MAP_WIDTH)
        self.semantic_head = nn.Sequential(
            nn.ReLU(),
            nn.ConvTranspose2d(MAP_WIDTH, 32, 2, 2),
            nn.ReLU(),
            nn.Conv2d(32, max(1, len(config.point_classes) - 1), 1),
        )
        if settings.pixel_weight:
            self.to_pixel = nn.Sequential(nn.LayerNorm(point_width), mlp(point_width, MAP_WIDTH, MAP_WIDTH))
        names = ("correlation", "gradient", "image", "points", "fused")
        self.project = nn.ModuleDict({name: mlp(FRAME_WIDTH, FRAME_WIDTH, PROJECTED_WIDTH) for name in names})

    def forward(
        self,
        batch: dict[str, Tensor],
        points: FrameFeatures,
        shared: TransformerLayer,
        class_weights: Tensor,
        each_point: Tensor,
    ) -> dict[str, Tensor]:
        """Weighted losses. `points` are the point branch's frame features, and `shared` is its last transformer."""
        settings, project = self.settings, self.project
        images, pixels = jitter(batch["image"], batch["pixel"].float())
        features = self.branch(images, batch["time"])
        summaries = image_rows(shared, points.averaged, features.fused + self.modality, batch["time"])

        losses = {}
        if (batch["action"] >= 0).any():
            losses["image_action"] = settings.image_weight * action_loss(
                self.action_head(summaries)[0], batch["action"]
            )
        shown = (pixels.abs() < 1).all(-1).flatten(0, 1)
        if (labels := batch["label"].flatten(0, 1) * shown).any():
            maps = self.semantic_head(features.maps + self.condition(summaries).flatten(0, 1)[..., None, None])
            losses["image_point"] = settings.image_weight * point_loss(_at(maps, pixels), labels, class_weights)
        if settings.pixel_weight and shown.any():
            wanted = _at(features.maps.detach(), pixels)[shown]
            guessed = self.to_pixel(each_point[: len(shown)][shown]).float()
            losses["pixel"] = (
                settings.pixel_weight * (1 - functional.cosine_similarity(guessed, wanted - wanted.mean(0))).mean()
            )
        if settings.kind != "x4d":
            return losses

        second_view = self.branch(jitter(batch["image"], pixels)[0], batch["time"])
        both = project["correlation"](torch.cat([features.correlation, second_view.correlation])).flatten(0, 1)
        contrast = temporal_contrast(both, batch["action"].flatten().repeat(2), settings.temperature)
        gradient_image, point_image = (
            temporal_consistency(first, second, settings.temperature)
            for first, second in [
                (project["gradient"](features.gradient), project["image"](features.image)),
                # Not the traced features: telling frames apart is at odds with holding an action's evidence.
                (project["points"](points.pooled), project["fused"](features.fused)),
            ]
        )
        return losses | {
            "contrast": settings.contrast_weight * contrast,
            "gradient_image": settings.gradient_image_weight * gradient_image,
            "point_image": settings.point_image_weight * point_image,
        }


def _at(maps: Tensor, pixels: Tensor) -> Tensor:
    """(F, C, h, w), (B, T, S, 2) -> (F, S, C)."""
    places = pixels.flatten(0, 1).nan_to_num()[:, None]
    return functional.grid_sample(maps.float(), places, align_corners=False)[:, :, 0].mT


def image_rows(shared: TransformerLayer, points: Tensor, images: Tensor, time: Tensor) -> Tensor:
    """The cross-modal transformer's outputs for the image tokens, which read both modalities.

    Its mask hides images from the point tokens. So their rows need no images, and `Timeline` has computed them.
    """
    return shared(images, nearness_bias(time).repeat(1, 1, 1, 2), torch.cat([points, images], 1))
