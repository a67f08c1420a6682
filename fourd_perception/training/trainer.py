"""The training loop: chunks of many streams, with each stream's state carried from one chunk to the next."""

import math
import time
from pathlib import Path

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn
from tqdm import tqdm

from ..devices import choose_device, keep_freed_memory
from ..io.files import atomically, require_empty
from ..model.folder import save_model
from ..model.history import Frames
from ..model.network import Network
from ..model.settings import Description
from ..model.tensors import leaves, map_tensors
from .cache import prepared_clips
from .datasets import Dataset, open_dataset
from .losses import Truth, balancing_weights, task_losses
from .optimiser import Muon
from .recipe import Recipe
from .streams import Batches, StreamMaker

CHECKPOINT = "checkpoint.pt"
CHECKPOINT_EVERY_S = 30


def train(recipe: Recipe, data: Path | None, out: Path, device: str = "auto", cache: Path | None = None) -> None:
    """Write a model to `out`. If `out` holds an unfinished run of this recipe, carry on with it."""
    keep_freed_memory()
    dataset = open_dataset(recipe, data)
    _claim(out, recipe)
    trainer = Trainer(recipe, dataset, prepared_clips(dataset, recipe, cache or out / "cache"), choose_device(device))
    if (out / CHECKPOINT).exists():
        trainer.restore(out / CHECKPOINT)
    saved, smoothed = time.monotonic(), dict[str, float]()
    with tqdm(total=recipe.steps, initial=trainer.step, desc="Training", unit="step", mininterval=1) as progress:
        while trainer.step < recipe.steps:
            smoothed = {name: 0.98 * smoothed.get(name, loss) + 0.02 * loss for name, loss in trainer.advance().items()}
            progress.set_postfix(smoothed, refresh=False)
            progress.update()
            if time.monotonic() - saved > CHECKPOINT_EVERY_S:
                trainer.save(out / CHECKPOINT)
                saved = time.monotonic()
    trainer.save(out / CHECKPOINT)
    save_model(out, trainer.description, trainer.average.module)  # type: ignore[arg-type]


def _claim(out: Path, recipe: Recipe) -> None:
    path = out / "recipe.json"
    if not path.exists():
        require_empty(out)
        out.mkdir(parents=True, exist_ok=True)
        path.write_text(recipe.model_dump_json(indent=1), encoding="utf-8")
    elif Recipe.model_validate_json(path.read_bytes()) != recipe:
        raise FileExistsError(f"{out} holds a run of another recipe; choose another --out, or delete it")


class Trainer:
    def __init__(self, recipe: Recipe, dataset: Dataset, clips: list[np.ndarray], device: torch.device) -> None:
        self.recipe, self.dataset, self.device = recipe, dataset, device
        self.description = Description(
            name=recipe.name,
            point_classes=dataset.point_classes,
            action_classes=dataset.action_classes,
            range_m=recipe.range_m,
            rate_hz=dataset.rate_hz,
            moving_speed=dataset.moving_speed,
            training_data=dataset.credit,
            network=recipe.network,
            decoder=recipe.decoder,
        )
        torch.manual_seed(recipe.seed)
        self.network = Network(self.description).to(device)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(max(0, 1 - 20 / recipe.steps)))
        self.optimiser = Muon(self.network.parameters(), recipe.learning_rate, recipe.weight_decay)
        self.batches = Batches(StreamMaker(clips, dataset, recipe), recipe.streams, recipe.chunk)
        self.initial_state = self.state = self.network.initial_state(recipe.streams)
        counts = sum(np.bincount(clip["label"][0, ::8].ravel(), minlength=len(dataset.point_classes)) for clip in clips)
        self.class_weights = balancing_weights(torch.tensor(counts, device=device))
        self.step = 0

    def advance(self) -> dict[str, float]:
        recipe = self.recipe
        torch.manual_seed(recipe.seed * recipe.steps + self.step)
        records, fresh = self.batches.next()
        batch = {name: torch.from_numpy(records[name].copy()).to(self.device) for name in records.dtype.names or ()}
        restart = torch.tensor(fresh, device=self.device)
        state = map_tensors(
            lambda new, old: torch.where(restart.view(-1, *[1] * (old.ndim - 1)), new, old),
            self.initial_state,
            self.state,
        )
        labelled = slice(self.step % min(recipe.label_every, records.size), None, recipe.label_every)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=_has_fast_bfloat16(self.device)):
            frames = Frames(batch["surface"].float(), batch["pose"], batch["time"])
            prediction, state = self.network(frames, state, labelled)
        self.state = map_tensors(torch.Tensor.detach, state)

        labels, velocity = (batch[name].flatten(0, 1)[labelled] for name in ("label", "velocity"))
        truth = Truth(batch["action"].long(), batch["onset"], labels.long(), velocity.float())
        losses = task_losses(prediction, truth, self.class_weights, self.dataset.moving_speed)
        self.optimiser.zero_grad()
        torch.stack(
            [loss * (recipe.point_weight if name == "point" else 1) for name, loss in losses.items()]
        ).sum().backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0, error_if_nonfinite=True)
        self.step += 1
        share = self.step / recipe.steps
        for group in self.optimiser.param_groups:
            group["lr"] = recipe.learning_rate * min(20 * share, (1.02 + math.cos(math.pi * share)) / 2)
        self.optimiser.step()
        self.average.update_parameters(self.network)
        return {name: loss.item() for name, loss in losses.items()}

    def save(self, path: Path) -> None:
        parts = {name: getattr(self, name).state_dict() for name in ("network", "average", "optimiser")}
        with atomically(path) as partial:
            torch.save(
                {**parts, "step": self.step, "lanes": self.batches.positions, "state": leaves(self.state)}, partial
            )

    def restore(self, path: Path) -> None:
        saved = torch.load(path, self.device, weights_only=True)
        for name in ("network", "average", "optimiser"):
            getattr(self, name).load_state_dict(saved[name])
        self.step, self.batches.positions = saved["step"], saved["lanes"]
        self.state = map_tensors(lambda _: saved["state"].pop(0), self.state)


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
