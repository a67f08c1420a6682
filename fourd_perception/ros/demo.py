"""`make demo`: a simulated bag that the model has never seen, played through the real node, and its report."""

import argparse
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from rclpy.node import Node

from ..evaluation.report import headline, write_report
from ..io.bag.input import BagInput
from ..io.bag.reader import Bag
from ..simulation import tabletop
from ..simulation.truth import write_recording
from ..types import Segment
from .isolation import isolate
from .listener import Listener
from .player import Player
from .process import ros_session
from .replay_names import REPLAY_NAMESPACE, REPLAY_REMAPPINGS

MODEL = "tabletop"


def main() -> int:
    """Run the demo, and return its exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=20)
    parser.add_argument("--out", type=Path, default=Path(time.strftime("runs/demo-%Y%m%d-%H%M%S")))
    arguments = parser.parse_args()
    isolate()
    command = [sys.executable, "-m", "fourd_perception.ros.process", "--ros-args", "-p", f"model:={MODEL}"]
    for name, new_name in [("__ns", f"/{REPLAY_NAMESPACE}"), *REPLAY_REMAPPINGS]:
        command += ["-r", f"{name}:={new_name}"]
    with ros_session() as stop, tempfile.TemporaryDirectory() as scratch, subprocess.Popen(command) as process:
        try:
            print(f"Simulating {arguments.seconds:g} s of a hand at work on a table", flush=True)
            path = Path(scratch) / "simulated_tabletop"
            node = Node("fourd_demo", namespace=REPLAY_NAMESPACE)
            episode = tabletop.episode(arguments.seed, arguments.seconds)
            write_recording(episode, path, tabletop.POINT_CLASSES, tabletop.ACTIONS)
            node.create_timer(0.5, lambda: None if process.poll() is None else stop.set())
            card = Listener(node, Player(node, BagInput(Bag(path)), 1.0), MODEL, None, _show).run(stop)
        finally:
            process.send_signal(signal.SIGINT)
        if stop.is_set() or process.wait() or not card.answered:
            print("The demo was cut short.", file=sys.stderr)
            return 1
    scores = write_report(arguments.out, [card], "Simulated data, through the live node.")
    print(f"{headline(scores)}\nReport: {arguments.out / 'report.html'}")
    return 0


def _show(segment: Segment) -> None:
    start, end = ((time_ns - tabletop.FIRST_STAMP_NS) / 1e9 for time_ns in (segment.start_ns, segment.end_ns))
    print(f"  {start:5.1f} to {end:5.1f} s  {segment.label:10} {segment.confidence:.0%}", flush=True)


if __name__ == "__main__":
    sys.exit(main())
