import numpy as np
import pytest

from fourd_perception import Perceiver
from fourd_perception.model.folder import SHIPPED, shipped_names


@pytest.mark.parametrize("name", shipped_names())
def test_a_shipped_model_is_small_has_a_card_and_runs(name, frames):
    assert (SHIPPED / name / "weights.safetensors").stat().st_size < 5e6
    assert "Limits" in (SHIPPED / name / "README.md").read_text()
    perceiver = Perceiver.load(name)
    assert perceiver.point_classes[0] == "unlabelled"
    assert np.sum(perceiver.step(frames[0].points, 0).action_scores) == pytest.approx(1)
