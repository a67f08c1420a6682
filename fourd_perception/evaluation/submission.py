"""`fourd submit`: the files that HOI4D's two challenges and SemanticKITTI's take."""

import functools
from pathlib import Path

import numpy as np
from tqdm import tqdm

from ..datasets import hoi4d, semantickitti
from ..datasets.settings import DataSettings
from ..perceiver import Perceiver
from ..system.files import atomically, require_empty
from ..types import UNLABELLED, Recording
from .playback import play


def write_scan_predictions(perceiver: Perceiver, folder: Path, out: Path, sequences: list[int]) -> None:
    """Write SemanticKITTI's `sequences/NN/predictions/*.label`, in its own ids. The default is sequences 11 to 21."""
    require_empty(out)
    known = semantickitti.SIX_RAW_IDS | semantickitti.RAW_IDS | {UNLABELLED: [0], "other_vehicle": [20]}
    if foreign := [name for name in perceiver.point_classes if name not in known]:
        raise ValueError(f"the model's class {foreign[0]!r} is not one of SemanticKITTI's")
    ids = np.array([(known | {"moving_other_vehicle": [259]})[name][0] for name in perceiver.point_classes], "<u4")
    for scans in [semantickitti.scans_of(semantickitti.root(folder) / f"{n:02}") for n in sequences or range(11, 22)]:
        sequence = scans[0].parents[1]
        target = out / "sequences" / sequence.name / "predictions"
        target.mkdir(parents=True)
        settings = DataSettings(name="semantickitti", poses=(sequence / "poses.txt").exists())
        perceiver.reset()
        frames = semantickitti.read(scans, settings, labelled=False)
        for scan, frame in zip(tqdm(scans, sequence.name, unit="scan", disable=None), frames, strict=True):
            (target / f"{scan.stem}.label").write_bytes(ids[perceiver.take(frame).labels].tobytes())


def write_submission(perceiver: Perceiver, path: Path, out: Path) -> None:
    """Write HOI4D's `pred.npy`: action ids (videos, frames), or else class ids (videos, frames, points)."""
    require_empty(out)
    shape, _ = hoi4d.inspect(path)
    acts = bool(perceiver.action_classes)
    ids = (
        {hoi4d.action_name(number): number for number in range(hoi4d.ACTIONS)}
        if acts
        else {UNLABELLED: 0} | hoi4d.SEMANTIC_IDS
    )
    classes = perceiver.action_classes if acts else perceiver.point_classes
    if foreign := [name for name in classes if name not in ids]:
        raise ValueError(
            f"the model's class {foreign[0]!r} is not one of the challenge's; train it on HOI4D, in one pass"
        )
    out.mkdir(parents=True, exist_ok=True)
    with atomically(out / "pred.npy") as partial:
        # Semantic ids fit a byte, which keeps the test set's answers to 2 GB.
        answers = np.lib.format.open_memmap(partial, "w+", np.int64 if acts else np.uint8, shape[: 2 if acts else 3])
        for row in tqdm(range(shape[0]), "Predicting", unit="video", disable=None):
            frames = functools.partial(hoi4d.read_video, path, row, DataSettings(name="hoi4d"))
            _predict(perceiver, Recording(f"video_{row}", frames), ids, answers[row])
        answers.flush()


def _predict(perceiver: Perceiver, video: Recording, ids: dict[str, int], answers: np.ndarray) -> None:
    labels: list[np.ndarray] = []
    card = play(
        perceiver,
        video,
        lambda _, result: labels.append(result.labels),
        posed=not perceiver.action_classes,
        pictured=False,
    )
    if card.drops:
        raise ValueError(f"{video.name} has a frame that cannot be used: {next(iter(card.drops))}")
    if perceiver.action_classes:
        answers[:] = [ids[action] for action in card.segment_actions()]
    else:
        answers[:] = np.array([ids[name] for name in perceiver.point_classes])[np.stack(labels)]
