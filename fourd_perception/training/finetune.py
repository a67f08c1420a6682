"""`fourd train --data BAG...`: from a shipped model and a user's labelled bags to their own model, in a set time.

The first stage holds some recordings out, and is scored on them. The last stage trains on all of them, as a user has
too few examples to leave any unused.
"""

import filecmp
import shutil
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..config import ModelConfig
from ..datasets import Dataset, bags
from ..devices import choose_device
from ..evaluation.playback import play_all
from ..evaluation.report import headline, write_report
from ..io.bag.input import BagInput
from ..labels.label_file import warn
from ..labels.labelled_bags import Truth
from ..model.checkpoint import load_model, save_model
from ..perceiver import Perceiver
from ..types import Frame, Recording
from .cores import CoreShare
from .idleness import LEAST_IDLE_SHARE, idle_share, still_actions
from .presets import preset_for
from .progress import advice
from .recipe import Recipe, TeacherSettings
from .run import claim, prepare, steps_done, train
from .teacher.resnet import ResNet18

HELD_OUT_SHARE = 0.2
FIRST_STAGE, SCORING = 0.55, 0.2  # shares of the time that is left when each begins
SAVING_S = 2.0
TEACHER = {"kind": "x4d", "image_weight": 0.1}
SMALL_TEACHER = {"stages": 2, "trunk_rate": 0, "image_size": 64, "streams": 2}


class Request(NamedTuple):
    """What the user asked for: their bags and labels, the model to start from, and any `--set` overrides."""

    sources: Sequence[BagInput]
    labels: Path | None
    base: str
    axes: str = "auto"
    overrides: Sequence[str] = ()


def finetune(request: Request, out: Path, deadline: float, device: str = "auto", cache: Path | None = None) -> None:
    """Write a model to `out`, or train the one there further. `deadline` is on the monotonic clock."""
    base = load_model(request.base)[0]
    if base.tracks:
        raise ValueError(f"{request.base} is a model that tracks, and those cannot be fine-tuned on bags")
    dataset, truth, pictured = bags.open_bags(request.sources, request.labels, request.base, base, request.axes)
    recipe = _recipe(out.resolve().name, request, base, dataset, pictured, device).overridden([*request.overrides])
    held_out, cache = _hold_out(dataset.recordings, truth), cache or out / "cache"
    if preset_for(base, dataset.new_actions).needs_replay_data:
        dataset.recordings += bags.replay_data()
    claim(out, recipe, dataset.origin)
    first, last = out / "first", out / "last"
    if steps_done(last) == recipe.steps and _same_weights(out, last):
        raise FileExistsError(f"{out} already exists, and has had all of its steps; choose another --out")
    clips = prepare(dataset, recipe, cache)
    for note in (note for recording in dataset.recordings for note in recording.notes()):
        print(note)
    if dataset.new_actions:
        _warn_of_no_idle_time(clips, dataset)
        if not any(text.startswith("decoder.idle_after=") for text in request.overrides):
            recipe = _allowing_still_actions(recipe, clips, dataset)
    if time.monotonic() > deadline:
        print("Preparing the frames took all of the time. They are kept for the next run.")

    def after(share: float) -> float:
        return time.monotonic() + share * (deadline - time.monotonic())

    stages = []
    if held_out:
        rest = replace(dataset, recordings=[own for own in dataset.recordings if own not in held_out])
        steps_before = steps_done(first)
        stages.append(train(recipe, rest, first, device, cache, after(FIRST_STAGE)))
        with CoreShare():  # It stays on one thread, as the live step does.
            perceiver, until = Perceiver.load(first, device, request.axes), after(SCORING)
            cards = play_all(perceiver, [_cut_short(recording, until) for recording in held_out])
        note = f"Scored after {stages[0]}, before it had seen {', '.join(own.name for own in held_out)}."
        print(note, headline(write_report(out, cards, note)), f"Report: {out / 'report.html'}", sep="\n")
        # When a run is continued, the last stage goes on from whichever of the two is further trained.
        if last.exists() and stages[0].steps - steps_before > steps_done(last):
            shutil.rmtree(last)
        recipe = recipe.model_copy(
            update={"init": str(first), "learning_rate": recipe.learning_rate / 2, "seed": recipe.seed + 1}
        )
    else:
        print("No recording can be spared for scoring, so there is no report. That takes three or more.")
    stages.append(train(recipe, dataset, last, device, cache, deadline - SAVING_S))
    save_model(out, *load_model(last))
    done = f"{stages[0]} before scoring, and then {stages[1]} on all recordings" if held_out else str(stages[0])
    print(f"Trained for {done}.", *advice(*stages), sep="\n")


def _same_weights(one: Path, other: Path) -> bool:
    files = [folder / "weights.safetensors" for folder in (one, other)]
    return (one / "model.yaml").exists() and all(map(Path.exists, files)) and filecmp.cmp(files[0], files[1], False)


def _warn_of_no_idle_time(clips: list[Path], dataset: Dataset) -> None:
    if (share := idle_share(clips, dataset)) < LEAST_IDLE_SHARE:
        warn(
            f"Only {share:.0%} of the labelled time is idle, so the model may name an action whenever anything moves. "
            "Record pauses and ordinary movement too, and leave them unlabelled."
        )


def _allowing_still_actions(recipe: Recipe, clips: list[Path], dataset: Dataset) -> Recipe:
    """The base model's rule that a still scene is idle stays, unless one of the new actions is to keep still."""
    if not (still := still_actions(clips, dataset, recipe.decoder)):
        return recipe
    warn(
        f"Little or nothing moves in {', '.join(still)}, so this model will not take a still scene to be idle. "
        "Record the empty scene too, as idle, or it may find actions there."
    )
    return recipe.overridden(["decoder.idle_after=null"])


def _recipe(name: str, request: Request, base: ModelConfig, dataset: Dataset, pictured: bool, device: str) -> Recipe:
    head_only = bool(base.action_classes) and not dataset.new_actions  # The actions then stay exactly as they were.
    tasks = {"semantic_segmentation": len(dataset.point_classes) > 1, "action_segmentation": dataset.action_classes}
    values = {
        "name": name, "init": request.base, "tasks": [task for task, wanted in tasks.items() if wanted],
        "point_head_only": head_only, "data": {"name": "bags", "range_m": base.range_m}, "network": base.network,
        "decoder": base.decoder, "steps": 4000, "learning_rate": 3e-3, "weight_decay": 0.1,
    }  # fmt: skip
    values |= preset_for(base, dataset.new_actions).recipe
    own_weights = any(text.startswith("teacher.weights=") for text in request.overrides)
    taught = pictured and not head_only and "teacher.kind=none" not in request.overrides
    if taught and (own_weights or _has_teacher_weights()):
        values["teacher"] = TEACHER | (SMALL_TEACHER if choose_device(device).type == "cpu" else {})
    return Recipe.parse(values, "the settings")


def _has_teacher_weights() -> bool:
    try:
        ResNet18(1).load_pretrained(TeacherSettings().weights or "")
    except OSError as error:
        print(f"Going on without the image teacher: {error}")
        return False
    return True


def _hold_out(recordings: list[Recording], truth: Truth) -> list[Recording]:
    """Some of the last recordings, such that every action is still in the rest."""

    def actions(some: list[Recording]) -> set[str]:
        return {span.label for recording in some for span in truth.spans.get(recording.name, ())}

    labelled = [
        own for own in recordings if own.name in truth.spans or (truth.points and truth.points.covers(own.name))
    ]
    held_out: list[Recording] = []
    for candidate in reversed(labelled if len(labelled) >= 3 else []):
        rest = [own for own in labelled if own is not candidate and own not in held_out]
        if len(held_out) < max(1, round(HELD_OUT_SHARE * len(labelled))) and actions(rest) == actions(labelled):
            held_out.append(candidate)
    return held_out


def _cut_short(recording: Recording, deadline: float) -> Recording:
    def frames() -> Iterator[Frame]:
        for index, frame in enumerate(recording.frames()):
            if index > 10 and time.monotonic() > deadline:
                return
            yield frame

    return replace(recording, frames=frames)
