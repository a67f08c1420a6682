"""Reads the skeletal animations of a binary glTF file."""

import json
import struct
from pathlib import Path
from typing import Any

import numpy as np

from ..rotations import from_quaternion, rotate
from ..skeleton import RATE
from .rig import Recording

_FLOAT = 5126
_WIDTHS = {"SCALAR": 1, "VEC3": 3, "VEC4": 4}
_AT_REST = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}


def read_glb(path: Path) -> dict[str, Recording]:
    """Every animation, by its name. Keys are interpolated linearly."""
    content = path.read_bytes()
    if content[:4] != b"glTF":
        raise ValueError(f"{path} is not a binary glTF file")
    (length,) = struct.unpack_from("<I", content, 12)
    document, binary = json.loads(content[20 : 20 + length]), content[28 + length :]
    return {animation["name"]: _animate(document, binary, animation) for animation in document["animations"]}


def _accessor(document: dict[str, Any], binary: bytes, index: int) -> np.ndarray:
    accessor = document["accessors"][index]
    if accessor["componentType"] != _FLOAT:
        raise ValueError("only glTF animations that are stored as floats can be read")
    start = document["bufferViews"][accessor["bufferView"]].get("byteOffset", 0) + accessor.get("byteOffset", 0)
    count, width = accessor["count"], _WIDTHS[accessor["type"]]
    return np.frombuffer(binary, "<f4", count * width, start).reshape(count, width).astype(float)


def _animate(document: dict[str, Any], binary: bytes, animation: dict[str, Any]) -> Recording:
    tracks = {}
    for channel in animation["channels"]:
        sampler, target = animation["samplers"][channel["sampler"]], channel["target"]
        stamps, values = (_accessor(document, binary, sampler[key]) for key in ("input", "output"))
        if target["path"] == "rotation":  # q and -q are one rotation, but halfway between them is none.
            values[1:] *= np.cumprod(np.where((values[1:] * values[:-1]).sum(1) < 0, -1, 1))[:, None]
        tracks[target["node"], target["path"]] = stamps[:, 0], values
    times = np.arange(0, max(stamps[-1] for stamps, _ in tracks.values()) + 1e-6, 1 / RATE)
    recording = Recording({}, {})

    def visit(index: int, position: np.ndarray, orientation: np.ndarray, scale: np.ndarray) -> None:
        node, local = document["nodes"][index], {}
        for field, rest in _AT_REST.items():
            stamps, values = tracks.get((index, field), (np.zeros(1), np.array([node.get(field, rest)])))
            local[field] = np.column_stack([np.interp(times, stamps, column) for column in values.T])
        position = position + rotate(orientation, scale * local["translation"])
        orientation = orientation @ from_quaternion(local["rotation"])
        recording.positions[node["name"]], recording.orientations[node["name"]] = position, orientation
        for child in node.get("children", []):
            visit(child, position, orientation, scale * local["scale"])

    for root in document["scenes"][0]["nodes"]:
        visit(root, np.zeros(3), np.eye(3), np.ones(3))
    return recording
