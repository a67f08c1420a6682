"""From a bag to other tools' files, and back."""

import csv
import json
import random
import shutil

import av
import numpy as np
import pytest
from helpers import SENSORS, fourd, in_frame, scores, write_bag
from PIL import Image

from fourd_perception.io.bag.input import BagInput
from fourd_perception.io.bag.reader import Bag
from fourd_perception.labels.importer import import_labels
from fourd_perception.labels.label_file import read_labels, read_spans
from fourd_perception.labels.labelled_bags import Truth, bag_recording
from fourd_perception.simulation.renderer import placed

ELAN = """<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT><HEADER><MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/my%20videos/gappy.mp4" TIME_ORIGIN="200"/></HEADER>
<TIME_ORDER><TIME_SLOT TIME_SLOT_ID="a" TIME_VALUE="0"/><TIME_SLOT TIME_SLOT_ID="b" TIME_VALUE="400"/>
<TIME_SLOT TIME_SLOT_ID="c" TIME_VALUE="1000"/><TIME_SLOT TIME_SLOT_ID="d" TIME_VALUE="1400"/></TIME_ORDER>
<TIER TIER_ID="actions"><ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a1" TIME_SLOT_REF1="a" TIME_SLOT_REF2="b">
<ANNOTATION_VALUE>Pick up</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION>
<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a2" TIME_SLOT_REF1="c" TIME_SLOT_REF2="d">
<ANNOTATION_VALUE>wave</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION></ANNOTATION></TIER>
<TIER TIER_ID="notes"><ANNOTATION><REF_ANNOTATION ANNOTATION_ID="a3" ANNOTATION_REF="a1">
<ANNOTATION_VALUE>slowly</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION></TIER></ANNOTATION_DOCUMENT>"""
HEADER = "recording,start_s,end_s,label\n"


def with_tier(attributes):
    """`ELAN`, with one more tier that has an annotation over both of its events."""
    note = '<ALIGNABLE_ANNOTATION ANNOTATION_ID="a4" TIME_SLOT_REF1="a" TIME_SLOT_REF2="d">'
    tier = f"<TIER {attributes}><ANNOTATION>{note}<ANNOTATION_VALUE>left</ANNOTATION_VALUE></ALIGNABLE_ANNOTATION>"
    return ELAN.replace("</ANNOTATION_DOCUMENT>", f"{tier}</ANNOTATION></TIER></ANNOTATION_DOCUMENT>")


REGIONS = [
    {"type": "timelinelabels", "value": {"ranges": [{"start": start, "end": end}], "timelinelabels": [name]}}
    for start, end, name in ((4, 9, "pick_up"), (19, 24, "wave"))
]
TASK = {"id": 7, "data": {"video": "/data/upload/1/0a1b2c3d-gappy.mp4"}, "annotations": [{"result": REGIONS}]}
NAMES = ["background"] * 3 + ["pick_up"] * 6 + ["idle"] * 9 + ["wave"] * 6 + ["idle"] * 6
FILES = {
    "mine.eaf": ELAN,
    "children.eaf": with_tier('TIER_ID="phases" PARENT_REF="actions"'),
    "all.txt": "actions\t1\t0.2\t200\t0.6\t600\t0.4\t400\tpick up\tgappy.eaf\tC:/my work/gappy.eaf\n"
    "actions\t1\t1.2\t1200\t1.6\t1600\t0.4\t400\twave\tgappy.eaf\tC:/my work/gappy.eaf\n",
    "columns.txt": "Begin Time - ss.msec\tEnd Time - ss.msec\thands\tarms\tFilename\n"
    "0.2\t0.6\tpick up\t\tgappy.eaf\n1.2\t1.6\t\twave\tgappy.eaf\n",
    "project-1.json": json.dumps([TASK]),
    "gappy.txt": "\r\n".join(NAMES),
    "GAPPY.TXT": "### Frame level recognition: ###\n" + " ".join(NAMES),
    "Gappy.txt": "actions\t\t00:00:00.200\t0.2\t00:00:00.600\t0.6\t0.4\tpick up\nactions\t\t1.2\t1.6\t0.4\twave\n",
    "saved.txt": "recording\tstart_s\tend_s\tlabel\ngappy\t0.2\t0.6\tpick up\ngappy\t3.2\t3.6\twave\n",
    "typed.csv": "My labels\nRecording;Start_s;End_s;Label\ngappy;0,2;0,6;Pick up\n;;;\ngappy;3,2;3,6;WAVE\n",
}


@pytest.fixture(scope="module")
def gappy(frames, tmp_path_factory):
    """A second of clouds less one, two seconds of nothing, and another second."""
    folder = tmp_path_factory.mktemp("gappy")
    records = [
        ("/points", f.stamp_ns, SENSORS.points(f.points, f.stamp_ns)) for f in frames[:5] + frames[6:15] + frames[45:60]
    ]
    assert fourd("label", "export", write_bag(folder / "gappy", records), "--out", folder / "export") == 0
    return folder / "export"


@pytest.fixture(scope="module")
def exported(bag, tmp_path_factory):
    out = tmp_path_factory.mktemp("export")
    assert fourd("label", "export", bag, "--model", "tabletop", "--out", out) == 0
    return out


def test_the_video_has_a_constant_rate_and_its_table_spans_the_gaps(gappy, frames):
    rows = list(csv.DictReader((gappy / "gappy/frames.csv").read_text().splitlines()))
    with av.open(str(gappy / "gappy/gappy.mp4")) as video:
        decoded = list(video.decode(video=0))
    np.testing.assert_allclose([frame.time for frame in decoded], np.arange(30) / 15, atol=1e-3)
    assert decoded[0].to_ndarray(format="rgb24").std() > 20
    assert [row["stamp"] for row in rows[14:16]] == [f"{frames[index].stamp_ns}ns" for index in (14, 45)]
    assert 'frameRate="15"' in (gappy / "gappy/label_studio.xml").read_text()


@pytest.mark.parametrize("name", FILES)
def test_every_tools_file_gives_the_same_events(gappy, tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    assert fourd("label", "import", tmp_path / name, "--export", gappy, "--out", tmp_path / "out") == 0
    spans = read_labels(tmp_path / "out/labels.csv", ["gappy"])["gappy"]
    assert [span[:3] for span in spans if span.label != "idle"] == [(0.2, 0.6, "pick_up"), (3.2, 3.6, "wave")]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("x.eaf", ELAN.replace("gappy", "other"), "names none of the exported recordings, gappy"),
        ("x.eaf", ELAN.replace('"1000"', '"300"'), "tier 'actions' at 0.500 s overlaps"),
        ("x.eaf", ELAN.replace(' TIME_VALUE="400"', ""), "tier 'actions' at 0.200 s: 'Pick up' is not aligned"),
        ("x.eaf", with_tier('TIER_ID="gaze"'), "the tiers 'actions' and 'gaze' overlap; name the one"),
        ("x.eaf", ELAN.replace('"1000"', '"50000"').replace('"1400"', '"60000"'), "gappy ends at 4.0 s"),
        ("x.csv", HEADER + "gappy,0,3,a\ngappy,20,40,b", "line 3: gappy ends at 4.0 s"),
        ("x.csv", HEADER + "gappy.2,0,3,a", "'gappy.2' names none"),
        ("gappy.txt", "actions\t\tn/a\t0.6\t0.4\twave", "line 1: a time is missing or mistyped"),
        ("gappy.txt", "actions\t\t200\t600\t400\twave", "line 1: export times as ss.msec"),
        ("x.json", json.dumps([TASK | {"annotations": TASK["annotations"] * 2}]), "task 7 has 2 annotations"),
        ("x.json", json.dumps([TASK]).replace("24", "48"), "the video has 30 frames"),
        ("gappy.txt", "\n".join(NAMES[2:]), "28 names"),
        ("x.csv", "recording,start_s,end_s,label\ngappy,0,1,a\nelse,0,1,a", "line 3: 'else' names none"),
    ],
)
def test_faults_are_named_and_nothing_is_written(gappy, tmp_path, capsys, name, text, cause):
    (tmp_path / name).write_text(text)
    assert fourd("label", "import", tmp_path / name, "--export", gappy, "--out", tmp_path / "out") == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", FILES)
def test_fuzzed_files_raise_nothing_but_value_errors(gappy, tmp_path, name):
    rng, refused = random.Random(0), 0
    for attempt in range(150):
        letters = list(FILES[name])
        for _ in range(rng.randint(1, 4)):
            letters[rng.randrange(len(letters))] = rng.choice(
                ['"', "", "\n", "\t", "-", "9e999", "[]", "\0", ",", "null", "<"]
            )
        (tmp_path / name).write_text("".join(letters))
        try:
            import_labels([tmp_path / name], gappy, None, tmp_path / str(attempt))
        except ValueError:
            refused += 1
    assert refused


def imported(export, folder, name, text, *options):
    (folder / name).write_text(text)
    assert fourd("label", "import", folder / name, "--export", export, "--out", folder / "out", *options) == 0
    return [(recording, *span[:3]) for recording, span in read_spans(folder / "out/labels.csv")]


@pytest.mark.parametrize(
    ("name", "text", "tier", "event"),
    [
        ("x.eaf", with_tier('TIER_ID="gaze"'), "Gaze", (0.2, 3.6, "left")),
        ("x.eaf", ELAN, "notes", (0.2, 0.6, "slowly")),
        ("gappy.txt", "gaze\t\t0\t0.6\t0.6\t90\nactions\t\t0.2\t0.6\t0.4\twave\n", "gaze", (0, 0.6, "90")),
    ],
)
def test_a_tier_can_be_chosen(gappy, tmp_path, name, text, tier, event):
    assert imported(gappy, tmp_path, name, text, "--tier", tier) == [("gappy", *event)]


def test_label_studio_ranges_that_share_a_frame_are_trimmed(gappy, tmp_path):
    text = json.dumps([TASK]).replace('"start": 19', '"start": 9')
    assert imported(gappy, tmp_path, "x.json", text) == [
        ("gappy", 0.2, 0.5333, "pick_up"),
        ("gappy", 0.5333, 3.6, "wave"),
    ]


def test_a_task_submitted_empty_is_idle(gappy, tmp_path):
    text = json.dumps([TASK | {"annotations": [{"result": []}]}])
    assert imported(gappy, tmp_path, "x.json", text) == [("gappy", 0, 4, "idle")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", HEADER + "day1,0,0.2,a\nday1.2,0,0.2,b\n"),
        ("x.txt", "t\t\t0.0\t0.2\t0.2\ta\tday1.eaf\nt\t\t0.0\t0.2\t0.2\tb\tday1.2.eaf\n"),
    ],
)
def test_rows_go_to_the_recording_of_exactly_their_name(gappy, tmp_path, name, text):
    for recording in ("day1", "day1.2"):
        shutil.copytree(gappy / "gappy", tmp_path / "export" / recording)
    assert imported(tmp_path / "export", tmp_path, name, text) == [("day1", 0, 0.2, "a"), ("day1.2", 0, 0.2, "b")]


def test_a_file_saved_in_the_export_takes_the_place_of_the_models_rows(exported, tmp_path, capsys):
    export = shutil.copytree(exported, tmp_path / "export")
    (export / "table/table.eaf").write_text(ELAN.replace("gappy", "table"))
    assert fourd("label", "import", export, "--export", export, "--out", tmp_path / "out") == 0
    assert [span.label for _, span in read_spans(tmp_path / "out/labels.csv")] == ["pick_up", "wave"]
    assert "its rows for table are left out" in capsys.readouterr().err
    assert len(list((tmp_path / "out/points/table").iterdir())) == 5


def test_a_slow_sensors_video_keeps_its_time(frames, tmp_path):
    stamps = [round(seconds * 1e9) for seconds in (1, 2.02, 3, 4.01, 6.03, 7)]  # with jitter, and one cloud lost
    records = [("/points", stamp, SENSORS.points(frames[0].points, stamp)) for stamp in stamps]
    assert fourd("label", "export", write_bag(tmp_path / "slow", records), "--out", tmp_path / "export") == 0
    rows = list(csv.DictReader((tmp_path / "export/slow/frames.csv").read_text().splitlines()))
    assert [(float(row["video_s"]), float(row["seconds"])) for row in rows] == [(n, n) for n in range(7)]
    assert {row["stamp"] for row in rows} == {f"{stamp}ns" for stamp in stamps}


def test_each_labelled_event_has_an_onset_even_after_one_of_its_kind(bag, tmp_path):
    (tmp_path / "mine.csv").write_text(HEADER + "table,0,1,wave\ntable,1,2,wave\ntable,2,3,idle\ntable,4,5,clap\n")
    recording = bag_recording(BagInput(Bag(bag)), Truth(tmp_path / "mine.csv", [Bag(bag)], None))
    assert [index for index, frame in enumerate(recording.frames()) if frame.onset] == [0, 15, 60]


def test_scans_are_upright_and_posed(exported, frames):
    scans = [np.fromfile(exported / f"table/velodyne/00000{n}.bin", "<f4").reshape(-1, 4)[:, :3] for n in (0, 4)]
    np.testing.assert_array_equal(scans[0][:, 0], frames[0].points[np.isfinite(frames[0].points[:, 2]), 2])
    true = (np.linalg.inv(frames[0].pose) @ frames[60].pose)[:3, 3]
    np.testing.assert_allclose(
        np.loadtxt(exported / "table/poses.txt")[4, 3::4], [true[2], -true[0], -true[1]], atol=0.02
    )


def test_a_models_own_answers_come_back_as_a_perfect_score(exported, bag, tmp_path):
    assert fourd("label", "import", exported, "--export", exported, "--out", tmp_path / "labels") == 0
    assert (
        fourd(
            "evaluate", "--model", "tabletop", "--data", bag, "--labels", tmp_path / "labels", "--out", tmp_path / "out"
        )
        == 0
    )
    assert (scores(tmp_path / "out")["miou"], scores(tmp_path / "out")["f1@50"]) == (100, 100)


def test_a_mask_labels_what_the_camera_sees_and_not_what_lies_behind(frames, tmp_path):
    y, x = np.mgrid[-0.6:0.6:0.012, -0.6:0.6:0.012].reshape(2, -1)
    wall, board = np.column_stack([x, y, np.full(len(x), 2)]), np.column_stack([x / 4, y / 4, np.ones(len(x))])
    mount, header = placed((0.2, 0, 0), 0.3), SENSORS.header(10**9, "camera")
    records = [
        ("/points", 0, SENSORS.points(in_frame(mount, np.vstack([wall, board])), 10**9, "lidar")),
        ("/rgb/image", 0, SENSORS.image(header, frames[0].image, "rgb8")),
        ("/rgb/camera_info", 0, SENSORS.info(frames[0])),
        ("/tf_static", 0, SENSORS.tf("camera", "lidar", mount)),
    ]
    path = write_bag(tmp_path / "two", records)
    assert fourd("label", "export", path, "--out", tmp_path / "export") == 0
    half, mask = round(0.15 * frames[0].intrinsics[0, 0]), np.ones((120, 160), "u1")
    mask[60 - half : 60 + half, 80 - half : 80 + half] = 7
    (tmp_path / "masks").mkdir()
    Image.fromarray(mask).resize((320, 240), Image.Resampling.NEAREST).save(tmp_path / "masks/000000.png")
    (tmp_path / "export/classes.txt").write_text("id,name\n1,Wall\n7,board\n")
    assert (
        fourd("label", "import", tmp_path / "masks", "--export", tmp_path / "export", "--out", tmp_path / "labels") == 0
    )

    recording = bag_recording(BagInput(Bag(path)), Truth(tmp_path / "labels", [Bag(path)], None))
    on_wall, on_board = np.split(next(recording.frames()).labels, 2)
    assert recording.point_classes == ("unlabelled", "wall", "board")
    assert (on_board == 2).mean() > 0.9
    assert not on_wall[np.abs(wall[:, :2]).max(1) < 0.28].any()
    assert (on_wall[np.abs(wall[:, :2]).max(1) > 0.36] == 1).all()
