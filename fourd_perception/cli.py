"""The `fourd` command line."""

import argparse
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from . import commands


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
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], out: str) -> Callable[..., Any]:
        sub = subparsers.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        sub.add_argument("--out", type=Path, required=True, metavar="DIR", help=out)
        return sub.add_argument

    device = {"default": "auto", "help": "auto, cpu, cuda or cuda:N"}
    overrides = {"nargs": "+", "action": "extend", "default": [], "metavar": "KEY=VALUE", "help": "override the recipe"}

    def model_options(add: Callable[..., Any]) -> None:
        add("--model", default="people", help="a shipped name or a folder (default: people)")
        add("--axes", choices=["optical", "body"], help="the clouds' axes (default: the model's own)")
        add("--device", **device)

    def bag_options(add: Callable[..., Any]) -> None:
        add("--topic", help="the cloud topic, if a bag has several")
        add("--labels", type=Path, metavar="CSV", help="true actions, as recording,start_s,end_s,label")

    def training_options(add: Callable[..., Any]) -> None:
        add("recipe", type=Path, metavar="RECIPE.yaml")
        add("--data", type=Path, metavar="DIR", help="the data set's folder")
        add("--set", **overrides)
        add("--cache", type=Path, metavar="DIR", help="prepared frames, which runs can share (default: OUT/cache)")
        add("--device", **device)

    add = command(commands.simulate, "the bag to write")
    add("--seed", type=_within(int, 0, 2**32), default=0, help="those under 1000000 are never trained on")
    add("--seconds", type=_within(float, 1, 3600), default=20.0)
    add("--rate", type=_within(float, 2, 120), default=15.0, help="frames a second")
    add("--size", type=_within(int, 16, 2048), nargs=2, default=(160, 120), metavar=("WIDTH", "HEIGHT"))
    add("--storage", choices=["mcap", "sqlite3"], default="mcap")

    add = command(commands.replay, "a new folder for the output bag, segments.csv, metrics.json and report.html")
    add("bag", type=Path, metavar="BAG")
    model_options(add)
    bag_options(add)

    add = command(commands.evaluate, "a new folder for metrics.json and report.html")
    add("--data", type=Path, nargs="+", default=[], metavar="DIR_OR_BAG", help="bags, or one data set's folder")
    model_options(add)
    bag_options(add)
    add("--recipe", type=Path, metavar="RECIPE.yaml", help="score on its test split, not the data set's usual one")
    add("--set", **overrides)
    add("--repeat", type=_within(int, 1, 1000), default=1, help="play each stream this often, without a reset")
    add("--clip-frames", type=_within(int, 1, 1000), help="score clip recognition, on windows of this length")
    add("--clear-memory", action="store_true", help="clear the scene memory at every frame")

    training_options(command(commands.train, "the model's folder; an unfinished run in it is resumed"))

    add = command(commands.ablate, "a folder for the runs and ablation.md; finished runs in it are kept")
    training_options(add)
    add("--seeds", type=_within(int, 1, 100), default=3)
    add("--variants", nargs="+", default=[], help="only these rows of the table")

    add = command(commands.submit, "a new folder for pred.npy")
    add("--data", type=Path, required=True, metavar="TEST.h5")
    model_options(add)
    return parser


def _within(kind: type, least: float, most: float) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not least <= kind(text) <= most:
            raise argparse.ArgumentTypeError(f"must be from {least} to {most}")
        return kind(text)

    return number


if __name__ == "__main__":
    sys.exit(main())
