"""The papers' experiments, from recipe to score, on simulated files."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import fourd

from fourd_perception import Perceiver
from fourd_perception.cli import main
from fourd_perception.datasets import open_dataset
from fourd_perception.datasets.cache import Preparer
from fourd_perception.datasets.settings import DataSettings
from fourd_perception.evaluation.batched import score_streams
from fourd_perception.evaluation.playback import play
from fourd_perception.evaluation.summary import summarise
from fourd_perception.simulation import tabletop
from fourd_perception.training.recipe import read_recipe
from fourd_perception.training.run import train

SMALL_SCAN = "network.candidates=256", "network.samples=256", "network.width=48", "chunk=2"
CONFIG = Path(__file__).parents[2] / "config"
BRIEFLY = ["steps=80", "learning_rate=0.02", "augment.turn_deg=[0, 0, 0]"]
SETUPS = {
    "windowed": ["network.window=4", "network.memory=[]", "network.traces=0"],
    "nsm4d": [],
    "x4d": ["network.window=4", "network.memory=[]", "teacher.kind=x4d"],
    "both": ["teacher.kind=x4d"],
}


def evaluated(model, data, *options):
    assert main(["evaluate", "--model", str(model), "--data", str(data), "--out", str(model / "scores"), *options]) == 0
    return json.loads((model / "scores/metrics.json").read_text())


@pytest.mark.parametrize("path", sorted(CONFIG.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_is_valid_and_short(path):
    assert read_recipe(path).name == path.stem
    assert len(path.read_text().splitlines()) <= 14


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("backbone", ["p4transformer", "pptr", "ptv2"])
def test_every_backbone_trains_in_every_setup(recipe, cache, frames, tmp_path, backbone, setup):
    train(recipe("tabletop", f"network.backbone={backbone}", *SETUPS[setup]), None, tmp_path, "cpu", cache)
    optimiser = torch.load(tmp_path / "checkpoint.pt")["optimiser"]
    assert len(optimiser["state"]) == sum(len(group["params"]) for group in optimiser["param_groups"])  # All learn.
    assert np.isfinite(Perceiver.load(tmp_path, "cpu").step(frames[0].points, 0).action_scores).all()


def test_clip_recognition(recipe, msr_files, cache, tmp_path):
    train(
        recipe("msr24", "teacher.kind=x4d", "streams=6", "steps=100", "learning_rate=0.005"),
        msr_files,
        tmp_path,
        "cpu",
        cache,
    )
    perceiver = Perceiver.load(tmp_path, "cpu")
    assert (len(perceiver.action_classes), perceiver.point_classes) == (20, ["unlabelled"])
    assert not perceiver.step(np.random.default_rng(0).random((99, 3)) + 1, 0).labels.any()
    scores = evaluated(tmp_path, msr_files)
    assert (scores["videos"], scores["frames"]) == (2, 2 * 19 * 6)
    assert scores["video_accuracy"] == 100  # An untrained model names both alike, so gets at most one right.


def test_semantickitti(recipe, kitti_files, cache, tmp_path):
    train(recipe("semantickitti", "teacher.kind=x4d", *BRIEFLY, *SMALL_SCAN), kitti_files, tmp_path, "cpu", cache)
    assert Perceiver.load(tmp_path, "cpu").step(np.ones((99, 3)) * 5, 0).action is None
    assert evaluated(tmp_path, kitti_files)["class_iou"]["road"] > 30

    out = tmp_path / "submission"
    assert fourd("submit", "--model", tmp_path, "--data", kitti_files, "--sequences", 8, "--out", out) == 0
    found, true = (
        np.fromfile(next(folder.rglob("08/*/000002.label")), "<u4") & 0xFFFF for folder in (out, kitti_files)
    )
    assert (found[true == 60] == 40).mean() > 0.3  # Lane markings count as road.


def test_lidar_trains_on_remixes_and_streets(recipe, kitti_files, cache, tmp_path):
    train(
        recipe("lidar", "teacher.kind=x4d", "data.remixes=3", "teacher.pixel_weight=1", *BRIEFLY, *SMALL_SCAN),
        kitti_files,
        tmp_path,
        "cpu",
        cache,
    )
    assert "ground" in evaluated(tmp_path, kitti_files)["class_iou"]


def test_people_train_in_rooms(recipe, msr_files):
    settings = recipe("people", "data.rooms=3")
    dataset = open_dataset(settings.data, msr_files)
    staged = [recording for recording in dataset.recordings if recording.name.startswith("a01_s01_e01_in")]
    clips = [settings.preparer(dataset).prepare(recording) for recording in staged]
    assert [clip.shape for clip in clips] == [(1, 24)] * 3
    assert 0 < np.mean([(frame.labels > 1).mean() for recording in staged for frame in recording.frames()]) < 0.5


@pytest.mark.parametrize(
    ("name", "key", "score", "shape"),
    [("hoi4d_action", "label", "f1@50", (2, 45)), ("hoi4d_semantic", "semantic", "miou", (2, 45, 300))],
)
def test_hoi4d_and_its_submission(recipe, hoi4d_files, cache, tmp_path, name, key, score, shape):
    train(recipe(name, "teacher.kind=x4d", *BRIEFLY), hoi4d_files[key], tmp_path, "cpu", cache)
    assert score in evaluated(tmp_path, hoi4d_files[key])
    test_file = hoi4d_files[key] / "test_wolabel.h5"
    assert main(["submit", "--model", str(tmp_path), "--data", str(test_file), "--out", str(tmp_path / "out")]) == 0
    answers = np.load(tmp_path / "out/pred.npy")
    assert answers.shape == shape
    assert answers.max() < 19 if key == "label" else np.bincount(answers.ravel()).argmax() == 3  # the table


def test_the_ablation_table(small, cache, tmp_path, capsys):
    options = ["--out", str(tmp_path), "--cache", str(cache), "--seeds", "2", "--variants", "both", "both_rgb"]
    assert main(["ablate", str(CONFIG / "ablation_tabletop.yaml"), *options, "--set", *small]) == 0
    accuracies = [json.loads((tmp_path / f"both-{seed}/scores.json").read_text())["accuracy"] for seed in range(2)]
    table = (tmp_path / "ablation.md").read_text()
    assert f"| `both` | 2 | {np.mean(accuracies):.1f} ± " in table
    assert "`both_rgb`" in table
    assert "60 frames" in table


def test_batched_scores_match_the_live_step(perceiver):
    description, episodes = perceiver.description, [tabletop.episode(7, 4), tabletop.episode(8, 2)]
    preparer = Preparer(
        open_dataset(DataSettings(name="tabletop_simulator"), None), description.network, description.range_m
    )
    batched = score_streams(description, perceiver.network, [preparer.prepare(episode)[0] for episode in episodes])
    live = summarise([play(perceiver, episode) for episode in episodes])
    for key in ("accuracy", "f1@50"):
        assert batched[key] == pytest.approx(live[key], abs=3)


def test_clearing_the_memory_changes_all_but_the_first_frame(untrained, frames):
    description, network = untrained()
    perceiver = Perceiver(description, network, "cpu")
    before = [perceiver.step(frame.points, frame.stamp_ns).action_scores for frame in frames[:3]]
    network.keeps_scene = False
    perceiver.reset()
    after = [perceiver.step(frame.points, frame.stamp_ns).action_scores for frame in frames[:3]]
    assert [np.array_equal(*pair) for pair in zip(before, after, strict=True)] == [True, False, False]
