import os
from pathlib import Path

import pytest
import torch

from fourd_perception import Perceiver, cli
from fourd_perception.config import ModelConfig, NetworkSettings
from fourd_perception.model.network import Network
from fourd_perception.simulation import tabletop

torch.set_num_threads(1)
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads it on import, and parts of PyTorch import Triton.


@pytest.fixture(scope="session")
def frames():
    """Five simulated seconds that no model was trained on."""
    return list(tabletop.episode(7, seconds=5).frames())


@pytest.fixture(scope="session")
def bag(tmp_path_factory):
    """The same five seconds, as a bag."""
    path = tmp_path_factory.mktemp("bags") / "table"
    assert cli.main(["simulate", "--seed", "7", "--seconds", "5", "--out", str(path)]) == 0
    return path


@pytest.fixture(scope="session")
def loaded_perceiver():
    return Perceiver.load("tabletop", device="cpu")


@pytest.fixture
def perceiver(loaded_perceiver):
    loaded_perceiver.reset()
    return loaded_perceiver


@pytest.fixture(scope="session")
def expected(loaded_perceiver, frames):
    """The Python call's results and segments for those frames, which every other interface must match."""
    loaded_perceiver.reset()
    results = [loaded_perceiver.step(frame.points, frame.stamp_ns) for frame in frames]
    segments = [segment for result in results for segment in result.segments] + loaded_perceiver.flush()
    assert len(segments) >= 3
    return results, segments


@pytest.fixture
def untrained():
    def build(**settings):
        torch.manual_seed(0)
        small = {"candidates": 512, "samples": 128, "anchors": 16, "tokens": 24, "radius": 0.1, "width": 32}
        description = ModelConfig(
            name="untrained",
            point_classes=tabletop.POINT_CLASSES,
            action_classes=tabletop.ACTIONS,
            range_m=(0.1, 4),
            rate_hz=15,
            training_data="none",
            network=NetworkSettings(**small | settings),
        )
        return description, Network(description).eval()

    return build


@pytest.fixture(scope="session")
def real():
    def find(name):
        folder = Path(os.environ.get("FOURD_DATA", "")) / name
        if "FOURD_DATA" not in os.environ or not folder.is_dir():
            pytest.skip(f"set FOURD_DATA to a folder that holds {name}/")
        return folder

    return find


@pytest.fixture(scope="session")
def msr_folder(real):
    return real("msr_action3d")


@pytest.fixture(scope="session")
def lidar():
    return Perceiver.load("lidar", "cpu")


@pytest.fixture(scope="session")
def people():
    return Perceiver.load("people", "cpu")
