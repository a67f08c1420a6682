"""The `fourd` command. Each subcommand imports what it needs, so that `--help` is instant."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (ValueError, OSError) as error:
        print(f"fourd {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print(f"\nfourd {arguments.command}: interrupted", file=sys.stderr)
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fourd", description="Point classes, motion and actions from point cloud streams.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], out: str) -> Callable[..., Any]:
        sub = commands.add_parser(run.__name__.lstrip("_"), help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        sub.add_argument("--out", type=Path, required=True, metavar="DIR", help=out)
        return sub.add_argument

    def model_options(add: Callable[..., Any]) -> None:
        add("--model", default="people", help="a shipped name or a folder (default: people)")
        add("--topic", help="the cloud topic, if a bag has several")
        add("--labels", type=Path, metavar="CSV", help="true actions, as recording,start_s,end_s,label")
        add("--axes", choices=["optical", "body"], help="the clouds' axes (default: the model's own)")
        add("--device", default="auto", help="auto, cpu, cuda or cuda:N")

    add = command(_simulate, "the bag to write")
    add("--seed", type=_within(int, 0, 2**32), default=0, help="those under 1000000 are never trained on")
    add("--seconds", type=_within(float, 1, 3600), default=20.0)
    add("--rate", type=_within(float, 2, 120), default=15.0, help="frames a second")
    add("--size", type=_within(int, 16, 2048), nargs=2, default=(160, 120), metavar=("WIDTH", "HEIGHT"))
    add("--storage", choices=["mcap", "sqlite3"], default="mcap")

    add = command(_replay, "a new folder for the output bag, segments.csv, metrics.json and report.html")
    add("bag", type=Path, metavar="BAG")
    model_options(add)

    add = command(_evaluate, "a new folder for metrics.json and report.html")
    add("--data", type=Path, nargs="+", required=True, metavar="DIR_OR_BAG")
    model_options(add)
    add("--subjects", type=int, nargs="+", default=range(6, 11), help="of MSR-Action3D (default: the test ones)")
    add("--repeat", type=_within(int, 1, 1000), default=1, help="play each stream this often, without a reset")

    add = command(_train, "the model's folder; an unfinished run in it is resumed")
    add("recipe", type=Path, metavar="RECIPE.yaml")
    add("--data", type=Path, metavar="DIR", help="the data set's folder")
    add("--set", nargs="+", action="extend", default=[], metavar="KEY=VALUE", help="override the recipe")
    add("--cache", type=Path, metavar="DIR", help="prepared frames, which runs can share (default: OUT/cache)")
    add("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    return parser


def _within(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return kind(text)

    return number


def _simulate(arguments: argparse.Namespace) -> None:
    """Write a simulated tabletop recording as a bag, with its label file."""
    from .io.truth import write_recording
    from .simulation import tabletop

    if arguments.out.exists():
        raise FileExistsError(f"{arguments.out} already exists; choose another --out, or delete it")
    episode = tabletop.episode(arguments.seed, arguments.seconds, arguments.rate, tuple(arguments.size))
    write_recording(episode, arguments.out, tabletop.POINT_CLASSES, tabletop.ACTIONS, arguments.storage)
    print(f"Wrote {arguments.out} and {arguments.out / 'labels.csv'}")


def _replay(arguments: argparse.Namespace) -> None:
    """Run a model over a bag, with no ROS."""
    from .evaluation.replay import replay

    _show(replay(_load(arguments), arguments.bag, arguments.out, arguments.topic, arguments.labels), arguments.out)


def _evaluate(arguments: argparse.Namespace) -> None:
    """Score a model on labelled bags or on a data set."""
    from .evaluation.evaluate import evaluate

    options = arguments.labels, arguments.topic, arguments.subjects, arguments.repeat
    _show(evaluate(_load(arguments), arguments.data, arguments.out, *options), arguments.out)


def _train(arguments: argparse.Namespace) -> None:
    """Train a model from a recipe."""
    from .training.recipe import read_recipe
    from .training.trainer import train

    train(
        read_recipe(arguments.recipe, arguments.set), arguments.data, arguments.out, arguments.device, arguments.cache
    )
    print(f"Wrote the model to {arguments.out}")


def _load(arguments: argparse.Namespace) -> Any:
    from .devices import tune_for_streaming
    from .perceiver import Perceiver

    tune_for_streaming()
    return Perceiver.load(arguments.model, arguments.device, arguments.axes)


def _show(scores: dict[str, Any], out: Path) -> None:
    from .evaluation.report import headline

    print(f"{headline(scores)}\nReport: {out / 'report.html'}")


if __name__ == "__main__":
    sys.exit(main())
