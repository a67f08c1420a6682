"""The live network as an ONNX graph: standard operators with fixed shapes, traced from its PyTorch definition."""

import io
import warnings

import onnx
import torch
from torch import Tensor, nn

from ..frontend.samplers import sampler_for
from ..model.network import Network
from ..ops.trees import leaves, with_leaves
from .named_tensors import input_names, output_names
from .step import LiveNetwork, State, StepInput, read_candidates

OPSET = 18


class _OnTensors(nn.Module):
    """ONNX knows only flat lists of tensors."""

    def __init__(self, network: Network, example: tuple) -> None:
        super().__init__()
        self.network, self._example = network, example

    def forward(self, *tensors: Tensor) -> list[Tensor]:
        return leaves(LiveNetwork(self.network)(*with_leaves(self._example, iter(tensors))))


def trace_graph(network: Network) -> onnx.ModelProto:
    """The graph, in which each weight is a further input, named `network.` and its name in the checkpoint."""
    given, state = StepInput.example(network.settings.candidates), State.initial(network, 1)
    with torch.inference_mode(False), torch.no_grad(), warnings.catch_warnings():
        # Shapes become constants, as they are meant to. This exporter is deprecated, but its successor is ten times
        # slower to run, which every first start would pay.
        warnings.simplefilter("ignore")
        example = read_candidates(network, sampler_for(network.settings), given, state)[1], state.network
        torch.onnx.export(
            _OnTensors(network, example).eval(),
            tuple(leaf.clone() for leaf in leaves(example)),
            serialised := io.BytesIO(),  # type: ignore[arg-type]
            export_params=False,
            do_constant_folding=False,
            opset_version=OPSET,
            input_names=input_names(*example),
            output_names=output_names(*LiveNetwork(network)(*example)),
            **({"dynamo": False} if torch.__version__ >= "2.5" else {}),  # type: ignore[arg-type]
        )
    return onnx.load_from_string(serialised.getvalue())


def with_weights(model: onnx.ModelProto, network: Network, stored: bool) -> onnx.ModelProto:
    """Make constants of the graph's inputs that are weights. Unless `stored`, the runtime must supply their values."""
    weights, graph = network.state_dict(prefix="network."), model.graph
    for value in [value for value in graph.input if value.name in weights]:
        graph.input.remove(value)
        constant = onnx.numpy_helper.from_array(weights[value.name].numpy(), value.name)
        if not stored:
            onnx.external_data_helper.set_external_data(constant, "supplied")
            constant.ClearField("raw_data")
        graph.initializer.append(constant)
    return model
