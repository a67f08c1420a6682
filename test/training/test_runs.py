import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from fourd_perception import Perceiver
from fourd_perception.datasets import msr, open_dataset, revision
from fourd_perception.training.cores import CoreShare, Usage, free_cores
from fourd_perception.training.progress import Progress, advice
from fourd_perception.training.run import make_accelerator, train
from fourd_perception.training.streams import StreamMaker
from fourd_perception.training.trainer import Trainer

CONFIG = Path(__file__).parents[2] / "config"


def command(small, out, cache, *overrides):
    options = ["--out", out, "--cache", cache, "--device", "cpu", "--set", *small, *overrides]
    return ["-m", "fourd_perception.cli", "train", CONFIG / "tabletop.yaml", *options]


def test_training_learns_to_tell_two_motions_apart(recipe, msr_files, cache, tmp_path):
    people = recipe("people", "streams=6", "steps=120", "learning_rate=0.005")
    train(people, msr_files, tmp_path, "cpu", cache)
    perceiver = Perceiver.load(tmp_path, "cpu")
    for clip in open_dataset(people.data, msr_files, "test").recordings:
        perceiver.reset()
        frames = list(clip.frames())[:14]
        assert [perceiver.step(frame.points, frame.stamp_ns).action for frame in frames][-1] == frames[-1].action
    curve = EventAccumulator(str(tmp_path / "curves")).Reload().Scalars("loss/action")
    assert curve[-1].value < curve[0].value / 2


def test_a_killed_run_resumes_to_the_same_weights(small, cache, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Otherwise the threads follow the load, and rounding follows them.
    whole, killed = ([sys.executable, *command(small, tmp_path / name, cache, "steps=120")] for name in "ab")
    subprocess.run(whole, check=True)
    with subprocess.Popen(killed) as process:
        while not (tmp_path / "b/checkpoint.pt").exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    assert " 0/120" not in subprocess.run(killed, check=True, stderr=subprocess.PIPE, text=True).stderr
    torch.testing.assert_close(*(load_file(tmp_path / name / "weights.safetensors") for name in "ab"))


def test_two_processes_train_one_model_on_different_streams(small, recipe, cache, tmp_path):
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    overrides = "steps=4", "data.episodes=2", "teacher.kind=x4d"
    options = command(small, tmp_path / "two", cache, *overrides)
    subprocess.run([*torchrun, "--master-port=29641", *options], check=True, timeout=300)
    train(recipe("tabletop", *overrides), None, tmp_path / "one", "cpu", cache)
    one, two = (torch.load(tmp_path / name / "checkpoint.pt") for name in ("one", "two"))
    clouds = [state[0] for _, state in one["streams"] + two["streams"]]
    assert [torch.equal(clouds[0], cloud) for cloud in clouds[1:]] == [True, False]
    # The first process saw the lone run's streams, so only the second one's gradients can set the two apart.
    assert not torch.allclose(*(run["learner"]["network.backbone.edge.0.weight"] for run in (one, two)))
    assert Perceiver.load(tmp_path / "two", "cpu").description.name == "tabletop"


def test_a_run_starts_from_init_and_never_replaces_another(recipe, cache, tmp_path):
    train(recipe("tabletop", "seed=1"), None, tmp_path / "a", "cpu", cache)
    train(recipe("tabletop", f"init={tmp_path / 'a'}", "learning_rate=1.0e-9"), None, tmp_path / "b", "cpu", cache)
    torch.testing.assert_close(*(load_file(tmp_path / name / "weights.safetensors") for name in "ab"))
    with pytest.raises(FileExistsError, match="another recipe"):
        train(recipe("tabletop"), None, tmp_path / "a", "cpu", cache)
    assert json.loads((tmp_path / "a/run.json").read_text())["recipe"]["seed"] == 1


def test_a_run_that_time_cut_short_goes_on_to_the_rest_of_its_steps(recipe, cache, tmp_path):
    settings = recipe("tabletop", "steps=14")
    assert train(settings, None, tmp_path, "cpu", cache, deadline=time.monotonic()).steps == 5
    assert train(settings, None, tmp_path, "cpu", cache, deadline=time.monotonic()).steps == 10
    before = load_file(tmp_path / "weights.safetensors")
    assert train(settings, None, tmp_path, "cpu", cache).finished
    after = load_file(tmp_path / "weights.safetensors")
    assert not torch.allclose(before["backbone.edge.0.weight"], after["backbone.edge.0.weight"], atol=1e-4)


def test_a_starved_run_says_so():
    assert "waited for a core for 60% of its time" in advice(Progress(500, 4000, 0.6))[0]
    assert not any("busy" in line or "barely" in line for line in advice(Progress(500, 4000, 0.01)))
    assert advice(Progress(4000, 4000, 0.6)) == []


@pytest.mark.parametrize(("others", "cores", "free"), [(0, 2, 2), (0.1, 16, 16), (0.67, 2, 1), (4, 16, 12), (2, 2, 1)])
def test_the_cores_that_others_use_are_not_free(others, cores, free):
    assert free_cores(Usage(10, 5, 50), Usage(12, 5 + 3, 50 + 3 + 2 * others), cores) == free


def test_threads_follow_the_load_and_are_restored(monkeypatch):
    readings = iter([Usage(-9, 0, 0), Usage(-8, 1, 1), Usage(-7, 3, 5), Usage(-6, 5, 7), Usage(-5, 6, 11)])
    monkeypatch.setattr("fourd_perception.training.cores.read_usage", lambda: next(readings))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4))
    torch.set_num_threads(3)
    try:
        with CoreShare() as cores:
            threads = []
            for _ in range(4):
                cores.adjust()
                threads.append(torch.get_num_threads())
        assert threads == [3, 2, 3, 1]
        assert torch.get_num_threads() == 3
    finally:
        torch.set_num_threads(1)


def test_the_command_limits_spinning_before_pytorch_is_loaded(small, cache, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    run = subprocess.run(
        [sys.executable, *command(small, tmp_path, cache)],
        env=environment | {"OMP_DISPLAY_ENV": "verbose"},
        check=True,
        capture_output=True,
        text=True,
    )
    assert "GOMP_SPINCOUNT = '30000'" in run.stderr
    assert "Trained for 2 of 2 steps" in run.stdout


def test_a_changed_reader_or_file_gives_a_new_cache_for_the_same_run(recipe, msr_files, tmp_path, monkeypatch):
    data, settings = shutil.copytree(msr_files, tmp_path / "data"), recipe("people")
    package = shutil.copytree(revision.PACKAGE / "datasets", tmp_path / "package/datasets").parent
    monkeypatch.setattr(revision, "PACKAGE", package)
    datasets = [open_dataset(settings.data, data) for _ in range(2)]
    for changed in (package / "datasets/msr.py", data / "a01_s01_e01_skeleton3D.txt"):
        changed.write_text(changed.read_text() + "\n")
        datasets.append(open_dataset(settings.data, data))
    folders = [settings.preparer(own).cached(tmp_path / "cache", slice(1))[0].parent for own in datasets]
    assert [folders.index(folder) for folder in folders] == [0, 0, 2, 3]
    assert len({dataset.origin for dataset in datasets}) == 1


def test_state_is_carried_between_chunks_and_cleared_between_streams(recipe, cache):
    settings = recipe("tabletop", "chunk=30")
    dataset = open_dataset(settings.data, None)
    accelerator = make_accelerator(settings, torch.device("cpu"), cache)
    trainer = Trainer(settings, dataset, settings.preparer(dataset).cached(cache), accelerator)
    played = []
    for _ in range(9):
        trainer.advance()
        played.append(trainer.batches.positions[0][1])
        assert int((trainer.state.geometry.history.time[0] >= 0).sum()) == min(32, played[-1])
    assert played.count(30) > 1 < played.count(60)


def test_streams_of_clips_have_rising_clocks_onsets_and_idle_spells(recipe, msr_files, cache):
    people = recipe("people")
    dataset = open_dataset(people.data, msr_files)
    maker = StreamMaker(people.preparer(dataset).cached(cache), dataset, people)
    streams = list(map(maker.stream, range(8)))
    assert all((np.diff(stream["time"]) > 0).all() and 0 < stream["onset"].mean() < 0.2 for stream in streams)
    assert msr.ACTIONS.index("idle") in np.concatenate(streams)["action"]


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("stepz=1", "did you mean 'steps'"),
        ("network.widht=32", "did you mean 'width'"),
        ("steps=-1", "steps: "),
        ("steps", "key=value"),
        ("tasks=[clip_recognition, action_segmentation]", "not both"),
    ],
)
def test_a_wrong_key_or_value_is_named(recipe, override, cause):
    with pytest.raises(ValueError, match=cause):
        recipe("tabletop", override)
