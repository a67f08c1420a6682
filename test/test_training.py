from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch
from safetensors.torch import load_file

from fourd_perception import Perceiver
from fourd_perception.training import trainer
from fourd_perception.training.cache import prepared_clips
from fourd_perception.training.datasets import msr, open_dataset
from fourd_perception.training.recipe import read_recipe
from fourd_perception.training.streams import StreamMaker

CONFIG = Path(__file__).parents[1] / "config"
SMALL = ["streams=2", "chunk=6", "network={candidates: 256, samples: 64, anchors: 8, tokens: 12, width: 32}"]


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="module")
def simulated_msr(tmp_path_factory):
    """A slab that slides sideways or upwards, in MSR-Action3D's layout."""
    folder = tmp_path_factory.mktemp("msr")
    for action, subject in [(1, 1), (2, 1), (1, 2), (2, 2), (1, 6), (2, 6)]:
        depth, joints = np.zeros((240, 320, 24), np.uint16), np.ones((24, 20, 4))
        for t in range(24):
            row, column = (120, 100 + 6 * min(t, 16)) if action == 1 else (180 - 6 * min(t, 16), 160)
            depth[row - 12 : row + 12, column - 12 : column + 12, t] = 500
            joints[t, :, :3] = np.array([column - 160, 120 - row, 280]) * 2.575 / 280
        name = f"a{action:02}_s{subject:02}_e01"
        scipy.io.savemat(folder / f"{name}_sdepth.mat", {"depth": depth})
        np.savetxt(folder / f"{name}_skeleton3D.txt", joints.reshape(-1, 4))
    return folder


def tabletop_recipe(*overrides):
    return read_recipe(CONFIG / "tabletop.yaml", [*SMALL, "episodes=1", *overrides])


def test_training_learns_to_tell_two_motions_apart(simulated_msr, cache, tmp_path):
    recipe = read_recipe(CONFIG / "people.yaml", [*SMALL, "streams=6", "steps=120"])
    trainer.train(recipe, simulated_msr, tmp_path, "cpu", cache)
    perceiver = Perceiver.load(tmp_path, "cpu")
    for clip in msr.clips(simulated_msr, [6]):
        perceiver.reset()
        frames = list(clip.frames())[:14]
        assert [perceiver.step(frame.points, frame.stamp_ns).action for frame in frames][-1] == frames[-1].action


def test_an_interrupted_run_resumes_to_the_same_weights(cache, tmp_path, monkeypatch):
    recipe, advance, steps = tabletop_recipe("steps=8"), trainer.Trainer.advance, []
    trainer.train(recipe, None, tmp_path / "whole", "cpu", cache)

    def interrupt_once(self):
        steps.append(self.step)
        if len(steps) == 5:
            raise KeyboardInterrupt
        return advance(self)

    monkeypatch.setattr(trainer, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(trainer.Trainer, "advance", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        trainer.train(recipe, None, tmp_path / "resumed", "cpu", cache)
    trainer.train(recipe, None, tmp_path / "resumed", "cpu", cache)
    assert steps == [0, 1, 2, 3, 4, 4, 5, 6, 7]
    torch.testing.assert_close(*(load_file(tmp_path / name / "weights.safetensors") for name in ("whole", "resumed")))
    with pytest.raises(FileExistsError, match="another recipe"):
        trainer.train(tabletop_recipe("steps=9"), None, tmp_path / "whole", "cpu", cache)


def test_state_is_carried_between_chunks_and_cleared_between_streams(cache):
    recipe = tabletop_recipe("chunk=30")
    dataset = open_dataset(recipe, None)
    run = trainer.Trainer(recipe, dataset, prepared_clips(dataset, recipe, cache), torch.device("cpu"))
    remembered = []
    for _ in range(9):
        run.advance()
        assert int((run.state.history.time[0] >= 0).sum()) == min(32, run.batches.positions[0][1])
        remembered.append(run.batches.positions[0][1])
    assert remembered.count(30) > 1 < remembered.count(60)


def test_streams_of_clips_have_rising_clocks_onsets_and_idle_spells(simulated_msr, cache):
    recipe = read_recipe(CONFIG / "people.yaml", SMALL)
    dataset = open_dataset(recipe, simulated_msr)
    streams = list(map(StreamMaker(prepared_clips(dataset, recipe, cache), dataset, recipe).stream, range(8)))
    assert all((np.diff(stream["time"]) > 0).all() and 0 < stream["onset"].mean() < 0.2 for stream in streams)
    assert msr.ACTIONS.index("idle") in np.concatenate(streams)["action"]


@pytest.mark.parametrize(
    ("override", "cause"),
    [("stepz=1", "did you mean 'steps'"), ("network.widht=32", "did you mean 'width'"), ("steps=-1", "steps: ")],
)
def test_a_wrong_key_or_value_is_named(override, cause):
    with pytest.raises(ValueError, match=cause):
        tabletop_recipe(override)


def test_missing_data_names_the_layout(tmp_path):
    with pytest.raises(FileNotFoundError, match="aAA_sSS_eEE_sdepth"):
        trainer.train(read_recipe(CONFIG / "people.yaml"), tmp_path, tmp_path / "out")
