"""Each numba kernel of the front end, against its PyTorch definition, on the arguments that real steps give it."""

import functools
import sys

import numpy as np
import pytest
import torch

from fourd_perception import Perceiver
from fourd_perception.ops import dispatch
from fourd_perception.ops.neighbours import connected_components
from fourd_perception.runtime.step import State, predict
from fourd_perception.simulation import room, street


def operations():
    """Every function that has a kernel, by its module and its name there."""
    shared_code = connected_components.__code__
    modules = [module for name, module in sys.modules.items() if name.startswith("fourd_perception.frontend")]
    found = [(module, name, value) for module in modules for name, value in vars(module).items()]
    return [entry for entry in found if getattr(entry[2], "__code__", None) is shared_code]


@pytest.fixture
def compared(monkeypatch):
    """The share of values on which the two differ, for each call of each operation."""
    shares = {}

    def compare(operation, *arguments):
        ours = operation(*arguments)
        tensors = [torch.from_numpy(value) if isinstance(value, np.ndarray) else value for value in arguments]
        wanted = operation.__wrapped__(*tensors)
        for pair in zip(ours, wanted, strict=True) if isinstance(ours, tuple) else [(ours, wanted)]:
            assert pair[0].shape == pair[1].shape, operation.__name__
            differing = 1 - np.isclose(*map(np.asarray, pair), rtol=1e-3, atol=1e-4).mean()
            shares.setdefault(operation.__name__, []).append(differing)
        return ours

    for module, name, operation in operations():
        monkeypatch.setattr(module, name, functools.partial(compare, operation))
    return shares


def test_every_kernel_gives_its_definitions_answers(compared, monkeypatch, frames, people, lidar, perceiver):
    scenes = [
        (perceiver, frames[:8]),
        (people, room.empty_room(3, 0.4, 15, (160, 120)).frames()),
        (lidar, street.episode(5, 0.4, size=(512, 32)).frames()),
    ]
    for model, scene in scenes:
        model.reset()
        for frame in scene:
            model.step(frame.points, frame.stamp_ns)
    monkeypatch.undo()
    assert set(compared) == {operation.__name__ for _, _, operation in operations()}
    # Rounding may tip a value over a threshold.
    assert {name: np.mean(shares) for name, shares in compared.items() if np.mean(shares) > 1e-3} == {}


def test_they_agree_on_batches_too(compared, untrained):
    from test_network import random_frames

    network, frames = untrained(kept_frames=4)[1], random_frames(12)
    frames.chain[0, 5:] = 1
    predict(network, frames, State.initial(network, 2))
    assert 0 <= max(map(max, compared.values())) < 0.01


def test_the_whole_step_agrees_without_the_kernels(monkeypatch, frames, expected):
    """As a GPU runs it, but for the searches, which test_kernels.py covers."""
    perceiver = Perceiver.load("tabletop", "cpu")
    monkeypatch.setattr(dispatch, "on_host", lambda values: isinstance(values, np.ndarray))
    for frame, wanted in zip(frames[:10], expected[0], strict=False):
        result = perceiver.step(frame.points, frame.stamp_ns)
        assert (result.labels == wanted.labels).mean() > 0.99
        np.testing.assert_allclose(result.action_scores, wanted.action_scores, atol=0.02)
