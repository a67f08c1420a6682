"""Fine-tuning on one's own bags."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from helpers import SENSORS, fourd, scores, write_bag

from fourd_perception import Perceiver
from fourd_perception.datasets.bags import open_bags
from fourd_perception.datasets.cache import Preparer, open_clip
from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import Bag
from fourd_perception.model.checkpoint import load_model
from fourd_perception.training.augment import retime
from fourd_perception.training.events import Events
from fourd_perception.training.recipe import AugmentSettings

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
    files = folder / "export" / bag.name / "labels", "--export", folder / "export", "--classes", folder / "classes.txt"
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
    monkeypatch.setattr("fourd_perception.datasets.bags.REPLAY_EPISODES", 2)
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


def test_a_run_out_of_time_says_how_far_it_got_and_continues_under_any_spelling(bags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    # The command then takes itself to have begun a minute ago, so that 0.01 minutes are over on any machine.
    monkeypatch.setattr("fourd_perception.commands.time", SimpleNamespace(monotonic=lambda: time.monotonic() - 60))
    command = "train", "--data", bags, "--labels", bags / "mine.csv", "--from", "tabletop"
    settings = "--device", "cpu", "--set", "teacher.kind=none", "streams=2", "steps=12"
    assert fourd(*command, "--out", "model", "--minutes", 0.01, *settings) == 0
    said = capsys.readouterr().out
    assert "Trained for 5 of 12 steps before scoring, and then 5 of 12" in said
    assert "barely trained" in said
    assert "run the same command again" in said
    before = (tmp_path / "model/weights.safetensors").read_bytes()

    assert fourd(*command, "--out", tmp_path / "model", "--minutes", 0.01, *settings) == 0
    assert "Trained for 10 of 12 steps before scoring, and then 10 of 12" in capsys.readouterr().out
    assert fourd(*command, "--out", "./model/", *settings, "seed=3") == 1
    assert "differs in seed" in capsys.readouterr().err
    assert fourd(*command, "--out", "./model/", *settings) == 0
    said = capsys.readouterr().out
    assert "and then 12 of 12" in said
    assert "again" not in said
    assert (tmp_path / "model/weights.safetensors").read_bytes() != before


def test_two_events_in_a_row_are_cut_apart_and_keep_their_onsets_at_any_rate(bag, tmp_path):
    (tmp_path / "mine.csv").write_text("recording,start_s,end_s,label\ntable,1,2,tap\ntable,2,3,tap\n")
    base = load_model("tabletop")[0]
    dataset = open_bags([BagInput(Bag(bag))], tmp_path / "mine.csv", "tabletop", base, "auto")[0]
    clips = Preparer(dataset, base.network, base.range_m).cached(tmp_path)
    rng, events = np.random.default_rng(0), Events(clips, dataset, 16)
    cuts = [events.draw(rng)[0][0] for _ in range(60)]
    assert {round(cut["time"][0]) for cut in cuts if len(cut) == 15 and not cut["action"].any()} == {1, 2}
    for rate_hz in (5, 15, 30):
        assert retime(open_clip(clips[0]), AugmentSettings(), rate_hz, rng)["onset"].sum() == 2


def person_bag(path, moves):
    """Five seconds of a fixed camera's view of a board before a wall. The board swings, or is held still."""
    y, x = np.mgrid[-0.9:0.9:0.02, -1.2:1.2:0.02].reshape(2, -1)
    records = []
    for index in range(75):
        on_board = (np.abs(x - 0.5 * moves * np.sin(index / 4)) < 0.25) & (np.abs(y) < 0.6)
        points = np.column_stack([x / 3, y / 3, np.ones(len(x))]) * np.where(on_board, 2, 3)[:, None]
        stamp = 10**9 + index * 10**9 // 15
        records.append(("/points", stamp, SENSORS.points(points.astype(np.float32), stamp)))
    return write_bag(path, records)


@pytest.mark.parametrize("moves", [True, False])
def test_a_still_scene_stays_idle_unless_an_action_is_to_keep_still(tmp_path, capsys, moves):
    (tmp_path / "mine.csv").write_text("recording,start_s,end_s,label\nbag,0,5,mine\n")
    data = "--data", person_bag(tmp_path / "bag", moves), "--labels", tmp_path / "mine.csv", "--fixed-sensor"
    assert fourd("train", *data, "--out", tmp_path / "model", *BRIEFLY, "steps=2") == 0
    said = capsys.readouterr().err
    assert "Only 0% of the labelled time is idle" in said
    assert ("nothing moves in mine" in said) == (not moves)
    kept = load_model("people")[0].decoder.idle_after
    assert load_model(tmp_path / "model")[0].decoder.idle_after == (kept if moves else None)
