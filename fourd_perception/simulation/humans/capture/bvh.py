"""Reads Biovision hierarchy (BVH) files."""

from pathlib import Path

import numpy as np

from ..rotations import degrees_about, rotate
from .rig import Recording, frames_at_30_hz


def read_bvh(path: Path) -> Recording:
    """The file's joints. The end site of a joint is named after it, with `_end`."""
    try:
        hierarchy, motion = path.read_text().split("MOTION")
        _, count, _, _, period, *numbers = motion.split()
        table = np.array(numbers, float).reshape(int(count), -1)
        return _animate(hierarchy.split(), table[frames_at_30_hz(len(table), 1 / float(period))])
    except (ValueError, IndexError, StopIteration) as error:
        raise ValueError(f"{path} is not a whole BVH file: {error}") from error


def _animate(words: list[str], table: np.ndarray) -> Recording:
    frames, columns, tokens = len(table), iter(table.T), iter(words)
    positions, orientations = {"": np.zeros((frames, 3))}, {"": np.tile(np.eye(3), (frames, 1, 1))}
    path, offset = [""], np.zeros((frames, 3))
    for token in tokens:
        if token in ("ROOT", "JOINT"):
            path.append(next(tokens))
        elif token == "End":
            path.append(f"{path[-1]}_end")
        elif token == "}":
            path.pop()
        elif token in ("OFFSET", "CHANNELS"):
            parent, joint = path[-2:]
            orientations[joint] = orientations[parent]
            if token == "OFFSET":
                offset = np.tile([float(next(tokens)) for _ in range(3)], (frames, 1))
            for _ in range(int(next(tokens)) if token == "CHANNELS" else 0):
                channel, values = next(tokens), next(columns)
                axis = "XYZ".index(channel[0])
                if channel.endswith("position"):
                    offset[:, axis] = values
                else:
                    orientations[joint] = orientations[joint] @ degrees_about(np.eye(3)[axis], values)
            positions[joint] = positions[parent] + rotate(orientations[parent], offset)
    return Recording(positions, orientations)
