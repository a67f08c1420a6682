"""Reads Acclaim skeleton (ASF) and motion (AMC) files, as CMU and HDM05 publish them."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from .rig import Recording, frames_at_30_hz

AMC_RATE = 120.0  # The files do not state it.


def read_amc(skeleton: Path, motion: Path) -> Recording:
    """Each bone's orientation, and the position of its far end."""
    try:
        return _animate(skeleton.read_text("latin-1"), _channels(motion.read_text("latin-1")))
    except (ValueError, KeyError) as error:
        raise ValueError(f"{skeleton} and {motion} are not a whole ASF and AMC pair: {error}") from error


def _channels(text: str) -> dict[str, np.ndarray]:
    rows = defaultdict(list)
    for name, values in re.findall(r"^([a-z]\w*) (.+)$", text, re.MULTILINE):
        rows[name].append(values.split())
    return {name: np.array(values, float)[frames_at_30_hz(len(values), AMC_RATE)] for name, values in rows.items()}


def _animate(skeleton: str, channels: dict[str, np.ndarray]) -> Recording:
    bone_data, hierarchy = skeleton.partition(":bonedata")[2].split(":hierarchy")
    bones = {}
    for block in re.findall(r"begin(.*?)end", bone_data, re.DOTALL):
        fields = {words[0]: words[1:] for words in map(str.split, block.splitlines()) if words}
        bones[fields["name"][0]] = fields

    root = channels["root"]
    positions, orientations = {"root": root[:, :3]}, {"root": _euler(root[:, 3:])}
    for parent, *children in filter(None, map(str.split, hierarchy.splitlines())):
        for name in children:
            bone, angles = bones[name], np.zeros((len(root), 3))
            for column, freedom in enumerate(bone.get("dof", [])):
                angles[:, ("rx", "ry", "rz").index(freedom)] = channels[name][:, column]
            axes = _euler(np.array(bone["axis"][:3], float))
            orientations[name] = orientations[parent] @ axes @ _euler(angles) @ axes.T
            offset = float(bone["length"][0]) * np.array(bone["direction"], float)
            positions[name] = positions[parent] + orientations[name] @ offset
    return Recording(positions, orientations)


def _euler(degrees: np.ndarray) -> np.ndarray:
    return Rotation.from_euler("xyz", degrees, degrees=True).as_matrix()
