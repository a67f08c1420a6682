"""What fine-tuning does differently for each kind of base model: a LiDAR's, a person's, or a hand's at a table."""

from typing import Any, NamedTuple

from ..config import ModelConfig

# With point labels alone, short chunks are enough, and the point losses use every frame.
POINTS_ONLY = {"chunk": 4, "label_every": 1, "overlap_weight": 1}


class Preset(NamedTuple):
    """Fine-tuning's defaults for one base model."""

    recipe: dict[str, Any]  # keys of a `Recipe`
    needs_replay_data: bool = False  # Simulated traffic is mixed in, so that the model does not forget motion.


def preset_for(base: ModelConfig, new_actions: bool) -> Preset:
    """The preset for this base model. None mirrors, as a user's classes may well tell left from right."""
    network = base.network
    if network.backbone == "scan":
        augment = {"mirror": False, "turn_deg": (3, 3, 180), "scale": 0.08, "speed": 0.1, "resample": False}
        return Preset(POINTS_ONLY | {"chunk": 2, "streams": 3, "augment": augment}, needs_replay_data=not new_actions)
    augment = {"mirror": False}
    if network.sampling != "change":  # It is not for people, and the default deformations are sized for a whole body.
        augment |= {"warp_m": network.radius / 4, "stray_m": 0, "gesture": 0}
    return Preset(({} if new_actions else POINTS_ONLY) | {"augment": augment})
