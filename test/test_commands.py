import contextlib
import csv
import resource
import shutil

import numpy as np
import pytest
from helpers import fourd, messages, scores

from fourd_perception import Perceiver
from fourd_perception.io.bag.writer import bag_writer
from fourd_perception.io.pointcloud import read_field, read_points, stamp_ns, to_ns
from fourd_perception.model.checkpoint import SHIPPED


@pytest.fixture
def model(tmp_path):
    return shutil.copytree(SHIPPED / "tabletop", tmp_path / "model")


def test_replay_agrees_with_the_python_call(bag, frames, expected, tmp_path):
    assert fourd("replay", bag, "--model", "tabletop", "--device", "cpu", "--out", tmp_path) == 0
    results, segments = expected
    clouds = messages(tmp_path / "bag", "/fourd_perception/labeled_cloud")
    for cloud, frame, result in zip(clouds, frames, results, strict=True):
        assert (stamp_ns(cloud), cloud.height, cloud.width) == (frame.stamp_ns, 120, 160)
        np.testing.assert_array_equal(read_points(cloud), frame.points)
        np.testing.assert_array_equal(read_field(cloud, "label"), result.labels)
    sent = messages(tmp_path / "bag", "/fourd_perception/action_segments")
    assert [(m.label, to_ns(m.start), to_ns(m.end)) for m in sent] == [
        (s.label, s.start_ns, s.end_ns) for s in segments
    ]
    rows = list(csv.DictReader((tmp_path / "segments.csv").read_text().splitlines()))
    assert [(row["recording"], row["label"]) for row in rows] == [("table", segment.label) for segment in segments]
    assert scores(tmp_path)["frames"] == len(frames)


def test_replay_reads_sqlite_and_keeps_earlier_results(tmp_path, capsys):
    assert fourd("simulate", "--seconds", 1, "--storage", "sqlite3", "--out", tmp_path / "in") == 0
    command = "replay", tmp_path / "in", "--model", "tabletop", "--out", tmp_path / "out"
    assert fourd(*command) == 0
    assert fourd(*command) == 1
    assert "already exists" in capsys.readouterr().err
    assert scores(tmp_path / "out")["frames"] == 15


def test_replay_survives_a_malformed_cloud_and_a_rewind(bag, tmp_path):
    clouds = messages(bag, "/camera/points")[:20]
    clouds[3].data = clouds[3].data[:100]
    with bag_writer(tmp_path / "in") as write:
        for index, cloud in enumerate(clouds * 2):
            write("/points", index, cloud)
    assert fourd("replay", tmp_path / "in", "--model", "tabletop", "--out", tmp_path / "out") == 0
    assert (scores(tmp_path / "out")["frames"], scores(tmp_path / "out")["dropped"]) == (38, 2)
    actions = messages(tmp_path / "out/bag", "/fourd_perception/action")
    assert [action.stream_id for action in actions] == [0] * 19 + [1] * 19


def test_evaluate_scores_what_the_python_call_gives(bag, frames, expected, tmp_path):
    assert fourd("evaluate", "--model", "tabletop", "--device", "cpu", "--data", bag, "--out", tmp_path) == 0
    right = [result.action == frame.action for result, frame in zip(expected[0], frames, strict=True)]
    assert scores(tmp_path)["accuracy"] == pytest.approx(100 * np.mean(right))
    assert {"edit", "f1@10", "f1@25", "f1@50", "miou", "moving_iou", "videos"} <= set(scores(tmp_path))
    assert scores(tmp_path)["baseline"]["accuracy"] < scores(tmp_path)["accuracy"]
    assert np.sum(scores(tmp_path)["action_confusion"]["frames"]) == len(frames)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["missing"], "no bag at"),
        ([__file__], "cannot read"),
        (["BAG", "--topic", "/x"], "/camera/points"),
        (["BAG", "--model", "nobody"], "people, tabletop"),
        (["BAG", "--device", "tpu"], "must be 'auto'"),
    ],
)
def test_mistakes_get_a_message_and_leave_nothing_behind(bag, tmp_path, capsys, arguments, cause):
    assert fourd("replay", *(bag if word == "BAG" else word for word in arguments), "--out", tmp_path / "out") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [("weights.safetensors", "cut", "damaged"), ("model.yaml", "format_version: 99", "format version 99")],
)
def test_a_damaged_or_newer_model_is_named(model, name, content, cause):
    (model / name).write_text(content)
    with pytest.raises(ValueError, match=cause):
        Perceiver.load(model)


def test_people_on_a_real_stream(msr_folder, tmp_path):
    subject_4 = "--recipe", SHIPPED.parents[1] / "config/people.yaml", "--set", "data.test=[4]"
    assert fourd("evaluate", "--data", msr_folder, *subject_4, "--out", tmp_path) == 0
    assert scores(tmp_path)["f1@50"] > 70  # a training subject: this guards the path, not the model


def test_each_bag_in_a_folder_is_inspected(bag, tmp_path, capsys):
    for name in ("first", "second"):
        shutil.copytree(bag, tmp_path / name)
    assert fourd("inspect", tmp_path) == 0
    said = capsys.readouterr().out
    assert f"{tmp_path / 'first'}: 1 file" in said
    assert f"{tmp_path / 'second'}: 1 file" in said


@pytest.mark.parametrize("command", [["replay", "--model"], ["evaluate", "--model"], ["train", "--from"]])
def test_labels_in_frame_numbers_are_refused(bag, tmp_path, capsys, command):
    (tmp_path / "mine.csv").write_text("recording,start_s,end_s,label\ntable,0,30,reach\ntable,30,60,grasp\n")
    data = [bag] if command[0] == "replay" else ["--data", bag]
    assert fourd(*command, "tabletop", *data, "--labels", tmp_path / "mine.csv", "--out", tmp_path / "out") == 1
    assert "mine.csv, line 3: table ends at 5.0 s" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@contextlib.contextmanager
def room_for(kilobytes):
    """Writes past this size fail, as they do on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (kilobytes << 10, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize(
    ("command", "kilobytes", "left"),
    [
        ("simulate --seconds 1", 50, []),
        ("simulate --seconds 1 --storage sqlite3", 50, []),
        ("evaluate --data BAG --model tabletop", 20, []),
        ("label export BAG --model tabletop", 50, []),
        ("replay BAG --model tabletop", 50, ["bag"]),
        (
            "train --data BAG --from tabletop --set teacher.kind=none steps=1 streams=1",
            3000,
            ["cache", "last", "run.json"],
        ),
    ],
)
def test_a_full_disk_gets_one_line_that_says_where(bag, perceiver, tmp_path, capsys, command, kilobytes, left):
    out = tmp_path / "out"
    with room_for(kilobytes):
        assert fourd(*(bag if word == "BAG" else word for word in command.split()), "--out", out) == 1
    assert f"cannot write {out}" in capsys.readouterr().err.splitlines()[-1]
    assert sorted(path.name for path in out.glob("*")) == left
