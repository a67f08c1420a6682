"""`fourd train`: a run's folder, its progress and its checkpoints, in one process or in several under torchrun."""

import io
import json
import os
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.utils import broadcast_object_list
from tqdm import tqdm

from ..datasets import Dataset, open_dataset
from ..devices import CPU, choose_device, requested_device
from ..model.checkpoint import load_model, save_model, shipped_names
from ..system.allocator import keep_freed_memory
from ..system.files import atomically, require_empty
from .cores import CoreShare, seconds_kept_waiting
from .progress import Progress
from .recipe import Recipe
from .trainer import Trainer, describe

CHECKPOINT, RUN = "checkpoint.pt", "run.json"
CHECKPOINT_EVERY = 50
LOG_EVERY = 10
FEWEST_STEPS = 5  # however short the time


def train(
    recipe: Recipe,
    data: Dataset | Path | None,
    out: Path,
    device: str = "auto",
    cache: Path | None = None,
    deadline: float | None = None,
) -> Progress:
    """Write a model to `out`. If `out` holds a run of this recipe with steps still to do, carry on with it.

    A `deadline`, on the monotonic clock, squeezes the schedule into the time that is left.
    """
    keep_freed_memory()
    dataset = data if isinstance(data, Dataset) else open_dataset(recipe.data, data)
    describe(recipe, dataset)  # Whatever is wrong with the recipe should show before the slow part.
    if recipe.init:
        load_model(recipe.init)
    accelerator = make_accelerator(recipe, training_device(device), out)
    main = accelerator.is_main_process
    if deadline and accelerator.num_processes > 1:
        raise ValueError("--minutes is for one process; under torchrun, set steps")
    if main:
        claim(out, recipe, dataset.origin)
    accelerator.wait_for_everyone()
    cache = cache or out / "cache"
    own_share = slice(accelerator.local_process_index, None, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    prepare(dataset, recipe, cache, own_share)
    accelerator.wait_for_everyone()
    clips = prepare(dataset, recipe, cache)
    with CoreShare() as cores:
        trainer = Trainer(recipe, dataset, clips, accelerator)
        # Only the first machine has the folder.
        saved = _read_checkpoint(out) if main else None
        if saved := broadcast_object_list([saved])[0]:
            trainer.restore(saved)
        progress = _finish(trainer, out, deadline, cores)
    if main:
        save_model(out, *trainer.learner.export(trainer.average.module))
    accelerator.end_training()
    return progress


def prepare(dataset: Dataset, recipe: Recipe, cache: Path, share: slice = slice(None)) -> list[Path]:
    """The files of a `share` of the prepared recordings, which are made if the cache lacks them."""
    with CoreShare() as cores:
        adjusting = replace(dataset, recordings=cores.adjusting(dataset.recordings))
        return recipe.preparer(adjusting).cached(cache, share)


def steps_done(out: Path) -> int:
    """The steps that the run in this folder had taken at its last checkpoint."""
    saved = _read_checkpoint(out)
    return saved["step"] if saved else 0


def _read_checkpoint(out: Path) -> dict[str, Any] | None:
    return torch.load(out / CHECKPOINT, "cpu", weights_only=True) if (out / CHECKPOINT).exists() else None


def _write_checkpoint(out: Path, checkpoint: dict[str, Any]) -> None:
    # PyTorch's own writer turns a full disk into a RuntimeError that names neither the file nor the cause.
    buffer = io.BytesIO()
    torch.save(checkpoint, buffer)
    with atomically(out / CHECKPOINT) as path:
        path.write_bytes(buffer.getbuffer())


def _finish(trainer: Trainer, out: Path, deadline: float | None, cores: CoreShare) -> Progress:
    accelerator, steps = trainer.accelerator, trainer.recipe.steps
    main = accelerator.is_main_process
    accelerator.init_trackers("curves", init_kwargs={"tensorboard": {"purge_step": trainer.step + 1}})
    smoothed, began, share_before = dict[str, float](), time.monotonic(), trainer.share
    first_step = trainer.step
    waited_before = seconds_kept_waiting()
    with tqdm(desc="Training", total=steps, initial=trainer.step, unit="step", mininterval=1, disable=not main) as bar:
        while trainer.share < 1:
            cores.adjust()
            least_share = 0.0
            if deadline:  # The schedule keeps pace with the clock, if that is ahead of the steps.
                spent = (time.monotonic() - began) / max(deadline - began, 1e-9)
                least_share = min(
                    share_before + (1 - share_before) * spent, (trainer.step - first_step + 1) / FEWEST_STEPS
                )
            for name, loss in trainer.advance(least_share).items():
                smoothed[name] = 0.95 * smoothed.get(name, loss) + 0.05 * loss
            bar.total = round(trainer.step / trainer.share)
            bar.set_postfix(smoothed, refresh=False)
            bar.update()
            if trainer.step % LOG_EVERY == 0:
                accelerator.log({f"loss/{name}": loss for name, loss in smoothed.items()}, trainer.step)
            if trainer.step % CHECKPOINT_EVERY == 0 or trainer.share == 1:
                checkpoint = trainer.checkpoint()
                if main:
                    _write_checkpoint(out, checkpoint)
    waited = seconds_kept_waiting() - waited_before
    return Progress(trainer.step, steps, waited / (time.monotonic() - began))


def training_device(name: str) -> torch.device:
    """The device to train on. Under torchrun a broken GPU is an error, as the others would wait for a CPU."""
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and requested_device(name) != CPU:
        return choose_device(f"cuda:{int(os.environ.get('LOCAL_RANK', 0)) % torch.cuda.device_count()}")
    return choose_device(name)


def make_accelerator(recipe: Recipe, device: torch.device, out: Path) -> Accelerator:
    """Accelerate, set to the recipe's precision and to write TensorBoard's curves to `out`."""
    precision: str = recipe.precision
    if precision == "auto":
        precision = "bf16" if _has_fast_bfloat16(device) else "no"
    if device.type == "cuda" and "LOCAL_RANK" not in os.environ:
        torch.cuda.set_device(device)
    return Accelerator(
        cpu=device.type == "cpu",
        mixed_precision=precision,
        log_with="tensorboard",
        project_dir=str(out),
        kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
    )


def _has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()


def claim(out: Path, recipe: Recipe, origin: str) -> None:
    """Record in `out` which run it holds. Raises FileExistsError if it has another's results or checkpoints."""
    run = _identity({"data": origin, "recipe": recipe.model_dump(mode="json")})
    has_checkpoint = (out / CHECKPOINT).exists() or any(out.glob(f"*/{CHECKPOINT}"))  # Fine-tuning has stages.
    if not (out / RUN).exists() or ((out / "model.yaml").exists() and not has_checkpoint):
        require_empty(out)
    elif has_checkpoint and (earlier := _identity(json.loads((out / RUN).read_bytes()))) != run:
        keys = [key for key, value in run["recipe"].items() if earlier["recipe"].get(key) != value]
        difference = f"of another recipe, which differs in {', '.join(keys)}" if keys else "on other data or labels"
        raise FileExistsError(f"{out} holds a run {difference}; to resume it give what it had, or choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    with atomically(out / RUN) as path:
        path.write_text(json.dumps(run, indent=1), encoding="utf-8")


def _identity(run: dict[str, Any]) -> dict[str, Any]:
    """A run's record, with one spelling for each path in its recipe."""
    recipe = run["recipe"]
    if recipe["init"] and recipe["init"] not in shipped_names():
        recipe["init"] = str(Path(recipe["init"]).expanduser().resolve())
    if recipe["data"].get("backgrounds"):
        recipe["data"]["backgrounds"] = str(Path(recipe["data"]["backgrounds"]).expanduser().resolve())
    return run
