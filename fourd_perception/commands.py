"""What each subcommand of `fourd` does. Each imports what it needs, so that `--help` is instant."""

import argparse
from pathlib import Path
from typing import Any


def simulate(arguments: argparse.Namespace) -> None:
    """Write a simulated tabletop recording as a bag, with its label file."""
    from .io.truth import write_recording
    from .simulation import tabletop

    if arguments.out.exists():
        raise FileExistsError(f"{arguments.out} already exists; choose another --out, or delete it")
    episode = tabletop.episode(arguments.seed, arguments.seconds, arguments.rate, tuple(arguments.size))
    write_recording(episode, arguments.out, tabletop.POINT_CLASSES, tabletop.ACTIONS, arguments.storage)
    print(f"Wrote {arguments.out} and {arguments.out / 'labels.csv'}")


def replay(arguments: argparse.Namespace) -> None:
    """Run a model over a bag, with no ROS."""
    from .evaluation.replay import replay as replay_bag

    _show(replay_bag(_load(arguments), arguments.bag, arguments.out, arguments.topic, arguments.labels), arguments.out)


def evaluate(arguments: argparse.Namespace) -> None:
    """Score a model on labelled bags or on a data set."""
    from .evaluation.evaluate import evaluate_bags, evaluate_dataset
    from .io.files import require_empty
    from .training.datasets import recognise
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
    perceiver = _load(arguments, arguments.clear_memory)
    if settings:
        folder = data[0] if data else None
        _show(evaluate_dataset(perceiver, settings, folder, out, arguments.repeat, arguments.clip_frames), out)
    else:
        _show(evaluate_bags(perceiver, data, out, arguments.labels, arguments.topic, arguments.repeat), out)


def train(arguments: argparse.Namespace) -> None:
    """Train a model from a recipe."""
    from .training import run
    from .training.recipe import read_recipe

    recipe = read_recipe(arguments.recipe, arguments.set)
    run.train(recipe, arguments.data, arguments.out, arguments.device, arguments.cache)
    print(f"Wrote the model to {arguments.out}")


def ablate(arguments: argparse.Namespace) -> None:
    """Train a recipe with and without the memory and the teacher, and make the table."""
    from .evaluation import ablation
    from .training.recipe import read_recipe

    options = arguments.seeds, arguments.variants, arguments.device, arguments.cache
    print(ablation.ablate(read_recipe(arguments.recipe, arguments.set), arguments.data, arguments.out, *options))


def submit(arguments: argparse.Namespace) -> None:
    """Write a model's answers for an HOI4D challenge."""
    from .evaluation.submission import write_submission

    write_submission(_load(arguments), arguments.data, arguments.out)
    print(f"Wrote {arguments.out / 'pred.npy'}")


def _load(arguments: argparse.Namespace, clear_memory: bool = False) -> Any:
    from .devices import tune_for_streaming
    from .model.folder import load_model
    from .perceiver import Perceiver

    tune_for_streaming()
    description, network = load_model(arguments.model)
    if clear_memory:
        from .evaluation.evaluate import clear_memory_every_frame

        clear_memory_every_frame(network)
    return Perceiver(description, network, arguments.device, arguments.axes)


def _show(scores: dict[str, Any], out: Path) -> None:
    from .evaluation.report import headline

    print(f"{headline(scores)}\nReport: {out / 'report.html'}")
