"""The wheel, installed and run outside the checkout, with no ROS."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
WITHOUT_ROS = """
import sys
sys.modules["rclpy"] = None
from fourd_perception import cli, perceiver
assert perceiver.__file__.startswith(sys.argv[1])
sys.exit(cli.main(sys.argv[2:]))
"""


def test_the_wheel_holds_all_that_a_replay_needs(bag, tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(
        ROOT,
        source,
        ignore=shutil.ignore_patterns(".*", "build", "install", "log", "runs", "*.egg-info", "__pycache__", "test"),
    )
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--no-index"]
    subprocess.run([*pip, "--target", site, source], check=True)
    for data in (path for path in (ROOT / "fourd_perception").rglob("*.*") if "__pycache__" not in path.parts):
        assert (site / data.relative_to(ROOT)).exists()

    environment = {"PYTHONPATH": str(site)}
    command = [sys.executable, "-c", WITHOUT_ROS, site, "replay", bag, "--model", "tabletop", "--out", "out"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | environment, check=True)
    assert json.loads((tmp_path / "out/metrics.json").read_text())["frames"] == 75
