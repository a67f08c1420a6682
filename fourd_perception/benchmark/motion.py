"""How well motion is found on real data: drift beside KISS-ICP's, still points called moving, and flow."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..datasets import semantickitti, seven_scenes
from ..datasets.settings import DataSettings
from ..perceiver import Perceiver
from ..types import Frame
from .baselines import kiss_icp
from .measures import Options, Row


def motion_rows(options: Options) -> Iterator[Row]:
    """A row for each real sequence in `--data`, with the poses withheld from the model."""
    lidar = Perceiver.load("lidar", options.device)
    if folder := options.real("semantickitti"):
        for sequence in sorted(semantickitti.root(folder).glob("[0-9][0-9]/poses.txt")):
            scans = semantickitti.scans_of(sequence.parent)[:100]
            frames = list(semantickitti.read(scans, DataSettings(name="semantickitti"), labelled=False))
            row = {"input": f"SemanticKITTI {sequence.parent.name}"} | _odometry_row(lidar, frames)
            del row["moving %"]
            if odometry := kiss_icp():
                for frame in frames:
                    odometry.register_frame(frame.points.astype(float), np.empty(0))
                row["KISS-ICP drift %"] = _drift(frames, odometry.last_pose)["drift %"]
            yield row
    if folder := options.real("seven_scenes"):
        people = Perceiver.load("people", options.device)
        for title, numbers in (("50-99", slice(50, 100)), ("50-99 at 10 Hz", slice(50, 100, 3))):
            yield {"input": f"7-Scenes {title}"} | _odometry_row(people, list(seven_scenes.read(folder, numbers)))
    if folder := options.real("argoverse2_flow"):
        yield {"input": "Argoverse 2, dynamic points"} | _flow_error(lidar, folder)


def _odometry_row(perceiver: Perceiver, frames: list[Frame]) -> Row:
    perceiver.reset()
    moving = []
    for frame in frames:
        result = perceiver.step(frame.points, frame.stamp_ns)
        moving.append(result.moving[result.valid].mean())
    return _drift(frames, result.pose) | {"moving %": 100 * float(np.mean(moving))}


def _drift(frames: list[Frame], last_pose: np.ndarray) -> Row:
    poses = np.array([frame.pose for frame in frames])
    places = (np.linalg.inv(poses[0]) @ poses)[:, :3, 3]
    path = float(np.linalg.norm(np.diff(places, axis=0), axis=1).sum())
    return {"path m": path, "drift %": 100 * float(np.linalg.norm(places[-1] - last_pose[:3, 3])) / path}


def _flow_error(perceiver: Perceiver, folder: Path) -> Row:
    """The truth is for the first sweep, and the step looks back, so the pair is played in reverse."""
    from pyarrow import feather

    paths = sorted(folder.glob("[0-9]*.feather"))
    first, second = (np.column_stack([feather.read_table(path)[axis] for axis in "xyz"]).astype("f4") for path in paths)
    truth, interval_ns = feather.read_table(folder / "flow_labels.feather"), int(paths[1].stem) - int(paths[0].stem)
    flow, dynamic = np.column_stack([truth[f"flow_t{axis}_m"] for axis in "xyz"]), truth["dynamic"].to_numpy()
    perceiver.reset()
    perceiver.step(second, 0)
    result = perceiver.step(first, interval_ns)

    def error(displacement: np.ndarray | float, motion: np.ndarray) -> float:
        found = (first + displacement) @ motion[:3, :3].T + motion[:3, 3] - first
        return float(np.linalg.norm(found - flow, axis=1)[dynamic].mean())

    ours, rigid = -result.velocity * interval_ns / 1e9, np.load(folder / "ego_motion.npz")["ego_motion"][0]
    return {"flow error m": error(ours, result.pose), "sensor's motion alone m": error(0, rigid)}
