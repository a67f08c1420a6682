"""The network in ONNX Runtime, and `fourd export`."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from helpers import SCAN, VARIANTS, fourd

from fourd_perception import Perceiver
from fourd_perception.model.checkpoint import shipped_names
from fourd_perception.ops.trees import leaves
from fourd_perception.runtime import compiled, onnx_graph
from fourd_perception.runtime.named_tensors import GraphNetwork
from fourd_perception.runtime.step import LiveNetwork


def assert_agrees_with_pytorch(perceiver, run, frames, scale=1):
    """Both are given the same inputs and state, at each of some frames."""
    graph, eager, calls = GraphNetwork(run), LiveNetwork(perceiver.network), []

    def both(*arguments):
        ours, wanted = graph(*arguments), eager(*arguments)
        assert (ours[0].label == wanted[0].label).float().mean() > 0.995
        floats = ([leaf for leaf in leaves(own) if leaf.is_floating_point()] for own in (ours, wanted))
        torch.testing.assert_close(*floats, atol=5e-5, rtol=5e-5)
        calls.append(None)
        return ours

    perceiver._engine.run_network = both
    for frame in frames[:6]:
        perceiver.step(scale * frame.points, frame.stamp_ns, up=[0, -1, 0])
    assert len(calls) == 6


def session_of(path):
    session = compiled.onnxruntime.InferenceSession(path)
    names = [output.name for output in session.get_outputs()]

    def run(inputs):
        feed = {wanted.name: inputs[wanted.name] for wanted in session.get_inputs()}
        return dict(zip(names, session.run(names, feed), strict=True))

    return run


@pytest.mark.parametrize("variant", [*VARIANTS, SCAN], ids=str)
def test_every_architecture_compiles_to_the_same_answers(untrained, variant, frames):
    config, network = untrained(**variant)
    assert_agrees_with_pytorch(Perceiver(config, network, "cpu"), compiled.OnnxSession(network), frames)


@pytest.mark.parametrize("name", shipped_names())
def test_an_exported_model_has_standard_operators_and_fixed_shapes(name, frames, tmp_path):
    path = tmp_path / "new/model.onnx"
    assert fourd("export", "--model", name, "--out", path) == 0
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert {entry.domain for entry in [*model.graph.node, *model.opset_import]} == {""}
    assert not {node.op_type for node in model.graph.node} & {"Loop", "If", "Scan", "NonZero", "Shape"}
    for value in [*model.graph.input, *model.graph.output]:
        assert all(size.dim_value for size in value.type.tensor_type.shape.dim), value.name
        assert value.type.tensor_type.elem_type != onnx.TensorProto.DOUBLE
    scale = 10 if name == "lidar" else 1
    assert_agrees_with_pytorch(Perceiver.load(name, "cpu", "optical"), session_of(path), frames, scale)


def test_another_runtime_can_run_the_exported_file(frames, expected, tmp_path):
    assert fourd("export", "--model", "tabletop", "--out", tmp_path / "model.onnx") == 0
    perceiver = Perceiver.load("tabletop", "cpu")
    perceiver.use_runtime(session_of(tmp_path / "model.onnx"))
    result = [perceiver.step(frame.points, frame.stamp_ns) for frame in frames[:9]][-1]
    np.testing.assert_allclose(result.action_scores, expected[0][8].action_scores, atol=5e-5)


def test_export_replaces_no_file(tmp_path, capsys):
    (path := tmp_path / "model.onnx").write_text("mine")
    assert fourd("export", "--out", path) == 1
    assert (path.read_text(), "already exists" in capsys.readouterr().err) == ("mine", True)


def test_models_of_one_architecture_share_a_cached_graph_and_a_damaged_one_is_remade(
    untrained, frames, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    traced, trace = [], onnx_graph.trace_graph
    monkeypatch.setattr(onnx_graph, "trace_graph", lambda network: traced.append(None) or trace(network))
    config, network = untrained()
    compiled.OnnxSession(network)
    for weight in network.requires_grad_(False).parameters():
        weight *= 1.1
    perceiver = Perceiver(config, network, "cpu")
    assert isinstance(perceiver._engine.run_network, GraphNetwork)
    assert_agrees_with_pytorch(perceiver, compiled.OnnxSession(network), frames)
    assert len(traced) == 1
    (cached,) = tmp_path.glob("fourd_perception/*")
    cached.write_bytes(cached.read_bytes()[:-9])
    compiled.OnnxSession(network)
    assert len(traced) == 2


def test_if_onnx_fails_pytorch_runs_the_network(frames, expected, monkeypatch):
    monkeypatch.setattr(compiled, "_cached_graph", lambda network: (b"no graph", []))
    result = Perceiver.load("tabletop", "cpu").step(frames[0].points, frames[0].stamp_ns)
    np.testing.assert_allclose(result.action_scores, expected[0][0].action_scores, atol=5e-5)


def test_the_runtimes_telemetry_is_off_before_it_is_imported():
    code = """
import os, sys
sys.addaudithook(lambda event, arguments: event == "import" and arguments[0] == "onnxruntime"
    and print(os.environ.get("ORT_DISABLE_TELEMETRY")))
import fourd_perception
fourd_perception.Perceiver.load("tabletop", "cpu")
"""
    environment = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    assert subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split() == ["1"]
