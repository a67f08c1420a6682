import json
from pathlib import Path

import numpy as np
import pytest
import yaml

from fourd_perception import Perceiver
from fourd_perception.input_config import InputConfig
from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import Bag
from fourd_perception.model.checkpoint import SHIPPED, load_model, save_model, shipped_names

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_is_small_has_a_card_and_runs(name, frames):
    assert (SHIPPED / name / "weights.safetensors").stat().st_size < 5e6
    assert "Limits" in (SHIPPED / name / "README.md").read_text()
    perceiver = Perceiver.load(name)
    assert perceiver.point_classes[0] == "unlabelled"
    result = perceiver.step(frames[0].points, 0)
    assert result.valid.mean() > 0.8
    assert not perceiver.action_classes or np.sum(result.action_scores) == pytest.approx(1)


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_states_every_setting(name):
    """Otherwise a changed default would change it."""
    stated = yaml.safe_load((SHIPPED / name / "model.yaml").read_text())
    assert stated == load_model(name)[0].model_dump(mode="json")


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_gives_its_recorded_answers(name):
    """Record them again only when the model is trained again."""
    recorded = json.loads((FIXTURES / "shipped_answers.json").read_text())[name]
    perceiver = Perceiver.load(name, "cpu", "optical")
    for frame, _ in BagInput(Bag(FIXTURES / "format_1/recording")).frames():
        result = perceiver.step(recorded["scale"] * frame.points, frame.stamp_ns, np.eye(4), up=[0, -1, 0])
    counts = np.bincount(result.labels, result.confidence, len(perceiver.point_classes))
    np.testing.assert_allclose(counts / len(result.labels), recorded["confidence_by_class"], atol=5e-3)
    np.testing.assert_allclose(result.action_scores if perceiver.action_classes else [], recorded["actions"], atol=5e-3)


def test_the_input_settings_of_a_stored_model_are_its_own(tmp_path, frames, expected):
    config, network = load_model("tabletop")
    save_model(tmp_path, config, network)
    path = tmp_path / "model.yaml"
    path.write_text(path.read_text().replace("plane_weight: 0.02", "plane_weight: 1"))
    result = Perceiver.load(tmp_path, "cpu").step(frames[0].points, frames[0].stamp_ns)
    table = list(config.point_classes).index("table")
    assert (result.per_sample.labels == table).mean() > 1.5 * (expected[0][0].per_sample.labels == table).mean()


def test_older_formats_imply_every_input_setting():
    implied = yaml.safe_load((SHIPPED.parent / "model/format_2.yaml").read_text())["input"]
    assert implied == InputConfig.parse(implied, "").model_dump(mode="json")
