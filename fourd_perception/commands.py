"""What each subcommand of `fourd` does. Each imports what it needs, so that `--help` is instant."""

import argparse
import os
import time
from dataclasses import fields
from pathlib import Path
from typing import Any

from .io.input_settings import InputSettings
from .system.extras import require
from .system.files import require_empty, whole_folder
from .training.progress import advice


def inspect(arguments: argparse.Namespace) -> None:
    """Show what a bag holds, what is wrong with it, and how to fix that."""
    from .io.bag import inspection
    from .io.bag.reader import Bag, bag_paths

    paths, unreadable = bag_paths(arguments.bags), []
    for number, path in enumerate(paths):
        if number:
            print()
        try:
            print(inspection.inspect(Bag(path)), flush=True)
        except (ValueError, OSError) as error:
            if len(paths) == 1:
                raise
            print(f"{path}: {error}", flush=True)
            unreadable.append(str(path))
    if unreadable:
        raise ValueError(f"{len(unreadable)} of the {len(paths)} bags cannot be read: {', '.join(unreadable)}")


def simulate(arguments: argparse.Namespace) -> None:
    """Write a simulated recording as a bag, with its truth."""
    from .simulation import street, tabletop
    from .simulation.truth import write_recording

    if arguments.out.exists():
        raise FileExistsError(f"{arguments.out} already exists; choose another --out, or delete it")
    scene = {"street": street, "tabletop": tabletop}[arguments.scene]
    actions = getattr(scene, "ACTIONS", [])
    size = {"size": tuple(arguments.size)} if arguments.size else {}
    episode = scene.episode(arguments.seed, arguments.seconds, arguments.rate or scene.RATE_HZ, **size)
    with whole_folder(arguments.out):
        write_recording(episode, arguments.out, scene.POINT_CLASSES, actions, arguments.storage)
    print(f"Wrote {arguments.out}" + (f" and {arguments.out / 'labels.csv'}" if actions else ""))


def replay(arguments: argparse.Namespace) -> None:
    """Run a model over a bag, with no ROS."""
    from .io.bag.reader import Bag

    source = _source(Bag(arguments.bag), arguments)

    from .evaluation.replay import replay as replay_bag

    _show(replay_bag(_load(arguments), source, arguments.out, arguments.labels), arguments.out)


def evaluate(arguments: argparse.Namespace) -> None:
    """Score a model on labelled bags or on a data set."""
    from .datasets import recognise
    from .evaluation.evaluate import evaluate_bags, evaluate_dataset
    from .training.recipe import read_recipe

    data, out = arguments.data, arguments.out
    require_empty(out)
    if not data and not arguments.recipe:
        raise ValueError("give --data, --recipe or both")
    if arguments.set and not arguments.recipe:
        raise ValueError("--set overrides a recipe, so it needs --recipe")
    settings = read_recipe(arguments.recipe, arguments.set).data if arguments.recipe else recognise(data[0])
    if settings and (len(data) > 1 or arguments.labels):
        raise ValueError("a data set is scored on its own, and brings its own labels")
    if not settings and arguments.clip_frames:
        raise ValueError("--clip-frames is for a data set of clips, not for bags")
    if settings and arguments.axes == "auto":
        arguments.axes = None  # A data set is in its model's axes.
    perceiver = _load(arguments, arguments.clear_memory)
    with whole_folder(out):
        if settings:
            folder = data[0] if data else None
            scores = evaluate_dataset(perceiver, settings, folder, out, arguments.repeat, arguments.clip_frames)
        else:
            scores = evaluate_bags(perceiver, _sources(data, arguments), out, arguments.labels, arguments.repeat)
    _show(scores, out)


def train(arguments: argparse.Namespace) -> None:
    """Fine-tune a model on labelled bags, or train one from a recipe."""
    started, data = time.monotonic(), arguments.data
    _prepare_for_training()
    if arguments.recipe:
        from .training import run
        from .training.recipe import read_recipe

        if len(data) > 1 or arguments.labels:
            raise ValueError("a recipe takes one --data folder, which brings its own labels")
        recipe = read_recipe(arguments.recipe, arguments.set)
        recipe = recipe.model_copy(update={"init": arguments.base or recipe.init})
        deadline = arguments.minutes and started + 60 * arguments.minutes
        folder = data[0] if data else None
        progress = run.train(recipe, folder, arguments.out, arguments.device, arguments.cache, deadline)
        print(f"Trained for {progress}.", *advice(progress), sep="\n")
    elif data:
        from .training.finetune import Request, finetune

        request = Request(
            _sources(data, arguments), arguments.labels, arguments.base or "people", arguments.axes, arguments.set
        )
        finetune(request, arguments.out, started + 60 * (arguments.minutes or 10), arguments.device, arguments.cache)
    else:
        raise ValueError("give bags with --data, or a recipe")
    print(f"Wrote the model to {arguments.out}")


def label_export(arguments: argparse.Namespace) -> None:
    """Write a video and scans to label, with a model's answers to correct if --model is given."""
    from .devices import tune_for_streaming
    from .labels.export import export

    tune_for_streaming()
    sources, perceiver = _sources(arguments.bags, arguments), _load(arguments) if arguments.model else None
    export(sources, arguments.out, perceiver, arguments.scan_every, arguments.axes)
    print(f"Wrote {arguments.out}")


def label_import(arguments: argparse.Namespace) -> None:
    """Read actions from CSV, ELAN, Label Studio or MS-TCN, and point labels from .label files or 2D masks."""
    from .labels.importer import import_labels

    print(import_labels(arguments.files, arguments.export, arguments.classes, arguments.out, arguments.tier))
    print(f"Wrote {arguments.out}")


def bench(arguments: argparse.Namespace) -> None:
    """Time every interface, beside its baselines."""
    from .benchmark.measures import Options
    from .benchmark.run import run

    run(Options(arguments.models, arguments.device, arguments.data, arguments.quick), arguments.only, arguments.out)


def ablate(arguments: argparse.Namespace) -> None:
    """Train a recipe with and without the memory and the teacher, and make the table."""
    _prepare_for_training()

    from .training import ablation
    from .training.recipe import read_recipe

    options = arguments.seeds, arguments.variants, arguments.device, arguments.cache
    print(ablation.ablate(read_recipe(arguments.recipe, arguments.set), arguments.data, arguments.out, *options))


def export(arguments: argparse.Namespace) -> None:
    """Write a model's network as an ONNX file, in standard operators with fixed shapes."""
    from .model.checkpoint import load_model
    from .runtime.compiled import export_onnx

    network = load_model(arguments.model)[1]
    files = {arguments.out: network}
    if network.track_network:
        files[arguments.out.with_suffix(".actions.onnx")] = network.track_network
    if taken := [path for path in files if path.exists()]:
        raise FileExistsError(f"{taken[0]} already exists; choose another --out, or delete it")
    arguments.out.parent.mkdir(parents=True, exist_ok=True)
    for path, own in files.items():
        export_onnx(own, path)
        print(f"Wrote {path}")


def submit(arguments: argparse.Namespace) -> None:
    """Write a model's answers for an HOI4D challenge, or for SemanticKITTI's."""
    from .evaluation.submission import write_scan_predictions, write_submission

    arguments.axes = None if arguments.axes == "auto" else arguments.axes
    if arguments.data.is_dir():
        write_scan_predictions(_load(arguments), arguments.data, arguments.out, arguments.sequences)
    else:
        write_submission(_load(arguments), arguments.data, arguments.out)
    print(f"Wrote {arguments.out}")


def _prepare_for_training() -> None:
    require("accelerate", "tensorboard")  # Without TensorBoard, Accelerate would silently write no curves.
    _limit_spinning()


def _limit_spinning() -> None:
    """Cut OpenMP's busy-waiting to a tenth, unless the user has set it. Call it before PyTorch is imported.

    Training gives up threads when the machine is busy, but only between steps. This limits the time that one step can
    lose to waiting.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "30000")


def _source(bag: Any, arguments: argparse.Namespace) -> Any:
    from .io.bag.input import BagInput

    settings = InputSettings(**{entry.name: getattr(arguments, entry.name) for entry in fields(InputSettings)})
    return BagInput(bag, arguments.topic, settings)


def _sources(paths: list[Path], arguments: argparse.Namespace) -> list[Any]:
    from .io.bag.reader import Bag, bag_paths

    return [_source(Bag(path), arguments) for path in bag_paths(paths)]


def _load(arguments: argparse.Namespace, clear_memory: bool = False) -> Any:
    from .devices import tune_for_streaming
    from .model.checkpoint import load_model
    from .perceiver import Perceiver

    tune_for_streaming()
    config, network = load_model(arguments.model)
    network.keeps_scene = not clear_memory
    return Perceiver(config, network, arguments.device, arguments.axes)


def _show(scores: dict[str, Any], out: Path) -> None:
    from .evaluation.report import headline

    print(f"{headline(scores)}\nReport: {out / 'report.html'}")
