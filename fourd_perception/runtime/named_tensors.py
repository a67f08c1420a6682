"""The live network as a function of named arrays, which is how ONNX Runtime, TensorRT and the like run it."""

from collections.abc import Callable, Mapping

import numpy as np
import torch

from ..frontend.neighbourhoods import NetworkInput
from ..model.network import NetworkState
from ..ops.trees import leaf_names, leaves, with_leaves
from .step import Answers

RunGraph = Callable[[dict[str, np.ndarray]], Mapping[str, np.ndarray]]


def input_names(inputs: NetworkInput, state: NetworkState) -> list[str]:
    """A name for each of their tensors. A graph leaves out those that it never reads."""
    return [*leaf_names(inputs, "input"), *leaf_names(state, "state")]


def output_names(answers: Answers, state: NetworkState) -> list[str]:
    """The output `next.X` is the next frame's input `state.X`."""
    return [*(name for name, field in answers._asdict().items() if field is not None), *leaf_names(state, "next")]


class GraphNetwork:
    """Is called as a `LiveNetwork` is. `run` takes every input by name, and returns every output by name."""

    def __init__(self, run: RunGraph) -> None:
        self._run = run
        self._names: tuple[list[str], list[str]] | None = None

    def __call__(self, inputs: NetworkInput, state: NetworkState) -> tuple[Answers, NetworkState]:
        given, next_state = self._names = self._names or (input_names(inputs, state), [*leaf_names(state, "next")])
        outputs = self._run({name: leaf.numpy() for name, leaf in zip(given, leaves((inputs, state)), strict=True)})
        answers = Answers(**{name: torch.from_numpy(outputs[name]) for name in Answers._fields if name in outputs})
        return answers, with_leaves(state, (torch.from_numpy(outputs[name]) for name in next_state))
