"""`fourd ablate`: train a recipe with parts switched off and on, over several seeds, and tabulate the scores."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..datasets import msr, open_dataset
from ..datasets.cache import Preparer, open_clip
from ..devices import choose_device
from ..evaluation.batched import end_to_end, score_streams
from ..model.checkpoint import load_model
from ..system.files import atomically
from .recipe import Recipe
from .run import train

VARIANTS = {
    "no_memory": ["network.memory=[]"],
    "geometry": ["network.memory=[geometry]"],
    "motion": ["network.memory=[motion]"],
    "both": [],
    "both_rgb": ["teacher.kind=rgb"],
    "both_x4d": ["teacher.kind=x4d"],
    # The gated moving averages remember too. Without them, only the scene memory looks back further than a second.
    "no_traces_no_memory": ["network.traces=0", "network.memory=[]"],
    "no_traces_both": ["network.traces=0"],
}
COLUMNS = {"accuracy": "Accuracy, no delay", "edit": "Edit", "f1@50": "F1@50", "miou": "mIoU"}
LENGTHS = (15, 60, 240)  # frames between resets
REPEATS = 4
BY_LENGTH = ("no_memory", "both")


def ablate(
    recipe: Recipe, data: Path | None, out: Path, seeds: int, variants: Sequence[str], device: str, cache: Path | None
) -> str:
    """Train and score each variant, and return the tables. Finished runs in `out` are kept, so it can be resumed."""
    if unknown := set(variants) - set(VARIANTS):
        raise ValueError(f"there is no variant {min(unknown)!r}; they are {', '.join(VARIANTS)}")
    if recipe.clip_frames:
        raise ValueError("an ablation scores streams, so the recipe's task may not be clip_recognition")
    cache = cache or out / "cache"
    dataset = open_dataset(recipe.data, data, "test")
    streams = [open_clip(path)[0] for path in Preparer(dataset, recipe.network, recipe.data.range_m).cached(cache)]
    if dataset.clips and data:
        orders = msr.stream_orders(data, dataset.recordings).values()
        streams = [end_to_end([streams[index] for index in order], dataset.rate_hz) for order in orders]

    full = recipe.overridden(["network.memory=[geometry, motion]", "teacher.kind=none"])
    for seed in range(seeds):
        for variant in variants or VARIANTS:
            folder = out / f"{variant}-{seed}"
            print(f"{variant}, seed {seed}", flush=True)
            train(full.overridden([*VARIANTS[variant], f"seed={seed}"]), data, folder, device, cache)
            if not (folder / "scores.json").exists():
                with atomically(folder / "scores.json") as path:
                    path.write_text(json.dumps(_score(folder, streams, device, variant in BY_LENGTH)), encoding="utf-8")
    tables = _tables(out)
    (out / "ablation.md").write_text(tables, encoding="utf-8")
    return tables


def _score(folder: Path, streams: list[np.ndarray], device: str, by_length: bool) -> dict[str, float]:
    config, network = load_model(folder)
    network.to(choose_device(device))
    scores = score_streams(config, network, streams)
    if by_length:
        cut = {
            f"{length} frames": [
                stream[start : start + length] for stream in streams for start in range(0, len(stream), length)
            ]
            for length in LENGTHS
            if length < max(map(len, streams))
        }
        key = "accuracy" if "accuracy" in scores else "miou"
        scores |= {f"length/{name}": score_streams(config, network, pieces)[key] for name, pieces in cut.items()}
        scores["length/Whole"] = scores[key]
        repeated = [end_to_end([stream] * REPEATS, config.rate_hz) for stream in streams]
        scores[f"length/{REPEATS} times over"] = score_streams(config, network, repeated)[key]
    return scores


def _tables(out: Path) -> str:
    runs = {
        name: [json.loads(path.read_bytes()) for path in sorted(out.glob(f"{name}-*/scores.json"))] for name in VARIANTS
    }
    lengths = {key: key.partition("/")[2] for found in runs.values() for run in found for key in run if "/" in key}
    return (
        f"Mean and standard deviation over seeds, in percent.\n\n{_table(runs, COLUMNS)}\n"
        f"Accuracy against the length of the stream between resets.\n\n{_table(runs, lengths)}"
    )


def _table(runs: dict[str, list[dict[str, float]]], columns: dict[str, str]) -> str:
    runs = {name: found for name, found in runs.items() if found and set(columns) & set(found[0])}
    columns = {key: title for key, title in columns.items() if any(key in found[0] for found in runs.values())}
    rows = [["Variant", "Seeds", *columns.values()], ["---"] * (2 + len(columns))]
    for name, found in runs.items():
        rows.append([f"`{name}`", str(len(found)), *(_cell([run[key] for run in found]) for key in columns)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def _cell(values: list[float]) -> str:
    return f"{np.mean(values):.1f}" + (f" ± {np.std(values, ddof=1):.1f}" if len(values) > 1 else "")
