"""Fine-tuning on one's own bags."""

import numpy as np
import pytest
import torch
from helpers import fourd, scores

from fourd_perception import Perceiver

BRIEFLY = "--device", "cpu", "--set", "teacher.kind=none", "streams=4", "steps=25"


@pytest.fixture(scope="module")
def bags(tmp_path_factory):
    """Three recordings, whose user cares for two actions under names of their own."""
    folder, rows = tmp_path_factory.mktemp("own"), ["recording,start_s,end_s,label"]
    for seed in (7, 8, 9):
        assert fourd("simulate", "--seed", seed, "--seconds", 6, "--out", folder / f"run_{seed}") == 0
        lines = (folder / f"run_{seed}/labels.csv").read_text().splitlines()
        rows += [
            line.replace("reach", "Go for it").replace("carry", "ferry")
            for line in lines
            if "reach" in line or "carry" in line
        ]
    (folder / "mine.csv").write_text("\n".join(rows))
    return folder


def test_new_actions_are_learnt_and_the_point_head_goes_on_working(bags, frames, expected, tmp_path, capsys):
    command = "train", "--data", bags, "--labels", bags / "mine.csv", "--from", "tabletop", "--out", tmp_path, *BRIEFLY
    assert fourd(*command) == 0
    assert "before it had seen run_9" in capsys.readouterr().out
    assert scores(tmp_path)["f1@10"] > 40
    perceiver = Perceiver.load(tmp_path, "cpu")
    assert perceiver.action_classes == ["ferry", "go_for_it", "idle"]
    results = [perceiver.step(frame.points, frame.stamp_ns) for frame in frames[:20]]
    assert (results[-1].labels == expected[0][19].labels).mean() > 0.95
    assert (results[-1].moving == expected[0][19].moving).mean() > 0.95
    assert fourd(*command) == 1
    assert "already exists" in capsys.readouterr().err


def relabel(bag, model, mapping, folder, *settings):
    assert fourd("label", "export", bag, "--model", model, "--scan-every", 0.2, "--out", folder / "export") == 0
    (folder / "classes.txt").write_text("".join(f"{number} {name}\n" for number, name in enumerate(mapping, 1)))
    files = folder / "export", "--export", folder / "export", "--classes", folder / "classes.txt"
    assert fourd("label", "import", *files, "--out", folder / "labels") == 0
    assert (
        fourd(
            "train",
            "--data",
            bag,
            "--labels",
            folder / "labels",
            "--from",
            model,
            "--out",
            folder / "model",
            *BRIEFLY,
            *settings,
        )
        == 0
    )
    assert (
        fourd(
            "evaluate",
            "--data",
            bag,
            "--labels",
            folder / "labels",
            "--model",
            folder / "model",
            "--out",
            folder / "out",
        )
        == 0
    )
    return Perceiver.load(folder / "model", "cpu")


def test_new_point_classes_leave_the_actions_exactly_as_they_were(bag, frames, expected, tmp_path):
    perceiver = relabel(bag, "tabletop", ["room", "room", "hand", *["thing"] * 5], tmp_path)
    assert perceiver.point_classes == ["unlabelled", "room", "hand", "thing"]
    assert scores(tmp_path / "out")["miou"] > 60
    result = [perceiver.step(frame.points, frame.stamp_ns) for frame in frames[:10]][-1]
    np.testing.assert_allclose(result.action_scores, expected[0][9].action_scores, atol=1e-5)


def test_a_lidar_model_learns_an_outdoor_teams_classes(tmp_path, monkeypatch):
    monkeypatch.setattr("fourd_perception.training.datasets.bags.REHEARSALS", 2)
    assert fourd("simulate", "--scene", "street", "--seconds", 1, "--size", 512, 32, "--out", tmp_path / "bag") == 0
    quicker = "streams=2", "steps=50", "learning_rate=0.015"
    assert relabel(tmp_path / "bag", "lidar", ["drivable", *["obstacle"] * 5], tmp_path, *quicker).action_classes == []
    assert scores(tmp_path / "out")["miou"] > 80


def test_it_keeps_to_the_minutes_and_uses_the_teacher_when_there_is_rgb(bag, tmp_path):
    options = "--minutes", 0.05, "--set", "teacher.weights=null", "streams=2"
    assert fourd("train", "--data", bag, "--from", "tabletop", "--out", tmp_path, *options) == 0
    assert '"kind": "x4d"' in (tmp_path / "run.json").read_text()
    assert torch.load(tmp_path / "last/checkpoint.pt")["step"] < 1000


def test_input_that_the_base_model_does_not_suit_is_refused(tmp_path, capsys):
    assert fourd("simulate", "--scene", "street", "--seconds", 1, "--size", 256, 16, "--out", tmp_path / "bag") == 0
    (tmp_path / "labels.csv").write_text("recording,start_s,end_s,label\nbag,0,1,go\n")
    assert (
        fourd("train", "--data", tmp_path / "bag", "--labels", tmp_path / "labels.csv", "--out", tmp_path / "out") == 1
    )
    assert "as a LiDAR's do" in capsys.readouterr().err
