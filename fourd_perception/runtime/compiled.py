"""The live network in ONNX Runtime. Nothing is compiled to machine code, so a robot needs no compiler."""

import contextlib
import hashlib
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..model.network import Network
from ..system.files import atomically
from ..system.folders import cache_folder

# Its official builds report their use to Microsoft, unless this is set before the import.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

PACKAGE = Path(__file__).parents[1]
DEFINITION = "model/**/*.py", "ops/**/*.py", "frontend/*.py", "runtime/step.py", "runtime/onnx_graph.py"
CACHED_GRAPHS = 64
SLOWER_FUSIONS = ["SkipLayerNormFusion"]  # Its kernel takes four times as long as the two that it replaces.


class OnnxSession:
    """A `RunGraph` for one network. It gives PyTorch's answers to within rounding."""

    def __init__(self, network: Network) -> None:
        graph, weight_names = _cached_graph(network)
        weights = network.state_dict(prefix="network.")
        # The session may go on reading these arrays.
        self._weights = [
            onnxruntime.OrtValue.ortvalue_from_numpy(weights[name].numpy().copy()) for name in weight_names
        ]
        options = _options()
        options.add_external_initializers(weight_names, self._weights)
        self._session = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], disabled_optimizers=SLOWER_FUSIONS
        )
        self._inputs = [value.name for value in self._session.get_inputs()]
        self._outputs = [value.name for value in self._session.get_outputs()]

    def __call__(self, inputs: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._session.run(self._outputs, {name: inputs[name] for name in self._inputs})
        return dict(zip(self._outputs, outputs, strict=True))


def export_onnx(network: Network, path: Path) -> None:
    """Write the network with its weights, and with its constants folded, in standard operators only."""
    import onnx

    from .onnx_graph import OPSET, trace_graph, with_weights

    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    graph = with_weights(trace_graph(network), network, stored=True).SerializeToString()
    with tempfile.TemporaryDirectory() as scratch, atomically(path) as partial:
        options.optimized_model_filepath = f"{scratch}/folded.onnx"
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        folded = onnx.load(options.optimized_model_filepath)
        # ONNX Runtime lists its own operator sets, though none is used, and other tools may refuse those.
        del folded.opset_import[:]
        folded.opset_import.add(domain="", version=OPSET)
        partial.write_bytes(folded.SerializeToString())


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # More would spin, and stall badly when another process is busy.
    options.log_severity_level = 3  # errors
    return options


def _cached_graph(network: Network) -> tuple[bytes, list[str]]:
    """The graph without its weights, and their names. All models of one architecture share it."""
    folder = cache_folder()
    path = folder / f"{_architecture_key(network)}.graph" if folder else None
    if path:
        with contextlib.suppress(OSError, ValueError):  # A missing or damaged file is made again.
            digest, _, content = path.read_bytes().partition(b"\n")
            if digest == hashlib.sha256(content).hexdigest().encode():
                names, _, graph = content.partition(b"\n")
                return graph, names.decode().split()

    from .onnx_graph import trace_graph, with_weights  # Importing onnx would slow every start.

    traced = with_weights(trace_graph(network), network, stored=False)
    graph, weight_names = traced.SerializeToString(), [weight.name for weight in traced.graph.initializer]
    if path:
        content = " ".join(weight_names).encode() + b"\n" + graph
        with contextlib.suppress(OSError):  # A full disk costs only the next start's time.
            with atomically(path) as partial:
                partial.write_bytes(hashlib.sha256(content).hexdigest().encode() + b"\n" + content)
            for old in sorted(path.parent.glob("*.graph"), key=os.path.getmtime)[:-CACHED_GRAPHS]:
                old.unlink()
    return graph, weight_names


def _architecture_key(network: Network) -> str:
    config = network.config
    classes = list(config.point_classes), len(config.action_classes), config.tracks, network.answers_points
    digest = hashlib.sha256(f"{torch.__version__} {classes} {network.settings.model_dump_json()}".encode())
    for pattern in DEFINITION:
        for source in sorted(PACKAGE.glob(pattern)):
            digest.update(source.read_bytes())
    return digest.hexdigest()[:24]
