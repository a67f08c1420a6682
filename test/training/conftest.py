"""Small simulated data sets in their publishers' layouts, and recipes shrunk to suit."""

from pathlib import Path

import h5py
import numpy as np
import pytest
import scipy.io
from PIL import Image

from fourd_perception.ops.cloud import OPTICAL_TO_BODY
from fourd_perception.simulation import tabletop
from fourd_perception.training.recipe import read_recipe

CONFIG = Path(__file__).parents[2] / "config"


@pytest.fixture(scope="session")
def small():
    network = {"candidates": 256, "samples": 64, "anchors": 8, "tokens": 12, "width": 32, "layers": 1}
    teacher = {"kind": "none", "weights": "null", "stages": 1, "image_size": 32}
    data = {"episodes": 1, "unusual_episodes": 0, "test_episodes": 1, "rooms": 0}
    return [
        *("streams=2", "chunk=6", "steps=2", "init=null"),
        *(f"data.{key}={value}" for key, value in data.items()),
        *(f"network.{key}={value}" for key, value in network.items()),
        *(f"teacher.{key}={value}" for key, value in teacher.items()),
    ]


@pytest.fixture(scope="session")
def recipe(small):
    return lambda name, *overrides: read_recipe(CONFIG / f"{name}.yaml", [*small, *overrides])


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def msr_files(tmp_path_factory):
    """A slab that slides sideways or upwards. Subject 2 is stored as .bin, and the others as .mat."""
    folder = tmp_path_factory.mktemp("msr")
    for action, subject in [(1, 1), (2, 1), (1, 2), (2, 2), (1, 6), (2, 6)]:
        depth, joints = np.zeros((24, 240, 320), np.uint16), np.ones((24, 20, 4))
        for t in range(24):
            row, column = (120, 100 + 6 * min(t, 16)) if action == 1 else (180 - 6 * min(t, 16), 160)
            depth[t, row - 12 : row + 12, column - 12 : column + 12] = 500
            joints[t, :, :3] = np.array([column - 160, 120 - row, 280]) * 2.575 / 280
        name = f"a{action:02}_s{subject:02}_e01"
        if subject == 2:
            np.r_[24, 320, 240, depth.ravel()].astype("<i4").tofile(folder / f"{name}_sdepth.bin")
        else:
            scipy.io.savemat(folder / f"{name}_sdepth.mat", {"depth": depth.transpose(1, 2, 0)})
        np.savetxt(folder / f"{name}_skeleton3D.txt", joints.reshape(-1, 4))
    return folder


@pytest.fixture(scope="session")
def episodes():
    return [list(tabletop.episode(seed, 3, size=(32, 24)).frames()) for seed in range(6)]


def seen(frame):
    return np.random.default_rng(0).choice(np.flatnonzero(frame.labels), 300, replace=False)


@pytest.fixture(scope="session")
def hoi4d_files(tmp_path_factory, episodes):
    """The action task's folder, with RGB, and the semantic task's."""
    folders = {key: tmp_path_factory.mktemp(key) for key in ("label", "semantic")}
    ids = np.array([0, 11, 3, 47, 20, 16, 46, 15, 25])
    arrays = {
        "pcd": np.array([[frame.points[seen(frame)] for frame in video] for video in episodes]),
        "label": np.array([[tabletop.ACTIONS.index(frame.action) for frame in video] for video in episodes]),
        "semantic": np.array([[ids[frame.labels[seen(frame)]] for frame in video] for video in episodes]),
    }
    for key, folder in folders.items():
        for name, rows in {"train1": slice(4), "train2": slice(4, 6), "test_wolabel": slice(2)}.items():
            with h5py.File(folder / f"{name}.h5", "w") as file:
                file.update({wanted: arrays[wanted][rows] for wanted in ["pcd", key][: 1 if "test" in name else 2]})
    for number, video in enumerate(episodes):
        (images := folders["label"] / "2D_image_stream" / str(number)).mkdir(parents=True)
        for index, frame in enumerate(video):
            Image.fromarray(frame.image).save(images / f"{index}.png")
    return folders


@pytest.fixture(scope="session")
def kitti_files(tmp_path_factory, episodes):
    folder = tmp_path_factory.mktemp("kitti")
    ids = np.array([0, 50, 60, 254, 10, 80, 1, 70, 257], "<u4") + (7 << 16)
    for number, video in zip(("00", "08"), episodes, strict=False):
        sequence = folder / "sequences" / number
        for name in ("velodyne", "labels", "image_2"):
            (sequence / name).mkdir(parents=True)
        matrices = {"P2": video[0].intrinsics, "Tr": np.column_stack([OPTICAL_TO_BODY.T, np.zeros(3)])}
        (sequence / "calib.txt").write_text(
            "".join(f"{k}: {' '.join(map(str, m.ravel()))}\n" for k, m in matrices.items())
        )
        np.savetxt(sequence / "poses.txt", [frame.pose[:3].ravel() * np.tile([1, 1, 1, 10], 3) for frame in video[:10]])
        for index, frame in enumerate(video[:10]):
            scan = np.column_stack([10 * frame.points[seen(frame)] @ OPTICAL_TO_BODY.T, np.ones(300)])
            scan.astype("<f4").tofile(sequence / f"velodyne/{index:06}.bin")
            ids[frame.labels[seen(frame)]].tofile(sequence / f"labels/{index:06}.label")
            Image.fromarray(frame.image).save(sequence / f"image_2/{index:06}.png")
    return folder
