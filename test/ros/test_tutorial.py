"""The tutorial's own commands and consumer, on simulated recordings."""

import csv
import re
import shlex
import subprocess
import sys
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
            f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{number}" '
            f'TIME_SLOT_REF1="start_s{number}" TIME_SLOT_REF2="end_s{number}">'
            f"<ANNOTATION_VALUE>{row['label']}</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>"
        )
    Path(f"annotations/{recording.name}.eaf").write_text(
        f"<ANNOTATION_DOCUMENT><TIME_ORDER>{''.join(slots)}</TIME_ORDER>"
        f"<TIER TIER_ID='default'>{''.join(notes)}</TIER></ANNOTATION_DOCUMENT>"
    )


def test_the_tutorial(probe, start_node, frames, tmp_path, monkeypatch):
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
    start_node(model=re.search(r"model:=(\w+)", PAGE)[1])
    probe.listen("action", "action_segments")
    probe.connect()
    probe.send(frames)
    done = f"done: {probe.until(lambda: probe.heard['action_segments'])[0].label}"
    # The consumer starts last, which is the hardest case: all that it hears was sent before it was there.
    with Path("log").open("w") as log, subprocess.Popen([sys.executable, "-c", code], stderr=log) as consumer:
        try:
            probe.until(lambda: done in Path("log").read_text())
        finally:
            consumer.kill()
