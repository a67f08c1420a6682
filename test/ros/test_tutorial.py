"""The tutorial's own commands and consumer, on simulated recordings."""

import csv
import itertools
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from helpers import fourd, scores

pytest.importorskip("rclpy", reason="needs ROS 2: run `make test`")

PAGE = (Path(__file__).parents[2] / "docs/tutorial.md").read_text()
BRIEFLY = "--from", "tabletop", "--device", "cpu", "--set", "teacher.kind=none", "streams=4", "steps=30"


def annotate(recording):
    """As ELAN would save the recording's true actions."""
    slots, notes = [], []
    for number, row in enumerate(csv.DictReader((recording / "labels.csv").read_text().splitlines())):
        slots += [
            f'<TIME_SLOT TIME_SLOT_ID="{k}{number}" TIME_VALUE="{1000 * float(row[k]):.0f}"/>'
            for k in ("start_s", "end_s")
        ]
        notes.append(
            f'<ALIGNABLE_ANNOTATION TIME_SLOT_REF1="start_s{number}" TIME_SLOT_REF2="end_s{number}">'
            f"<ANNOTATION_VALUE>{row['label']}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"
        )
    Path(f"annotations/{recording.name}.eaf").write_text(
        f"<ANNOTATION_DOCUMENT>{''.join(slots + notes)}</ANNOTATION_DOCUMENT>"
    )


def test_the_tutorial(probe, start_node, frames, tmp_path, monkeypatch):
    from std_srvs.srv import Trigger

    monkeypatch.chdir(tmp_path)
    Path("annotations").mkdir()
    for seed, name in [(7, "recordings/first"), (8, "recordings/second"), (9, "recordings/third"), (7, "another_day")]:
        assert fourd("simulate", "--seed", seed, "--seconds", 5, "--out", name) == 0
    for recording in Path("recordings").iterdir():
        annotate(recording)
    commands = [shlex.split(line) for line in re.findall(r"^fourd (.*)", PAGE, re.MULTILINE)]
    for command in commands:
        words = [found for word in command for found in (Path().glob(word) if "*" in word else [word])]
        assert fourd(*words, *BRIEFLY * (words[0] == "train")) == 0
    assert [command[0] for command in commands] == ["inspect", "label", "label", "train", "evaluate"]
    assert scores(Path("scores"))["accuracy"] > 70

    code = re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1]
    assert len(code.splitlines()) <= 10
    talkative = [sys.executable, "-c", code, "--ros-args", "--log-level", "consumer:=debug"]
    with Path("log").open("w") as log, subprocess.Popen(talkative, stderr=log) as consumer:
        try:
            start_node(model=re.search(r"model:=(\w+)", PAGE)[1])
            probe.until(lambda: probe.node.count_subscribers("/fourd_perception/action_segments"))
            probe.listen("action")
            probe.connect()
            # A segment is sent once, so the consumer must hear the node first.
            lone = (replace(frames[0], stamp_ns=seconds * 10**9) for seconds in itertools.count(2, 2))
            probe.until(lambda: probe.send([next(lone)]) or "now: " in Path("log").read_text())
            probe.call(Trigger, "reset")
            probe.status()  # By then what the lone frames left has been heard, and does not count.
            earlier = Path("log").read_text().count("done: ")
            probe.send(frames)
            probe.until(lambda: Path("log").read_text().count("done: ") > earlier)
        finally:
            consumer.kill()
