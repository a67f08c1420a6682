import numpy as np
import pytest

from fourd_perception import Perceiver
from fourd_perception.model.checkpoint import SHIPPED, shipped_names


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_is_small_has_a_card_and_runs(name, frames):
    assert (SHIPPED / name / "weights.safetensors").stat().st_size < 5e6
    assert "Limits" in (SHIPPED / name / "README.md").read_text()
    perceiver = Perceiver.load(name)
    assert perceiver.point_classes[0] == "unlabelled"
    result = perceiver.step(frames[0].points, 0)
    assert result.valid.mean() > 0.8
    assert not perceiver.action_classes or np.sum(result.action_scores) == pytest.approx(1)
