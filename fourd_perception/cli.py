"""The `fourd` command line."""

import argparse
import contextlib
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from . import commands
from .io.input_settings import InputSettings
from .system.extras import missing_extra_message
from .system.files import no_room_message


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status. A fault that the user can fix is one line, with no traceback."""
    arguments = _parser().parse_args(argv)
    out = getattr(arguments, "out", None)
    try:
        with _quiet_about_full_disks_in_threads():
            arguments.run(arguments)
    except KeyboardInterrupt:
        print(f"\nfourd {arguments.command}: interrupted", file=sys.stderr)
        return 130
    except Exception as error:
        explanation = no_room_message(error, out) or missing_extra_message(error)
        if not explanation and not isinstance(error, ValueError | OSError):
            raise
        print(f"fourd {arguments.command}: {explanation or error}", file=sys.stderr)
        return 1
    return 0


@contextlib.contextmanager
def _quiet_about_full_disks_in_threads() -> Iterator[None]:
    """TensorBoard's writer prints a traceback on its own thread, before it raises the same error on ours."""
    usual = threading.excepthook

    def report(failure: threading.ExceptHookArgs) -> None:
        if not (failure.exc_value and no_room_message(failure.exc_value, None)):
            usual(failure)

    threading.excepthook = report
    try:
        yield
    finally:
        threading.excepthook = usual


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("fourd", description="Point classes, motion and actions from point cloud streams.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(run: Callable[[argparse.Namespace], None], out: str, parent: Any = subparsers) -> Callable[..., Any]:
        sub = parent.add_parser(run.__name__.removeprefix("label_"), help=run.__doc__, description=run.__doc__)
        sub.set_defaults(run=run)
        if out:
            sub.add_argument("--out", type=Path, required=True, metavar="DIR", help=out)
        return sub.add_argument

    device = {"default": "auto", "help": "auto, cpu, cuda or cuda:N"}
    overrides = {"nargs": "+", "action": "extend", "default": [], "metavar": "KEY=VALUE", "help": "override the recipe"}

    labels = {"type": Path, "metavar": "CSV_OR_DIR", "help": "a label file, or a folder from `fourd label import`"}
    axes = {"choices": ["auto", "optical", "body"], "default": "auto", "help": "the clouds' axes (default: auto)"}

    def model_options(add: Callable[..., Any], default: str | None = "people") -> None:
        add("--model", default=default, help=f"a shipped name or a folder (default: {default})")
        add("--axes", **axes)
        add("--device", **device)

    def bag_options(add: Callable[..., Any]) -> None:
        add("--topic", help="the cloud or depth topic, if a bag has several")
        for entry in fields(InputSettings):
            kind = {"action": argparse.BooleanOptionalAction} if entry.type is bool else {"type": entry.type}
            add(f"--{entry.name.replace('_', '-')}", default=entry.default, help=entry.metadata["description"], **kind)

    def training_options(add: Callable[..., Any]) -> None:
        add("--set", **overrides)
        add("--cache", type=Path, metavar="DIR", help="prepared frames, which runs can share (default: OUT/cache)")
        add("--device", **device)

    add = command(commands.inspect, "")
    add("bags", type=Path, nargs="+", metavar="DIR_OR_BAG", help="bags, or folders of bags")

    add = command(commands.simulate, "the bag to write")
    add("--scene", choices=["tabletop", "street"], default="tabletop")
    add("--seed", type=_within(int, 0, 2**32), default=0, help="those under 1000000 are never trained on")
    add("--seconds", type=_within(float, 1, 3600), default=20.0)
    add("--rate", type=_within(float, 2, 120), help="frames a second (default: 15, or 10 in the street)")
    add("--size", type=_within(int, 16, 2048), nargs=2, metavar=("WIDTH", "HEIGHT"))
    add("--storage", choices=["mcap", "sqlite3"], default="mcap")

    add = command(commands.replay, "a new folder for the output bag, segments.csv, metrics.json and report.html")
    add("bag", type=Path, metavar="BAG")
    model_options(add)
    add("--labels", **labels)
    bag_options(add)

    add = command(commands.evaluate, "a new folder for metrics.json and report.html")
    add("--data", type=Path, nargs="+", default=[], metavar="DIR_OR_BAG", help="bags, or one data set's folder")
    model_options(add)
    add("--labels", **labels)
    bag_options(add)
    add("--recipe", type=Path, metavar="RECIPE.yaml", help="score on its test split, not the data set's usual one")
    add("--set", **overrides)
    add("--repeat", type=_within(int, 1, 1000), default=1, help="play each stream this often, without a reset")
    add("--clip-frames", type=_within(int, 1, 1000), help="score clip recognition, on windows of this length")
    add("--clear-memory", action="store_true", help="clear the scene memory at every frame")

    add = command(commands.train, "the model's folder; a run in it that was stopped or ran out of time is continued")
    add("recipe", type=Path, nargs="?", metavar="RECIPE.yaml", help="leave it out to fine-tune on bags")
    add("--data", type=Path, nargs="+", default=[], metavar="DIR_OR_BAG", help="bags, or the recipe's data set")
    add("--labels", **labels)
    add("--from", dest="base", metavar="MODEL", help="the model to start from (default: people, for bags)")
    add("--minutes", type=_within(float, 0.01, 1e5), help="the time to take in all (default: 10, for bags)")
    add("--axes", **axes)
    training_options(add)
    bag_options(add)

    label = subparsers.add_parser("label", help="Export bags to labelling tools, and import their labels.")
    steps = label.add_subparsers(required=True, metavar="STEP")
    add = command(commands.label_export, "a new folder, with one inside for each bag", steps)
    add("bags", type=Path, nargs="+", metavar="BAG")
    add("--scan-every", type=_within(float, 0, 1e6), default=1.0, metavar="S", help="0 writes every cloud (default: 1)")
    model_options(add, None)
    bag_options(add)
    add = command(commands.label_import, "a new folder, to give to --labels", steps)
    add(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE_OR_DIR",
        help=".csv, .eaf, .json, .txt, .label or .png masks",
    )
    add("--export", type=Path, metavar="DIR", help="the folder from `fourd label export`")
    add("--classes", type=Path, metavar="TXT", help="lines of a number and a name (default: the export's classes.txt)")
    add("--tier", action="append", default=[], metavar="NAME", help="an ELAN tier to read (default: every top tier)")

    add = command(commands.bench, "")
    add("--out", type=Path, metavar="DIR", help="a new folder for bench.json and bench.md")
    add(
        "--only",
        nargs="+",
        default=[],
        metavar="PART",
        help="step, baseline, replay, node, recorder, workflow, motion, kernels, gpu; or soak, run only when named",
    )
    add("--models", nargs="+", default=[], metavar="MODEL", help="default: every shipped one")
    add("--data", type=Path, metavar="DIR", help="real data too: a folder of data sets, as FOURD_DATA")
    add("--quick", action="store_true", help="few frames and small clouds, to see that it runs")
    add("--device", **device)

    add = command(commands.ablate, "a folder for the runs and ablation.md; finished runs in it are kept")
    add("recipe", type=Path, metavar="RECIPE.yaml")
    add("--data", type=Path, metavar="DIR", help="the data set's folder")
    training_options(add)
    add("--seeds", type=_within(int, 1, 100), default=3)
    add("--variants", nargs="+", default=[], help="only these rows of the table")

    add = command(commands.export, "")
    add("--model", default="people", help="a shipped name or a folder (default: people)")
    add("--out", type=Path, required=True, metavar="FILE.onnx", help="a new file")

    add = command(commands.submit, "a new folder for pred.npy, or for sequences/NN/predictions")
    add("--data", type=Path, required=True, metavar="TEST.h5_OR_DIR")
    add("--sequences", type=int, nargs="+", default=[], help="of SemanticKITTI (default: 11 to 21)")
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
