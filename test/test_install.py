"""Installs: the wheel outside the checkout with no ROS, one that is read-only, and the choice of PyTorch."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from helpers import fourd

from fourd_perception.system.extras import EXTRAS
from fourd_perception.system.folders import private_folder

ROOT = Path(__file__).parents[1]
BASE_ONLY = """
import sys
from fourd_perception.system.extras import EXTRAS
sys.modules |= dict.fromkeys(["rclpy", *(module for modules in EXTRAS.values() for module in modules)])

from fourd_perception import Perceiver, cli, perceiver
from fourd_perception.simulation import tabletop
site, bag = sys.argv[1:]
assert perceiver.__file__.startswith(site)
assert Perceiver.load("tabletop").step(next(tabletop.episode(7).frames()).points, 0).labels.any()
assert cli.main(["inspect", bag]) == 0
assert cli.main(["replay", bag, "--model", "tabletop", "--out", "replayed"]) == 0
assert cli.main(["evaluate", "--data", bag, "--model", "tabletop", "--out", "scored"]) == 0
assert cli.main(["label", "import", f"{bag}/labels.csv", "--out", "labels"]) == 0
assert cli.main(["label", "export", bag, "--out", "export"]) == 1
assert cli.main(["train", "--data", bag, "--out", "model"]) == 1
"""


LOOP = """
from fourd_perception.ops.jit import compiled
@compiled
def double(x):
    return 2 * x
print(double(21), sum(double.stats.cache_hits.values()))
"""


def test_loops_are_compiled_and_cached_with_a_read_only_install_and_no_home(tmp_path):
    (tmp_path / "loop.py").write_text(LOOP)
    for blocked in ("__pycache__", "home"):  # A file in a folder's place stops root too, which a file mode does not.
        (tmp_path / blocked).touch()
    environment = {key: value for key, value in os.environ.items() if key not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")}
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "loop.py"]
    assert [subprocess.check_output(command, env=environment, text=True) for _ in range(2)] == ["42 0\n", "42 1\n"]
    assert stat.S_IMODE((tmp_path / f"fourd-{os.getuid()}").stat().st_mode) == 0o700


@pytest.mark.parametrize("fault", ["open to others", "a link"])
def test_a_folder_that_others_could_fill_is_not_used_as_a_cache(fault, tmp_path):
    folder = tmp_path / f"fourd-{os.getuid()}"
    if fault == "a link":
        (tmp_path / "elsewhere").mkdir(mode=0o700)
        folder.symlink_to(tmp_path / "elsewhere")
    else:
        folder.mkdir()
        folder.chmod(0o777)
    assert private_folder([tmp_path]) is None


def test_make_keeps_a_pytorch_that_is_there_and_otherwise_pins_one(tmp_path):
    def requirement():
        command = [sys.executable, "-S", ROOT / "scripts/torch_requirement.py"]
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": str(tmp_path)}, text=True).strip()

    assert requirement() == "torch==2.13.0"
    (tmp_path / "torch-2.5.0a0.dist-info").mkdir()
    (tmp_path / "torch-2.5.0a0.dist-info/METADATA").write_text("Name: torch\nVersion: 2.5.0a0+872d972e41.nv24.8\n")
    assert requirement() == "torch==2.5.0a0+872d972e41.nv24.8"


def test_the_wheel_runs_without_ros_or_extras_and_says_which_extra_a_command_lacks(bag, tmp_path):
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

    declared = {extra: [] for extra in EXTRAS}
    for requirement in next(metadata.distributions(path=[str(site)])).requires:
        if found := re.fullmatch(r'([\w-]+).*extra == "(\w+)"', requirement):
            declared[found[2]].append(found[1].replace("-", "_"))
    assert declared == {extra: list(modules) for extra, modules in EXTRAS.items()}

    command, environment = [sys.executable, "-c", BASE_ONLY, site, bag], os.environ | {"PYTHONPATH": str(site)}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    for folder in ("replayed", "scored"):
        assert json.loads((tmp_path / folder / "metrics.json").read_text())["frames"] == 75
    assert f"pip install '{source}[label]'" in done.stderr
    assert f"pip install '{source}[train]'" in done.stderr
    assert not (tmp_path / "export").exists()
    assert not (tmp_path / "model").exists()


def test_in_a_checkout_an_extra_is_installed_in_place(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "h5py", None)
    (tmp_path / "train1.h5").touch()
    assert fourd("evaluate", "--data", tmp_path, "--model", "tabletop", "--out", tmp_path / "out") == 1
    assert f"pip install -e '{ROOT.resolve()}[train]'" in capsys.readouterr().err
