"""What earlier releases stored must open, whole. Never remake these fixtures; add a folder for a new format."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import fourd, scores

from fourd_perception import Perceiver
from fourd_perception.config import FORMAT_VERSION
from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import Bag
from fourd_perception.io.input_settings import InputSettings

FOLDERS = [Path(__file__).parent / f"fixtures/format_{version}" for version in range(1, FORMAT_VERSION + 1)]


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_model_gives_the_answers_that_it_gave(folder):
    perceiver = Perceiver.load(folder / "model", "cpu", "optical")
    source = BagInput(Bag(next(folder.glob("recording*"))), None, InputSettings(fixed_sensor=True))
    result = [perceiver.take(frame) for frame, _ in source.frames()][-1]
    np.testing.assert_allclose(result.action_scores, json.loads((folder / "action_scores.json").read_text()), atol=2e-3)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_recording_is_scored_by_its_stored_labels(folder, tmp_path):
    labels = ["--labels", folder / "labels"] * (folder / "labels").exists()
    data = next(folder.glob("recording*"))
    assert fourd("evaluate", "--model", folder / "model", "--data", data, *labels, "--out", tmp_path) == 0
    assert scores(tmp_path)["frames"] == 5
    assert {"accuracy", "miou"} <= set(scores(tmp_path))
